"""One run of a session: its parts put together, and its end recorded whatever happens."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from talos._agent import loop
from talos._agent.allowance import Allowance
from talos._agent.finish import Finish
from talos._agent.instructions import File
from talos._agent.loose_ends import LooseEnds
from talos._agent.schema import AnswerSchema
from talos._agent.tracker import Tracker
from talos._base.errors import Disconnected, LimitError, TalosError
from talos._base.words import some
from talos._crew.agent import Shift
from talos._crew.tools import LeadsTools
from talos._home.crash import crash_line
from talos._protocol import events as e
from talos._protocol.messages import Reply
from talos._protocol.state import Helper, last_run
from talos._tools.shell import Shell

if TYPE_CHECKING:
    from talos._session.session import Session

_ENDINGS: dict[type[Exception], e.Status] = {LimitError: "limit", Disconnected: "interrupted"}


class Run:
    """For the journal's newest `RunStarted`, which is from before a crash unless `new`."""

    def __init__(
        self, session: "Session", standing: list[File], unfinished: Reply | None, keep_jobs: bool, new: bool
    ) -> None:
        self._session, self._journal, self._keep_jobs = session, session.journal, keep_jobs
        events, so_far = session.journal.events, last_run(session.journal.events)
        started = so_far[0]
        assert isinstance(started, e.RunStarted)
        self._started, self._reminded, self._interrupts = started, False, session.interrupts
        self._tracker = Tracker(self._journal, session.machine.files, session.records.objects, started.check)
        session.shift = Shift(Allowance(events, len(events) - len(so_far)), self._tracker, self._tracker.covers)
        schema = None if started.schema is None else AnswerSchema(started.schema)
        run_check = Shell(session.workspace, session.running).check
        self._finish = Finish(self._journal, self._tracker, started.check, run_check, schema, session.test_command)
        self.work = asyncio.create_task(self._work(standing, unfinished, new))  # What an interrupt cancels.
        self.whole = asyncio.create_task(self._conclude())

    async def _work(self, standing: list[File], unfinished: Reply | None, new: bool) -> None:
        session, journal, finish = self._session, self._journal, self._finish
        if self._started.workflow:
            from talos._crew.workflow.go import Go

            finish.answer = await Go(session, self._started.workflow).alone()
            return
        asking = session.asking(session.shift.allowance)
        calls = session.calls(asking)
        calls.tools = LeadsTools(session)
        session.instructions.refresh(journal, standing)
        if new:
            finish.announce()
        if unfinished and LooseEnds(journal).helpers:
            journal.record(e.Notice("The helpers that were at work when Talos stopped go on from where they were."))
        if journal.state.mode != "plan" and "shell" in session.workspace.enabled:
            asking.meanwhile = self._tracker.prime
        finish.last_words = [self._remind_of_worktrees, *([calls.hooking.objection] if calls.hooking else ())]
        if self._started.review != "no":
            from talos._crew.review import Review

            finish.last_words = [*finish.last_words, (review := Review(session)).objection]
            if self._started.review == "first" and new:
                answers = (one.answer for one in reversed(journal.events) if isinstance(one, e.RunEnded))
                journal.record(
                    e.Noted(
                        await review.objection(next(answers, "")) or "The check is over, and it brought no finding."
                    )
                )
        await loop.run(asking, calls, finish, unfinished)

    def _unapplied(self) -> list[Helper]:
        """This run's helpers whose changes are still in a worktree."""
        if not (waiting := [one for one in self._journal.state.helpers.values() if one.unapplied]):
            return []
        numbers = {one.helper for one in last_run(self._journal.events) if isinstance(one, e.Helped)}
        return [one for one in waiting if one.number in numbers]

    async def _remind_of_worktrees(self, answer: str) -> str | None:
        waiting = [str(one.number) for one in self._unapplied() if one.state == "done" and not one.parent]
        if not waiting or self._reminded or not self._session.shift.allowance.steps_left:
            return None
        if any(isinstance(one, e.CallEnded) and one.tool == "apply" for one in last_run(self._journal.events)):
            return None
        self._reminded = True
        return f"The changes of helper {some(waiting)} are not applied. Apply them, or say why not. Then answer again."

    async def _conclude(self) -> None:
        await asyncio.wait([self.work])
        journal, records = self._journal, self._session.records
        ended = e.RunEnded("done", answer=self._finish.answer)
        if self.work.cancelled():
            ended.status, ended.error = "interrupted", "Interrupted."
        elif error := self.work.exception():
            ended.status = next((status for kind, status in _ENDINGS.items() if isinstance(error, kind)), "error")
            ended.error = (
                str(error) if isinstance(error, TalosError) else crash_line(records.objects.home, error, journal.mask)
            )
        LooseEnds(journal).close("the user stopped the run" if self.work.cancelled() else "the run ended")
        if not self._keep_jobs:
            await self._session.running.stop_all()
            self._session.machine.processes.close()
        for helper in self._unapplied():
            where = f"The changes of helper {helper.number} are not applied. They are in {helper.unapplied}"
            how = f"; `/helpers apply {helper.number}` takes them in" * (self._keep_jobs or not records.private)
            journal.record_fact(e.Notice(f"{where}{how}.", lasting=True))
        with contextlib.closing(self._tracker):
            net = await self._tracker.settle()
        self._tracker.tell(net)
        self._session.extensions.after_run()
        ended.net, ended.uncovered = net.changes, net.uncovered
        journal.record_fact(ended, durable=True)
        if journal.failure and isinstance(shown := journal.events[-1], e.RunEnded) and shown.status == "done":
            shown.status, shown.error = "error", str(journal.failure)
        if ended.status == "done" and not journal.failure:
            asyncio.get_running_loop().call_soon(self._session.take_follow_up, self._interrupts)
