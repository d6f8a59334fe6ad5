"""HTTP for gateways. urllib3 runs in a thread, because it loads in a third of the time of any asyncio client."""

import asyncio
import contextlib
import json
import os
import socket
import threading
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3

from talos._base.errors import UsageError
from talos._base.threads import tell
from talos._base.words import shorten
from talos._protocol.model import ModelError

_CONNECT_SECONDS = 20
_CHUNK_BYTES = 1 << 16
MAX_RESPONSE_BYTES = 200_000_000
_current = threading.local()


class Response:
    """Filled by a thread and read on the loop."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.socket: socket.socket | None = None
        self.abandoned = False
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[bytes | Exception] = asyncio.Queue()

    def put(self, item: bytes | Exception) -> None:
        tell(self._loop, lambda: self._queue.put_nowait(item))

    async def read(self) -> bytes:
        """The next piece of the body, or nothing at its end."""
        item = await self._queue.get()
        if isinstance(item, Exception):
            raise item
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


class _Abandonable:
    """Hands the socket to the response before the wait for headers, which on a local model can be minutes."""

    def getresponse(self: Any) -> Any:
        _current.response.socket = self.sock
        if _current.response.abandoned:
            _current.response.abandon()
        return super().getresponse()  # type: ignore[misc]


class _Releasing:
    """Takes the socket away again before the connection can serve another request."""

    def _put_conn(self, connection: Any) -> None:
        _current.response.socket = None
        super()._put_conn(connection)  # type: ignore[misc]


def _abandonable(pool: Any) -> type:
    connection = type(pool.ConnectionCls.__name__, (_Abandonable, pool.ConnectionCls), {})
    return type(pool.__name__, (_Releasing, pool), {"ConnectionCls": connection})


class Client:
    def __init__(self, base_url: str, stall_seconds: float) -> None:
        self.base_url, self.stall_seconds = base_url.rstrip("/"), stall_seconds
        self._manager: urllib3.PoolManager | None = None

    @contextlib.asynccontextmanager
    async def request(self, url: str, headers: Mapping[str, str], body: bytes | None = None) -> AsyncIterator[Response]:
        """POST if there is a body, else GET. No redirect is followed, since it would carry the key along."""
        if self._manager is None:
            self._manager = _manager(self.base_url)
        response = Response()
        threading.Thread(target=self._exchange, args=(self._manager, response, url, headers, body), daemon=True).start()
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

    def _exchange(
        self, manager: urllib3.PoolManager, response: Response, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> None:
        _current.response = response
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=self.stall_seconds)
        try:
            method = "GET" if body is None else "POST"
            raw = manager.request(
                method, url, body=body, headers=headers, timeout=timeout, retries=False, preload_content=False
            )
            response.status, response.headers = raw.status, raw.headers
            response.put(b"")
            total = 0
            while piece := raw.read1(_CHUNK_BYTES):
                if (total := total + len(piece)) > MAX_RESPONSE_BYTES:
                    raw.close()
                    raise ModelError(f"{self.base_url} sent an answer without end. Check base_url.", "final")
                response.put(piece)
            raw.release_conn()
            response.put(b"")
        except Exception as error:
            response.put(error if isinstance(error, ModelError) else self._explain(error))

    def _explain(self, error: Exception) -> ModelError:
        kinds, where = urllib3.exceptions, urlsplit(self.base_url).netloc.rpartition("@")[2]
        cause = error.__cause__ or error
        detail = getattr(cause, "strerror", None) or shorten(str(cause), 150)
        if isinstance(error, kinds.ReadTimeoutError):
            return ModelError(
                f"{where} was silent for {self.stall_seconds:g} s. For a slow model, raise stall_seconds.", "passing"
            )
        if isinstance(error, kinds.ProxyError):
            return ModelError(f"The proxy cannot reach {where}. Check HTTPS_PROXY and NO_PROXY.", "passing")
        if isinstance(error, kinds.SSLError) and "EOF" not in str(error):
            advice = "Check base_url, or name your own certificate authority in SSL_CERT_FILE."
            return ModelError(f"No secure connection to {where} ({shorten(str(error), 150)}). {advice}", "final")
        if isinstance(error, kinds.ConnectTimeoutError):
            return ModelError(f"Cannot reach {where} ({detail}). Check that it is up and base_url is right.", "passing")
        return ModelError(f"The connection to {where} broke off ({detail}). Try again.", "passing")

    def close(self) -> None:
        if self._manager:
            self._manager.clear()


def _manager(url: str) -> urllib3.PoolManager:
    manager = urllib3.PoolManager(maxsize=16)
    if proxy := proxy_for(url):
        parts = urlsplit(proxy)
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        try:
            manager = urllib3.ProxyManager(
                proxy, maxsize=16, proxy_headers=urllib3.make_headers(proxy_basic_auth=login)
            )
        except (ValueError, urllib3.exceptions.HTTPError):
            raise UsageError("The proxy variable must read http://HOST:PORT. Correct it, or set NO_PROXY.") from None
    manager.pool_classes_by_scheme = {
        scheme: _abandonable(pool) for scheme, pool in manager.pool_classes_by_scheme.items()
    }
    return manager


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or (host.startswith("127.") and host.replace(".", "").isdigit())


def proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    names = (f"{parts.scheme}_proxy", f"{parts.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    proxy = next((os.environ[name] for name in names if os.environ.get(name)), None)
    if proxy is None or is_loopback(url):
        return None
    import urllib.request

    if urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
