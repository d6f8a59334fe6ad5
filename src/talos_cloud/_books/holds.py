"""Credit that is set aside before a provider is asked, and charged once the cost is known."""

import math
from decimal import Decimal
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._protocol.messages import Usage
from talos_cloud._books import ledger
from talos_cloud._core.clock import now
from talos_cloud._core.tables import accounts, holds, replicas

_HOLD = (
    accounts.update()
    .where(accounts.c.id == sa.bindparam("payer"))
    .values(held=accounts.c.held + sa.bindparam("amount"))
)
_DROP = holds.delete().where(holds.c.id == sa.bindparam("id")).returning(holds.c.payer, holds.c.amount)


class Used(NamedTuple):
    kind: ledger.Kind
    label: str
    cost: Decimal  # What the provider charges, in millionths.
    usage: Usage = Usage()
    estimated: bool = False
    workload: str | None = None  # The task that asked.


class Need(NamedTuple):
    least: int
    most: int


class Taken(NamedTuple):
    amount: int | None  # None if nothing was held.
    balance: int


def with_margin(cost: Decimal, margin: Decimal) -> int:
    return math.ceil(cost * (1 + margin))


def take(db: Connection, name: str, payer: str, need: Need, replica: str, make_do: bool) -> Taken:
    """Holds the most, or the whole balance if that is less. With `make_do`, whatever other holds have left."""
    row = ledger.locked(db, payer)
    amount = min(need.most, row.balance - row.held * make_do)
    if not need.least <= amount <= row.balance - row.held:
        return Taken(None, row.balance)
    db.execute(holds.insert(), {"id": name, "payer": payer, "amount": amount, "replica": replica})
    db.execute(_HOLD, {"payer": payer, "amount": amount})
    return Taken(amount, row.balance)


def release(db: Connection, name: str) -> int:
    """Gives what was held, which is nothing the second time."""
    if (hold := db.execute(_DROP, {"id": name}).first()) is None:
        return 0
    db.execute(_HOLD, {"payer": hold.payer, "amount": -hold.amount})
    return int(hold.amount)


def release_abandoned(db: Connection, name: str) -> int:
    """Unless it has been made to outlast its request since it was looked at."""
    query = sa.select(holds.c.replica).where(holds.c.id == name).with_for_update()
    return release(db, name) if db.scalar(query) else 0


def outlast_request(db: Connection, name: str) -> None:
    db.execute(holds.update().where(holds.c.id == name).values(replica=None))


def settle(db: Connection, name: str, payer: str, account: str, used: Used, margin: Decimal) -> int:
    """Gives the charge. Whatever the hold and the free credit do not cover is the operator's loss."""
    held, row = release(db, name), ledger.locked(db, payer)
    if (earlier := ledger.posted(db, key := f"use:{name}")) is not None:
        return -earlier
    cost = math.ceil(used.cost)
    # A refund may have taken the credit from under a hold. What was promised is still owed then.
    charge = min(with_margin(used.cost, margin), max(held, row.balance - row.held))
    legs: dict[ledger.Book, int] = {"providers": cost, "margin" if charge >= cost else "losses": charge - cost}
    entry = ledger.Entry(key, used.kind, used.label, payer, account, used.usage, used.estimated, used.workload)
    ledger.post(db, entry, legs)
    return charge


def report_alive(db: Connection, replica: str) -> None:
    if not db.execute(replicas.update().where(replicas.c.id == replica).values(seen=now())).rowcount:
        db.execute(replicas.insert().values(id=replica, seen=now()))


def forget_replicas(db: Connection, seen_before: int, *named: str) -> None:
    db.execute(replicas.delete().where((replicas.c.seen < seen_before) | replicas.c.id.in_(named)))


def to_look_at(db: Connection, replica: str) -> list[str]:
    """This replica's holds, and those of replicas that are gone."""
    gone = holds.c.replica.is_not(None) & holds.c.replica.not_in(sa.select(replicas.c.id))
    return list(db.scalars(sa.select(holds.c.id).where(gone | (holds.c.replica == replica))))
