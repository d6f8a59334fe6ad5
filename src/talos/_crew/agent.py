"""One agent: a conversation, a folder and tools. The session's own agent and each helper are built alike."""

import functools
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from talos._agent import test_command
from talos._agent.allowance import Allowance
from talos._agent.asking import Asking, window_of
from talos._agent.calls import Calls
from talos._agent.history import History
from talos._agent.instructions import Instructions
from talos._agent.permission import Permission
from talos._agent.tracker import Tracker
from talos._crew.after_edit import AfterEdit
from talos._crew.tools import crew_tools
from talos._gateways.gateways import Gateways
from talos._home.memory import Memory
from talos._machine.machine import Machine
from talos._protocol.events import Ask
from talos._protocol.model import Model
from talos._store.blobs import Blobs
from talos._store.journal import Journal
from talos._store.objects import Objects
from talos._tools.base import Tool, Workspace
from talos._tools.builtin import builtin_tools
from talos._tools.guards import Guards
from talos._tools.running import Running
from talos._tools.toolbox import Outside, Toolbox

if TYPE_CHECKING:
    from talos._agent.hooking import Hooking
    from talos._crew.crew import Crew


class Extended(Outside, Protocol):
    def hooking(self, workspace: Workspace) -> "Hooking | None": ...


class Commons(NamedTuple):
    """What all the agents of a session share."""

    gateways: Gateways
    machine: Machine
    blobs: Blobs
    extensions: Extended
    after_edit: AfterEdit
    crew: "Callable[[], Crew]"


class Place(NamedTuple):
    cwd: str
    guards: Guards
    objects: Objects


class Shift(NamedTuple):
    """What an agent works under for the length of one run."""

    allowance: Allowance
    tracker: Tracker
    covered: Callable[[], Awaitable[bool]]  # Whether undo covers the session's project.


class Agent:
    number = depth = 0
    shift: Shift

    def __init__(
        self,
        commons: Commons,
        journal: Journal,
        place: Place,
        model: Model,
        ask: Ask | None,
        memory: Memory | None = None,
        only: Collection[str] | None = None,
    ) -> None:
        """`ask` is None where nobody can answer a card. `only` names the tools, if it does not get all."""
        self.commons, self.journal, self.place, self.model = commons, journal, place, model
        self.ask, self.memory, self.guards, self.machine = ask, memory, place.guards, commons.machine
        self.settings = commons.gateways.settings.values
        self.history = History(journal.events)
        self.instructions = Instructions(place.guards.places, place.cwd, self.machine.files)
        self.workspace = Workspace(
            place.cwd, self.machine, journal, place.objects, commons.blobs, place.guards.searchable, self.window,
            place.guards.confining, commons.gateways, lambda: self.model.name, self.number,
            after_edit=commons.after_edit if self.machine.files.local else None,
        )  # fmt: skip
        self.running = Running(self.workspace)
        disabled = self.settings.tools.disabled
        built_in = builtin_tools(self.workspace, self.running, None if self.number else ask, memory, disabled)
        tools: Sequence[Tool[Any]] = [*built_in, *(one for one in crew_tools(self) if one.name not in disabled)]
        tools = [tool for tool in tools if only is None or tool.name in only]
        self.tools = Toolbox(tools, self.workspace, commons.extensions if only is None else None)

    def window(self) -> int:
        return window_of(self.model, self.journal)

    def asking(self, allowance: Allowance | None = None) -> Asking:
        return Asking(self.journal, self.history, self.commons.blobs, self.model, allowance or Allowance())

    def calls(self, asking: Asking) -> Calls:
        situation = functools.partial(self.guards.situation, self.journal.state, self.shift.covered)
        permission = Permission(self.journal, situation, self.guards.rules, asking, self.ask)
        hooking = self.commons.extensions.hooking(self.workspace)
        return Calls(self.journal, self.tools, permission, self.instructions, self.shift.tracker, hooking)

    def test_command(self) -> str | None:
        if "shell" not in self.workspace.enabled:
            return None
        return test_command.detect(self.machine.files, self.place.cwd, self.guards.places.root)

    async def put_away(self) -> None:
        """Ends what it alone has started."""
        await self.running.stop_all()
        await self.tools.close()
        await self.commons.after_edit.release(self.workspace)
        self.model.close()
