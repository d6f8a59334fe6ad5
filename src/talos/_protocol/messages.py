"""A conversation in no provider's format."""

from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
Stop = Literal["end", "length", "refusal", "interrupted"]


class Picture(Struct, frozen=True):
    blob: str
    media_type: str


class Call(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # As the model wrote them, so not always JSON.


class Usage(Struct, frozen=True):
    input: int = 0  # Includes `cached`.
    cached: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.cached + other.cached, self.output + other.output)


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class UserMessage(Struct, frozen=True):
    text: str


class Reply(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    stop: Stop = "end"


class ToolMessage(Struct, frozen=True):
    call: Call
    text: str
    failed: bool = False
    pictures: tuple[Picture, ...] = ()


Message = UserMessage | Reply | ToolMessage
