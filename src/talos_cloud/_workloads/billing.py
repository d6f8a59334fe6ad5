"""A workload counts its seconds up, and is charged the rise in what they all cost. So rounding never adds up."""

import sqlalchemy as sa
from sqlalchemy import Connection

from talos_cloud._books import ledger
from talos_cloud._books.ledger import Entry
from talos_cloud._core.clock import now
from talos_cloud._core.database import Row
from talos_cloud._core.money import FREE_GB, awake_price, storage_price
from talos_cloud._core.tables import workloads
from talos_cloud._workloads import rows

_FREE_MB = FREE_GB * 1024


def due(row: Row, until: int) -> int:
    """For the time awake that has not been charged."""
    seconds = max(0, until - row.billed_until) if row.billed_until else 0
    return awake_price(row.mb_seconds + seconds * row.running_mb) - awake_price(row.mb_seconds)


def bill_awake(db: Connection, row: Row, until: int) -> None:
    """The row is locked. Its mark moves in the same transaction as the entry, so no second counts twice."""
    if not row.billed_until or (seconds := until - row.billed_until) <= 0:
        return
    total = row.awake_seconds + seconds
    _charge(db, row, Entry(f"awake:{row.id}:{total}", "awake", row.name, row.payer, seconds=seconds), due(row, until))
    rows.change(
        db, row.id, billed_until=until, awake_seconds=total, mb_seconds=row.mb_seconds + seconds * row.running_mb
    )


def note_stored(db: Connection, row: Row, stored_mb: int) -> None:
    """The row is locked. The time until now counts at the old size."""
    over = max(0, row.stored_mb - _FREE_MB) * max(0, now() - row.stored_at)
    rows.change(db, row.id, stored_mb=stored_mb, stored_at=now(), over_mb_seconds=row.over_mb_seconds + over)


def storing(db: Connection, before: int) -> list[str]:
    """Those that owe for storage, and have not been charged for it since then."""
    owes = (workloads.c.stored_mb > _FREE_MB) | (workloads.c.over_mb_seconds > workloads.c.over_billed)
    return list(db.scalars(sa.select(workloads.c.id).where(owes, rows.KEPT, workloads.c.storage_billed_at <= before)))


def bill_storage(db: Connection, workload: str) -> None:
    note_stored(db, row := rows.locked(db, workload), row.stored_mb)
    row = rows.get(db, workload)
    if price := storage_price(row.over_mb_seconds) - storage_price(row.over_billed):
        _charge(db, row, Entry(f"storage:{row.id}:{row.over_mb_seconds}", "storage", row.name, row.payer), price)
    rows.change(db, row.id, over_billed=row.over_mb_seconds, storage_billed_at=now())


def _charge(db: Connection, row: Row, entry: Entry, price: int) -> None:
    """What the credit does not cover is the operator's loss."""
    payer = ledger.locked(db, row.payer)
    short = price - min(price, max(0, payer.balance - payer.held))
    ledger.post(db, entry._replace(account=row.account, workload=row.id), {"hosting": price, "losses": -short})
