"""Records a move. What the engine must then do follows from the row, so a crash in between loses nothing."""

from sqlalchemy import Connection

from talos_cloud._accounts import keys
from talos_cloud._core.clock import now
from talos_cloud._core.database import Row
from talos_cloud._core.log import log
from talos_cloud._core.orders import NOT_ISOLATED, OUT_OF_MEMORY
from talos_cloud._core.tables import workload_files
from talos_cloud._engines.seam import Container, Launch
from talos_cloud._workloads import billing, logs, rows, wishes
from talos_cloud._workloads.moves import Move, Rules

MOST_FAILURES = 3  # In a row, for a task and for running out of memory.
LONGEST_WAIT_SECONDS = 300
_HEALTHY_SECONDS = 600
_FIRST_USER = 200_000


def take(db: Connection, rules: Rules, workload: str, container: Container | None) -> tuple[Move, Launch | None]:
    row = rows.locked(db, workload)
    move = rules.next_move(row, container, now())
    match move.name:
        case "start":
            return move, _begin_run(db, row)
        case "meet" if container:
            rows.change(db, row.id, address=container.address, billed_until=row.billed_until or container.started)
        case "bill":
            billing.bill_awake(db, row, now())
        case "halt" | "end":
            if move.name == "end":
                wishes.end(db, row, "stopped", move.why)
            if row.ready:  # A run that ends well breaks a row of failures.
                rows.change(db, row.id, failures=0)
            if row.phase == "up":
                _end_run(db, rules, row, now())
        case "mourn":
            own = container if container and container.run == row.run else None
            _end_run(db, rules, row, ended := (own and own.ended) or row.seen)
            if row.wish == "run":
                _count_failure(db, row, own, ended)
        case "gone":
            keys.revoke_workloads(db, row.id, "runner")
            rows.change(db, row.id, phase="down")
    return move, None


def forget(db: Connection, workload: str) -> None:
    """Its disk is gone. The row stays, so that its charges keep their name."""
    billing.bill_storage(db, workload)
    logs.erase(db, workload)
    db.execute(workload_files.delete().where(workload_files.c.workload == workload))
    rows.change(db, workload, wish="deleted", wanted="", report="", note="", stored_mb=0)


def _begin_run(db: Connection, row: Row) -> Launch:
    running = {"running_mb": row.memory_mb, "running_version": row.version, "reported": 0}
    rows.change(db, row.id, phase="up", run=row.run + 1, began=now(), seen=0, **running)
    key = keys.issue(db, row.account, "runner", workload=row.id)
    return Launch(row.id, row.run + 1, _FIRST_USER + row.number, row.memory_mb, key)


def _end_run(db: Connection, rules: Rules, row: Row, until: int) -> None:
    """A task or an app that outlives its time, while the server is down, is not charged for that."""
    due_to_end = {"task": rules.task_ends(row), "app": row.visited + rules.hosting.idle_seconds}
    billing.bill_awake(db, row, min(until, due_to_end.get(row.kind, until)))
    keys.revoke_workloads(db, row.id, "task")
    rows.change(db, row.id, phase="leaving", billed_until=None, address=None, ready=False, waiting=False)


def _count_failure(db: Connection, row: Row, container: Container | None, ended: int) -> None:
    failures = 1 + row.failures * (ended - row.began < _HEALTHY_SECONDS)
    hog = bool(container and container.exit and (container.out_of_memory or container.exit == OUT_OF_MEMORY))
    exited = container and container.started and container.ended is not None
    if container and container.exit == NOT_ISOLATED:
        log("a container is not isolated: check the network's rules", "error", workload=row.id)
        return wishes.end(
            db, row, "failed", "The server's network does not isolate it, so it was not run. Tell the operator."
        )
    if hog:
        why = f"It ran out of memory at {row.running_mb:,} MB. Give it more with --memory."
        if row.kind != "task" and why not in row.note:  # Failures of other kinds never stop it.
            failures = 1
    elif container and exited:
        why = f"It ended with status {container.exit}. See: talos cloud logs {row.id}"
    else:
        why = "Its container was lost, or could not be started."
    if failures >= MOST_FAILURES and (hog or row.kind == "task"):
        return wishes.end(db, row, "failed", why)
    wait = min(2 ** min(failures - 1, 10), LONGEST_WAIT_SECONDS)
    logs.say(db, row.id, f"Restarting in {wait} s." if exited and not hog else f"{why} Restarting in {wait} s.")
    return rows.change(db, row.id, failures=failures, not_before=now() + wait, note=f"Restarted. {why}")
