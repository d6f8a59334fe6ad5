"""Every start loads this file, so the work is in the others."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from talos._machine.desktop import obstacle
from talos._protocol.tool import Proposal
from talos._tools.base import Tool

if TYPE_CHECKING:
    from talos._tools.computer.actions import Actions


class Arguments(Struct):
    action: Literal["screenshot", "windows", "focus", "click", "move", "drag", "scroll", "type", "keys"]
    x: int | None = None
    y: int | None = None
    to_x: int | None = None
    to_y: int | None = None
    button: Literal["left", "middle", "right"] = "left"
    count: Annotated[int, Meta(ge=1, le=50)] | None = None
    direction: Literal["up", "down", "left", "right"] = "down"
    text: str = ""
    keys: str = ""
    window: int | None = None


class Computer(Tool[Arguments]):
    name = "computer"
    summary = "see the desktop, and click and type in its apps"
    description = (
        "Use the desktop's apps. Actions: screenshot; windows (lists them, with ids); focus (window); "
        "click (x, y, button, count: 2 for a double click); move (x, y); drag (x, y, to_x, to_y); "
        'scroll (x, y, direction, count); type (text); keys (keys, such as "ctrl+a Delete Enter"). '
        "type and keys go to `window`, or else to the one with the focus. x and y are pixels of the screenshot. "
        "Take a new one to see what an action did. Talos's own windows and terminals cannot be used."
    )
    arguments = Arguments
    needs_this_computer = True
    _actions: "Actions | None" = None

    def works_here(self) -> bool:
        return not self.why_not()

    def why_not(self) -> str:
        return " ".join(obstacle(self.workspace.confining.places.environment) or ())

    async def prepare(self, arguments: Arguments) -> Proposal:
        from talos._tools.computer.actions import Actions

        self._actions = self._actions or Actions(self.workspace)
        return Proposal(self.name, *await self._actions.plan(arguments))
