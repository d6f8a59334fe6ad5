"""One server's life: it connects in the background, and again at the next call if it was lost."""

import asyncio
import contextlib
import importlib
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from talos import __version__
from talos._base import android, jsonl
from talos._base.errors import UsageError
from talos._base.threads import in_thread
from talos._extend.mcp.entry import Entry, Transport, is_disabled, read_entry
from talos._extend.mcp.process import Process
from talos._extend.mcp.secrets import secrets_of
from talos._extend.mcp.shapes import Listing, ServerError, SignInNeededError, Surroundings
from talos._home.cache import Cache
from talos._home.crash import crash_line

if TYPE_CHECKING:
    from talos._extend.mcp.sdk.connection import Connection

T = TypeVar("T")
State = Literal["disabled", "connecting", "ready", "needs-login", "failed"]
_CLOSING_SECONDS = 1


class Server:
    def __init__(self, name: str, prefix: str, raw: Any, around: Surroundings) -> None:
        self.name, self.prefix, self.raw, self.around = name, prefix, raw, around
        self.state: State = "disabled" if is_disabled(raw) else "connecting"
        self.problem = ""
        self.entry: Entry | None = None
        self.listing: Listing | None = None
        self.settled = asyncio.Event()  # It is ready, or has failed.
        self.wanted = asyncio.Event()  # The SDK is not loaded before this.
        self._life: asyncio.Task[None] | None = None
        self._connection: Connection | None = None
        self._closed = False

    def start(self) -> None:
        if self.state == "disabled":
            self.settled.set()
            return
        if android.lacks("mcp"):
            self._fail(ServerError(f"was not started: MCP {android.unavailable('mcp')} Use it on a computer."))
            return
        try:
            self.entry = entry = read_entry(self.raw, self.around.root, os.environ)
            key = __version__ + jsonl.wire(entry).decode()
        except (UsageError, UnicodeError) as error:
            self._fail(ServerError(f"was not started: {str(error).rstrip('.')}."))
            return
        for secret in secrets_of(entry):
            self.around.mask.add(secret)
        self._cache = Cache[Listing](self.around.home, "mcp", key, Listing)
        self.listing = self.listing or self._cache.read()
        self.state, self.problem = "connecting", ""
        self.settled.clear()
        self._life = asyncio.create_task(self._live(entry, self._life))

    async def ready(self) -> "Connection":
        """Raises ServerError, and then nothing was sent."""
        self.wanted.set()
        if self.state == "ready" and self._connection and self._connection.lost.is_set():
            await self._ended()
        if self.state in ("failed", "needs-login") and not self._closed:
            self.start()
        await self.settled.wait()
        if self._connection is None:
            raise ServerError(self.problem or "is switched off.")
        return self._connection

    async def use(self, work: Callable[["Connection"], Awaitable[T]]) -> T:
        """Whatever happens, `work` is not tried again."""
        connection = await self.ready()
        try:
            return await connection.attempt(work)
        except ConnectionError:
            await self._ended()
            raise ServerError(
                f"{self.problem} The call may have run, wholly or partly, and was not repeated."
            ) from None

    async def close(self) -> None:
        self._closed = True
        if life := self._life:
            if self._connection:
                self._connection.lost.set()
                await asyncio.wait([life], timeout=_CLOSING_SECONDS)
            life.cancel()
            await asyncio.wait([life], timeout=_CLOSING_SECONDS)
        self._fail(ServerError("was stopped."))

    def sentence(self, problem: object) -> str:
        return self.around.mask(f"The MCP server {self.name} {problem}")

    async def _ended(self) -> None:
        if self._life and self.state == "ready":
            await asyncio.wait([self._life])

    async def _live(self, entry: Entry, earlier: "asyncio.Task[None] | None") -> None:
        if earlier:
            await asyncio.wait([earlier])
        errors: list[ServerError] = []
        deadline = asyncio.get_running_loop().time() + entry.startup_timeout
        for transport, handshake in self._ways(entry):
            try:
                await self._connect(entry, transport, handshake, deadline)
            except ServerError as error:
                final = self.state == "ready" or isinstance(error, SignInNeededError)
                errors.insert(0 if final else len(errors), error)
                if final or self._closed or asyncio.get_running_loop().time() >= deadline:
                    break
            except Exception as error:  # Calls are waiting for an outcome.
                errors.insert(0, ServerError(f"failed: {crash_line(self.around.home, error, self.around.mask)}"))
                break
        self._fail(errors[0])

    def _ways(self, entry: Entry) -> list[tuple[Transport, bool]]:
        """Some older programs exit at, or ignore, the request that asks for their revision."""
        if entry.type != "stdio":
            return [(transport, transport == "sse") for transport in entry.transports]
        known = bool(self.listing and self.listing.handshake)
        return [("stdio", known), ("stdio", not known)]

    async def _connect(self, entry: Entry, transport: Transport, handshake: bool, deadline: float) -> None:
        """Lasts as long as the connection, and raises ServerError with how that ended."""
        async with contextlib.AsyncExitStack() as stack:
            process = Process(entry, self.around) if transport == "stdio" else None
            if process:
                await process.launch()
                stack.push_async_callback(process.stop)
            exited = process.exited if process else asyncio.Event()
            try:
                await _first(self.wanted.wait(), exited.wait())
                if not exited.is_set():
                    await _first(loading := in_thread(_load_sdk), exited.wait())
                if exited.is_set():
                    raise ServerError("closed the connection.")
                connection: Connection = loading.result().Connection(self.name, entry, self.around, self._take)
                await connection.hold(process or transport, handshake, deadline, self._connected)
            except ServerError as error:
                if process is None or self._closed:
                    raise
                raise ServerError((await process.ending() or str(error)) + process.last_words()) from None

    def _connected(self, connection: "Connection") -> None:
        self.state, self._connection = "ready", connection
        self.settled.set()

    def _take(self, listing: Listing) -> None:
        if listing != self.listing and not self._closed:
            self.listing = listing
            if not self.around.private:
                with contextlib.suppress(UnicodeError):
                    data = jsonl.line(listing)
                    if self.around.mask.data(data) == data:
                        self._cache.write(listing)
            self.around.changed()

    def _fail(self, error: ServerError) -> None:
        again = " It starts again at the next call." * (self.state == "ready")
        self.state = "needs-login" if isinstance(error, SignInNeededError) else "failed"
        self.problem, self._connection = self.around.mask(str(error)), None
        self.settled.set()
        if not self._closed:
            self.around.notice(self.sentence(self.problem + again))


def _load_sdk() -> Any:
    return importlib.import_module("talos._extend.mcp.sdk.connection")


async def _first(*work: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
