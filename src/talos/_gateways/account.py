"""One model at one gateway: a request, and the retries around it."""

import asyncio
import importlib
import random
import time

from msgspec.structs import replace

from talos._base.errors import UsageError
from talos._gateways import faults, limits
from talos._gateways.access import access_to
from talos._gateways.facts import ASSUMED_WINDOW, unfit
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.http import Response
from talos._gateways.listing import Facts
from talos._gateways.wires import in_text
from talos._gateways.wires.base import Decoder, Encoder
from talos._protocol.events import Delta, Log, Notice, Replied, Spent
from talos._protocol.messages import Reply, Usage
from talos._protocol.model import ModelError, Request

ATTEMPTS = 5
LONGEST_WAIT_SECONDS = 120
_FIRST_WAIT_SECONDS = 0.5
_KEEP_ALIVE_FACTOR = 5


class Account:
    def __init__(self, gateways: Gateways, gateway: Gateway, model: str) -> None:
        self.gateway, self.model, self.name = gateway, model, f"{gateway.name}/{model}"
        self.facts = Facts()
        self._access = access_to(gateways, gateway)
        self._encoder: Encoder | None = None
        self._warned = False

    @property
    def window(self) -> int:
        return self.facts.window or ASSUMED_WINDOW

    @property
    def priced(self) -> bool:
        return self.facts.billing != "metered" or self.facts.tariff is not None or self.gateway.kind.reports_cost

    async def ready(self) -> Encoder:
        if self._encoder is None:
            self.facts = await self._access.facts(self.model)
            if reason := unfit(self.facts):
                raise UsageError(f"{self.name} cannot drive a session: {reason}. `talos models` lists others.")
            if self.facts.is_ollama:
                self.gateway = self._access.gateway = self.gateway.as_ollama()
            wire = importlib.import_module(f"talos._gateways.wires.{self.gateway.kind.wire}")
            self._encoder, self._decoder = wire.Encoder(self.gateway, self.model, self.facts), wire.Decoder
        return self._encoder

    def holds(self, request: Request) -> bool:
        return False

    async def reply(self, request: Request, log: Log) -> Replied:
        encoder = await self.ready()
        attempt, renewed = 1, False
        while True:
            if request.budget:
                request.budget()
            try:
                return await self._attempt(encoder, request, log)
            except ModelError as error:
                if self._access.key:
                    error.args = (str(error).replace(self._access.key, "[key]"),)
                if error.kind == "key" and not renewed and (renewed := await self._access.renew()):
                    continue
                if error.kind == "rejected" and (field := encoder.drop(error.detail, request)):
                    if request.effort != "default" and field in (
                        "think",
                        *encoder.effort(request),
                        "reasoning.effort",
                        "output_config.effort",
                    ):
                        log.record(
                            Notice(f"{self.name} does not take the effort {request.effort}, so it uses its own.")
                        )
                    continue
                wait = (error.wait or 0) + _FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1)
                if error.kind != "passing" or attempt == ATTEMPTS or wait > LONGEST_WAIT_SECONDS:
                    raise
                attempt += 1
                log.record(Notice(f"{cause_of(error)} Attempt {attempt} of {ATTEMPTS} in {wait:.1f} s."))
            await asyncio.sleep(wait)

    async def _attempt(self, encoder: Encoder, request: Request, log: Log) -> Replied:
        decoder: Decoder = self._decoder(self.gateway.name, (lambda _: None) if request.aside else log.stream)
        try:
            async with self._access.open(self.model, self.facts, lambda text: log.record(Notice(text))) as gateway:
                await self._exchange(gateway, encoder.path, encoder.body(request), decoder)
            reply = decoder.reply()
        except asyncio.CancelledError:
            if decoder.said("text") and not request.aside:
                log.record(self._replied(Reply(decoder.said("text"), stop="interrupted"), decoder))
            else:
                self._record_waste(decoder, log)
            raise
        except ModelError:
            self._record_waste(decoder, log)
            if not request.aside and (decoder.said("text") or decoder.said("reasoning")):
                log.stream(Delta("restart"))
            raise
        if self.gateway.kind.wire in ("chat", "ollama"):
            reply = in_text.recover(reply, [tool.name for tool in request.tools])
        self._watch_for_truncation(request, decoder, log)
        return self._replied(reply, decoder)

    async def _exchange(self, gateway: Gateway, path: str, body: bytes, decoder: Decoder) -> None:
        async with self._access.client.request(gateway.url(path), gateway.headers(self._access.key), body) as response:
            limits.remember(self._access.home, gateway, response.headers)
            await read_reply(response, decoder, self._access.client.stall_seconds)

    def _replied(self, reply: Reply, decoder: Decoder) -> Replied:
        billing, tariff = self.facts.billing or "metered", self.facts.tariff
        usage = None if decoder.usage == Usage() else decoder.usage  # Some servers send zeros for "not counted".
        cost = 0.0 if billing != "metered" else decoder.cost
        if cost is None and tariff and usage:
            cost = tariff.cost(usage)
        return Replied(self.name, replace(reply, origin=self.name), usage, cost, billing)

    def _record_waste(self, decoder: Decoder, log: Log) -> None:
        """A provider that has counted tokens charges for them, reply or no reply."""
        if decoder.usage not in (None, Usage()):
            lost = self._replied(Reply(), decoder)
            log.record(Spent(self.name, "unfinished reply", lost.usage, lost.cost_usd, lost.billing))

    def _watch_for_truncation(self, request: Request, decoder: Decoder, log: Log) -> None:
        """An Ollama too old to obey `truncate` shows itself by counting too few tokens."""
        counted = decoder.usage.input if decoder.usage else 0
        if self.gateway.kind.wire == "ollama" and 0 < counted < request.tokens / 2 > 2000 and not self._warned:
            self._warned = True
            numbers = f"counted {counted:,} tokens of about {request.tokens:,}"
            log.record(
                Notice(f"{self.name} {numbers}, so it may have truncated the conversation. Update Ollama.", True)
            )

    def close(self) -> None:
        self._access.client.close()


async def read_reply(response: Response, decoder: Decoder, stall_seconds: float) -> None:
    if response.status >= 300:
        raise faults.from_response(decoder.gateway, response.status, response.headers, await response.whole())
    framing, heard = decoder.framing(), time.monotonic()
    while not decoder.done:
        piece = await response.read()
        events = framing.feed(piece) if piece else framing.finish()
        for event in events:
            decoder.feed(event)
            if decoder.done:  # What follows the end must not count just because it came in the same piece.
                break
        if not piece:
            return
        if any(len(event) >= 30 or b"ping" not in event for event in events):
            heard = time.monotonic()
        # Keep-alives show that a model may still be thinking, so they earn more patience, but not endless.
        if time.monotonic() - heard > (patience := _KEEP_ALIVE_FACTOR * stall_seconds):
            raise ModelError(
                f"The gateway {decoder.gateway} sent only keep-alives for {patience:g} s. Try later.", "passing"
            )
    await response.finish()


def cause_of(error: ModelError) -> str:
    """Its message without the closing advice."""
    return (str(error).rpartition(". ")[0] or str(error).rstrip(".")) + "."
