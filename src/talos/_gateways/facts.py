"""All that is known of a model: from the settings, then the gateway, then the price list."""

import asyncio
import time

from msgspec import Struct

from talos._base.threads import in_thread
from talos._gateways import prices
from talos._gateways.gateways import Gateway
from talos._gateways.listing import Asker, Facts
from talos._gateways.on_android import require_usable
from talos._home.cache import Cache
from talos._home.folder import Home
from talos._protocol.model import ModelError

SMALLEST_WINDOW = 8_000
ASSUMED_WINDOW = 128_000
OLLAMA_WINDOW = 65_536  # More than this takes memory that few machines have.
_ASKING_SECONDS = 5
_OWN_SERVER_SECONDS = 600  # It may be restarted with another model at any time.


class _Kept(Struct):
    until: float
    facts: Facts


async def facts_of(home: Home, gateway: Gateway, model: str, asker: Asker) -> Facts:
    cache = Cache[_Kept](home, "models", f"{gateway.kind_name} {gateway.base_url} {model}", _Kept)
    if (kept := cache.read()) and time.time() < kept.until:
        require_usable(gateway, kept.facts)
        return settled(gateway, kept.facts)
    try:
        async with asyncio.timeout(_ASKING_SECONDS):
            facts, reached = await asker.about(model), True
    except (ModelError, TimeoutError):
        facts, reached = Facts(), False
    require_usable(gateway, facts)
    await in_thread(lambda: with_list_price(gateway, model, facts))
    if reached and not unfit(facts):
        midnight = (time.time() // 86_400 + 1) * 86_400  # List prices change with the date.
        cache.write(
            _Kept(midnight if gateway.base_url.startswith("https:") else time.time() + _OWN_SERVER_SECONDS, facts)
        )
    return settled(gateway, facts)


def with_list_price(gateway: Gateway, model: str, facts: Facts) -> Facts:
    listed = gateway.kind.prices or (gateway.kind_name == "openai-compatible" and gateway.base_url.startswith("https:"))
    if listed and not (facts.tariff and facts.window):
        tariff, window = prices.look_up(gateway.kind.prices, gateway.base_url, model)
        facts.tariff, facts.window = facts.tariff or tariff, facts.window or window
    return facts


def settled(gateway: Gateway, facts: Facts) -> Facts:
    """With the user's own settings on top."""
    config = gateway.config
    if facts.is_ollama or gateway.kind.wire == "ollama":  # Talos sets this window, up to what the model has.
        facts.window = min(
            config.context_window or OLLAMA_WINDOW, facts.window or config.context_window or OLLAMA_WINDOW
        )
    else:
        facts.window = config.context_window or facts.window
    facts.billing = facts.billing or gateway.kind.billing
    if config.price and facts.billing != "plan":
        facts.tariff = prices.from_settings(config.price, 1.25 if gateway.kind.wire == "messages" else 1)
        facts.billing = "metered"
    return facts


def unfit(facts: Facts) -> str | None:
    """Why the model cannot drive a session."""
    if facts.exists is False:
        return "its gateway does not have it"
    if facts.tools is False:
        return "it cannot call tools"
    if facts.window and facts.window < SMALLEST_WINDOW:
        return f"its window of {facts.window:,} tokens is too small ({SMALLEST_WINDOW:,} is the least)"
    return None
