"""What tokens cost."""

import bisect
import datetime
import re
import time
from typing import Any

from msgspec import Struct

from talos._base import android
from talos._home.settings import Price
from talos._protocol.messages import Usage

_SLOT_MINUTES = 30


class Rates(Struct, frozen=True, array_like=True):
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float
    written: float
    above: int = 0  # They apply to a request with more input tokens than this.


class Tariff(Struct, frozen=True):
    """Some providers charge more for long requests, or by the time of day."""

    starts: tuple[int, ...]  # Minutes after midnight, UTC.
    tiers: tuple[tuple[Rates, ...], ...]  # For each start.

    def rates(self, input_tokens: int = 0) -> Rates:
        tiers = self.tiers[bisect.bisect_right(self.starts, int(time.time() // 60 % 1440)) - 1]
        return next((rates for rates in reversed(tiers) if input_tokens > rates.above), tiers[0])

    def cost(self, usage: Usage) -> float:
        rates, fresh = self.rates(usage.input), max(0, usage.input - usage.cached - usage.written)
        reading = fresh * rates.input + usage.cached * rates.cached + usage.written * rates.written
        return (reading + usage.output * rates.output) / 1e6


def flat(rates: Rates) -> Tariff:
    return Tariff((0,), ((rates,),))


def from_settings(price: Price, write_factor: float) -> Tariff:
    cached = price.input if price.cached is None else price.cached
    written = price.input * write_factor if price.cache_write is None else price.cache_write
    return flat(Rates(price.input, price.output, cached, written))


# Models that genai-prices lacks, each with its window.
_OWN = {
    ("anthropic", "claude-opus-5-6"): (Rates(4, 20, 0.20, 5), 1_000_000),
    ("anthropic", "claude-sonnet-5-6"): (Rates(2, 10, 0.10, 2.5), 1_000_000),
}


def look_up(provider: str, base_url: str, model: str) -> tuple[Tariff | None, int | None]:
    """Today's list price and the window. Slow the first time, so callers keep the answer."""
    if own := _OWN.get((provider, re.sub(r"-\d{8}$", "", model))):
        return flat(own[0]), own[1]
    if android.lacks("genai_prices"):
        return None, None
    import genai_prices

    where: dict[str, Any] = {"provider_id": provider} if provider else {"provider_api_url": base_url}
    try:
        known = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model, **where).model
    except (LookupError, ValueError):
        return None, None
    midnight = datetime.datetime.now(datetime.UTC).replace(hour=0, minute=0, second=1)
    schedule: list[tuple[int, tuple[Rates, ...]]] = []
    for minute in range(0, 1440, _SLOT_MINUTES):
        prices = known.get_prices(midnight + datetime.timedelta(minutes=minute))
        if getattr(prices, "input_mtok", None) is None or getattr(prices, "output_mtok", None) is None:
            return None, known.context_window  # A missing price is unknown, and not free.
        tiers = _tiers(prices)
        if not schedule or schedule[-1][1] != tiers:
            schedule.append((minute, tiers))
    return Tariff(tuple(start for start, _ in schedule), tuple(tiers for _, tiers in schedule)), known.context_window


def _tiers(prices: Any) -> tuple[Rates, ...]:
    columns: list[Any] = [
        getattr(prices, f"{name}_mtok", None) for name in ("input", "output", "cache_read", "cache_write")
    ]
    columns = [columns[0] if column is None else column for column in columns]
    starts = sorted({0, *(tier.start for column in columns for tier in getattr(column, "tiers", ()))})

    def at(column: int, start: int) -> float:
        reached = [tier.price for tier in getattr(columns[column], "tiers", ()) if tier.start <= start]
        return float(reached[-1] if reached else getattr(columns[column], "base", columns[column]))

    return tuple(Rates(at(0, start), at(1, start), at(2, start), at(3, start), start) for start in starts)
