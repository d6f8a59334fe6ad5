"""What the three media tools share: the gateway, the card and downloads."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.jsonl import dig
from talos._gateways import faults
from talos._gateways.gateways import Gateway
from talos._gateways.hosted import Server
from talos._gateways.once import Answer, NoAnswer, amount, exchange
from talos._home.keys import is_real
from talos._home.settings import Medium
from talos._protocol.effects import Use
from talos._protocol.model import ModelError
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Workspace
from talos._tools.media.saving import NewFile
from talos._tools.paying import Bill
from talos._tools.web.sites import site_of

MOST_BYTES = 50_000_000
_SECONDS = 300
_REDIRECTS = 5
_ATTEMPTS = 3
_GAVE_UP = (504, 524)  # A proxy stopped waiting, and the work may have gone on behind it.


class Maker(NamedTuple):
    workspace: Workspace
    medium: Medium
    gateway: Gateway
    model: str
    key: str | None

    @property
    def name(self) -> str:
        return f"{self.gateway.name}/{self.model}"

    async def priced(self, kind: str) -> "Maker":
        """A talos-cloud server says what it charges."""
        if self.gateway.kind_name != "talos":
            return self
        try:
            price = await Server.of(self.workspace.gateways, self.gateway.name).price(kind, self.model)
        except TalosError as error:
            raise ToolError(str(error)) from None
        return self._replace(medium=replace(self.medium, price=price))

    def bill(self, purpose: str, units: float, list_price: float | None = None) -> Bill:
        """`list_price` is OpenAI's, for one unit."""
        price = self.medium.price
        if price is None:
            price = 0 if self.gateway.kind.billing == "local" else list_price if self.at_openai else None
        source = "credit" if self.gateway.kind_name == "talos" else "key" if self.key else "gateway"
        payer = f"your {self.gateway.name} {source}"
        return Bill(self.workspace.journal, self.name, purpose, payer, price and round(price * units, 10))

    @property
    def at_openai(self) -> bool:
        return self.gateway.kind_name == "openai"

    def propose(
        self, what: str, sent: str, file: NewFile, bill: Bill, run: Callable[[], Awaitable[Result]]
    ) -> Proposal:
        # Undo cannot take a payment back, so it counts as a change outside: after taint it asks whatever was allowed.
        why = "only you decide what is made there" if bill.free else f"it draws on {bill.payer}"
        use = Use(f"{bill.purpose} from {self.name}", changes=True, detail=sent, users_call=why)
        words = f"Make {file.name} with {self.name} ({bill}): {what}"
        return Proposal(bill.purpose, words, (use, file.effect), guarded(file, run), price=bill.estimate)

    async def buy(self, bill: Bill, path: str, body: bytes, content_type: str = "application/json") -> Answer:
        """Never sent twice, whatever goes wrong."""
        headers = self.gateway.headers(self.key) | {"content-type": content_type}
        seconds = _SECONDS if bill.purpose == "video" else self.medium.timeout or _SECONDS
        with bill.sending():
            answer = await exchange(self.gateway.url(path), headers, body, seconds, MOST_BYTES)
            if answer.status in _GAVE_UP:
                raise NoAnswer(f"The gateway {self.gateway.name} gave up waiting ({answer.status}).")
        if answer.status >= 300:
            bill.record(charge(answer) or 0)
            raise faults.from_response(self.gateway.name, *answer)
        return answer

    async def get(self, url: str, limit: int = MOST_BYTES) -> Answer:
        """Asking costs nothing, so a passing fault is tried again."""
        for attempt in range(1, _ATTEMPTS):
            try:
                return await self._follow(url, limit)
            except ModelError as error:
                if error.kind != "passing":
                    raise
                await asyncio.sleep(min(attempt / 2 if error.wait is None else error.wait, 30))
        return await self._follow(url, limit)

    async def _follow(self, url: str, limit: int) -> Answer:
        for _ in range(_REDIRECTS + 1):
            url = quote(jsonl.whole_characters(url), safe="%/:?#[]@!$&'()*+,;=")
            answer = await exchange(url, self.headers_for(url), None, _SECONDS, limit)
            if answer.status < 300:
                return answer
            if answer.status >= 400 or "location" not in answer.headers:
                raise faults.from_response(self.gateway.name, *answer)
            url = urljoin(url, answer.headers["location"])
        raise ToolError(f"The download was redirected more than {_REDIRECTS} times.")

    def headers_for(self, url: str) -> dict[str, str]:
        """The key goes to the gateway's own scheme, host and port alone."""
        own = self.gateway.base_url
        if url.startswith(f"{own}/"):
            return self.gateway.headers(self.key)
        site, own_site = site_of(url), site_of(own)
        if (urlsplit(url).scheme, site) == (urlsplit(own).scheme, own_site):
            return self.gateway.headers(self.key)
        if site.local and not own_site.local:
            raise ToolError(f"The gateway names a download on your local network ({site}), which is refused.")
        if self.key and is_real(self.key) and self.key in unquote(url):
            raise ToolError(f"The gateway names a download at {site} whose address carries its key, which is refused.")
        return {"user-agent": self.gateway.headers(None)["user-agent"]}


def guarded(file: NewFile, run: Callable[[], Awaitable[Result]]) -> Callable[[], Awaitable[Result]]:
    async def checked() -> Result:
        file.require_free()  # The card may have waited for long.
        try:
            return await run()
        except (ModelError, UsageError) as error:
            raise ToolError(str(error)) from None

    return checked


def charge(answer: Answer) -> float | None:
    """What the gateway says that it charged."""
    in_body = amount(dig(answer.json(), "usage", "cost")) if answer.data[:100].lstrip().startswith(b"{") else None
    return amount(answer.headers.get("x-cost-usd")) if in_body is None else in_body


def is_text(answer: Answer) -> bool:
    """An error or a web page, where sound or video should be."""
    return answer.data[:100].lstrip()[:1] in (b"", b"{", b"<") or answer.headers.get("content-type", "")[:5] == "text/"


def within(text: str, name: str, most: int) -> str:
    if not text.strip() or len(text) > most:
        raise ToolError(f"`{name}` must have 1 to {most:,} characters.")
    return jsonl.whole_characters(text)
