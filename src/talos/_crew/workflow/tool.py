"""The model's way to a workflow: invited by the user's `@crew`, and run only on their yes to its exact text."""

import hashlib
import shlex
from typing import Annotated

from msgspec import Meta, Struct

from talos._agent.history import NOTE
from talos._agent.loose_ends import LooseEnds
from talos._base import jsonl
from talos._base.files import write_atomically
from talos._base.words import count, harmless
from talos._crew.tools import WORKFLOW, CrewTool, approval_of
from talos._crew.workflow.go import Go, ScriptError
from talos._crew.workflow.ledger import Ledger, ledgers
from talos._protocol import events as e
from talos._protocol.state import last_run
from talos._protocol.tool import CALL, Proposal, Refused, Result, ToolError
from talos._tools.rest import first_page

_SCRIPT_CHARACTERS = 50_000


class _Arguments(Struct):
    script: str
    resume: Annotated[int, Meta(ge=0, description="the workflow whose answers to reuse, or 0 for none")] | None = None


class Workflow(CrewTool[_Arguments]):
    name = WORKFLOW
    description = "Run JavaScript that starts agents, once the user has approved it. Returns what the script returns."
    arguments = _Arguments

    async def prepare(self, arguments: _Arguments) -> Proposal:
        journal = self.agent.journal
        text, known = (
            journal.mask(jsonl.whole_characters(arguments.script).replace("\r\n", "\n")),
            ledgers(journal.events),
        )
        # The call that a crash left open has had its yes.
        begun = {call.id for call in LooseEnds(journal).helpers}
        for number, ledger in known.items():
            if ledger.started.call in begun and ledger.started.script.text == text:
                return self.propose(f"Go on with workflow {number}", (), lambda: self._run(number))  # noqa: B023
        self._check(text)
        number = self._number(arguments.resume, known)

        async def run() -> Result:
            journal.record(e.WorkflowStarted(number, e.Script(text), CALL.get()), durable=True)
            return await self._run(number)

        had = len(known[number].answers) if number in known else 0
        reusing = f", reusing what fits of its {count(had, 'answer')}" * bool(had)
        words = f"Run a workflow of {count(len(text.splitlines()), 'line')}{reusing}"
        return self.propose(words, (approval_of(text),), run)

    def _check(self, text: str) -> None:
        if not any(isinstance(one, e.WorkflowInvited) for one in last_run(self.agent.journal.events)):
            raise Refused("a workflow needs a message from the user that contains @crew", "Do the work without one.")
        if not text.strip() or len(text) > _SCRIPT_CHARACTERS:
            raise ToolError(f"The script must have 1 to {_SCRIPT_CHARACTERS:,} characters, since the user reads it.")
        if harmless(text) != text or "\u2028" in text or "\u2029" in text:
            raise ToolError("The script has control characters, which a card cannot show. Write them as \\u escapes.")
        if self.agent.ask is None:
            reason = f"only the user can approve a workflow, and nobody is there to do so{self._keep(text)}"
            raise Refused(reason, "Tell the user so, and do not do its work in another way.")

    def _keep(self, text: str) -> str:
        if not (session := self.agent.journal.session):  # A private session leaves nothing behind.
            return ""
        home, data = self.agent.commons.gateways.home, text.encode()
        home.make("workflows", session)  # It goes when the session is deleted.
        write_atomically(path := home.file("workflows", session, f"{hashlib.sha256(data).hexdigest()[:12]}.js"), data)
        return f". Read it, then run it with: talos workflow run {shlex.quote(path)}"

    def _number(self, wanted: int | None, known: dict[int, Ledger]) -> int:
        """Unless told, a script is an edit of the newest one, if that is unfinished or for the same message."""
        if wanted and wanted not in known:
            raise ToolError(f"There has been no workflow {wanted}. Leave out resume.")
        if wanted is None and known:
            newest = max(known.values(), key=lambda one: one.started.seq)
            if not newest.done or newest.started.seq > self.agent.journal.state.run_seq:
                return newest.started.number
        return wanted or max(known, default=0) + 1

    async def _run(self, number: int) -> Result:
        journal = self.agent.journal
        start, failed = len(journal.events), False
        try:
            text = await Go(self.agent, number).run() or "(The script returned nothing.)"
        except ScriptError as error:
            text, failed = f"{error} Send the whole script again, mended. The answers that it has are reused.", True
        since = journal.events[start:]
        facts = [one.text for one in since if isinstance(one, e.Notice) and one.lasting]
        logs = [f"It logged: {one.text[:300]}" for one in since if isinstance(one, e.WorkflowLogged)][-10:]
        record = "\n".join([f"{NOTE}That was workflow {number}.", *facts, *logs])
        return Result(f"{first_page(self.workspace, text)}\n\n{record}", failed)
