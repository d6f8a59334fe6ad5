"""Slash commands, written once for every surface."""

import importlib
from typing import TYPE_CHECKING

from msgspec.structs import replace

from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._protocol.commands import Prompt
from talos._protocol.events import Tainted
from talos._protocol.link import Told

if TYPE_CHECKING:
    from talos._session.session import Session

# Each name is an async function of the session and the argument, in the module that it stands under.
_MODULES = {
    "status": {
        "help": "List these commands",
        "recap": "The goal, what is done, what is next, and what Talos waits for",
        "diff": "Show what this session has changed; `/diff last` for the last run",
        "cost": "Show the session's tokens and cost",
        "context": "Show what fills the model's window",
        "limits": "Show each account's limits",
        "decisions": "List what the gate decided, and why",
        "memory": "Show what Talos remembers, and where",
    },
    "steering": {
        "model": "Show or change the model",
        "mode": "Show or change the mode",
        "effort": "Show or change how hard the model thinks",
        "accept": "Carry out the plan just made, in accept-edits or the mode given",
        "todo": "Show the plan, or: add TEXT, done N, open N, edit N TEXT, remove N, clear",
        "queue": "Queue a follow-up; alone, list them; or: run, clear",
        "jobs": "List the background jobs, or: stop N",
        "compact": "Sum up the conversation now, to make room",
    },
    "timeline": {
        "undo": "Revert the last run's changes, or take back an undo",
        "rewind": "Go back to before an earlier prompt: N [conversation|files|both]",
        "retry": "Ask the last prompt again",
        "fork": "Go on in a copy of this session",
        "new": "Start a new session",
        "resume": "List sessions, or go to one: ID",
        "rename": "Give this session a title",
        "export": "Save this session as Markdown: [FILE]",
    },
    "crew": {
        "helpers": "List the helpers, or: show N, tell N TEXT, end N, apply N, discard N",
        "review": "Have a tester and a reviewer check the session's work",
    },
    "skills": {"skills": "List the skills, or: install SOURCE, on NAME, off NAME, remove NAME"},
    "mcp": {"mcp": "Show each MCP server's state, tools and token cost, or: restart NAME"},
}
SUMMARIES = {name: summary for commands in _MODULES.values() for name, summary in commands.items()}


def summaries(session: "Session") -> dict[str, str]:
    """With the user's own commands, which cannot replace a built-in one."""
    shortcuts = session.extensions.shortcuts().items()
    return SUMMARIES | {name: shorten(one.summary, 80) for name, one in shortcuts if name not in SUMMARIES}


async def is_command(session: "Session", text: str) -> bool:
    """A prompt may start with a path, so a slash alone does not make one."""
    if not text.startswith("/"):
        return False
    if (name := text.split()[0][1:]) not in summaries(session):
        await session.interruptibly(session.extensions.before_run())  # A server that is still starting may bring it.
    return name in summaries(session)


async def perform(session: "Session", text: str) -> Told:
    name, *argument = text.strip().removeprefix("/").split(maxsplit=1) or [""]
    module = next((module for module, commands in _MODULES.items() if name in commands), None)
    if module is None:
        if not await is_command(session, f"/{name}"):
            hint = suggestion(name, list(summaries(session)))
            raise UsageError(f"There is no command /{shorten(name)}.{hint} /help lists them.")
        return await session.send(await prompt_for(session, Prompt(text.strip())))
    answer = await getattr(importlib.import_module(f"{__name__}.{module}"), name)(session, "".join(argument))
    return answer if isinstance(answer, Told) else Told(answer)


async def prompt_for(session: "Session", typed: Prompt) -> Prompt:
    """What one of the user's own commands stands for."""
    name, *argument = typed.text.removeprefix("/").split(maxsplit=1)
    session.require_idle()
    expanded = await session.interruptibly(session.extensions.shortcuts()[name].expand("".join(argument)))
    if expanded.foreign:
        session.journal.record(Tainted(expanded.foreign))
    pulled_in = typed.piped or bool(expanded.foreign)  # Someone else's words invite no workflow.
    return replace(typed, text=expanded.text, pictures=(*typed.pictures, *expanded.pictures), piped=pulled_in)
