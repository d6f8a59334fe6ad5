"""Gets one reply from the first upstream that gives it."""

import asyncio
import importlib
import time
from collections.abc import Callable

from msgspec.structs import replace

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


class Relay:
    def __init__(self, asked: Asked, request: Request, max_tokens: int, show: Callable[[Delta], None]) -> None:
        self._asked, self._request, self._max_tokens, self._show = asked, request, max_tokens, show
        self._accepted: tuple[Upstream, Decoder] | None = None
        self._failed = False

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
                if is_callers_fault(error) or self._has_shown():
                    break
                self._accepted = None
                if turn < len(chain) and error.kind == "passing" and not error.wait:
                    waiting.append(upstream)
        self._failed = True
        raise refusal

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
        counted = None if decoder.usage == Usage() else decoder.usage
        if self._failed and not (counted and self._has_shown()):
            return None  # The caller got nothing for it, or nobody counted it.
        usage = counted or Usage(usual_input)
        # Anthropic counts the input at the start, and the output only at the end.
        estimated = not self._failed and (counted is None or (not decoder.done and usage.output <= 1))
        if estimated:
            written = len(decoder.said("text")) + len(decoder.said("reasoning")) + decoder.call_characters
            usage = replace(usage, output=max(usage.output, min(-(-written // 4), self._max_tokens)))
        reported = None if upstream.wish.price else decoder.cost
        cost = upstream.cost(usage) if reported is None else exact(reported) * DOLLAR
        return Used("model", self._asked.model, cost, usage, estimated)
