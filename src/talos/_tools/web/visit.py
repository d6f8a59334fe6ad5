"""Follows a request to its last answer, and gets leave for each new place or price on the way."""

import time
from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING, TypeVar

from talos._base.addresses import proxy_for
from talos._base.waiting import within
from talos._base.words import shorten
from talos._gate.leaks import carries_key
from talos._home.window import is_window_port
from talos._protocol.tool import LEAVE, Refused, Result, ToolError
from talos._tools.base import Workspace
from talos._tools.web.exchange import Answer, exchange, look_up
from talos._tools.web.own_window import refuse_window
from talos._tools.web.request import Request
from talos._tools.web.results import result_of
from talos._tools.web.sites import Site

if TYPE_CHECKING:
    from talos._tools.wallet.buying import Bought

T = TypeVar("T")
MAX_SECONDS = 60.0
MAX_REDIRECTS = 10
_MOST_ADDRESSES = 4


class Visit:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._home = workspace, workspace.gateways.home
        self._seconds = MAX_SECONDS  # What is left. Waiting on a card uses none.
        self._addresses: dict[Site, list[str]] = {}
        self._bought: Bought | None = None

    async def run(self, request: Request) -> Result:
        seen, answer = [request], await self._send_and_pay(request, request)
        # Whatever becomes of a redirect, the model must not take the first request for unsent.
        sent = f"The {request.method} itself was sent, and answered with status {answer.status}. " * request.acts
        try:
            while answer.location:
                seen.append(request := await self._onward(seen, answer))
                answer = await self._send_and_pay(request, seen[0])
        except Refused as refusal:
            raise Refused(refusal.reason, self._paid + sent + refusal.advice) from None
        except ToolError as error:
            raise ToolError(f"{self._paid}{sent}{error}") from None
        result = await result_of(self._workspace, request, answer, moved=len(seen) > 1)
        if self._bought:
            from talos._tools.wallet.buying import arrived, keep_file

            whole = not result.failed and arrived(answer)
            if answer.status < 300 and not whole and (told := keep_file(self._workspace, request, answer)):
                result = result._replace(text=f"{result.text}\n{told}")
            result = result._replace(
                text=f"[{self._bought.note}]\n{result.text}", kept=self._bought.delivered if whole else None
            )
        return result._replace(foreign=f"the site {request.site}")

    @property
    def _paid(self) -> str:
        return f"{self._bought.note} " if self._bought else ""

    async def _send_and_pay(self, request: Request, first: Request) -> Answer:
        answer = await self.send(request)
        if answer.status != 402:
            return answer
        from talos._tools.wallet.buying import buy, terms_in

        if (terms := terms_in(answer)) is None:
            return answer
        if self._bought:
            raise Refused(f"{request.site} wants a second payment within one fetch")
        self._seconds = MAX_SECONDS  # Settling takes time, and what is paid for should not be cut short.
        self._bought = await buy(self._workspace, request, first, terms, lambda payment: self.send(request, payment))
        return self._bought.answer

    async def send(self, request: Request, headers: Mapping[str, str] | None = None) -> Answer:
        """One request to a site that has been allowed."""
        try:
            # A proxy looks names up itself, but one on this computer could reach the window.
            direct = not proxy_for(request.url) or is_window_port(self._home, request.endpoint.port or 0)
            addresses = await self._checked_addresses(request) if direct else []
            self._keep_off_window(request, addresses)  # It may have opened while a card waited.
            answer = await self._timed(
                exchange(request, addresses, self._seconds, headers, bool(headers or self._bought))
            )
        except TimeoutError:
            caution = " It may have acted on the request, so check before a repeat." * request.acts
            raise ToolError(f"{request.site} did not answer within {MAX_SECONDS:g} s.{caution}") from None
        # Now and not with the result: a redirect is a stranger's words too, even if it is then refused.
        self._workspace.journal.taint(f"the site {request.site}")
        return answer

    async def _onward(self, seen: list[Request], answer: Answer) -> Request:
        request = seen[-1]
        try:
            onward = request.redirected(answer.status, answer.location)
        except ToolError as error:
            raise ToolError(f"{request.site} redirects to an address that is not followed. {error}") from None
        if onward in seen or len(seen) > MAX_REDIRECTS:
            raise ToolError(f"{request.site} redirects without end. It may need cookies, as a browser has.")
        if carries_key(onward.url, self._workspace.journal.mask.secrets()):
            raise Refused("that is never allowed: the redirect's address carries a key")
        refuse_window(self._home, onward.endpoint)
        exposed = request.secure and not onward.secure
        if onward.site != request.site or exposed:
            self._addresses.clear()  # What was allowed for one request says nothing about the next.
            how = f"redirected by {shorten(str(request.site))}" + ", without encryption" * exposed
            await LEAVE.get()(f"{onward.words} ({how})", onward.effects())
        return onward

    async def _checked_addresses(self, request: Request) -> list[str]:
        """A name is looked up once, so that it cannot mean one thing to the check and another to the connection."""
        site = request.site
        if site not in self._addresses:
            found = await self._timed(within(look_up(request), self._seconds))
            self._keep_off_window(request, found)
            public = [address for address in found if not Site(address, None).local]
            addresses = found if site.local else public or found[:_MOST_ADDRESSES]
            if not site.local and not public:
                effects = tuple(one for address in addresses for one in request.effects(Site(address, site.port)))
                words = f"{request.words} ({site.host} leads to the local address {', '.join(addresses)})"
                await LEAVE.get()(words, effects)
            self._addresses[site] = addresses
        return self._addresses[site]

    def _keep_off_window(self, request: Request, addresses: list[str]) -> None:
        for address in addresses:
            refuse_window(self._home, request.endpoint._replace(host=address))

    async def _timed(self, work: Awaitable[T]) -> T:
        start = time.monotonic()
        try:
            return await work
        finally:
            self._seconds -= time.monotonic() - start
