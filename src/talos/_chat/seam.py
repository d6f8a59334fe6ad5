"""What the chat surface needs from an app, and what an app hands to it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from talos._base.errors import TalosError


class Place(Struct, frozen=True, omit_defaults=True):
    """A chat, or a thread in one. Each is a session."""

    app: str
    chat: str
    thread: str = ""

    def __str__(self) -> str:
        return f"{self.app}/{self.chat}/{self.thread}".rstrip("/")


class Attachment(Struct, frozen=True, omit_defaults=True):
    name: str
    size: int  # 0 if the app does not say.
    source: str  # What `App.download` needs, also after a restart. It is stored, so it holds no token.
    voice: bool = False


class Said(Struct, frozen=True, omit_defaults=True, tag="said"):
    """A person's new message: no bot's, no edit, and nothing of a message that it quotes."""

    id: str  # The same if the app delivers it again, and unique in the app.
    sender: str
    place: Place
    text: str  # As it was typed, without the app's escapes or the bot's name.
    private: bool  # Only the sender and the bot are in this chat.
    addressed: bool = True  # False for talk in a group that does not name the bot or reply to it.
    files: tuple[Attachment, ...] = ()
    forwarded: str = ""  # Someone else's words, which the sender passes on.


class Pressed(Struct, frozen=True, tag="pressed"):
    id: str
    sender: str
    place: Place
    data: str


class Block(Struct, frozen=True, omit_defaults=True):
    """`plain` and `code` are shown letter for letter. `markdown` holds no fenced code."""

    kind: Literal["markdown", "plain", "code"]
    text: str
    language: str = ""


class Button(Struct, frozen=True):
    label: str  # At most 60 characters.
    data: str  # At most 64 bytes of ASCII.


Medium = Literal["file", "picture", "voice"]  # A voice note is Opus in Ogg.


class Later(TalosError):
    """A rate limit, a dropped connection or a fault of the service. The same call is made again."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds  # As the service asks, if it does.


class Rejected(TalosError):
    """The service will never take this call. No message of either error holds a token."""


class Receiver(Protocol):
    def take(self, item: Said | Pressed) -> None:
        """Once this returns, the item is stored or ignored, and the app may acknowledge it. A repeat is ignored."""

    def is_owner(self, sender: str) -> bool: ...

    def places(self) -> Sequence[Place]:
        """Where the owner has talked to the bot, for an app that must look up what it missed."""

    def mark(self, key: str, value: str | None = None) -> str:
        """A small note that outlasts a restart, such as how far a chat has been read. With a value, sets it."""

    def tell(self, news: str) -> None:
        """A line for whoever runs `talos serve`, such as "Connected as @name"."""


class App(Protocol):
    """The calls that reach the service raise only Later or Rejected. They may come before `run` has connected."""

    most_upload: int  # Bytes
    most_download: int

    async def run(self, receiver: Receiver) -> None:
        """Receives until it is cancelled, connecting again as needed. Raises UsageError for a refused token."""

    def fits(self, blocks: Sequence[Block]) -> bool:
        """Whether these make one message, once escaped."""

    def is_exact(self, block: Block) -> bool:
        """Whether the app can show this code letter for letter."""

    def pause(self, place: Place) -> float:
        """The seconds to leave between two calls for this chat."""

    async def send(self, place: Place, blocks: Sequence[Block], buttons: Sequence[Button], once: str) -> str:
        """Gives the message's id. It pings nobody and unfurls no link. `once` is the same for a repeated call."""

    async def edit(self, place: Place, message: str, blocks: Sequence[Block]) -> None:
        """Also takes its buttons away."""

    async def upload(self, place: Place, name: str, data: bytes, medium: Medium) -> None: ...

    async def download(self, attachment: Attachment) -> bytes:
        """Rejects what is over `most_download`, whatever size was announced."""

    async def typing(self, place: Place) -> None:
        """Shows that the bot is at work, where the app can."""
