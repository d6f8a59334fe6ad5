"""What the built-in tools share."""

import functools
import os
import types
import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from talos._base.paths import is_alias, relative
from talos._base.words import suggestion
from talos._gateways.gateways import Gateways
from talos._machine.machine import Machine
from talos._protocol.effects import Effect, Read
from talos._protocol.events import Noted, Notice
from talos._protocol.messages import Json, ToolSpec
from talos._protocol.tool import Proposal, Result, ToolError
from talos._store.blobs import Blobs
from talos._store.journal import Journal
from talos._store.objects import Objects
from talos._tools.confining import Confining

A = TypeVar("A")
PAGE_CHARACTERS = 30_000


@dataclass
class Workspace:
    cwd: str
    machine: Machine
    journal: Journal
    objects: Objects
    blobs: Blobs
    searchable: Callable[[str], bool]  # Whether a search that was allowed may look into this file.
    window: Callable[[], int]
    confining: Confining
    gateways: Gateways
    model: Callable[[], str]  # GATEWAY/MODEL, as it is now.
    helper: int = 0  # The number of the helper that works here.
    enabled: set[str] = field(default_factory=set)
    # Takes a file's path and its bytes before and after an edit, and gives what the model should be told besides.
    after_edit: "Callable[[Workspace, str, bytes | None, bytes], Awaitable[str]] | None" = None

    @property
    def page(self) -> int:
        """The most characters that one result should hold. That is a sixth of a small window."""
        return min(PAGE_CHARACTERS, self.window() * 2 // 3)

    def real(self, path: str, follow_last: bool = True) -> str:
        if not path or "\0" in path:
            raise ToolError("That is not a path. Give one from the working folder, or an absolute one.")
        real = self.machine.files.real(path, self.cwd, follow_last)
        if is_alias(real, self.cwd):  # Before anything looks at it.
            raise ToolError(f"{real} is a share, a device or a stream. Name the file itself.", (Read(real),))
        return real

    def shown(self, path: str) -> str:
        return relative(path, self.cwd)

    def guard_sandbox(self) -> None:
        """Undoes what a confined program may not leave behind, and tells the user and the model."""
        for undone in self.confining.guard():
            self.journal.record_fact(Notice(undone, lasting=True))
            self.journal.record_fact(Noted(undone))

    def missing(self, path: str, effects: tuple[Effect, ...]) -> ToolError:
        folder, name = os.path.split(path)
        try:
            names = self.machine.files.names(folder)
        except OSError:
            return ToolError(f"{self.shown(path)} does not exist, nor does its folder.", effects)
        return ToolError(f"{self.shown(path)} does not exist.{suggestion(name, names)}", effects)


class Tool(Generic[A]):
    name: ClassVar[str]
    description: ClassVar[str]
    arguments: ClassVar[Any]  # A msgspec Struct.
    only_reads: ClassVar[bool] = False
    needs_this_computer: ClassVar[bool] = False  # Then a session on the phone does not have it.
    summary: ClassVar[str] = ""  # Set for a rarely used tool, which only the dispatcher lists.

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.files = workspace.machine.files

    def works_here(self) -> bool:
        """Otherwise it is not offered. Every start asks this, so it must be quick."""
        return True

    def why_not(self) -> str:
        """For whoever asks for a tool that does not work here."""
        return ""

    async def close(self) -> None:
        """The session, or the helper, has ended."""

    async def prepare(self, arguments: A) -> Proposal:
        raise NotImplementedError

    def propose(
        self, words: str, effects: tuple[Effect, ...], run: Callable[[], Awaitable[Result]], diff: str = ""
    ) -> Proposal:
        return Proposal(self.name, words, effects, run, diff)

    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, schema_of(self.arguments))


@functools.cache
def schema_of(shape: Any) -> Json:
    """A JSON schema in the plain form that every provider takes: no references, defaults or nulls."""
    # msgspec.inspect could tell all this, but importing it adds a twentieth to a cold start.
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is Annotated:
        return schema_of(arguments[0]) | ({"description": arguments[1].description} if arguments[1].description else {})
    if origin in (typing.Union, types.UnionType):
        return schema_of(next(one for one in arguments if one is not type(None)))
    if origin is list:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is Literal:
        return {"type": "string", "enum": sorted(arguments)}
    if fields := getattr(shape, "__struct_fields__", ()):
        properties = {name: schema_of(shape.__annotations__[name]) for name in fields}
        required = list(fields[: len(fields) - len(shape.__struct_defaults__)])
        return {"type": "object", "properties": properties, **({"required": required} if required else {})}
    return {"type": {str: "string", int: "integer", float: "number", bool: "boolean"}.get(shape, "object")}
