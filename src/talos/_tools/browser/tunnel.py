"""Every connection of the browser goes through this SOCKS server, WebSockets too.

It connects only to sites that a page was allowed to ask for, and it checks the very address that it connects to.
"""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from talos._base.addresses import proxy_for, proxy_login
from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._home.window import is_window_port
from talos._protocol.tool import ToolError
from talos._tools.base import Workspace
from talos._tools.web.own_window import WINDOW
from talos._tools.web.sites import Site, endpoint, site_of

_CONNECT_SECONDS = 15
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def addresses_of(host: str) -> list[str]:
    if host == "localhost" or host.endswith(".localhost"):
        return ["::1", "127.0.0.1"]
    found = await in_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    return list(dict.fromkeys(str(one[4][0]) for one in found))


class Tunnel:
    def __init__(self, workspace: Workspace, ticket: Callable[[Site], Awaitable[tuple[str, bool] | None]]) -> None:
        """`ticket` gives an endpoint's scheme and whether it may be local, or None if no page may reach it."""
        self._workspace, self._ticket = workspace, ticket
        self._tasks: set[asyncio.Task[Any]] = set()
        self._server: asyncio.Server | None = None
        self._failures: dict[Site, str] = {}

    async def listen(self) -> int:
        self._server = self._server or await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return int(self._server.sockets[0].getsockname()[1])

    def explain(self, url: str) -> str:
        """The browser itself learns only that the connection failed."""
        with contextlib.suppress(ToolError):
            return self._failures.get(endpoint(url, site_of(url)), "")
        return ""

    async def close(self) -> None:
        if self._server:
            self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, ValueError, ToolError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                wanted = await _greet(reader, writer)
            if (ticket := await self._ticket(wanted)) is None:
                return
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    far = await self._connect(wanted, *ticket)
            except (OSError, EOFError, asyncio.LimitOverrunError) as error:
                self._failures[wanted] = _cause(error)
                return
            with contextlib.closing(far[1]):
                writer.write(b"\5\0\0\1" + bytes(6))
                await asyncio.gather(_copy(reader, far[1]), _copy(far[0], writer))

    async def _connect(self, wanted: Site, scheme: str, may_be_local: bool) -> Streams:
        window = is_window_port(self._workspace.gateways.home, wanted.port or 0)
        if not window and (proxy := proxy_of(f"{scheme}://{wanted}")):
            return await _through(proxy, wanted)
        addresses = await addresses_of(wanted.host)
        if any(Site(address, None).local for address in addresses) and (window or not may_be_local):
            raise OSError(WINDOW if window else "its name leads to a local address, which was not allowed")
        for address in addresses[:-1]:
            with contextlib.suppress(OSError):
                return await within(asyncio.open_connection(address, wanted.port), 3)
        try:
            return await asyncio.open_connection(addresses[-1], wanted.port)
        except OSError:
            if {"127.0.0.1", "::1", "0.0.0.0"} & set(addresses) and (inner := await self._in_sandbox(wanted)):
                return await asyncio.open_connection(sock=inner)
            raise

    async def _in_sandbox(self, wanted: Site) -> socket.socket | None:
        """The app that the agent has just started may listen there."""
        confining = self._workspace.confining
        if self._workspace.journal.state.mode not in ("auto", "accept-edits"):
            return None
        if confining.kind is None or confining.kind.name != "bubblewrap":
            return None
        from talos._machine.sandbox.reaching import connect_inside

        return await connect_inside(confining.sandbox(), confining.places.root, wanted.port or 0)


def proxy_of(url: str) -> str | None:
    return None if (urlsplit(url).hostname or "").endswith(".localhost") else proxy_for(url)


async def _greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Site:
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\5\0")
    if (head := await reader.readexactly(5))[:4] != b"\5\1\0\3":  # The browser always sends a name.
        raise ValueError(head)
    host = (await reader.readexactly(head[4])).decode().strip("[]")
    return Site(site_of(f"http://{Site(host, None)}").host, int.from_bytes(await reader.readexactly(2)))


async def _through(proxy: str, wanted: Site) -> Streams:
    parts = urlsplit(proxy)
    if parts.scheme != "http" or not parts.hostname:
        raise OSError("the proxy variable must read http://HOST:PORT")
    lines = [f"CONNECT {wanted} HTTP/1.1", f"Host: {wanted}"]
    lines += [f"{name}: {value}" for name, value in proxy_login(proxy).items()]
    try:
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port or 80)
    except OSError as error:
        raise OSError(f"the proxy cannot be reached: {_cause(error)}") from None
    with contextlib.ExitStack() as unless_connected:
        unless_connected.callback(writer.close)
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if (status := (await reader.readuntil(b"\r\n\r\n"))[9:12]) != b"200":
            raise OSError(f"the proxy answered {status.decode(errors='replace')}")
        unless_connected.pop_all()
    return reader, writer


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


def _cause(error: Exception) -> str:
    if isinstance(error, socket.gaierror):
        return "its name was not found"
    if number := getattr(error, "errno", None):
        return os.strerror(number).lower()
    return "no answer" if isinstance(error, TimeoutError) else str(error)
