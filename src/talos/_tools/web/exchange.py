"""One request and its answer. Nothing is followed, repeated or remembered."""

import asyncio
import contextlib
import http.client
import socket
import ssl
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from talos import __version__
from talos._base.addresses import proxy_for, proxy_login
from talos._base.threads import in_thread
from talos._base.words import size
from talos._protocol.tool import ToolError
from talos._tools.web.kinds import SNIFF_BYTES, kind_of
from talos._tools.web.request import Request

MAX_BYTES = 20_000_000
_CONNECT_SECONDS = 10
_HEADERS = {
    "User-Agent": f"talos/{__version__}",
    "Accept": "text/markdown, text/html;q=0.9, application/json;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
    "Connection": "close",
}


@dataclass
class Answer:
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)  # Names are in lower case.
    data: bytes = b""  # As it came, so perhaps compressed.
    cut: str = ""  # Why this is not all of it.

    @property
    def location(self) -> str:
        return self.headers.get("location", "") if self.status in (301, 302, 303, 307, 308) else ""


async def look_up(request: Request) -> list[str]:
    host = request.site.host
    try:
        found = await in_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except OSError as error:
        raise ToolError(f"Cannot find {host} ({error.strerror}). Check the name and the network.") from None
    return list(dict.fromkeys(str(one[4][0]) for one in found))


async def exchange(
    request: Request,
    addresses: Sequence[str],
    seconds: float,
    headers: Mapping[str, str] | None = None,
    bought: bool = False,
) -> Answer:
    """Connects to one of these addresses, or to the proxy if one applies. Raises TimeoutError if no answer began."""
    line = _Line(request, addresses, {**_HEADERS, **(headers or {})}, bought)
    try:
        async with asyncio.timeout(seconds):
            await in_thread(line.talk)
    except TimeoutError:
        if not line.answer.status:
            raise
        line.answer.cut = "the time ran out"
    finally:
        answer = Answer(line.answer.status, line.answer.headers, b"".join(line.pieces), line.answer.cut)
        line.hang_up()
    return answer


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """Python passes over a 100, but would take 103 Early Hints for the answer."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status in (102, 103) else status, reason


class _Line:
    """Talks in a thread. The loop hangs up to stop it."""

    def __init__(self, request: Request, addresses: Sequence[str], headers: dict[str, str], bought: bool) -> None:
        self._bought = bought  # Then it is read whole even if it cannot be shown.
        self.answer, self.pieces = Answer(), list[bytes]()
        self._request, self._addresses, self._headers = request, addresses, headers
        self._proxy = proxy_for(request.url)
        self._handle: socket.socket | None = None  # A second one, since TLS takes the first over.
        self._ended = False

    def hang_up(self) -> None:
        self._ended = True
        if self._handle:
            with contextlib.suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def talk(self) -> None:
        connected = False
        try:
            with contextlib.ExitStack() as stack:
                connection = self._connect(stack)
                connected = True
                self._receive(stack.enter_context(self._send(connection)))
        except (OSError, http.client.HTTPException, ValueError) as error:
            if not self.answer.status:
                raise self._explain(error, connected) from None
            self.answer.cut = "the connection broke off"

    def _connect(self, stack: contextlib.ExitStack) -> socket.socket:
        site, secure = self._request.endpoint, self._request.secure
        places = [_place_of(self._proxy)] if self._proxy else [(one, site.port or 0) for one in self._addresses]
        connection = stack.enter_context(_first_open(places))
        connection.settimeout(None)
        self._handle = stack.enter_context(connection.dup())
        if self._ended:
            raise ConnectionAbortedError
        if not secure:
            return connection
        if self._proxy:
            _tunnel(connection, str(site), self._proxy)
        return stack.enter_context(ssl.create_default_context().wrap_socket(connection, server_hostname=site.host))

    def _send(self, connection: socket.socket) -> http.client.HTTPResponse:
        request = self._request
        headers, target = {"Host": str(request.site), **self._headers}, "/" + request.url.split("/", 3)[3]
        if self._proxy and not request.secure:
            headers, target = headers | proxy_login(self._proxy), request.url
        if request.body:
            headers["Content-Type"] = request.content_type
        client = http.client.HTTPConnection(request.site.host, 0)
        client.sock, client.auto_open = connection, False
        client.request(request.method, target, request.body.encode() if request.body else None, headers)
        return _Response(connection, method=request.method)

    def _receive(self, response: http.client.HTTPResponse) -> None:
        response.begin()
        answer, total = self.answer, 0
        answer.headers = {name.lower(): response.getheader(name, "") for name in response.headers}
        answer.status = response.status
        sniffed = self._bought or "content-encoding" in answer.headers
        while not answer.location and not self._ended and (piece := response.read1(1 << 16)):
            self.pieces.append(piece[: MAX_BYTES - total])
            if (total := total + len(piece)) > MAX_BYTES:
                answer.cut = f"it is larger than {size(MAX_BYTES)}"
                return
            if not sniffed and (sniffed := total >= SNIFF_BYTES) and self._is_binary():
                answer.cut = "it is binary"
                return
        if response.length and not answer.location:
            raise http.client.IncompleteRead(b"")

    def _is_binary(self) -> bool:
        return kind_of(b"".join(self.pieces), self.answer.headers.get("content-type", "")) == "binary"

    def _explain(self, error: Exception, connected: bool) -> ToolError:
        """None of the server's own words go into this."""
        site, cause = self._request.site, getattr(error, "strerror", None) or "no answer"
        if connected:
            caution = " It may have acted on the request, so check before a repeat." * self._request.acts
            return ToolError(f"{site} hung up, or did not answer in HTTP.{caution}")
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "The user can name their own certificate authority in SSL_CERT_FILE."
            return ToolError(f"No secure connection to {site} ({error.verify_message.rstrip('.')}). {advice}")
        if isinstance(error, ssl.SSLError):
            return ToolError(f"No secure connection to {site} ({error.reason}). It may not speak HTTPS.")
        if self._proxy:
            return ToolError(f"Cannot reach {site} through the proxy ({cause}). Check HTTPS_PROXY and NO_PROXY.")
        return ToolError(f"Cannot reach {site} ({cause}). Check the address, and that it is up.")


def _first_open(places: Sequence[tuple[str, int]]) -> socket.socket:
    for place in places[:-1]:
        with contextlib.suppress(OSError):
            return socket.create_connection(place, _CONNECT_SECONDS)
    return socket.create_connection(places[-1], _CONNECT_SECONDS)


def _place_of(proxy: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        if (parts := urlsplit(proxy)).scheme == "http" and parts.hostname:
            return parts.hostname, parts.port or 80
    raise ToolError("The proxy variable must read http://HOST:PORT. The user can correct it, or set NO_PROXY.")


def _tunnel(connection: socket.socket, target: str, proxy: str) -> None:
    headers = "".join(f"{name}: {value}\r\n" for name, value in {"Host": target, **proxy_login(proxy)}.items())
    connection.sendall(f"CONNECT {target} HTTP/1.1\r\n{headers}\r\n".encode())
    with http.client.HTTPResponse(connection, method="CONNECT") as response:
        response.begin()
        if response.status != 200:
            raise OSError(0, f"status {response.status}")
