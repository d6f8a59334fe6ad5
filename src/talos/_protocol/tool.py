"""A tool says what it would do, then does it."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from talos._base import jsonl
from talos._protocol.effects import Confinement, Effect
from talos._protocol.messages import Json, Picture, ToolSpec


class Result(NamedTuple):
    text: str
    failed: bool = False
    pictures: tuple[Picture, ...] = ()
    foreign: str = ""  # Set if it holds someone else's words, which taints the session.
    blocked: "Blocked | None" = None
    kept: Callable[[], None] | None = None  # Called once this result would survive a power cut.


class Blocked(NamedTuple):
    """The sandbox stopped something. Running the call again with more is a further proposal."""

    words: str
    wanted: Confinement | None  # None is outside the sandbox.


class Proposal(NamedTuple):
    tool: str
    words: str
    effects: tuple[Effect, ...]
    run: Callable[[], Awaitable[Result]]
    diff: str = ""
    run_confined: Callable[[Confinement], Awaitable[Result]] | None = None
    price: float | None = 0.0  # What it is expected to cost the user, in dollars. None is unknown.


Leave = Callable[[str, tuple[Effect, ...]], Awaitable[None]]
# A running tool that meets something new, such as a redirect, proposes it here in words and effects. It raises Refused.
LEAVE = ContextVar[Leave]("leave")
# Keeps these dollars of the run's budget from the other agents, until the journal counts them. It raises Refused.
HOLD = ContextVar[Callable[[float], AbstractContextManager[None]]]("hold")
CALL = ContextVar[str]("call")  # The id of the call that is running.
ONLY_READS = ContextVar("only reads", default="")  # The running call's command, if the gate found it to be such.
MOVE_ON = "Do not retry it or work around this. Do what you can without it, and say what is left."


class Refused(Exception):
    def __init__(self, reason: str, advice: str = MOVE_ON) -> None:
        super().__init__(f"Refused: {reason}. {advice}")
        self.reason, self.advice = reason, advice


class Offer(NamedTuple):
    """A tool that is not built in. Its arguments come as the model gave them."""

    spec: ToolSpec
    prepare: Callable[[Json], Awaitable[Proposal]]
    source: str  # Such as "the MCP server github".
    only_reads: bool = False
    listed: bool | None = None  # In every request, or only behind the dispatcher. None leaves it to the token budget.

    @property
    def tokens(self) -> int:
        """About what it adds to a request that lists it."""
        return len(jsonl.wire(self.spec)) // 4 + 25


class ToolError(Exception):
    """Something for the model to put right.

    A call that cannot be prepared still names its effects, so that a refusal is told as one and
    the message gives away nothing about a closed file.
    """

    def __init__(self, message: str, effects: tuple[Effect, ...] = ()) -> None:
        super().__init__(message)
        self.effects = effects


class Tools(Protocol):
    """All of a session's tools, as the loop sees them."""

    def meant(self, name: str, arguments: Json) -> tuple[str, Json]:
        """The call itself, if it came through the dispatcher or with another agent's names for its arguments."""

    def side_by_side(self, name: str) -> bool:
        """Whether calls of this tool may be prepared and run side by side."""

    async def prepare(self, name: str, arguments: Json) -> Proposal: ...
