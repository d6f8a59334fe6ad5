"""A request in the one form that is both judged and sent."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from talos._base.text import readable
from talos._base.words import harmless, shorten, size
from talos._protocol.effects import Use
from talos._protocol.tool import ToolError
from talos._tools.web.sites import Site, endpoint, site_of

MAX_ADDRESS_CHARACTERS = 16_000
MAX_BODY_BYTES = 1_000_000
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_KEPT = "%/:?@!$&'()*+,;=[]~"


class Request(NamedTuple):
    url: str  # ASCII, with the host as the gate names it and no fragment.
    method: str = "GET"
    body: str | None = None

    @classmethod
    def of(cls, url: str, method: str, body: object) -> "Request":
        method, url = method.strip().upper() or "GET", readable(url.strip())
        if method not in _METHODS:
            raise ToolError(f"There is no method {shorten(method)}. Choose one of: {', '.join(_METHODS)}.")
        text = "" if body is None else body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        if text and method in ("GET", "HEAD"):
            raise ToolError(f"A {method} has no body. Give a method such as POST, or leave the body out.")
        if len((text := readable(text)).encode()) > MAX_BODY_BYTES:
            raise ToolError(f"A body may hold {size(MAX_BODY_BYTES)} at most.")
        return cls(_normal(url), method, text or None)

    @property
    def site(self) -> Site:
        return site_of(self.url)

    @property
    def secure(self) -> bool:
        return self.url.startswith("https:")

    @property
    def endpoint(self) -> Site:
        return endpoint(self.url, self.site)

    @property
    def acts(self) -> bool:
        return self.method not in ("GET", "HEAD")

    @property
    def words(self) -> str:
        address = shorten(self.url, len(str(self.site)) + 300)  # However long the host is, its end shows.
        if not self.acts:
            return f"Fetch {address}"
        body = f" with {size(len(self.body.encode()))}: {harmless(shorten(self.body, 200))}" if self.body else ""
        return f"Send a {self.method} to {address}{body}"

    @property
    def detail(self) -> str:
        return f"{self.method} {self.url}" + (f"\n{self.body}" if self.body else "")

    @property
    def content_type(self) -> str:
        body = self.body or ""
        try:
            json.loads(body)
        except (ValueError, RecursionError):
            if re.fullmatch(r"[\w.%+\[\]-]+=[^&\s]*(&[^&\s]*)*", body):
                return "application/x-www-form-urlencoded"
            return ("application/xml" if re.match(r"\s*<[?\w]", body) else "text/plain") + "; charset=utf-8"
        return "application/json"

    def effects(self, site: Site | None = None) -> tuple[Use, ...]:
        return (site or self.site).effects(self.detail, self.acts)

    def redirected(self, status: int, location: str) -> "Request":
        """As in a browser, a POST goes on as a GET without its body unless the status forbids that."""
        try:
            url = _normal(urljoin(self.url, quote(location.strip(), _KEPT + "#", "latin-1")))
        except ValueError:
            raise ToolError("That is not a web address.") from None
        if self.acts and (status == 303 or (status in (301, 302) and self.method == "POST")):
            return Request(url)
        return self._replace(url=url)


def _normal(url: str) -> str:
    if len(url) > MAX_ADDRESS_CHARACTERS:
        raise ToolError(f"An address may have {MAX_ADDRESS_CHARACTERS:,} characters at most.")
    site, parts = site_of(url), urlsplit(url)
    return f"{parts.scheme}://{site}" + quote((parts.path or "/") + f"?{parts.query}" * bool(parts.query), _KEPT)
