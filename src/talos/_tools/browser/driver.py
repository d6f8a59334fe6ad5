"""Keeps a browser running, and takes each step from its start to what the model is told."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from talos._gate.shell.words import is_secret_variable
from talos._machine.browser_profile import Profile
from talos._machine.chromium import Chromium
from talos._machine.devtools import Declined, Gone, Silent
from talos._protocol.effects import Effect
from talos._protocol.tool import LEAVE, Refused, Result, ToolError
from talos._tools.base import Workspace
from talos._tools.browser import showing
from talos._tools.browser.addresses import place_of
from talos._tools.browser.control import CUT_SHORT
from talos._tools.browser.guard import Guard
from talos._tools.browser.references import References
from talos._tools.browser.reports import Reports
from talos._tools.browser.screen import Screen
from talos._tools.browser.tab import Tab
from talos._tools.browser.tabs import ATTACH, Tabs
from talos._tools.browser.tree import Reading
from talos._tools.browser.tunnel import Tunnel
from talos._tools.browser.veil import Veil
from talos._tools.rest import first_page

NO_PAGE = "No page is open. Open one."
_START_SECONDS = 60


class Step(NamedTuple):
    words: str
    effects: tuple[Effect, ...]
    work: Callable[[], Awaitable[Result]]
    past_dialog: bool = False  # It can be done while a dialog is open.


class Driver:
    def __init__(self, workspace: Workspace, program: str) -> None:
        self.workspace, self._program = workspace, program
        self.settings = workspace.gateways.settings.values.browser
        # One browser at a time can use a kept profile, so a helper's is always a temporary one.
        self.kept_profile = None if workspace.helper else self.settings.profile
        self.veil, self.references = Veil(workspace.journal.mask), References()
        self.reports = Reports(self.veil)
        self.guard = Guard(workspace, self.reports, signed_in=self.kept_profile is not None)
        self.control, self.screen = self.guard.control, Screen(self.veil, self.references, self.guard, self.reports)
        self.tabs: Tabs | None = None
        self._tunnel = Tunnel(workspace, self.guard.ticket)
        self._profile: Profile | None = None
        self._browser: Chromium | None = None

    @property
    def current(self) -> Tab | None:
        return self.tabs.current if self.tabs and not self.tabs.devtools.ended.done() else None

    def reading(self, tab: Tab) -> Reading:
        return Reading(tab, self.references, self.veil)

    async def run(self, step: Step, turns: int) -> Result:
        """`turns` is how often the user had used the browser when the call came."""
        await self.control.wait()
        self.control.refuse_stale(step.effects, turns)
        self.workspace.journal.taint("a web page")  # Now and not with the result: a refusal may quote a page too.
        with self.guard.asking.during(LEAVE.get()):
            try:
                if self.tabs and self.tabs.devtools.ended.done():
                    await self._lose("The browser had ended")
                result = await self._until_dialog(step)
            except Gone:
                await self._lose("The browser ended")
                result = Result("The call was cut short, and may have had its effect.", failed=True)
            except Silent:
                await self._end_hang()
                result = Result("The call was cut short, and may have had its effect.", failed=True)
            except ToolError as error:
                result = Result(f"Error: {error}", failed=True)
            while self.guard.asking.busy:
                await asyncio.sleep(0.02)
            refusal = self.guard.asking.refusal
        text = first_page(self.workspace, self.veil("\n".join(filter(None, [self.reports.take(), result.text]))))
        if isinstance(refusal, Refused):
            done = "The action was done, and only what is blocked below was not."
            raise Refused(refusal.reason, f"{refusal.advice}\n{done}\n{text}")
        if refusal:
            raise refusal
        return result._replace(text=text, foreign="a web page")

    async def show(self, whole: bool = False, remark: str = "") -> Result:
        """The current tab, once it is at rest. That may be another tab by then."""
        while tab := self.current:
            try:
                late = await showing.settle(tab)
                if tab is not self.current:
                    whole = True
                    continue
                if tab.unreachable:
                    return Result(f"Tab {tab.number} could not load {tab.url}", failed=True)
                document = tab.documents
                await self.admit(tab)
                lines = await self.reading(tab).page()
                if document != tab.documents:
                    await self.admit(tab)
            except Declined:
                if tab.closed:
                    continue
                raise
            parts = [showing.heading(tab, self.veil), remark, late, showing.changes(tab, lines, whole)]
            return Result("\n".join(filter(None, parts)))
        return Result(NO_PAGE)

    async def admit(self, tab: Tab) -> None:
        """A page can come without a request, from a service worker, and rules can change."""
        try:
            self.guard.refuse_closed(tab.home)
            await self.guard.enter(tab.home, "Read")
            if self.control.visited - self.guard.allowed and not (self.tabs and self.tabs.dialog):
                for frame in (await tab.frames()).values():
                    if place_of(frame.home) in self.control.visited:
                        await self.guard.enter(frame.home, "Read")
        except Refused as refusal:
            raise ToolError(f"The page is not shown, since {refusal.reason}.") from None

    async def started(self) -> Tabs:
        if self.tabs:
            return self.tabs
        if sys.platform == "win32":
            raise ToolError("The browser is not available on Windows. Use `fetch`.")
        await self._stop()
        self._profile = self._profile or Profile(self.workspace.gateways.home, self.kept_profile)
        given = self.workspace.confining.places.environment
        environment = {name: value for name, value in given.items() if not is_secret_variable(name, value)}
        port, headless = await self._tunnel.listen(), self.settings.headless
        self._browser = Chromium(self._program, self._profile, environment, port, headless)
        devtools = await self._browser.connect(_START_SECONDS)
        tabs = Tabs(devtools, self.reports, self._tunnel.explain, headless)
        devtools.excused = lambda: self.guard.asking.busy
        devtools.listeners += [tabs.hear, self.reports.hear, self.screen.hear]
        devtools.listeners.append(lambda method, event, _: self.guard.hear(tabs, method, event))
        try:
            await devtools.send("Fetch.enable", patterns=[{"urlPattern": "*"}])
            await devtools.send("Browser.setDownloadBehavior", behavior="deny", eventsEnabled=True)
            await devtools.send("Target.setAutoAttach", **ATTACH)
            if not tabs.all:
                await tabs.new()
        except ToolError:
            raise ToolError(f"{self._program} did not start: {self._browser.last_words()}") from None
        devtools.seconds, self.tabs = self.settings.seconds, tabs
        self.screen.follow(tabs)
        return tabs

    async def close(self) -> None:
        await self._stop()
        await self._tunnel.close()
        if self._profile:
            self._profile.close()
            self._profile = None

    async def _until_dialog(self, step: Step) -> Result:
        """A page does nothing more until its dialog is answered."""
        before = self.tabs.dialog if self.tabs else None
        if before and not step.past_dialog:
            return Result(f"Nothing was done. {before}. Answer it first, with the action dialog.", failed=True)
        work = asyncio.ensure_future(step.work())
        try:
            while not (await asyncio.wait([work], timeout=0.02))[0]:
                if self.control.held:
                    return Result(CUT_SHORT, failed=True)
                if self.tabs and (dialog := self.tabs.dialog):
                    return Result(f"{dialog}. Answer it with the action dialog.")
            return work.result()
        finally:
            work.cancel()

    async def _end_hang(self) -> None:
        if self.tabs and (tab := self.tabs.current):
            with contextlib.suppress(ToolError):
                if tab.navigating:  # A tab holds its answers back until the next page comes.
                    await tab.send("Page.stopLoading")
                    await tab.frames()
                    self.reports.note(showing.STOPPED)
                    return
            with contextlib.suppress(Silent, Gone):
                await self.tabs.devtools.send("Browser.getVersion")
                self.tabs.close(tab)
                self.reports.note(f"Tab {tab.number} ({tab.url}) stopped answering, and was closed.")
                return
        await self._lose("The browser stopped answering")

    async def _lose(self, what: str) -> None:
        last = f" The last page was {self.tabs.current.url}" if self.tabs and self.tabs.current else ""
        self.reports.note(f"{what}, and its tabs are lost. Opening a page starts it again.{last}")
        await self._stop()

    async def _stop(self) -> None:
        browser, self._browser, self.tabs = self._browser, None, None
        self.screen.follow(None)
        if browser:
            await browser.close()
