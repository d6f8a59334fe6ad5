"""The routes that a container's runner calls. Nothing that it says is trusted beyond its own workload."""

from aiohttp import web
from sqlalchemy import Connection

from talos._base.words import shorten
from talos._protocol.messages import Json
from talos_cloud._accounts import keys
from talos_cloud._books.ledger import USES
from talos_cloud._core.clock import now
from talos_cloud._core.database import storable
from talos_cloud._core.money import DOLLAR
from talos_cloud._core.orders import MOST_PATCH_BYTES, Orders, Outcome, Report
from talos_cloud._core.refusal import Refused
from talos_cloud._hosting.host import Host
from talos_cloud._web.visit import Route, Visit
from talos_cloud._workloads import billing, forges, logs, rows, wishes

_LARGEST_REPORT = 2_000_000
_LONGEST_TEXT = 100_000
_KEY_OUTLASTS_TASK_SECONDS = 60


class Runners:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.routes = [
            Route("GET", "/runner/orders", "runner", self._orders),
            Route("GET", "/runner/upload", "runner", _upload),
            Route("GET", "/runner/spent", "runner", _spent),
            Route("POST", "/runner/report", "runner", self._report),
            Route("POST", "/runner/outcome", "runner", self._outcome),
        ]

    async def _orders(self, visit: Visit) -> Orders:
        return await visit.database.run("fleeting", lambda db: self._give_orders(db, visit.workload))

    def _give_orders(self, db: Connection, workload: str) -> Orders:
        row, hosting, pool_key = rows.locked(db, workload), self._host.hosting, ""
        if row.phase != "up" or row.wish not in ("run", "stop"):
            raise Refused(409, "This container is no longer wanted.")
        wanted, (repository, token) = rows.wanted_of(row), self._host.access(db, workload)
        if row.kind == "task":
            keys.revoke_workloads(db, row.id, "task")
            until = self._host.rules.task_ends(row) + now() - row.began + _KEY_OUTLASTS_TASK_SECONDS
            pool_key = keys.issue(db, row.account, "task", workload=row.id, expires=until)
        given = {name: value for name in wanted.secrets if (value := self._host.safe.get(db, row.account, name))}
        return Orders(
            row.id, row.run, row.version, wanted, given, pool_key, rows.spent(db, row.id, *USES) / DOLLAR,
            row.delivered, hosting.processes, hosting.canary_port, repository is not None,
            forges.branch_of(row.id) if token else "",
        )  # fmt: skip

    async def _report(self, visit: Visit) -> Json:
        report, most = await visit.json(Report, _LARGEST_REPORT), 10 * self._host.hosting.disk_mb
        await visit.database.run("fleeting", lambda db: _note(db, visit.workload, report, most))
        return {}

    async def _outcome(self, visit: Visit) -> Json:
        outcome = await visit.json(Outcome, MOST_PATCH_BYTES * 2)
        row = await visit.database.read(rows.get, visit.workload)
        repository, token = await visit.database.read(self._host.access, row.id)
        address, note = None, shorten(storable(outcome.error), 500)
        if outcome.pushed_onto and repository and token:
            branch = forges.branch_of(row.id)
            try:
                address = await forges.open_pull_request(
                    repository, token, branch, outcome.pushed_onto, row.name, outcome.report
                )
            except Refused as refused:
                note = f"The branch {branch} is pushed, but has no pull request. {refused}"
        await visit.database.write(_conclude, row.id, outcome, address, note)
        self._host.reconciler.nudge()
        return {}


async def _upload(visit: Visit) -> web.Response:
    return web.Response(body=await visit.database.read(rows.file, visit.workload, "upload"))


async def _spent(visit: Visit) -> float:
    return await visit.database.read(rows.spent, visit.workload, *USES) / DOLLAR


def _note(db: Connection, workload: str, report: Report, most_mb: int) -> None:
    row = rows.locked(db, workload)
    if not row.reported < report.number < 2**31:
        return
    logs.append(db, row.id, report.log)
    if (stored := min(max(0, report.stored_mb), most_mb)) != row.stored_mb:
        billing.note_stored(db, row, stored)
    up = row.phase == "up"
    rows.change(
        db, row.id, reported=report.number, seen=now(), ready=up and report.ready, waiting=up and report.waiting
    )


def _conclude(db: Connection, workload: str, outcome: Outcome, pull_request: str | None, note: str) -> None:
    if (row := rows.locked(db, workload)).kind != "task":
        raise Refused(400, "Only a task has an outcome.")
    if outcome.patch or outcome.status != "error":
        rows.keep_file(db, row.id, "patch", outcome.patch)
    report = storable(outcome.report[:_LONGEST_TEXT]) or row.report
    rows.change(db, row.id, report=report, pull_request=pull_request or row.pull_request, delivered=True)
    if pull_request and pull_request != row.pull_request:
        logs.say(db, row.id, f"Pull request: {pull_request}")
    wishes.end(db, row, {"done": "done", "interrupted": "stopped"}.get(outcome.status, "failed"), note)
