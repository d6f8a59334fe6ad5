"""The operator's models for pictures, speech and video."""

from decimal import Decimal
from typing import NamedTuple, get_args

from talos._base.words import shorten, some
from talos._gateways.once import Answer
from talos._home.settings import Gateway
from talos._tools.media.maker import charge
from talos_cloud._core.config import Config, Medium
from talos_cloud._core.refusal import Refused
from talos_cloud._pool import buying
from talos_cloud._pool.providers import Provider, provider_of

DEFAULT = "default"  # Stands for the first of its kind.


class Maker(NamedTuple):
    name: str
    provider: Provider
    price: float

    async def ask(self, path: str, body: bytes | None, most: int, content_type: str = "application/json") -> Answer:
        gateway, _, key = self.provider
        headers = self.provider.headers | {"content-type": content_type}
        return await buying.ask(self.name, key, gateway.url(path), headers, body, most)

    def cost(self, units: Decimal | int, answer: Answer | None = None) -> Decimal:
        """The provider's own figure if it gives one, but no more than the price that was quoted."""
        quoted, reported = buying.cost_of(self.price, units), answer and charge(answer)
        return min(quoted, buying.cost_of(reported)) if reported else quoted


class Studio:
    def __init__(self, config: Config) -> None:
        self.makers: dict[Medium, dict[str, Maker]] = {}
        for medium in get_args(Medium):
            self.makers[medium] = {}
            for name, wish in getattr(config.values, medium).items():
                gateway = Gateway(wish.kind, wish.base_url, wish.api_key_env)
                provider = provider_of(config, medium, name, gateway, wish.model)
                if provider.gateway.kind.wire not in ("chat", "responses"):
                    raise config.error(
                        (medium, name, "kind"), "that kind makes no media. Use an OpenAI-compatible one."
                    )
                self.makers[medium][name] = Maker(name, provider, wish.price)

    def named(self, medium: Medium, name: str) -> Maker:
        makers = self.makers[medium]
        if found := makers.get(name) or (name == DEFAULT and next(iter(makers.values()), None)):
            return found
        offer = f"It has: {some(list(makers))}." if makers else "Its operator has set none up."
        raise Refused(404, f"This server has no {medium} model {shorten(name)}. {offer}", "model_not_found")
