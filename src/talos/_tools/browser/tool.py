"""What every start loads of the browser. The rest comes with the first call."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from talos._base.paths import main_checkout
from talos._machine.browsers import find_browser
from talos._protocol.tool import Proposal
from talos._tools.base import Tool

if TYPE_CHECKING:
    from talos._tools.browser.driver import Driver


class Arguments(Struct):
    action: Literal[
        "open", "read", "click", "hover", "type", "select", "press", "scroll", "upload", "back", "reload", "wait",
        "dialog", "screenshot", "tabs", "switch", "close",
    ]  # fmt: skip
    url: str = ""
    ref: str = ""
    text: str | None = None
    submit: bool = False
    options: list[str] = []
    keys: str = ""
    paths: list[str] = []
    direction: Literal["down", "up", "left", "right", "top", "bottom"] | None = None
    x: float | None = None
    y: float | None = None
    seconds: Annotated[float, Meta(ge=0, le=120)] | None = None
    accept: bool | None = None
    tab: int | None = None
    new_tab: bool = False


class Browser(Tool[Arguments]):
    name = "browser"
    summary = "use or test web pages in a real browser"
    description = """\
Drive a real browser. A page is shown as a tree whose elements have references, such as e12. Each action answers with \
what changed, console errors and failed requests, so there is no need to read again. Actions:
open(url, new_tab?): http, https or file
read(ref?): the page, or one part
click, hover(ref | text | x, y): text is visible text that has no reference
type(ref, text, submit?): replaces the field's content; submit presses Enter
select(ref, options)
press(keys, ref?): such as "Control+a Backspace"
scroll(direction, ref?), or scroll(ref) to bring it into view
upload(ref, paths)
wait(text?, seconds?)
dialog(accept, text?): answers an open dialog
back, reload, screenshot(ref?), tabs, switch(tab), close(tab?)"""
    arguments = Arguments
    needs_this_computer = True

    @cached_property
    def program(self) -> str | None:
        places = self.workspace.confining.places
        chosen = self.workspace.gateways.settings.values.browser.program
        # A helper's worktree is not the only place where the agent writes.
        found = {find_browser(chosen, places.environment, root) for root in {places.root, main_checkout(places.root)}}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def driver(self) -> "Driver":
        from talos._tools.browser.driver import Driver

        assert self.program
        return Driver(self.workspace, self.program)

    def works_here(self) -> bool:
        return self.program is not None

    def why_not(self) -> str:
        if chosen := self.workspace.gateways.settings.values.browser.program:
            return f"The setting browser.program names {chosen}, which is not a program outside the project."
        return "It needs Chrome, Chromium, Edge or Brave. The user can install one, or set browser.program."

    async def prepare(self, arguments: Arguments) -> Proposal:
        from talos._tools.browser.proposing import plan

        turns = self.driver.control.turns
        await self.driver.control.wait()
        step = await plan(self.driver, arguments)
        self.driver.control.refuse_stale(step.effects, turns)  # Before a card asks about it.
        return self.propose(step.words, step.effects, lambda: self.driver.run(step, turns))

    async def close(self) -> None:
        if "driver" in vars(self):
            await self.driver.close()
