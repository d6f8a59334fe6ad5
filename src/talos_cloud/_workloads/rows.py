"""A workload's row, with who pays for it and how it stands."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from talos._protocol.hosting import State, Wanted, Workload
from talos_cloud._core.clock import now
from talos_cloud._core.config import Hosting
from talos_cloud._core.database import Row
from talos_cloud._core.money import awake_price, usd
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import accounts, entries, keys, workload_files, workloads

_own, _payer = accounts.alias("own"), accounts.alias("payer")
# Each row also has its `payer`, and that account's `plan`, `balance` and `held`.
ALL = (
    sa.select(workloads, _payer.c.id.label("payer"), _payer.c.plan, _payer.c.balance, _payer.c.held)
    .join_from(workloads, _own, _own.c.id == workloads.c.account)
    .join(_payer, _payer.c.id == sa.func.coalesce(_own.c.team, _own.c.id))
)
KEPT = workloads.c.wish != "deleted"


def get(db: Connection, workload: str) -> Row:
    return db.execute(ALL.where(workloads.c.id == workload)).one()


def locked(db: Connection, workload: str) -> Row:
    db.execute(sa.select(workloads.c.id).where(workloads.c.id == workload).with_for_update(key_share=True))
    return get(db, workload)


def own(db: Connection, account: str, name: str) -> Row:
    """By its id, or by the name of a service or an app."""
    named = (workloads.c.id == name) | ((workloads.c.name == name) & (workloads.c.kind != "task"))
    if row := db.execute(
        ALL.where(workloads.c.account == account, named, workloads.c.wish.in_(("run", "stop")))
    ).first():
        return row
    raise Refused(404, "You have no task, service or app of that name. `talos cloud list` shows them.")


def of(db: Connection, account: str) -> Sequence[Row]:
    query = ALL.where(workloads.c.account == account, workloads.c.wish.in_(("run", "stop")))
    return db.execute(query.order_by(workloads.c.number.desc())).all()


def change(db: Connection, workload: str, **values: object) -> None:
    db.execute(workloads.update().where(workloads.c.id == workload).values(values))


def wanted_of(row: Row) -> Wanted:
    return msgspec.json.decode(row.wanted, type=Wanted)


def runner_digest(db: Connection, workload: str) -> str:
    return str(db.scalar(sa.select(keys.c.digest).where(keys.c.workload == workload, keys.c.kind == "runner")) or "")


def file(db: Connection, workload: str, name: str) -> bytes:
    found = (workload_files.c.workload == workload) & (workload_files.c.name == name)
    return bytes(db.scalar(sa.select(workload_files.c.data).where(found)) or b"")


def keep_file(db: Connection, workload: str, name: str, data: bytes) -> None:
    db.execute(workload_files.delete().where(workload_files.c.workload == workload, workload_files.c.name == name))
    if data:
        db.execute(workload_files.insert().values(workload=workload, name=name, data=data))


def spent(db: Connection, workload: str, *kinds: str) -> int:
    query = sa.select(sa.func.sum(entries.c.amount)).where(entries.c.workload == workload)
    return -int(db.scalar(query.where(entries.c.kind.in_(kinds)) if kinds else query) or 0)


def state_of(row: Row, hosting: Hosting) -> State:
    if row.wish in ("delete", "deleted"):
        return "deleted"
    if row.wish == "stop":
        return row.ending if row.phase == "down" else "stopping"
    if row.phase == "up":
        return "waiting" if row.waiting else "running" if row.ready and row.address else "starting"
    if row.kind == "app" and now() - row.visited >= hosting.idle_seconds:
        return "asleep"
    return "restarting" if row.failures else "starting"


def described(db: Connection, row: Row, hosting: Hosting) -> Workload:
    patch = sa.select(workload_files.c.name).where(
        workload_files.c.workload == row.id, workload_files.c.name == "patch"
    )
    awake = row.awake_seconds + (now() - row.billed_until if row.phase == "up" and row.billed_until else 0)
    address = (hosting.apps_url or "").rstrip("/").replace("://", f"://{row.host}.") + "/" if row.host else None
    return Workload(
        row.id, row.kind, row.name, state_of(row, hosting), row.note, row.created, row.memory_mb, row.stored_mb, awake,
        usd(awake_price(row.memory_mb * 3600)), usd(spent(db, row.id)), address, row.pull_request, row.report,
        db.scalar(patch) is not None,
    )  # fmt: skip
