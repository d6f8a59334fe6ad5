"""Gets one reply from the first upstream that gives it."""

import asyncio
import importlib
import time
from collections.abc import Callable

from msgspec.structs import astuple, replace

from talos._gateways.account import read_reply
from talos._gateways.wires.base import Decoder, Encoder
from talos._protocol.events import Delta
from talos._protocol.messages import Reply, Usage
from talos._protocol.model import ModelError, Request
from talos_cloud._books.holds import Used
from talos_cloud._core.money import DOLLAR, exact
from talos_cloud._pool import options
from talos_cloud._pool.asked import Asked
from talos_cloud._pool.providers import for_the_caller, is_callers_fault, note_fault
from talos_cloud._pool.upstreams import Upstream

_SECOND_ROUND_SECONDS = 0.5
_GRACE_SECONDS = 2  # After a hang-up, for the provider's own count.
_MAY_THINK_UNSEEN = ("openai", "gemini", "openrouter", "talos")
_MOST_TOKENS, _MOST_DOLLARS = 10**9, 10**6  # A greater figure is a provider's mistake, and may not fit the books.


class Relay:
    def __init__(self, asked: Asked, request: Request, max_tokens: int, show: Callable[[Delta], None]) -> None:
        self._asked, self._request, self._max_tokens, self._show = asked, request, max_tokens, show
        self._accepted: tuple[Upstream, Decoder] | None = None
        self._failed = self._left = False

    async def reply(self, chain: list[Upstream]) -> Reply:
        """Once the caller has been shown a part of one reply, no other can follow it."""
        waiting = list(chain)
        for turn, upstream in enumerate(waiting):
            if turn == len(chain):
                await asyncio.sleep(_SECOND_ROUND_SECONDS)
            try:
                return await self._from(upstream)
            except ModelError as error:
                note_fault(upstream.name, error)
                refusal = for_the_caller(error, upstream.provider.key)
                if not is_callers_fault(error):
                    upstream.failed_at = time.monotonic()
                elif self._written():
                    raise refusal from None  # Such as a filter's veto. If that were free, a caller could ask for it.
                if is_callers_fault(error) or self._has_shown() or self._left:
                    break
                self._accepted = None
                if turn < len(chain) and error.kind == "passing" and not error.wait:
                    waiting.append(upstream)
        self._failed = True
        raise refusal

    async def hear_out(self, work: asyncio.Task[Reply]) -> None:
        """The caller has left. The provider is cut off only once the reply's length tells its cost."""
        self._left = True
        while True:
            await asyncio.wait([work], timeout=_GRACE_SECONDS)
            if work.done() or self._length_tells_cost():
                return

    def _length_tells_cost(self) -> bool:
        if self._accepted is None:
            return False
        upstream, decoder = self._accepted
        gateway = upstream.provider.gateway
        summarised = gateway.kind.wire == "messages" and decoder.said("reasoning")
        return not summarised and gateway.kind_name not in _MAY_THINK_UNSEEN

    def _written(self) -> int:
        """In bytes, since a token of most scripts has far fewer characters than one of English."""
        if self._accepted is None:
            return 0
        decoder = self._accepted[1]
        return len((decoder.said("text") + decoder.said("reasoning")).encode()) + decoder.call_characters

    def _has_shown(self) -> bool:
        decoder = self._accepted and self._accepted[1]
        return bool(self._asked.stream and decoder and (decoder.said("text") or decoder.said("reasoning")))

    async def _from(self, upstream: Upstream) -> Reply:
        gateway, model, _ = upstream.provider
        wire = importlib.import_module(f"talos._gateways.wires.{gateway.kind.wire}")
        max_tokens = min(self._max_tokens, upstream.max_output)
        encoder: Encoder = wire.Encoder(gateway, model, replace(upstream.facts, max_output=max_tokens))
        encoder.extra = options.for_wire(gateway.kind.wire, self._asked, max_tokens)
        while True:
            decoder: Decoder = wire.Decoder(self._asked.model, self._show)
            url, body = gateway.url(encoder.path), encoder.body(self._request)
            try:
                async with upstream.client.request(url, upstream.provider.headers, body) as response:
                    self._accepted = (upstream, decoder) if response.status < 300 else None
                    await read_reply(response, decoder, upstream.client.stall_seconds)
                return replace(decoder.reply(), origin=encoder.origin)
            except ModelError as error:
                if error.kind != "rejected" or self._has_shown() or not encoder.drop(error.detail, self._request):
                    raise

    def used(self, usual_input: int) -> Used | None:
        """By the provider's count. Where a reply was cut off before that, or has none, by its length."""
        if self._accepted is None:
            return None
        upstream, decoder = self._accepted
        counted = decoder.usage if decoder.usage and 0 < max(astuple(decoder.usage)) <= _MOST_TOKENS else None
        if self._failed and not (counted and self._has_shown()):
            return None  # The caller got nothing for it, or nobody counted it.
        usage = counted or Usage(usual_input)
        # Anthropic counts the input at the start, and the output only at the end.
        estimated = not self._failed and (counted is None or (not decoder.done and usage.output <= 1))
        if estimated:
            usage = replace(usage, output=max(usage.output, min(-(-self._written() // 4), self._max_tokens)))
        reported = None if upstream.wish.price or (decoder.cost or 0) > _MOST_DOLLARS else decoder.cost
        cost = upstream.cost(usage) if reported is None else exact(reported) * DOLLAR
        return Used("model", self._asked.model, cost, usage, estimated)
