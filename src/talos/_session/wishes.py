"""What a caller asks of a session, and which one it means. This loads none of the agent."""

import os
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.paths import project_root
from talos._home.folder import Home
from talos._protocol.effects import Mode
from talos._protocol.events import On
from talos._protocol.messages import Effort
from talos._store import sessions


class Wishes(NamedTuple):
    """What the caller asks for. The session's own last choice, then the settings, fill in the rest."""

    session: str | None = None
    model: str | None = None
    mode: Mode | None = None
    effort: Effort | None = None
    attended: bool = False
    private: bool = False
    worktree: bool = False
    cwd: str | None = None
    on: On = ""  # For a new session. An old one stays where it is.


def working_folder() -> str:
    try:
        return os.path.realpath(os.getcwd())
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to one that does.") from None


def find_session(home: Home, name: str | None) -> str:
    """The named session, or else this folder's newest."""
    if name is not None:
        return sessions.named(home, name)
    cwd = working_folder()
    return sessions.newest(home, cwd, project_root(cwd))


def is_task(session: str | None) -> bool:
    """A cloud task's session has the task's id. No session of this computer has such a one."""
    return (session or "").startswith("task-")
