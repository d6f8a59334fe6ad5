"""The next move for one workload, from its row and its container. This changes nothing."""

from typing import Literal, NamedTuple

from talos_cloud._core.config import Hosting, Plans
from talos_cloud._core.database import Row
from talos_cloud._engines.seam import Container
from talos_cloud._workloads import billing

SETTING_UP_SECONDS = 600
_SILENT_SECONDS = 60


class Move(NamedTuple):
    name: Literal["none", "start", "meet", "bill", "halt", "end", "mourn", "remove", "gone", "erase"]
    why: str = ""  # For "end", which also ends the wish to run.


class Rules(NamedTuple):
    hosting: Hosting
    plans: Plans

    def task_ends(self, row: Row) -> int:
        """When its time is up, if it stays awake."""
        used = row.awake_seconds - row.awake_before
        return int((row.billed_until or row.began) + self.plans.of(row.plan).task_minutes * 60 - used)

    def next_move(self, row: Row, container: Container | None, now: int) -> Move:
        if row.phase == "up":
            return self._while_up(row, container if container and container.run == row.run else None, now)
        if container:
            return Move("remove")
        if row.phase == "leaving":
            return Move("gone")
        if row.wish == "delete":
            return Move("erase")
        if row.wish != "run" or now < row.not_before or self._is_idle(row, now):
            return Move("none")
        return Move("end", why) if (why := self._objection(row, 0)) else Move("start")

    def _while_up(self, row: Row, container: Container | None, now: int) -> Move:
        if container and container.started and not row.billed_until:
            return Move("meet")
        if (
            not container
            or container.ended is not None
            or (not container.started and now - row.began > SETTING_UP_SECONDS)
            or (container.leaving and now - row.seen > _SILENT_SECONDS)  # A lost node's pod seems to run for ever.
        ):
            return Move("mourn")
        if container.started and container.address != row.address:
            return Move("meet")
        if row.wish != "run" or row.running_version != row.version or self._is_idle(row, now):
            return Move("halt")
        if why := self._objection(row, due := billing.due(row, now)):
            return Move("end", why)
        if row.stored_mb > self.hosting.disk_mb and now - row.began > 60:  # That minute is for tidying up.
            return Move("end", f"It stores more than the limit of {self.hosting.disk_mb:,} MB.")
        if row.kind == "task" and row.billed_until and now >= self.task_ends(row):
            return Move("end", f"It reached your plan's limit of {self.plans.of(row.plan).task_minutes:g} minutes.")
        is_time = row.billed_until and now - row.billed_until >= self.hosting.billing_seconds
        return Move("bill" if is_time and due <= row.balance - row.held else "none")

    def _is_idle(self, row: Row, now: int) -> bool:
        """An app that is still starting has had no chance of a visit."""
        starting = row.phase == "up" and not row.ready and now - row.began < SETTING_UP_SECONDS
        return bool(row.kind == "app" and now - row.visited >= self.hosting.idle_seconds and not starting)

    def _objection(self, row: Row, due: int) -> str:
        way_out = f"Its files are kept: `talos cloud start {row.id}` goes on."
        if not self.plans.has_cloud(row.plan):
            return f"Your plan has no Cloud. {way_out}"
        return f"Your credit ran out. {way_out}" if due >= row.balance else ""
