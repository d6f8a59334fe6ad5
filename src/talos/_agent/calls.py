"""Takes each of a reply's calls through prepare, gate, run and record."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from talos._agent.history import NOTE, arguments_of
from talos._agent.instructions import Instructions
from talos._agent.repeats import STOP_AT, WARN_AT, Repeats
from talos._agent.tracker import Tracker
from talos._base.errors import TalosError, describe
from talos._base.words import shorten
from talos._gate.gate import Decision, decide
from talos._gate.places import Places
from talos._protocol import events as e
from talos._protocol.effects import Effect, Read, Run
from talos._protocol.messages import Call, Reply
from talos._protocol.state import last_run
from talos._protocol.tool import Proposal, Result, ToolError, Tools
from talos._store.journal import Journal

Ask = Callable[[e.CardRaised], Awaitable[e.CardAnswered]]
_CUT_OFF = "This call was cut off before its arguments ended, so it did not run. Write in smaller pieces."
_NOT_JSON = "The arguments are not a valid JSON object, so this call did not run. Send it again."
_MOVE_ON = "Do not retry it or work around this. Do what you can without it, and say what is left."


class _Refused(Exception):
    def __init__(self, reason: str, advice: str = _MOVE_ON) -> None:
        super().__init__(f"Refused: {reason}. {advice}")
        self.reason = reason


@dataclass
class Calls:
    journal: Journal
    tools: Tools
    places: Places
    instructions: Instructions
    tracker: Tracker
    ask: Ask | None  # None where nobody can answer a card.
    stuck_on: Call | None = None
    _repeats: Repeats = field(default_factory=Repeats)

    async def handle(self, reply: Reply) -> None:
        """Reads that stand together run together. Everything else goes one at a time, in order."""
        for reads, group in itertools.groupby(reply.calls, lambda call: self.tools.only_reads(call.name)):
            calls = list(group)
            if reads and len(calls) > 1:
                await _together([self._handle(call, reply) for call in calls])
            else:
                for call in calls:
                    await self._handle(call, reply)

    async def _handle(self, call: Call, reply: Reply) -> None:
        ended = e.CallEnded(call.id, call.name, "failed", "")
        effects: Sequence[Effect] = ()
        try:
            proposal = await self._prepare(call, reply)
            ended.tool, reason = proposal.tool, await self._permission(call, proposal)
            effects = proposal.effects
            result = await self._run(call, proposal, reason)
            ended = replace(
                ended, outcome="failed" if result.failed else "ok", text=result.text, pictures=result.pictures
            )
        except _Refused as refusal:
            ended = replace(ended, outcome="refused", text=str(refusal), reason=refusal.reason)
        except (ToolError, OSError, ValueError, RecursionError) as error:
            ended.text = f"Error: {describe(error) if isinstance(error, OSError) else error}"
        self._count(call, ended, changed=any(not isinstance(effect, Read) for effect in effects))
        self.journal.record(ended)
        for effect in effects[:1]:
            self.instructions.enter(self.journal, effect.cwd if isinstance(effect, Run) else effect.path)

    async def _prepare(self, call: Call, reply: Reply) -> Proposal:
        arguments = arguments_of(call)
        out_of_room = reply.stop == "length" and call is reply.calls[-1]
        if arguments is None or (out_of_room and not call.arguments.strip()):
            raise ToolError(_CUT_OFF if out_of_room or not call.arguments.rstrip().endswith(("}", "]")) else _NOT_JSON)
        try:
            return await self.tools.prepare(call.name, arguments)
        except ToolError as error:
            self._decide(error.effects)
            raise

    def _decide(self, effects: Sequence[Effect]) -> Decision:
        """Raises unless the call is allowed, or someone can be asked."""
        state = self.journal.state
        decision = decide(effects, state.mode, state.rules, self.places)
        if decision.verdict == "deny":
            raise _Refused(decision.reason)
        if decision.verdict == "ask" and self.ask is None:
            raise _Refused(f"{decision.reason}, which needs approval, and nobody is there to give it")
        return decision

    async def _permission(self, call: Call, proposal: Proposal) -> str:
        """Why the proposal may run."""
        decision = self._decide(proposal.effects)
        if decision.verdict == "allow" or self.ask is None:
            return decision.reason
        card = e.CardRaised(
            proposal.words, "", call.id, decision.reason, proposal.effects, proposal.diff, decision.always
        )
        answer = await self.ask(card)
        if answer.choice == "deny":
            raise _Refused("the user said no", f"They added: {answer.text}" if answer.text else _MOVE_ON)
        self._decide(proposal.effects)  # The mode may have changed while the card waited.
        if answer.text:
            self.journal.record(e.Steered(answer.text))
        return "you allowed it"

    async def _run(self, call: Call, proposal: Proposal, reason: str) -> Result:
        async def run() -> Result:
            self.journal.record(
                e.CallStarted(call.id, proposal.tool, proposal.words, reason, proposal.effects, proposal.diff)
            )
            return await proposal.run()

        command = next((effect.command for effect in proposal.effects if isinstance(effect, Run)), None)
        return await (run() if command is None else self.tracker.around(command, run))

    def _count(self, call: Call, ended: e.CallEnded, changed: bool) -> None:
        if ended.outcome == "ok":
            self._repeats.succeeded(call, changed)
        elif (times := self._repeats.failed(call)) >= WARN_AT:
            ended.text += f"\n\n{NOTE}This same call keeps failing. Try something else, or stop and say why."
            if times >= STOP_AT:
                self.stuck_on = call


async def _together(work: Sequence[Awaitable[None]]) -> None:
    """Unlike a bare `gather`, it leaves nothing running behind an error."""
    for outcome in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


def stuck(call: Call) -> TalosError:
    return TalosError(
        f"Stopped: the model kept making the same failing call ({shorten(f'{call.name} {call.arguments}')}). "
        "Give it a hint with --continue, or try another model."
    )


def close_open_calls(journal: Journal, cause: str) -> None:
    """Gives a result to each call of the last run that lacks one. None of them is run again."""
    waiting: dict[str, Call] = {}
    started: set[str] = set()
    for event in last_run(journal.events):
        if isinstance(event, e.Replied):
            waiting = {call.id: call for call in event.reply.calls}
        elif isinstance(event, e.CallStarted):
            started.add(event.call)
        elif isinstance(event, e.CallEnded):
            waiting.pop(event.call, None)
    for call in waiting.values():
        if call.id in started:
            text = f"Interrupted: {cause} during this call. It may have run, wholly or partly. Check before a repeat."
        else:
            text = f"Interrupted: {cause} before this call began, so it did not run."
        journal.record_fact(e.CallEnded(call.id, call.name, "interrupted", text))
