"""Holds each request of the browser until it is known to be allowed."""

import asyncio
import base64
import contextlib
import os
import time
from collections.abc import AsyncIterator
from pathlib import Path

from talos._base.errors import TalosError
from talos._base.paths import inside
from talos._base.words import shorten
from talos._gate.rules import Rules
from talos._protocol.messages import Json
from talos._protocol.tool import Refused, ToolError
from talos._tools.base import Workspace
from talos._tools.browser.addresses import Place, effects_at, path_in, place_of
from talos._tools.browser.asking import Asking
from talos._tools.browser.control import Control
from talos._tools.browser.reports import Reports
from talos._tools.browser.tabs import Tabs
from talos._tools.browser.tunnel import addresses_of, proxy_of
from talos._tools.web.own_window import refuse_window
from talos._tools.web.sites import Site, endpoint

_TICKET_SECONDS = 2
_BARRED_SECONDS = 10  # A browser may put off a WebSocket for five.


class Guard:
    def __init__(self, workspace: Workspace, reports: Reports, signed_in: bool) -> None:
        self._places, self._home = workspace.confining.places, workspace.gateways.home
        self._rules, self._reports, self._signed_in = Rules(self._home, self._places.root), reports, signed_in
        self.asking, self.control = Asking(), Control()
        self.allowed: set[Place] = {None}
        self._inward: set[Site] = set()  # Public names that were allowed to lead to a local address.
        self._tickets: dict[Site, tuple[str, bool]] = {}
        self._barred: dict[Site, float] = {}  # A refused WebSocket looks like any other connection to its site.

    def refuse_closed(self, url: str, sent: str = "") -> None:
        """What nobody can allow."""
        if self._places.carries_key(f"{url}\n{sent}"):
            raise Refused("that is never allowed: it carries a key")
        denials = [rule for rule in self._rules.current() if rule.verdict == "deny"]
        if isinstance(place := place_of(url), Site):
            refuse_window(self._home, endpoint(url, place))
            if any((rule.kind, rule.scope) == ("use", place.effects("")[0].service) for rule in denials):
                raise Refused(f"your rule denies the site {place}")
        elif place:
            if why := self._places.closed(place) or (self._places.secret(place) and "it may hold secrets"):
                raise Refused(f"{self._places.shown(place)} is closed to the browser: {why}")
            if inside(place, "/proc") or inside(place, "/dev"):
                raise Refused(f"{place} is closed to the browser: it is not an ordinary file")
            if any(rule.kind == "read" and inside(place, rule.scope) for rule in denials):
                raise Refused(f"your rule denies reading {self._places.shown(place)}")

    async def enter(self, url: str, verb: str = "Go on to", sends: bool = False) -> None:
        place = place_of(url)
        if sends or not (place in self.allowed or (isinstance(place, str) and inside(place, self._places.root))):
            shown = self._reports.veiled(url)
            await self.asking.ask(f"{verb} {shorten(shown, 200)}", effects_at(place, shown, sends, self._signed_in))
            if place in self.control.visited:
                await self._look_up(url)
            self.allowed.add(place)

    async def ticket(self, wanted: Site) -> tuple[str, bool] | None:
        """News of a WebSocket may come a little after its connection."""
        deadline = time.monotonic() + _TICKET_SECONDS
        while wanted not in self._tickets and (time.monotonic() < deadline or self.asking.busy):
            await asyncio.sleep(0.01)
        return None if time.monotonic() < self._barred.get(wanted, 0) else self._tickets.get(wanted)

    def hear(self, tabs: Tabs, method: str, event: Json) -> None:
        if method == "Fetch.requestPaused":
            tabs.devtools.meanwhile(self._decide(tabs, event))
        elif method == "Network.webSocketCreated":
            tabs.devtools.meanwhile(self._decide_socket(tabs, event["url"]))

    async def _decide(self, tabs: Tabs, event: Json) -> None:
        request, document = event["request"], event["resourceType"] == "Document"
        url, tab = request["url"], tabs.with_id(event.get("frameId")) if document else None
        passed: Json | None = None
        try:
            async with self._reporting(url):
                self.refuse_closed(url, _content(request))
                if tab and self.control.steering and isinstance(place := place_of(url), Site):
                    self.control.visited |= {place} - self.allowed
                    tab.posted = request["method"] != "GET"
                elif tab:
                    sends = request["method"] != "GET" and place_of(url) != place_of(tab.home)
                    await self.enter(url, "Send a form to" if sends else "Go on to", sends)
                    await self._look_up(url)
                    tab.posted = request["method"] != "GET"
                else:
                    await self._part_of_page(tabs, url)
                passed = self._pass(url)
        finally:
            if passed is not None:
                tabs.devtools.tell("Fetch.continueRequest", requestId=event["requestId"], **passed)
            else:  # A navigation that is aborted leaves the page as it was.
                reason = "Aborted" if tab else "BlockedByClient"
                tabs.devtools.tell("Fetch.failRequest", requestId=event["requestId"], errorReason=reason)
                if tab and tab.opener and tab.url == "about:blank":
                    tabs.close(tab)

    async def _decide_socket(self, tabs: Tabs, address: str) -> None:
        async with self._reporting(address):
            if isinstance(site := place_of(url := "http" + address.removeprefix("ws")), Site):
                try:
                    self.refuse_closed(url)
                except Refused:
                    self._barred[endpoint(url, site)] = time.monotonic() + _BARRED_SECONDS
                    raise
                await self._part_of_page(tabs, url)
                self._pass(url)

    async def _part_of_page(self, tabs: Tabs, url: str) -> None:
        """A page takes parts from public sites freely. Only a local page may ask for anything local."""
        if (place := place_of(url)) in self.allowed or (isinstance(place, Site) and not place.local):
            return
        page = place_of(tabs.current.home) if tabs.current else None
        if self.control.lets_load(place, page):
            return
        if not isinstance(place, str) and (page is None or (isinstance(page, Site) and not page.local)):
            raise Refused("a public page may not reach a local address")
        await self.enter(url, "Let the page load")

    async def _look_up(self, url: str) -> None:
        if not isinstance(site := place_of(url), Site) or site.local or site in self._inward or proxy_of(url):
            return
        with contextlib.suppress(OSError):  # The tunnel will say what is wrong with the name.
            if local := next((one for one in await addresses_of(site.host) if Site(one, None).local), None):
                effects = effects_at(Site(local, site.port), self._reports.veiled(url))
                await self.asking.ask(f"Open {site}, which leads to the local address {local}", effects)
                self._inward.add(site)

    def _pass(self, url: str) -> Json:
        if isinstance(place := place_of(url), Site):
            users = self.control.steering and place in self.control.visited and place not in self.allowed
            self._tickets[endpoint(url, place)] = (url.partition(":")[0], place.local or place in self._inward or users)
        elif place and place != os.path.normpath(path_in(url)):
            return {"url": Path(place).as_uri()}  # A link could lead elsewhere for the browser than it did here.
        return {}

    @contextlib.asynccontextmanager
    async def _reporting(self, url: str) -> AsyncIterator[None]:
        try:
            yield
        except (Refused, ToolError, TalosError, ValueError) as error:
            if url.startswith(("chrome:", "chrome-extension:")):  # The parts of its viewer for PDFs.
                return
            reason = error.reason if isinstance(error, Refused) else str(error).rstrip(".")
            self._reports.note(f"Blocked, since {reason}: {'a request' if self._places.carries_key(url) else url}")


def _content(request: Json) -> str:
    body = b"".join(base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    return "\n".join([*request["headers"].values(), body.decode(errors="replace") or request.get("postData", "")])
