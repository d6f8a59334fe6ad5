"""The pool's models, what they cost today, and who takes over from whom."""

import asyncio
import contextlib
import copy
import time
from decimal import Decimal

from talos._base.threads import in_thread
from talos._base.words import shorten, some
from talos._gateways.facts import settled, with_list_price
from talos._gateways.http import Client
from talos._gateways.listing import Asker, Facts
from talos._gateways.prices import Rates
from talos._protocol.messages import Usage
from talos._protocol.model import ModelError
from talos_cloud._core.config import Config, PoolModel
from talos_cloud._core.log import log, log_failure
from talos_cloud._core.money import exact
from talos_cloud._core.refusal import Refused
from talos_cloud._pool.providers import provider_of

USUAL_OUTPUT = 32_000
_ASKING_SECONDS = 5
_RESTING_SECONDS = 30


class Upstream:
    def __init__(self, config: Config, name: str, wish: PoolModel) -> None:
        self.name, self.wish = name, wish
        self.provider = provider_of(config, "pool", name, wish, wish.model)
        self.client = Client(self.provider.gateway.base_url, wish.stall_seconds or 120)
        self.facts = settled(self.provider.gateway, Facts())
        self.failed_at = -1e9
        self._told = Facts()

    @property
    def resting(self) -> bool:
        return time.monotonic() - self.failed_at < _RESTING_SECONDS

    @property
    def max_output(self) -> int:
        return self.wish.max_output or self.facts.max_output or USUAL_OUTPUT

    def rates(self, input_tokens: int = 0) -> Rates:
        assert self.facts.tariff, "a model without a price is not served"
        return self.facts.tariff.rates(input_tokens)

    def cost(self, usage: Usage) -> Decimal:
        """In millionths, since a rate is for a million tokens."""
        rates, fresh = self.rates(usage.input), max(0, usage.input - usage.cached - usage.written)
        parts = zip((fresh, usage.cached, usage.written, usage.output), _each(rates), strict=True)
        return sum((tokens * exact(rate) for tokens, rate in parts), Decimal(0))

    async def refresh(self) -> None:
        """What a provider cannot be asked just now stays as it last told it."""
        gateway, model, key = self.provider
        told = Facts()
        with contextlib.suppress(ModelError, TimeoutError):
            async with asyncio.timeout(_ASKING_SECONDS):
                told = await Asker(gateway, self.client, key).about(model)
        self._told = self._told if told == Facts() else told
        facts = await in_thread(lambda: with_list_price(gateway, model, copy.copy(self._told)))
        facts.tariff = facts.tariff or self.facts.tariff
        if facts.is_ollama:
            self.provider = self.provider._replace(gateway=gateway.as_ollama())
        self.facts = settled(self.provider.gateway, facts)
        if not self.facts.tariff:
            log("model not served: its price is unknown", "error", upstream=self.name)


def _each(rates: Rates) -> tuple[float, ...]:
    return rates.input, rates.cached, rates.written, rates.output


class Upstreams:
    def __init__(self, config: Config) -> None:
        self._price_list = config.values.price_list
        self._all = {name: Upstream(config, name, wish) for name, wish in config.values.pool.items()}
        self._known = asyncio.Event()
        for name, upstream in self._all.items():
            if (fallback := upstream.wish.fallback) and fallback not in self._all:
                raise config.error(("pool", name, "fallback"), f"there is no [pool.{shorten(fallback)}]. Add it.")

    async def refresh(self) -> None:
        """First by the price list at hand, so that no request waits for a download."""
        try:
            await asyncio.gather(*(one.refresh() for one in self._all.values()))
        finally:
            self._known.set()
        if self._price_list != "" and not all(one.wish.price for one in self._all.values()):
            try:
                await in_thread(self._download_prices)
            except Exception as error:  # The library raises its HTTP client's errors, and pydantic's.
                return log_failure("price list not refreshed", error)
            await asyncio.gather(*(one.refresh() for one in self._all.values() if not one.wish.price))
        return None

    def _download_prices(self) -> None:
        from genai_prices import data_snapshot, update_prices

        updater = update_prices.UpdatePrices(url=self._price_list or update_prices.DEFAULT_UPDATE_URL)
        data_snapshot.set_custom_snapshot(updater.fetch())

    async def served(self) -> dict[str, Upstream]:
        await self._known.wait()
        return {name: one for name, one in self._all.items() if one.facts.tariff and not one.wish.hidden}

    async def chain(self, name: str) -> list[Upstream]:
        """In the order to try them. One that has just failed goes last."""
        if name not in (served := await self.served()):
            offer = f"It has: {some(list(served), 20)}." if served else "Its operator has set none up."
            raise Refused(404, f"This server has no model {shorten(name)}. {offer}", "model_not_found")
        chain = [served[name]]
        while (following := self._all.get(chain[-1].wish.fallback or "")) and following not in chain:
            chain.append(following)
        return sorted((one for one in chain if one.facts.tariff), key=lambda one: one.resting)

    def close(self) -> None:
        for upstream in self._all.values():
            upstream.client.close()
