"""One go at a workflow. The script always starts from its top, and gets the answers that it has had in their order."""

import hashlib
import heapq
import json
import os
from collections import Counter

from talos._base.errors import LimitError, TalosError
from talos._base.words import count, shorten
from talos._crew.agent import Agent
from talos._crew.helper import Assignment
from talos._crew.workflow.agents import Agents, Outage, alike
from talos._crew.workflow.engine import Ask, Ending, Engine, Turn
from talos._crew.workflow.ledger import id_of, ledgers
from talos._protocol import events as e
from talos._tools.rest import first_page


class ScriptError(TalosError):
    def __init__(self, ending: Ending, name: str) -> None:
        self.limit = ending.status == "limit"
        place = f" at{' or after' * ending.roughly} line {ending.line}" * bool(ending.line)
        what = shorten(ending.text, 600).rstrip(".")
        super().__init__(f"{name} {'was stopped' if self.limit else 'failed'}{place}: {what}.")


class Go:
    """For the workflow's newest `WorkflowStarted`."""

    def __init__(self, lead: Agent, number: int) -> None:
        self._lead, self._journal, self._number = lead, lead.journal, number
        self._ledger = ledgers(lead.journal.events)[number]
        self._agents, self._engine = Agents(lead, number), Engine()
        session = lead.journal.session
        self._id = session and id_of(session, number)  # A private session has none.
        self._times = Counter[str]()  # How often the same thing was asked.
        self._open: dict[str, Ask] = {}
        self._known: list[tuple[int, str]] = []  # A heap of the open calls that have an answer, by its place.
        self._failed: dict[int, e.WorkflowAnswered] = {}  # By ask.
        # The failures that no answer builds on yet, each with the number of asks before it.
        self._last_failures: dict[str, int] = {}
        self._reused = self._logs = 0

    async def alone(self) -> str:
        """As the whole of a run. The model is told, since the user may go on to chat about it."""
        try:
            result = await self.run()
        except ScriptError as error:
            self._journal.record_fact(e.Noted(f"Talos ran that workflow. {error}"))
            raise (LimitError if error.limit else TalosError)(f"{error}{self._way_on()}") from None
        self._journal.record(e.Noted(f"Talos ran that workflow. Result:\n{first_page(self._lead.workspace, result)}"))
        return result

    async def run(self) -> str:
        ended = e.WorkflowEnded(self._number, "interrupted")
        self._announce()
        try:
            ending = await self._drive()
            if ending.status != "done":
                thrown = [one.call for ask, one in self._failed.items() if ask == ending.cause]
                ended.retry = tuple(dict.fromkeys([*self._last_failures, *thrown]))
                raise ScriptError(ending, os.path.basename(self._ledger.started.script.path) or "The script")
            ended.status = "done"
            if not (ending.text or self._logs):
                self._note("The script returned nothing. A result needs `return`, as in `return await main()`.")
            return ending.text
        except LimitError as error:
            if isinstance(error, Outage):
                ended.retry = tuple(one.call for one in self._ledger.failures if alike(one.text, error.error))
            ended.status, ended.error = "paused", str(error).removesuffix(" Go on with --continue.")
            raise LimitError(ended.error + self._way_on()) from None
        except Exception as error:
            ended.status, ended.error = "failed", str(error)
            raise
        finally:
            try:
                await self._agents.close()
            finally:
                self._conclude(ended)
                await self._engine.close()

    async def _drive(self) -> Ending:
        script = self._ledger.started.script
        turn = await self._engine.start(script.text, script.args)
        while True:
            self._take(turn)
            if turn.ending:
                return turn.ending
            answer = await self._next_answer()
            ask = self._open.pop(answer.call)
            if answer.failed:
                self._failed[ask.id] = answer
                self._last_failures[answer.call] = self._times.total()
            else:
                self._last_failures = {call: asks for call, asks in self._last_failures.items() if asks >= ask.id}
            turn = await self._engine.answer(ask, answer.text, answer.failed)

    async def _next_answer(self) -> e.WorkflowAnswered:
        """One at a time, the old ones first. That order is all that a script can see of time."""
        if self._known:
            answer = self._ledger.answers[heapq.heappop(self._known)[1]]
            self._reused += not answer.failed
            return answer
        stored = self._journal.record(await self._agents.next_answer())
        assert isinstance(stored, e.WorkflowAnswered)
        self._ledger.answers[stored.call] = stored
        return stored

    def _take(self, turn: Turn) -> None:
        self._logs += len(turn.logs)
        for text in map(self._journal.mask, turn.logs):
            if self._ledger.logged[text] > 0:  # An earlier go has shown it.
                self._ledger.logged[text] -= 1
            else:
                self._journal.record(e.WorkflowLogged(self._number, text))
        for ask in turn.asks:
            self._open[call := self._call_of(ask)] = ask
            if known := self._ledger.answers.get(call):
                heapq.heappush(self._known, (known.seq, call))
            else:
                self._agents.add(
                    Assignment(call, ask.prompt, model=ask.model, schema=ask.schema, worktree=ask.worktree)
                )

    def _call_of(self, ask: Ask) -> str:
        """By what is asked and not by where, so that an edit elsewhere in the script leaves it the same."""
        asked = json.dumps([ask.prompt, ask.schema, ask.model, ask.worktree], sort_keys=True)
        self._times[key := hashlib.sha256(asked.encode()).hexdigest()[:20]] += 1
        return f"workflow-{self._number}-{key}-{self._times[key]}"

    def _announce(self) -> None:
        had = len(self._ledger.answers) - len(self._ledger.failures)
        how = f"goes on, with {count(had, 'answer')} from before" if had else "starts"
        self._journal.record(e.Notice(f"Workflow {self._id or self._number} {how}."))
        if self._ledger.undone:
            self._note("Changes were undone since this workflow got its answers. Its agents do not make them again.")

    def _conclude(self, ended: e.WorkflowEnded) -> None:
        if self._reused:
            self._note(f"The workflow reused {count(self._reused, 'answer')}, at no cost.")
        if stand := [one for one in self._failed.values() if one.call not in ended.retry]:
            again = f" `talos workflow resume {self._id} --retry-failed` tries again." * bool(self._id)
            first = shorten(stand[0].text, 300)
            self._note(f"{count(len(stand), 'agent')} failed, and the script went on. The first: {first}{again}")
        if self._open and ended.status == "done":
            self._note(f"The script returned without waiting for {count(len(self._open), 'agent')}, which Talos ended.")
        if ended.status == "interrupted" and self._id:
            self._note(self._way_on().strip())
        self._journal.record_fact(ended)

    def _note(self, text: str) -> None:
        self._journal.record_fact(e.Notice(text, lasting=True))

    def _way_on(self) -> str:
        return f" Its answers are kept. Go on with: talos workflow resume {self._id}" * bool(self._id)
