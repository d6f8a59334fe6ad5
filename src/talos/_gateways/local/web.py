"""Blocking HTTP that follows redirects, which downloads need and the gateways' client refuses."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
import urllib3

from talos import __version__
from talos._base.addresses import host_of, proxy_for
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten

T = TypeVar("T")
_MOST_REDIRECTS = 8
_MOST_JSON_BYTES = 50_000_000


class Dropped(TalosError):
    """A failure that another try may get past."""


class Source(NamedTuple):
    url: str
    token: str = ""

    @property
    def host(self) -> str:
        return host_of(self.url)


@contextlib.contextmanager
def opened(
    source: Source, headers: Mapping[str, str] | None = None, method: str = "GET"
) -> Iterator[urllib3.BaseHTTPResponse]:
    """A HEAD stops at the first other host, because the facts about a file are on that redirect."""
    url = source.url
    try:
        for _ in range(_MOST_REDIRECTS):
            sent = {"User-Agent": f"talos/{__version__}", **(headers or {})}
            if source.token and _origin(url) == _origin(source.url):
                sent["Authorization"] = f"Bearer {source.token}"
            timeout = urllib3.Timeout(connect=20, read=60)
            with (
                _manager(url) as manager,
                manager.request(
                    method, url, headers=sent, timeout=timeout, retries=False, redirect=False, preload_content=False
                ) as response,
            ):
                onward = urljoin(url, location) if (location := response.get_redirect_location()) else None
                if onward is None or (method == "HEAD" and _origin(onward) != _origin(url)):
                    yield response
                    return
            if urlsplit(onward).scheme not in ("https", urlsplit(url).scheme):
                raise TalosError(f"{source.host} redirects to an address without encryption. Use another mirror.")
            url = onward
    except urllib3.exceptions.HTTPError as error:
        raise _explain(host_of(url), error) from None
    raise TalosError(f"{source.host} redirects without end. Try again later.")


def decoded(source: Source, response: urllib3.BaseHTTPResponse, kind: type[T]) -> T:
    if response.status != 200:
        raise refusal(source, response.status)
    try:
        return msgspec.json.decode(response.read(_MOST_JSON_BYTES), type=kind)
    except ValueError as error:
        raise TalosError(
            f"Cannot read the answer of {source.host} ({shorten(str(error))}). Check your mirror or proxy."
        ) from None


def refusal(source: Source, status: int) -> TalosError:
    kind = Dropped if status >= 500 or status in (408, 429) else TalosError
    return kind(f"{source.host} answered with status {status}. Try again later.")


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]


def _manager(url: str) -> urllib3.PoolManager:
    if not (proxy := proxy_for(url)):
        return urllib3.PoolManager()
    try:
        parts = urlsplit(proxy)
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None
        return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login))
    except (ValueError, urllib3.exceptions.HTTPError):
        raise UsageError("The proxy variable must read http://HOST:PORT. Correct it, or set NO_PROXY.") from None


def _explain(host: str, error: Exception) -> TalosError:
    kinds, cause = urllib3.exceptions, error.__cause__ or error
    detail = getattr(cause, "strerror", None) or shorten(str(cause), 120)
    if isinstance(error, kinds.ProxyError):
        return Dropped(f"The proxy cannot reach {host}. Check HTTPS_PROXY and NO_PROXY.")
    if isinstance(error, kinds.SSLError) and "CERTIFICATE" in str(error):
        return TalosError(f"No secure connection to {host} ({detail}). Name your authority in SSL_CERT_FILE.")
    if isinstance(error, kinds.ConnectTimeoutError):
        return Dropped(f"Cannot reach {host} ({detail}). Check the network, then run the command again.")
    return Dropped(f"The connection to {host} broke off ({detail}). Run the command again to resume.")
