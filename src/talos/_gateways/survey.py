"""Looks across all of the user's gateways: their models, their limits, and a default where none is set."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from talos._base.errors import TalosError, UsageError
from talos._base.threads import in_thread
from talos._gateways import limits
from talos._gateways.access import Access, access_to
from talos._gateways.facts import settled, unfit, with_list_price
from talos._gateways.gateways import Gateways
from talos._gateways.kinds import BUILT_IN, KINDS
from talos._gateways.listing import Facts

T = TypeVar("T")
_SECONDS = 15


class Offer(NamedTuple):
    gateway: str
    models: dict[str, Facts]
    problem: str = ""


def in_use(gateways: Gateways) -> list[str]:
    from talos._gateways.chatgpt.tokens import signed_in

    plans = [name for name in signed_in(gateways.home) if name in BUILT_IN]
    if (gateways.settings.values.model or "").startswith("claude-code/"):  # Only the program knows of its sign-in.
        plans.append("claude-code")
    return list(dict.fromkeys([*gateways.configured(), *gateways.with_keys(), *plans]))


async def _ask(gateways: Gateways, name: str, question: Callable[[Access], Awaitable[T]]) -> T:
    access = access_to(gateways, gateways.named(name))
    with contextlib.closing(access.client):
        try:
            async with asyncio.timeout(_SECONDS):
                return await question(access)
        except TimeoutError:
            raise TalosError(f"The gateway {name} gave no answer in {_SECONDS} s. Check that it is up.") from None


async def offer_of(gateways: Gateways, name: str) -> Offer:
    async def models(access: Access) -> dict[str, Facts]:
        listed, gateway = await access.models(), access.gateway
        if len(listed) == 1 and gateway.kind.wire == "chat":  # llama-server tells more when asked about its model.
            return {model: await access.facts(model) for model in listed}
        priced = await in_thread(lambda: {model: with_list_price(gateway, model, listed[model]) for model in listed})
        return {model: settled(gateway, facts) for model, facts in priced.items()}

    try:
        return Offer(name, await _ask(gateways, name, models))
    except TalosError as error:
        return Offer(name, {}, str(error))


async def offers(gateways: Gateways, names: Sequence[str] = ()) -> list[Offer]:
    """Ollama and this computer's own models are looked for too, and passed over if they are not there."""
    named = list(names) or in_use(gateways)
    extra = [] if names else [name for name in ("ollama", "local") if name not in named]
    found = await asyncio.gather(*(offer_of(gateways, name) for name in [*named, *extra]))
    return [offer for offer in found if offer.gateway in named or offer.models]


async def default_model(gateways: Gateways) -> str:
    """Someone who has set gateways up has named their providers, so nothing else is tried for them."""
    configured = gateways.configured()
    if not configured and (with_keys := gateways.with_keys()):
        return f"{with_keys[0]}/{KINDS[BUILT_IN[with_keys[0]]].default_model}"
    for offer in [] if configured else await offers(gateways):
        for model, facts in offer.models.items():
            if not unfit(facts) and facts.billing != "metered":
                return f"{offer.gateway}/{model}"
    if configured:
        raise UsageError("No model is set. Choose one from `talos models`, then: talos config set model GATEWAY/MODEL")
    from talos._gateways.local.library import offer as local_offer

    raise UsageError(f"No model is set up. {local_offer()} Or set ANTHROPIC_API_KEY, or run `talos setup`.")


async def limits_of(gateways: Gateways, current: str) -> str:
    async def balance(access: Access) -> list[str]:
        return await limits.balance(access.gateway, access.client, access.key)

    async def lines(name: str) -> str:
        try:
            told = [*await _ask(gateways, name, balance), *limits.windows(gateways.home, gateways.named(name))]
        except TalosError as error:
            told = [str(error)]
        return "\n  ".join([name, *told])

    return "\n".join(await asyncio.gather(*map(lines, dict.fromkeys([current, *in_use(gateways)]))))
