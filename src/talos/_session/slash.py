"""Slash commands, written once for every surface. Each returns its answer."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from talos._agent.compaction import FULL
from talos._agent.sizes import total_tokens
from talos._agent.spending import Spending
from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._protocol.commands import Switch
from talos._protocol.effects import Run, as_mode
from talos._protocol.events import CallEnded, CallStarted, Compacted
from talos._protocol.messages import Reply, ToolMessage, UserMessage
from talos._protocol.model import as_effort
from talos._session.undo import undo
from talos._tools.jobs import listing

if TYPE_CHECKING:
    from talos._session.session import Session

Handler = Callable[["Session", str], Awaitable[str]]
COMMANDS: dict[str, tuple[str, Handler]] = {}


def _command(summary: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[handler.__name__.lstrip("_")] = summary, handler
        return handler

    return register


@_command("List these commands")
async def _help(session: "Session", argument: str) -> str:
    return "\n".join(f"/{name:11}{summary}" for name, (summary, _) in COMMANDS.items())


@_command("Show or change the mode")
async def _mode(session: "Session", argument: str) -> str:
    if argument:
        await session.send(Switch(mode=as_mode(argument)))
    return f"Mode: {session.journal.state.mode}"


@_command("Show or change the model")
async def _model(session: "Session", argument: str) -> str:
    if argument:
        await session.send(Switch(model=argument))
    return f"Model: {session.journal.state.model}"


@_command("Show or change how hard the model thinks")
async def _effort(session: "Session", argument: str) -> str:
    if argument:
        await session.send(Switch(effort=as_effort(argument)))
    return f"Effort: {session.journal.state.effort or 'default'}"


@_command("Show the plan")
async def _todo(session: "Session", argument: str) -> str:
    return "\n".join(f"[{'x' if item.done else ' '}] {item.text}" for item in session.journal.state.todo) or "No plan."


@_command("Show the session's tokens and cost")
async def _cost(session: "Session", argument: str) -> str:
    return f"This session: {Spending(session.journal.events)}"


@_command("Show each account's limits, as far as its provider reports them")
async def _limits(session: "Session", argument: str) -> str:
    from talos._gateways.survey import limits_of

    return await limits_of(session.setup.gateways, session.model.name.partition("/")[0])


@_command("Show what fills the model's window")
async def _context(session: "Session", argument: str) -> str:
    history, window = session.history, session.window()
    used = int(history.tokens() * history.scale)
    kinds = {"Your words and notes": UserMessage, "Replies": Reply, "Tool output": ToolMessage}
    parts = {"Instructions and tools": history.fixed_tokens}
    parts |= {
        name: total_tokens(one for one in history.messages() if isinstance(one, kind)) for name, kind in kinds.items()
    }
    rows = [f"  {name:24}{int(tokens * history.scale):>9,}" for name, tokens in parts.items()]
    return "\n".join(
        [f"About {used:,} of {window:,} tokens ({used / window:.0%}). Compaction starts at {FULL:.0%}.", *rows]
    )


@_command("Sum up the conversation now, to make room")
async def _compact(session: "Session", argument: str) -> str:
    session.require_idle()
    if not session.history.messages():
        return "There is nothing to compact yet."
    await session.alone(session.asking().compact())
    event = next(one for one in reversed(session.journal.events) if isinstance(one, Compacted))
    return f"Compacted from about {event.before:,} to {event.after:,} tokens."


@_command("List what the gate decided in this session, and why")
async def _decisions(session: "Session", argument: str) -> str:
    lines = []
    for event in session.journal.events:
        if isinstance(event, CallStarted) and event.effects:
            commands = "".join(f" `{shorten(one.command)}`" for one in event.effects if isinstance(one, Run))
            lines.append(
                f"allowed  {event.words}{commands}{' (sandboxed)' * (event.confinement is not None)}: {event.reason}"
            )
        elif isinstance(event, CallEnded) and event.reason:
            lines.append(f"refused  {event.words}: {event.reason}")
    return "\n".join(lines) or "The gate has decided nothing yet."


@_command("List the background jobs")
async def _jobs(session: "Session", argument: str) -> str:
    return listing(session.running)


@_command("Revert the last run's changes, or take back an undo")
async def _undo(session: "Session", argument: str) -> str:
    session.require_idle()
    return undo(session.records, session.machine.files).words


def is_command(text: str) -> bool:
    """A prompt may start with a path, so a slash alone does not make one."""
    return text.startswith("/") and text.split()[0][1:] in COMMANDS


async def perform(session: "Session", text: str) -> str:
    name, _, argument = text.strip().removeprefix("/").partition(" ")
    if name not in COMMANDS:
        raise UsageError(f"There is no command /{shorten(name)}.{suggestion(name, list(COMMANDS))} /help lists them.")
    return await COMMANDS[name][1](session, argument.strip())
