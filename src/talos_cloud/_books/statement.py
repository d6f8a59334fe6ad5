"""What an account may see of the ledger: what it paid for, and what it used of a team's credit."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._books.ledger import USES
from talos_cloud._core.clock import DAY
from talos_cloud._core.database import Row
from talos_cloud._core.tables import accounts, entries

PAGE = 50


def _visible_to(account: str) -> sa.ColumnElement[bool]:
    return (entries.c.payer == account) | (entries.c.account == account)


def page(db: Connection, account: str, before: int | None) -> Sequence[Row]:
    """Newest first. Each row has the `email` of who used it."""
    query = sa.select(entries, accounts.c.email).join(accounts, accounts.c.id == entries.c.account)
    query = query.where(_visible_to(account), entries.c.id < before if before else sa.true())
    return db.execute(query.order_by(entries.c.id.desc()).limit(PAGE)).all()


def by_day(db: Connection, account: str, first_day: int) -> dict[tuple[int, str], int]:
    """What was used, for each day since 1970 and each model."""
    day = entries.c.at // sa.literal_column(str(DAY), sa.Integer)
    query = sa.select(day, entries.c.label, sa.func.sum(entries.c.amount)).group_by(day, entries.c.label)
    rows = db.execute(query.where(_visible_to(account), entries.c.kind.in_(USES), entries.c.at >= first_day * DAY))
    return {(number, label): -int(total) for number, label, total in rows}
