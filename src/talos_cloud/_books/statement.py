"""What an account may see of the ledger: what it paid for, and what it used of a team's credit."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import sqlalchemy as sa
from msgspec import Meta, Struct
from sqlalchemy import Connection

from talos_cloud._books.ledger import HOSTING, USES
from talos_cloud._core.clock import DAY
from talos_cloud._core.database import Row
from talos_cloud._core.tables import accounts, entries, workloads

_PAGE = 50


class Asked(Struct):
    before: Annotated[int, Meta(gt=0, lt=2**62)] | None = None
    workload: str = ""


def _visible_to(account: str) -> sa.ColumnElement[bool]:
    return (entries.c.payer == account) | (entries.c.account == account)


def page(db: Connection, account: str, asked: Asked, brief: bool = False) -> tuple[Sequence[Row], int | None]:
    """Newest first, and the next page's `before`. `brief` leaves out the many charges for hosting."""
    query = sa.select(entries, accounts.c.email).join(accounts, accounts.c.id == entries.c.account)
    query = query.where(_visible_to(account), entries.c.id < asked.before if asked.before else sa.true())
    if asked.workload or brief:
        query = query.where(entries.c.workload == asked.workload if asked.workload else entries.c.kind.not_in(HOSTING))
    rows = db.execute(query.order_by(entries.c.id.desc()).limit(_PAGE)).all()
    return rows, rows[-1].id if len(rows) == _PAGE else None


def by_workload(db: Connection, account: str, since: int) -> Sequence[Row]:
    """Each workload's `id`, `name` and `kind`, its `seconds` awake, and its `awake`, `storage` and `models` charges."""
    columns = {"awake": ("awake",), "storage": ("storage",), "models": USES}
    parts = {name: sa.case((entries.c.kind.in_(kinds), -entries.c.amount), else_=0) for name, kinds in columns.items()}
    sums = [sa.cast(sa.func.sum(part), sa.BigInteger).label(name) for name, part in parts.items()]
    seconds = sa.cast(sa.func.coalesce(sa.func.sum(entries.c.seconds), 0), sa.BigInteger).label("seconds")
    named = (workloads.c.id, workloads.c.name, workloads.c.kind)
    query = sa.select(*named, seconds, *sums).join_from(entries, workloads, workloads.c.id == entries.c.workload)
    query = query.where(_visible_to(account), entries.c.at >= since).group_by(*named)
    return db.execute(query.order_by(sa.func.max(entries.c.id).desc()).limit(200)).all()


def by_day(db: Connection, account: str, first_day: int) -> dict[tuple[int, str], int]:
    """What was used, for each day since 1970 and each model."""
    day = entries.c.at // sa.literal_column(str(DAY), sa.Integer)
    used = (_visible_to(account), entries.c.kind.in_(USES + HOSTING), entries.c.at >= first_day * DAY)
    by = (day, entries.c.kind, entries.c.label)
    query, spent = sa.select(*by, sa.func.sum(entries.c.amount)).where(*used).group_by(*by), Counter[tuple[int, str]]()
    for number, kind, label, total in db.execute(query):
        spent[number, "Cloud" if kind in HOSTING else label] -= int(total)
    return spent
