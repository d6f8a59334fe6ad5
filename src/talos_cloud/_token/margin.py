"""The margin on models, less the losses on them, without reading the whole ledger in each round."""

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._core.clock import now
from talos_cloud._core.tables import entries, postings

_SETTLED_SECONDS = 600  # Entries commit out of order, but none below one so old is still to come.


class Margin:
    def __init__(self) -> None:
        self._summed_to, self._sum = 0, 0

    def total(self, db: Connection) -> int:
        newer = entries.c.id > self._summed_to
        if settled := db.scalar(
            sa.select(sa.func.max(entries.c.id)).where(newer, entries.c.at < now() - _SETTLED_SECONDS)
        ):
            self._summed_to, self._sum = settled, self._sum + _sum(db, newer, entries.c.id <= settled)
        return self._sum + _sum(db, entries.c.id > self._summed_to)


def _sum(db: Connection, *where: sa.ColumnElement[bool]) -> int:
    # As a filter, the books would lead the database to their index, which covers all time.
    counts = postings.c.book.in_(("margin", "losses")) & (entries.c.kind == "model")
    query = sa.select(sa.func.sum(sa.case((counts, postings.c.amount)))).join_from(entries, postings)
    return int(db.scalar(query.where(*where)) or 0)
