"""The OAuth device flow (RFC 8628): a program shows a code, and its owner confirms that in a browser."""

import re
import secrets
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._accounts import keys
from talos_cloud._core.clock import now
from talos_cloud._core.database import Row
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import devices

LIFETIME = 900
INTERVAL = 2
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # They spell no word, and none looks like a digit.


class Outcome(NamedTuple):
    key: str = ""
    error: str = ""  # As the RFC names it.


def begin(db: Connection, name: str) -> tuple[str, str]:
    """The program's secret, and the code for the person."""
    secret, code = secrets.token_hex(24), _spelled("".join(secrets.choice(_LETTERS) for _ in range(8)))
    db.execute(devices.insert().values(digest=keys.digest(secret), code=code, name=name, expires=now() + LIFETIME))
    return secret, code


def waiting(db: Connection, typed: str) -> Row:
    unanswered = devices.c.account.is_(None) & (devices.c.expires > now())
    query = sa.select(devices).where(devices.c.code == _spelled(typed), unanswered).with_for_update()
    if (row := db.execute(query).first()) is None:
        raise Refused(404, "No sign-in waits with that code. Check it, or run `talos login` again.")
    return row


def answer(db: Connection, typed: str, account: str, allow: bool) -> None:
    found = devices.c.digest == waiting(db, typed).digest
    db.execute(devices.update().where(found).values(account=account, denied=not allow))


def collect(db: Connection, secret: str) -> Outcome:
    found = devices.c.digest == keys.digest(secret)
    if (row := db.execute(sa.select(devices).where(found).with_for_update()).first()) is None:
        return Outcome(error="invalid_grant")
    if row.expires <= now():
        return Outcome(error="expired_token")
    if row.account is None:
        db.execute(devices.update().where(found).values(asked=now()))
        return Outcome(error="slow_down" if now() - row.asked < INTERVAL - 1 else "authorization_pending")
    db.execute(devices.delete().where(found))
    return Outcome(error="access_denied") if row.denied else Outcome(keys.issue(db, row.account, "api", row.name))


def _spelled(typed: str) -> str:
    letters = re.sub("[^A-Z]", "", typed.upper())
    return f"{letters[:4]}-{letters[4:]}"
