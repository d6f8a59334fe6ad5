"""chat/state.json: all that `talos serve` must know after a restart. One write moves everything on together."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import write_atomically
from talos._chat.seam import Block, Button, Medium, Place, Pressed, Said
from talos._home.folder import Home
from talos._home.saved import refuse_newer
from talos._protocol.effects import Mode
from talos._protocol.events import Choice
from talos._protocol.messages import Effort

T = TypeVar("T")
FORMAT = 1


class Damaged(UsageError):
    """A stored file is not what its format says."""


class Conversation(Struct, omit_defaults=True):
    """What was chosen in this chat. A mode that a terminal gave the session does not carry over."""

    place: Place
    session: str = ""
    mode: Mode = "ask"
    model: str | None = None
    effort: Effort | None = None


class Watch(Struct, omit_defaults=True):
    """A session's run, which a chat is told of."""

    place: Place
    seq: int  # Of the last event that was dealt with.
    about: str = ""  # What it is, where it is not this chat's own session.
    spoken: bool = False  # The answer is also sent as a voice note.


class Ticket(Struct, omit_defaults=True):
    """What a button does."""

    place: Place
    session: str
    card: str
    choice: Choice
    text: str = ""


class Upload(Struct, frozen=True, omit_defaults=True):
    """A session's blob, or else `text`: spoken for a voice note, and otherwise as it is."""

    name: str
    medium: Medium = "file"
    session: str = ""
    blob: str = ""
    text: str = ""


class Letter(Struct, omit_defaults=True):
    """One call to an app."""

    id: str
    place: Place
    blocks: tuple[Block, ...] = ()
    buttons: tuple[Button, ...] = ()
    upload: Upload | None = None
    slot: str = ""  # A later letter with the same slot replaces this one's message.
    final: bool = False  # None follows for its slot.
    part_of: str = ""  # The slot of the card that this shows some of.


class State(Struct):
    format: int = FORMAT
    inbox: list[Said | Pressed] = []
    outbox: list[Letter] = []
    conversations: dict[str, Conversation] = {}  # By place.
    watches: dict[str, Watch] = {}  # By session.
    tickets: dict[str, Ticket] = {}  # By a button's data.
    slots: dict[str, tuple[Place, str]] = {}  # Each one's message.
    seen: dict[str, list[str]] = {}  # By app: the ids of the newest messages.
    marks: dict[str, dict[str, str]] = {}  # By app.

    def forget(self, app: str) -> None:
        """Nothing of one owner may reach the next."""
        self.inbox = [one for one in self.inbox if one.place.app != app]
        self.outbox = [one for one in self.outbox if one.place.app != app]
        self.slots = {slot: one for slot, one in self.slots.items() if one[0].app != app}
        tables: list[dict[str, Any]] = [self.conversations, self.watches, self.tickets]
        for table in tables:
            for key in [key for key, one in table.items() if one.place.app == app]:
                del table[key]


class Store:
    """Only the holder of the lock of `talos serve` may have one."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.state = read_stored(home, "state.json", State) or State()
        self._saved = jsonl.line(self.state)

    def save(self) -> None:
        if (data := jsonl.line(self.state)) != self._saved:
            write_stored(self._home, "state.json", data)
            self._saved = data


def read_stored(home: Home, name: str, shape: type[T]) -> T | None:
    path = home.file("chat", name)
    try:
        with open(path, "rb") as file:
            given = jsonl.Reader[Any](Any).read(file.read())
        refuse_newer(given, FORMAT, path)
        return msgspec.convert(given, shape)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"Cannot read {describe(error)}. Make it readable.") from None
    except ValueError:
        raise Damaged(f"{path} is damaged. Move it away to start afresh; your sessions are not in it.") from None


def write_stored(home: Home, name: str, data: bytes) -> None:
    home.make("chat")
    try:
        write_atomically(home.file("chat", name), data, 0o600)
    except OSError as error:
        raise TalosError(f"Cannot write {describe(error)}. Mend that, then start `talos serve` again.") from None
