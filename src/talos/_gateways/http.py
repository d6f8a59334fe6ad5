"""HTTP for gateways: Python's own client in a thread, since any other would add a quarter to a cold start."""

import asyncio
import contextlib
import functools
import http.client
import json
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from talos._base.addresses import host_of, proxy_for, proxy_login
from talos._base.errors import TalosError, UsageError
from talos._base.files import is_ready
from talos._base.threads import in_worker, tell
from talos._base.tls import trust
from talos._base.words import shorten
from talos._protocol.model import ModelError

_CONNECT_SECONDS = 20
_CHUNK_BYTES = 1 << 16
MAX_RESPONSE_BYTES = 200_000_000


class Response:
    """Filled by a thread and read on the loop."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.socket: socket.socket | None = None
        self.abandoned = False
        self._loop = asyncio.get_running_loop()
        self._arrived: deque[bytes | Exception] = deque()
        self._more, self._woken = asyncio.Event(), False

    def put(self, item: bytes | Exception) -> None:
        """The loop is woken once for all that arrives before it gets round to reading."""
        self._arrived.append(item)
        if not self._woken:
            self._woken = True
            tell(self._loop, self._more.set)

    async def read(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        while not self._arrived:
            self._more.clear()
            self._woken = False
            if not self._arrived:
                await self._more.wait()
        item = self._arrived.popleft()
        if isinstance(item, Exception):
            raise item
        if len(self._arrived) % 256 == 255:  # A flood must not keep an interrupt waiting.
            await asyncio.sleep(0)
        return item

    async def whole(self) -> bytes:
        pieces = []
        while piece := await self.read():
            pieces.append(piece)
        return b"".join(pieces)

    async def finish(self) -> None:
        """Gives the body a moment to end, so that the connection can be used again."""
        with contextlib.suppress(TimeoutError, ModelError):
            async with asyncio.timeout(0.2):
                await self.whole()

    def abandon(self) -> None:
        """Hangs up, so that the provider stops working and charging."""
        self.abandoned = True
        if connection := self.socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


class Client:
    def __init__(self, base_url: str, stall_seconds: float) -> None:
        self.base_url, self.stall_seconds = base_url.rstrip("/"), stall_seconds
        self._idle: dict[str, list[http.client.HTTPConnection]] = {}

    @contextlib.asynccontextmanager
    async def request(self, url: str, headers: Mapping[str, str], body: bytes | None = None) -> AsyncIterator[Response]:
        """POST if there is a body, else GET. No redirect is followed, since it would carry the key along."""
        response = Response()
        in_worker(functools.partial(self._exchange, response, url, headers, body))
        try:
            await response.read()
            yield response
        finally:
            response.abandon()

    async def json(self, url: str, headers: Mapping[str, str], body: bytes | None = None) -> tuple[int, Any]:
        """A small request. The value is None unless the answer is JSON."""
        async with self.request(url, headers, body) as response:
            data = await response.whole()
        try:
            return response.status, json.loads(data)
        except (ValueError, RecursionError):
            return response.status, None

    def _exchange(self, response: Response, url: str, headers: Mapping[str, str], body: bytes | None) -> None:
        parts, connection = urlsplit(url), None
        idle = self._idle.setdefault(f"{parts.scheme} {parts.netloc}", [])
        try:
            proxy = proxy_for(url)
            connection = _still_open(idle) or _connect(url, proxy)
            connection.sock.settimeout(self.stall_seconds)
            response.socket = connection.sock
            if response.abandoned:
                raise ConnectionAbortedError
            target = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
            if proxy and parts.scheme == "http":
                target, headers = url, {**headers, **proxy_login(proxy)}
            connection.request("GET" if body is None else "POST", target, body, headers)
            _pass_on(connection.getresponse(), response)
            response.socket = None
            if connection.sock and not response.abandoned:
                idle.append(connection)
                connection = None
            response.put(b"")
        except Exception as error:
            response.put(error if isinstance(error, TalosError) else self._explain(error, url, connection is not None))
        finally:
            if connection:
                connection.close()

    def _explain(self, error: Exception, url: str, connected: bool) -> ModelError:
        where = host_of(url)
        detail = getattr(error, "strerror", None) or shorten(str(error), 150) or type(error).__name__
        if isinstance(error, ssl.SSLError) and not connected and "EOF" not in str(error):
            advice = "Check base_url, or name your own certificate authority in SSL_CERT_FILE."
            return ModelError(f"No secure connection to {where} ({shorten(str(error), 150)}). {advice}", "final")
        if isinstance(error, http.client.InvalidURL | UnicodeError):
            return ModelError(f"The address of {where} holds a character that it may not. Check base_url.", "final")
        if not connected and proxy_for(url):
            return ModelError(
                f"Cannot reach {where} through the proxy ({detail}). Check HTTPS_PROXY and NO_PROXY.", "passing"
            )
        if not connected:
            return ModelError(f"Cannot reach {where} ({detail}). Check that it is up and base_url is right.", "passing")
        if isinstance(error, TimeoutError):
            return ModelError(
                f"{where} was silent for {self.stall_seconds:g} s. For a slow model, raise stall_seconds.", "passing"
            )
        return ModelError(f"The connection to {where} broke off ({detail}). Try again.", "passing")

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()


def _pass_on(raw: http.client.HTTPResponse, response: Response) -> None:
    response.status, response.headers = raw.status, {name.lower(): value for name, value in raw.getheaders()}
    response.put(b"")
    total = 0
    with raw:
        while piece := raw.read1(_CHUNK_BYTES):
            if (total := total + len(piece)) > MAX_RESPONSE_BYTES:
                raise ModelError("The gateway sent an answer without end. Check base_url.", "final")
            response.put(piece)
        if raw.length:
            raise http.client.IncompleteRead(b"", raw.length)


def _still_open(idle: list[http.client.HTTPConnection]) -> http.client.HTTPConnection | None:
    """A connection that has something to read while idle has been closed by the server."""
    with contextlib.suppress(IndexError):
        while True:
            if not is_ready((connection := idle.pop()).sock.fileno()):
                return connection
            connection.close()
    return None


def _connect(url: str, proxy: str | None) -> http.client.HTTPConnection:
    target, first = urlsplit(url), urlsplit(proxy or url)
    if proxy and (first.scheme != "http" or not first.hostname):
        raise UsageError("The proxy variable must read http://HOST:PORT. Correct it, or set NO_PROXY.")
    host, port = first.hostname or "", first.port or (443 if first.scheme == "https" else 80)
    if target.scheme == "https":
        connection: http.client.HTTPConnection
        connection = http.client.HTTPSConnection(host, port, timeout=_CONNECT_SECONDS, context=trust())
        if proxy:
            connection.set_tunnel(host_of(url), headers=proxy_login(proxy))
    else:
        connection = http.client.HTTPConnection(host, port, timeout=_CONNECT_SECONDS)
    connection.connect()
    return connection
