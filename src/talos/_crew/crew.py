"""A session's helpers: who is at work, and how many may be."""

import asyncio
import collections

from talos._base.errors import LimitError, UsageError
from talos._base.waiting import cancel_once
from talos._base.words import shorten
from talos._crew import worktrees
from talos._crew.agent import Agent
from talos._crew.helper import Assignment, Helper, Outcome, conclude, ending_of
from talos._crew.journal import HelperJournal
from talos._protocol import events as e
from talos._protocol.tool import ToolError

AT_ONCE = 64  # At each depth, so that helpers who wait for their own cannot take all the places.
IN_A_RUN = 1000
_WORKTREES_AT_ONCE = 4  # Being made.


class Crew:
    def __init__(self, lead: Agent) -> None:
        self.lead, self._journal = lead, lead.journal
        self._starts = [event for event in lead.journal.events if isinstance(event, e.HelperStarted)]
        self._places = collections.defaultdict[int, asyncio.Semaphore](lambda: asyncio.Semaphore(AT_ONCE))
        self._making = asyncio.Semaphore(_WORKTREES_AT_ONCE)
        self._live: dict[int, tuple[HelperJournal, asyncio.Task[None]]] = {}

    async def engage(self, parent: Agent, assignment: Assignment) -> Outcome:
        """Raises if the whole run must stop. A call that has its answer already gets that again, at no cost."""
        started = next(
            (one for one in reversed(self._starts) if (one.helper, one.call) == (parent.number, assignment.call)), None
        )
        if started and (ended := ending_of(earlier := self.journal_of(parent, started), started)):
            if ended.status == "done":
                return Outcome(started, earlier)
            if self._can_go_on(earlier, started):
                assignment = assignment._replace(resume=started.number, task="Go on with your task.")
            started = None
        started = started or self._start(parent, assignment)
        journal = self.journal_of(parent, started)
        task = asyncio.create_task(self._work(parent, started, journal, assignment))
        self._live[started.number] = journal, task
        try:
            await asyncio.wait([task])
        finally:
            cancel_once(task)
            while not task.done():  # Its end must be on record before the parent's is.
                await asyncio.wait([task])
            if task.cancelled() and not ending_of(journal, started):  # It was still waiting its turn.
                await conclude(parent, started, journal, None, e.RunEnded("interrupted", "Interrupted."))
            del self._live[started.number]
            error = None if task.cancelled() else task.exception()
        if (this := asyncio.current_task()) and this.cancelling():  # An interrupt came while it was concluded.
            raise asyncio.CancelledError
        if isinstance(error, LimitError):
            parent.shift.allowance.halted = error
        if error:
            raise error
        return Outcome(started, journal)

    def journal_of(self, parent: Agent, started: e.HelperStarted) -> HelperJournal:
        return HelperJournal(self._journal, parent.journal, started.number, started.worktree)

    def newest_start(self, number: int) -> e.HelperStarted | None:
        return next((one for one in reversed(self._starts) if one.number == number), None)

    def journals(self) -> list[HelperJournal]:
        """Of those at work."""
        return [journal for journal, _ in self._live.values()]

    def steer(self, number: int, text: str) -> None:
        self._at_work(number)[0].record(e.Steered(text))

    def end(self, number: int) -> None:
        cancel_once(self._at_work(number)[1])

    def _can_go_on(self, journal: HelperJournal, started: e.HelperStarted) -> bool:
        """Not if it ended before it had its task, or if its worktree is closed."""
        told = any(isinstance(one, e.RunStarted) for one in journal.events)
        return told and not (started.worktree and not self._journal.state.helpers[started.number].unapplied)

    def _at_work(self, number: int) -> tuple[HelperJournal, asyncio.Task[None]]:
        if number not in self._live or self._live[number][0].ending:
            raise UsageError(f"Helper {number} is not at work. /helpers lists them.")
        return self._live[number]

    def _start(self, parent: Agent, assignment: Assignment) -> e.HelperStarted:
        if sum(one.seq > self._journal.state.run_seq for one in self._starts) >= IN_A_RUN:
            raise ToolError(f"This run has started {IN_A_RUN:,} helpers, which is the limit.")
        name = assignment.name or shorten(assignment.task, 40)
        event = e.HelperStarted(0, assignment.call, name, assignment.role, assignment.model)
        if assignment.resume:
            earlier = self.newest_start(assignment.resume)
            if earlier is None or earlier.helper != parent.number or earlier.role != assignment.role:
                raise ToolError(f"You have had no helper {assignment.resume}. Leave out resume to start a new one.")
            if earlier.number in self._live:
                raise ToolError(f"Helper {earlier.number} is at work. Wait for its report.")
            # One that was removed with nothing changed is made again.
            closed = earlier.worktree and not self._journal.state.helpers[earlier.number].unapplied
            if closed and worktrees.since_made(self.journal_of(parent, earlier).events, earlier.number):
                raise ToolError(f"The worktree of helper {earlier.number} is closed. Start a new helper.")
            event.number, event.name, event.model, event.worktree = (
                earlier.number,
                earlier.name,
                earlier.model,
                earlier.worktree,
            )
        else:
            event.number = max(self._journal.state.helpers, default=0) + 1
            # In Plan mode it can only read, and then a copy would be of no use.
            if assignment.worktree and self._journal.state.mode != "plan":
                if not parent.machine.files.local:
                    raise ToolError("The phone has no git, so a helper cannot have a worktree. Start it without.")
                event.worktree = worktrees.new_path(parent.guards.places.root)
        stored = parent.journal.record(event)
        assert isinstance(stored, e.HelperStarted)
        self._starts.append(stored)
        return stored

    async def _work(
        self, parent: Agent, started: e.HelperStarted, journal: HelperJournal, assignment: Assignment
    ) -> None:
        async with self._places[parent.depth]:
            await Helper.carry_out(parent, started, journal, assignment, self._making)
