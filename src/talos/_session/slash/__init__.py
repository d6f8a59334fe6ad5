"""Slash commands, written once for every surface."""

import importlib
from typing import TYPE_CHECKING

from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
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
}
SUMMARIES = {name: summary for commands in _MODULES.values() for name, summary in commands.items()}


def is_command(text: str) -> bool:
    """A prompt may start with a path, so a slash alone does not make one."""
    return text.startswith("/") and text.split()[0][1:] in SUMMARIES


async def perform(session: "Session", text: str) -> Told:
    name, *argument = text.strip().removeprefix("/").split(maxsplit=1) or [""]
    module = next((module for module, commands in _MODULES.items() if name in commands), None)
    if module is None:
        raise UsageError(f"There is no command /{shorten(name)}.{suggestion(name, list(SUMMARIES))} /help lists them.")
    answer = await getattr(importlib.import_module(f"{__name__}.{module}"), name)(session, "".join(argument))
    return answer if isinstance(answer, Told) else Told(answer)
