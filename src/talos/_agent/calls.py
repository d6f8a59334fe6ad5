"""Takes each of a reply's calls through prepare, gate, run and record."""

import asyncio
import itertools
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from talos._agent.history import NOTE, arguments_of
from talos._agent.instructions import Instructions
from talos._agent.permission import Permission
from talos._agent.repeats import STOP_AT, WARN_AT, Repeats
from talos._agent.tracker import Tracker
from talos._base.errors import Disconnected, TalosError, describe
from talos._base.words import shorten
from talos._gate.gate import Decision
from talos._protocol import events as e
from talos._protocol.effects import Effect, Pay, Read, Run, Use
from talos._protocol.hooks import Said
from talos._protocol.messages import Call, Json, Reply
from talos._protocol.tool import CALL, HOLD, LEAVE, MOVE_ON, ONLY_READS, Proposal, Refused, Result, ToolError, Tools
from talos._store.journal import Journal

if TYPE_CHECKING:
    from talos._agent.hooking import Hooking

_CUT_OFF = "This call was cut off before its arguments ended, so it did not run. Write in smaller pieces."
_NOT_JSON = "The arguments are not a valid JSON object, so this call did not run. Send it again."


@dataclass
class Calls:
    journal: Journal
    tools: Tools
    permission: Permission
    instructions: Instructions
    tracker: Tracker
    hooking: "Hooking | None" = None
    stuck_on: Call | None = None
    _repeats: Repeats = field(default_factory=Repeats)

    async def handle(self, reply: Reply) -> None:
        """Reads and helpers that stand together run together. Everything else goes one at a time, in order."""
        for together, group in itertools.groupby(reply.calls, lambda call: self.tools.side_by_side(call.name)):
            calls = list(group)
            if together and len(calls) > 1:
                await _together([self._handle(call, reply) for call in calls])
            else:
                for call in calls:
                    await self._handle(call, reply)

    async def _handle(self, call: Call, reply: Reply) -> None:
        self.tracker.require_project()
        ended = e.CallEnded(call.id, call.name, "failed", "")
        effects: Sequence[Effect] = ()
        words, result = call.name, None
        try:
            ended.tool, arguments = self.tools.meant(call.name, _arguments(call, reply))
            said = await self.hooking.before(call.id, words := ended.tool, arguments) if self.hooking else Said()
            proposal = await self._prepare(
                ended.tool, arguments := arguments if said.arguments is None else said.arguments
            )
            words = proposal.words
            decision = await self.permission.grant(call.id, proposal, said)
            effects = proposal.effects
            with self.permission.asking.allowance.holding(proposal.price):
                result = await self._run(call, proposal, decision)
            while result.blocked and (
                wider := await self.permission.widen(call.id, proposal, decision, result.blocked)
            ):
                result = await self._run(call, proposal, decision := wider)
            text = result.text + (
                f"\n{NOTE}The sandbox blocked {result.blocked.words}. {MOVE_ON}" if result.blocked else ""
            )
            ended = replace(ended, outcome="failed" if result.failed else "ok", text=text, pictures=result.pictures)
        except Refused as refusal:
            ended = replace(ended, outcome="refused", text=str(refusal), reason=refusal.reason, words=words)
        except Disconnected:
            raise
        except (ToolError, OSError, ValueError, RecursionError) as error:
            ended.text = f"Error: {describe(error)}"
        self._count(call, ended, changed=any(not isinstance(effect, Read) for effect in effects))
        self.journal.record(ended, durable=bool(result and result.kept))
        if result and result.kept:
            result.kept()
        if self.hooking and result:
            await self.hooking.after(call.id, ended.tool, arguments, effects, result)
        self.permission.pause_if_blocked_often()
        for effect in effects[:1]:
            if not isinstance(effect, Use | Pay):
                self.instructions.enter(self.journal, effect.cwd if isinstance(effect, Run) else effect.path)

    async def _prepare(self, tool: str, arguments: Json) -> Proposal:
        try:
            return await self.tools.prepare(tool, arguments)
        except ToolError as error:
            await self.permission.decide(error.effects)
            raise

    async def _run(self, call: Call, proposal: Proposal, decision: Decision) -> Result:
        async def leave(words: str, effects: tuple[Effect, ...]) -> None:
            price = sum(one.millionths for one in effects if isinstance(one, Pay)) / 1e6
            further = Proposal(proposal.tool, words, effects, proposal.run, price=price)
            granted = await self.permission.grant(call.id, further)
            self.journal.record(e.CallStarted(call.id, proposal.tool, words, granted.reason, effects))

        async def run() -> Result:
            LEAVE.set(leave)
            HOLD.set(self.permission.asking.allowance.holding)
            CALL.set(call.id)
            confinement = decision.confinement
            started = e.CallStarted(
                call.id, proposal.tool, proposal.words, decision.reason, proposal.effects, proposal.diff
            )
            self.journal.record(replace(started, confinement=confinement))
            if confinement is None:
                return await proposal.run()
            if proposal.run_confined is None:
                raise ToolError("This call was allowed only in the sandbox, and its tool cannot use one.")
            return await proposal.run_confined(confinement)

        self.journal.taint(decision.taints)
        command = next((one.command for one in proposal.effects if isinstance(one, Run)), "")
        # Like a read, a command that only reads needs no checkpoint and no flush of the journal.
        reader, command = (command, "") if decision.reads_only else ("", command)
        tracked = command or any(isinstance(one, Use) and one.files for one in proposal.effects)
        before = ONLY_READS.set(reader)
        try:
            result = await (self.tracker.around(command, run) if tracked else run())
        finally:
            ONLY_READS.reset(before)
        self.journal.taint(result.foreign)
        return result

    def _count(self, call: Call, ended: e.CallEnded, changed: bool) -> None:
        if ended.outcome == "ok":
            self._repeats.succeeded(call, changed)
        elif (times := self._repeats.failed(call)) >= WARN_AT:
            ended.text += f"\n\n{NOTE}This same call keeps failing. Try something else, or stop and say why."
            if times >= STOP_AT:
                self.stuck_on = call


def _arguments(call: Call, reply: Reply) -> Json:
    arguments = arguments_of(call)
    out_of_room = reply.stop == "length" and call is reply.calls[-1]
    if arguments is None or (out_of_room and not call.arguments.strip()):
        raise ToolError(_CUT_OFF if out_of_room or not call.arguments.rstrip().endswith(("}", "]")) else _NOT_JSON)
    return arguments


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
