"""What a workload has printed. The newest million characters or so are kept."""

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base import jsonl
from talos_cloud._core.tables import workload_logs as logs

MOST_KEPT = 1_000_000


def append(db: Connection, workload: str, text: str) -> None:
    """The workload's row is locked."""
    if text := jsonl.whole_characters(text[-MOST_KEPT:]).replace("\0", "\ufffd"):
        end = (db.scalar(sa.select(sa.func.max(logs.c.end)).where(logs.c.workload == workload)) or 0) + len(text)
        db.execute(logs.insert().values(workload=workload, end=end, text=text))
        db.execute(logs.delete().where(logs.c.workload == workload, logs.c.end < end - MOST_KEPT))


def say(db: Connection, workload: str, text: str) -> None:
    append(db, workload, f"[talos] {text}\n")


def read(db: Connection, workload: str, after: int) -> tuple[str, int]:
    """The text, and the place at which it ends."""
    found = db.execute(
        sa.select(logs).where(logs.c.workload == workload, logs.c.end > after).order_by(logs.c.end)
    ).all()
    return "".join(one.text for one in found), found[-1].end if found else after


def erase(db: Connection, workload: str) -> None:
    db.execute(logs.delete().where(logs.c.workload == workload))
