"""What passes between a screen and a session besides commands and events: one JSON object a line."""

from typing import Any

from msgspec import Struct

from talos._protocol.browsing import BrowserFrame
from talos._protocol.commands import Command
from talos._protocol.editing import EditorRequest
from talos._protocol.effects import Mode
from talos._protocol.events import Delta, Event, On, Status, Todo
from talos._protocol.state import Helper

MAX_LINE_BYTES = 64_000_000


class Sent(Struct):
    """From a screen. The answer carries the same number."""

    number: int
    command: Command
    key: str = ""  # A second command with the same one is not carried out.
    via: str = ""  # For `Heard`.


class _Live(Struct, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class Told(_Live):
    """The answer to a command."""

    text: str = ""
    number: int = 0
    failure: int = 0  # The exit status that it would have, if `text` is an error.
    session: str | None = None  # The screen should go to this session, or to a new one if it is empty.
    draft: str = ""  # For the user to edit and send.
    diff: bool = False
    unavailable: bool = False  # The session did not open, and a later try may work.


class Job(Struct):
    number: int
    command: str
    status: str


class Glance(_Live):
    """Where the session stands now. The first one ends the events that a new viewer had missed."""

    session: str
    cwd: str
    model: str
    mode: Mode
    effort: str
    tokens: int
    window: int
    price: str
    busy: bool
    viewers: int
    private: bool
    todo: list[Todo]
    queue: list[str]
    commands: dict[str, str] = {}
    helpers: list[Helper] = []  # Those at work.
    jobs: list[Job] = []  # Those that run in the background.
    title: str = ""
    browsing: bool = False  # The agent's browser has a page open.
    unapplied: list[Helper] = []  # Those that have ended, and whose changes wait in a worktree.
    on: On = ""


class Reported(_Live):
    """Follows each `RunEnded`."""

    status: Status
    error: str | None
    verified: str
    text: str
    rows: dict[str, list[str]] = {}  # The same, by label.


News = Event | Delta | Told | Glance | Reported | BrowserFrame | EditorRequest
NEWS: Any = News
