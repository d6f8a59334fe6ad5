"""Slash commands, written once for every surface. Each returns its answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from talos._agent.report import spending, spending_words
from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._protocol.commands import Switch
from talos._protocol.effects import as_mode
from talos._session.undo import undo
from talos._tools.jobs import listing

if TYPE_CHECKING:
    from talos._session.session import Session


def _help(session: "Session", argument: str) -> str:
    return "\n".join(f"/{name:8}{summary}" for name, (summary, _) in _COMMANDS.items())


def _mode(session: "Session", argument: str) -> str:
    if argument:
        session.send(Switch(mode=as_mode(argument)))
    return f"Mode: {session.journal.state.mode}"


def _model(session: "Session", argument: str) -> str:
    if argument:
        session.send(Switch(model=argument))
    return f"Model: {session.journal.state.model}"


def _todo(session: "Session", argument: str) -> str:
    return "\n".join(f"[{'x' if item.done else ' '}] {item.text}" for item in session.journal.state.todo) or "No plan."


def _cost(session: "Session", argument: str) -> str:
    return f"This session: {spending_words(*spending(session.journal.events))}"


def _jobs(session: "Session", argument: str) -> str:
    return listing(session.running)


def _undo(session: "Session", argument: str) -> str:
    session.require_idle()
    return undo(session.records, session.machine.files).words


_COMMANDS: dict[str, tuple[str, Callable[["Session", str], str]]] = {
    "help": ("List these commands", _help),
    "mode": ("Show or change the mode", _mode),
    "model": ("Show or change the model", _model),
    "todo": ("Show the plan", _todo),
    "cost": ("Show the session's tokens and cost", _cost),
    "jobs": ("List the background jobs", _jobs),
    "undo": ("Revert the last run's changes, or take back an undo", _undo),
}


def is_command(text: str) -> bool:
    """A prompt may start with a path, so a slash alone does not make one."""
    return text.startswith("/") and text.split()[0][1:] in _COMMANDS


def perform(session: "Session", text: str) -> str:
    name, _, argument = text.strip().removeprefix("/").partition(" ")
    if name not in _COMMANDS:
        raise UsageError(f"There is no command /{shorten(name)}.{suggestion(name, list(_COMMANDS))} /help lists them.")
    return _COMMANDS[name][1](session, argument.strip())
