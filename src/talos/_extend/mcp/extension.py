"""A session's MCP servers."""

import asyncio
import contextlib
import time
from collections.abc import Mapping, Sequence

from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._extend.extension import Extension, Host, Shortcut
from talos._extend.mcp import roster
from talos._extend.mcp.entry import Verbatim
from talos._extend.mcp.names import prefixes
from talos._extend.mcp.offers import offers_of, shortcuts_of
from talos._extend.mcp.server import Server
from talos._extend.mcp.shapes import Listing, ServerError, Surroundings
from talos._protocol import events as e
from talos._protocol.messages import Json
from talos._protocol.tool import Offer, ToolError

PATIENCE_SECONDS = 4  # From the session's start, for servers with nothing cached.
_QUIET_SECONDS = 1


class Servers(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._around = Surroundings(
            host.home, host.cwd, host.places.root, host.journal.mask, host.programs, host.private,
            self._notice, host.changed, lambda: self.host.ask and self._ask,
        )  # fmt: skip
        self._servers: dict[str, Server] = {}
        self._offers: dict[str, tuple[Listing | None, list[Offer]]] = {}
        self._problem, self._waited, self._deadline = "", False, 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._closing: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._servers, self._problem = roster.gather(self._around, self.host.plugins)
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        if self._problem:
            self._notice(self._problem)
        for server in self._servers.values():
            server.start()
        if self._unknown():
            self._want_all()
        else:
            # Loading the SDK, even in a thread, would slow a first request that needs none of it.
            self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._want_all)
            self.host.journal.follow(self._on_event)

    def add(self, entries: Mapping[str, Json]) -> None:
        """An editor's. One cannot take the name of the user's own server, and with it that server's rules."""
        for name, entry in entries.items():
            while (old := self._holder(name)) and not (old.name == name and isinstance(old.raw, Verbatim)):
                name = f"editor-{name}"
            if old and old.raw == entry:
                continue
            if old:
                self._closing.append(asyncio.create_task(old.close()))
            server = Server(name, prefixes([name])[name], Verbatim(entry), self._around)
            self._servers = {**self._servers, name: server}
            self._offers.pop(name, None)
            server.start()
            server.wanted.set()
            self._waited, self._deadline = False, time.monotonic() + PATIENCE_SECONDS
        self.host.changed()

    async def before_run(self) -> None:
        if self._waited:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._deadline - time.monotonic()):
                for server in self._unknown():
                    await server.settled.wait()
        self._waited = True
        for server in self._unknown():
            self._notice(server.sentence("is still starting. Its tools join when it answers."))

    def offers(self) -> Sequence[Offer]:
        return [offer for server in self._servers.values() for offer in self._offers_of(server)]

    async def wait_for(self, tool: str) -> None:
        for server in self._servers.values():
            if tool.startswith(server.prefix):
                try:
                    await server.use(lambda _: asyncio.sleep(0))  # That brings its list up to date.
                except ServerError:
                    # Its own words stay out: an error from here cannot taint the session.
                    state = {"disabled": "is switched off", "needs-login": "needs the user to run `talos mcp login`"}
                    why = state.get(server.state, "failed, and the user was told why")
                    raise ToolError(server.sentence(f"{why}. Its tools cannot be used now.")) from None

    def shortcuts(self) -> Mapping[str, Shortcut]:
        return {name: one for server in self._servers.values() for name, one in shortcuts_of(server).items()}

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await asyncio.gather(*self._closing, *(server.close() for server in self._servers.values()))

    async def settle(self) -> None:
        self._want_all()
        for server in list(self._servers.values()):
            await server.settled.wait()

    def status(self) -> str:
        self._want_all()
        rows = [roster.row(server, self._offers_of(server)) for server in self._servers.values()]
        shown = [roster.table(rows, self.host.settings.tools.token_budget)] * bool(rows or not self._problem)
        return "\n".join(filter(None, [self._problem, *shown]))

    async def restart(self, name: str) -> None:
        """With its entry as mcp.json has it now. It connects in the background."""
        fresh, problem = roster.gather(self._around, self.host.plugins)
        if (passed := self._servers.get(name)) and isinstance(passed.raw, Verbatim):
            fresh[name] = Server(name, passed.prefix, passed.raw, self._around)
        if name not in fresh:
            raise UsageError(problem or f"There is no MCP server {shorten(name)}.{suggestion(name, list(fresh))}")
        if any(one.prefix == fresh[name].prefix for one in self._servers.values() if one.name != name):
            raise UsageError(f"The tools of {shorten(name)} would take another server's names. Start a new session.")
        old, self._servers[name], self._problem = self._servers.get(name), fresh[name], problem
        if old:
            await old.close()
        self._offers.pop(name, None)
        fresh[name].start()
        self._want_all()
        self.host.changed()

    def _holder(self, name: str) -> Server | None:
        prefix = prefixes([name])[name]
        return self._servers.get(name) or next((one for one in self._servers.values() if one.prefix == prefix), None)

    def _offers_of(self, server: Server) -> list[Offer]:
        if server.name not in self._offers or self._offers[server.name][0] is not server.listing:
            self._offers[server.name] = (server.listing, offers_of(server, self.host.picture))
        return self._offers[server.name][1]

    def _unknown(self) -> list[Server]:
        return [one for one in self._servers.values() if one.state == "connecting" and one.listing is None]

    def _want_all(self) -> None:
        for server in self._servers.values():
            server.wanted.set()

    def _on_event(self, event: e.Event | e.Delta) -> None:
        if self._timer and isinstance(event, e.Delta | e.Replied):
            self._timer.cancel()
            self._timer = None
            self._want_all()

    async def _ask(self, card: e.CardRaised) -> e.CardAnswered:
        assert self.host.ask
        try:
            return await self.host.ask(card)
        finally:
            if card.card in self.host.journal.state.cards:  # Its call has ended.
                self.host.journal.record_fact(e.CardAnswered(card.card, "withdrawn"))

    def _notice(self, text: str) -> None:
        self.host.journal.record_fact(e.Notice(text))
