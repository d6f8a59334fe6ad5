"""A conversation in no provider's format."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

Json = dict[str, Any]
Stop = Literal["end", "length", "refusal", "interrupted"]
Billing = Literal["metered", "plan", "local"]
Effort = Literal["default", "off", "low", "medium", "high", "xhigh", "max"]


class Picture(Struct, frozen=True):
    blob: str
    media_type: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # As the model wrote them, so not always JSON.


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int = 0  # Includes `cached` and `written`.
    cached: int = 0
    output: int = 0
    written: int = 0  # Put into the provider's cache.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class UserMessage(Struct, frozen=True):
    text: str
    words: int = 0  # How many of the user's own messages it holds.
    pictures: tuple[Picture, ...] = ()

    @property
    def content(self) -> str:
        return self.text


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    stop: Stop = "end"
    origin: str = ""  # GATEWAY/MODEL. Only that gets `native` back.
    native: Any = None  # The provider's own parts, such as signed reasoning.
    moved: bool = False  # What came before it has changed, so a signature over that no longer holds.


class ToolMessage(Struct, frozen=True):
    call: Call
    text: str
    failed: bool = False
    pictures: tuple[Picture, ...] = ()
    note: str = ""  # Talos's own words that came with it. They stay when the output is dropped.

    @property
    def content(self) -> str:
        return f"{self.text}\n\n{self.note}" if self.note else self.text


Message = UserMessage | Reply | ToolMessage
