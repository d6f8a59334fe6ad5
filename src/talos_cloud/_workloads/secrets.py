"""An account's secrets and git tokens, under AES-GCM. The key is never in the database."""

import contextlib
import hashlib
import os
import re

import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import Connection

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._home.folder import Home
from talos_cloud._books import ledger
from talos_cloud._core.database import set_fact
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import secrets

MOST_SECRETS = 100
MOST_BYTES = 20_000
TOKEN = "git:"  # Begins the name of a host's token, which no workload can ask for.
_VARIABLE = "TALOS_CLOUD_SECRET"


class Safe:
    def __init__(self, db: Connection, home: Home) -> None:
        given = os.environ.get(_VARIABLE, "").strip() or _kept_in(os.path.join(home.make(), "secret.key"))
        if len(given) < 32:
            raise UsageError(f"{_VARIABLE} is too short. Make one with: openssl rand -hex 32")
        self._cipher = AESGCM(key := hashlib.sha256(given.encode(errors="replace")).digest())
        mark = hashlib.sha256(key).hexdigest()[:16]
        if set_fact(db, "secrets' key", mark, replace=False) != mark:
            way_out = f"Give every replica the same {_VARIABLE}, or bring secret.key back into the data folder."
            raise UsageError(f"The secrets in this database are under another key. {way_out}")

    def put(self, db: Connection, account: str, name: str, value: str) -> None:
        data = value.encode(errors="replace")
        if not data or len(data) > MOST_BYTES or b"\0" in data:
            raise Refused(400, f"A secret has 1 to {MOST_BYTES:,} bytes, and no NUL.")
        ledger.locked(db, account)
        remove(db, account, name)
        if len(names(db, account)) >= MOST_SECRETS:
            raise Refused(409, f"An account can have {MOST_SECRETS} secrets. Remove one.")
        sealed = (nonce := os.urandom(12)) + self._cipher.encrypt(nonce, data, f"{account} {name}".encode())
        db.execute(secrets.insert().values(account=account, name=name, sealed=sealed))

    def get(self, db: Connection, account: str, name: str) -> str | None:
        sealed = db.scalar(sa.select(secrets.c.sealed).where(secrets.c.account == account, secrets.c.name == name))
        return sealed and self._cipher.decrypt(sealed[:12], sealed[12:], f"{account} {name}".encode()).decode()


def is_variable(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z_][A-Za-z0-9_]{0,99}", name)) and name not in ("PATH", "HOME", "PORT", "DATA")


def names(db: Connection, account: str) -> list[str]:
    return sorted(db.scalars(sa.select(secrets.c.name).where(secrets.c.account == account)))


def remove(db: Connection, account: str, name: str) -> bool:
    return bool(db.execute(secrets.delete().where(secrets.c.account == account, secrets.c.name == name)).rowcount)


def _kept_in(path: str) -> str:
    with locked(path):
        with contextlib.suppress(FileNotFoundError), open(path) as file:
            return file.read().strip()
        write_atomically(path, f"{(made := os.urandom(32).hex())}\n".encode(), 0o600)
        return made
