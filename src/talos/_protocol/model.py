"""The seam between the loop and a provider."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from talos._base.errors import TalosError
from talos._protocol.events import Log, Replied
from talos._protocol.messages import Message, ToolSpec


class Request(NamedTuple):
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    picture_bytes: Callable[[str], bytes | None]


class ModelError(TalosError):
    def __init__(self, message: str, kind: Literal["passing", "rejected", "final"], wait: float | None = None) -> None:
        """`passing` is worth another attempt, after `wait` seconds if given. `rejected` blames the request."""
        super().__init__(message)
        self.kind, self.wait = kind, wait


class Model(Protocol):
    name: str

    async def reply(self, request: Request, log: Log) -> Replied:
        """Streams one reply, passing deltas to the log. The caller records the result."""

    def close(self) -> None: ...
