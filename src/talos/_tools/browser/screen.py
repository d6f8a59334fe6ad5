"""The browser for the user: live frames of the current tab, taking over, and pointing."""

import asyncio
import base64
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from talos._base.waiting import within
from talos._base.words import shorten
from talos._protocol import browsing as b
from talos._protocol.messages import Json
from talos._protocol.tool import ToolError
from talos._tools.browser import elements, showing
from talos._tools.browser.addresses import place_of
from talos._tools.browser.control import USED
from talos._tools.browser.guard import Guard
from talos._tools.browser.hand import Hand
from talos._tools.browser.pointing import Pointing
from talos._tools.browser.references import References
from talos._tools.browser.reports import Reports
from talos._tools.browser.tab import Tab
from talos._tools.browser.tabs import Tabs
from talos._tools.browser.veil import Veil

_FRAME_SECONDS = 0.05
_SETTLE_SECONDS = 3
_EMPTY = b.BrowserFrame(b"", 0, 0, "")
_MOVES = ("Page.frameNavigated", "Page.navigatedWithinDocument")


class Screen:
    def __init__(self, veil: Veil, references: References, guard: Guard, reports: Reports) -> None:
        self._guard, self._control, self._reports = guard, guard.control, reports
        self._hand, self._pointing = Hand(veil), Pointing(veil, references)
        self._tabs: Tabs | None = None
        self._show: Callable[[b.BrowserFrame], None] | None = None
        self._casting: Tab | None = None
        self._picture, self._shown = _EMPTY, _EMPTY
        self._notice = ""
        self._control.on_change, reports.withheld = self._update, self._withholds

    def follow(self, tabs: Tabs | None) -> None:
        self._tabs = tabs
        if tabs:
            tabs.on_change = self._update
        self._update()

    def show_to(self, show: Callable[[b.BrowserFrame], None] | None) -> None:
        self._show, self._shown = show, _EMPTY
        self._update()

    def hear(self, method: str, event: Json, session: str) -> None:
        if method == "Page.screencastFrame" and (tab := self._casting) and tab.session == session:
            size = (round(event["metadata"][side]) for side in ("deviceWidth", "deviceHeight"))
            self._picture = b.BrowserFrame(base64.b64decode(event["data"]), next(size), next(size), "")
            self._update()
            # The browser sends more only once it has this answer.
            asyncio.get_running_loop().call_later(
                _FRAME_SECONDS,
                lambda: tab.devtools.tell("Page.screencastFrameAck", session, sessionId=event["sessionId"]),
            )
        elif method in _MOVES:
            frame = event.get("frame", event)
            with contextlib.suppress(ValueError):
                self._hand.hide_in(frame.get("unreachableUrl") or frame["url"] + frame.get("urlFragment", ""))
            self._update()
        elif method == "Page.javascriptDialogClosed":
            self._update()

    def take_over(self) -> None:
        self._page()
        self._control.take()

    async def settle(self) -> None:
        """A sign-in's last redirects may still be under way when the user hands back."""
        if self._control.steering and self._tabs and (tab := self._tabs.current) and not self._tabs.dialog:
            with contextlib.suppress(ToolError, TimeoutError):
                await within(showing.settle(tab), _SETTLE_SECONDS)

    def hand_back(self) -> None:
        if self._control.steering:
            self._reports.tell(USED)
        self._notice = ""
        self._hand.rest()
        self._pointing.forget()
        self._control.hand_back()

    async def take(self, command: b.BrowserInput | b.BrowserPoint | b.BrowserStep) -> str:
        tabs, tab = self._page()
        try:
            if tabs.dialog or isinstance(command, b.BrowserDialog):
                self._answer(tabs, command)
                return ""
            if isinstance(command, b.BrowserPoint):
                return await _until_dialog(tabs, tab, self._pointing.at(tab, command.x, command.y))
            if isinstance(command, b.BrowserStep):
                return await _until_dialog(tabs, tab, self._pointing.step(tab, command.by))
            self._pointing.forget()
            if not isinstance(command, b.BrowserWheel) and getattr(command, "action", "down") == "down":
                self._control.steering, self._notice = True, ""
            return await _until_dialog(tabs, tab, self._input(tabs, tab, command))
        finally:
            self._update()

    async def _input(self, tabs: Tabs, tab: Tab, command: b.BrowserInput) -> str:
        await self._hand.do(tabs, tab, command)
        if isinstance(command, b.BrowserKey) and command.key == "Tab":  # A screen reader cannot see the picture.
            with contextlib.suppress(ToolError):
                if node := await elements.focused(tab):
                    return await self._pointing.describe(tab, node)
        return ""

    def _answer(self, tabs: Tabs, command: object) -> None:
        if not tabs.dialog:
            raise ToolError("That dialog has closed.")
        if isinstance(command, b.BrowserKey) and command.key in ("Enter", "Escape"):
            command = b.BrowserDialog(command.key == "Enter")
        if not isinstance(command, b.BrowserDialog):
            raise ToolError(f"{tabs.dialog}. Answer it first.")
        self._control.steering = True
        self._hand.answer(tabs, command)

    def _page(self) -> tuple[Tabs, Tab]:
        if self._tabs is None or self._tabs.current is None:
            raise ToolError("The browser has no page open. Ask the agent to open one.")
        return self._tabs, self._tabs.current

    def _withholds(self, text: str, is_note: bool) -> bool:
        """A page can report each key as it comes, which no veil would recognise. The user gets the notes."""
        if self._control.steering:
            if is_note:
                self._notice = shorten(text, 300)
                self._update()
            return True
        theirs = self._control.visited - self._guard.allowed
        if theirs and not is_note and self._tabs:
            with contextlib.suppress(ToolError):
                return any(place_of(tab.home) in theirs for tab in self._tabs.all)
        return False

    def _update(self) -> None:
        tab = self._tabs.current if self._tabs and self._show else None
        if tab is not self._casting:
            if self._casting:
                self._casting.devtools.tell("Page.stopScreencast", self._casting.session)
            if tab:
                tab.devtools.tell("Page.startScreencast", tab.session, format="jpeg", quality=70)
            self._casting, self._picture = tab, _EMPTY
        dialog = self._tabs.dialog if self._tabs else None
        if not self._show or (tab and self._picture is _EMPTY and not dialog):
            return
        frame = replace(
            self._picture,
            url=tab.url[:2000] if tab else "",
            dialog=shorten(str(dialog or ""), 1000),
            answer=dialog.default if dialog and dialog.kind == "prompt" else None,
            control="other" if self._control.held else "agent",
            waiting=self._control.waiting > 0,
            notice=self._notice,
            outline=self._pointing.outline,
        )
        if frame != self._shown:
            self._shown = frame
            self._show(frame)


async def _until_dialog(tabs: Tabs, tab: Tab, work: Coroutine[Any, Any, str]) -> str:
    """A page answers nothing while its dialog is open, nor once it has closed."""
    task = tabs.devtools.meanwhile(work)
    while not tabs.dialog and not task.done():
        await asyncio.wait([task], timeout=0.05)
    return str(task.result()) if task.done() and not task.cancelled() and not tab.closed else ""
