"""API keys, browser sessions and one-time links. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._books.ledger import locked
from talos_cloud._core.clock import DAY, now
from talos_cloud._core.database import Row, new_id
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import accounts, devices, keys

Kind = Literal["api", "browser", "link", "task", "runner"]
MOST_KEYS = 100
LIFETIMES: dict[Kind, int] = {"browser": 30 * DAY, "link": DAY}

_owner = accounts.alias("owner")
_CALLER = (
    sa.select(keys.c.id, keys.c.kind, keys.c.account, keys.c.workload, accounts.c.email, accounts.c.plan)
    .add_columns(_owner.c.id.label("owner"))
    .join_from(keys, accounts)
    .outerjoin(_owner, (_owner.c.id == accounts.c.team) & (_owner.c.plan == "team"))
    .where(keys.c.digest == sa.bindparam("digest"), keys.c.expires.is_(None) | (keys.c.expires > sa.bindparam("now")))
)


class Caller(NamedTuple):
    account: str
    email: str
    payer: str  # The owner of its team, or itself.
    plan: str  # The payer's.
    key: str  # The id of the key that it showed.
    kind: Kind
    workload: str | None


def digest(secret: str) -> str:
    """A plain hash is enough, since every secret here is long and random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(
    db: Connection, account: str, kind: Kind, name: str = "", workload: str | None = None, expires: int | None = None
) -> str:
    if kind == "api" and locked(db, account) and len(listed(db, account)) >= MOST_KEYS:
        raise Refused(409, f"An account can have {MOST_KEYS} keys. Revoke one on your usage page.")
    secret = f"talos_{secrets.token_hex(24)}"
    row = {"id": new_id("key"), "digest": digest(secret), "account": account, "kind": kind, "name": name}
    expires = now() + LIFETIMES[kind] if kind in LIFETIMES else expires
    db.execute(keys.insert().values(**row, ending=secret[-4:], created=now(), expires=expires, workload=workload))
    return secret


def caller(db: Connection, secret: str) -> Caller | None:
    if (row := db.execute(_CALLER, {"digest": digest(secret), "now": now()}).first()) is None:
        return None
    payer, plan = (row.owner, "team") if row.owner else (row.account, row.plan)
    return Caller(row.account, row.email, payer, plan, row.id, row.kind, row.workload)


def listed(db: Connection, account: str) -> Sequence[Row]:
    query = sa.select(keys).where(keys.c.account == account, keys.c.kind == "api")
    return db.execute(query.order_by(keys.c.created, keys.c.id)).all()


def revoke(db: Connection, account: str, key: str) -> bool:
    return bool(db.execute(keys.delete().where(keys.c.account == account, keys.c.id == key)).rowcount)


def revoke_all(db: Connection, account: str) -> int:
    db.execute(devices.delete().where(devices.c.account == account))
    return db.execute(keys.delete().where(keys.c.account == account, keys.c.workload.is_(None))).rowcount


def revoke_workloads(db: Connection, workload: str, kind: Kind) -> None:
    db.execute(keys.delete().where(keys.c.workload == workload, keys.c.kind == kind))


def drop_expired(db: Connection) -> None:
    db.execute(keys.delete().where(keys.c.expires < now()))
    db.execute(devices.delete().where(devices.c.expires < now() - 3600))  # Until then it is told as expired.
