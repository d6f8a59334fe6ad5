"""A talos-cloud server, for all that is not a model's reply."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from talos._base import jsonl
from talos._base.addresses import host_of
from talos._base.errors import TalosError, UsageError
from talos._base.jsonl import dig
from talos._base.words import harmless, shorten, some
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.once import Answer, amount, exchange

_SECONDS = 60
_MOST_BYTES = 50_000_000


class ServerError(TalosError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Server(NamedTuple):
    gateway: Gateway
    key: str

    @classmethod
    def of(cls, gateways: Gateways, name: str | None = None) -> "Server":
        if (name := name or gateways.hosted()) is None:
            raise UsageError("You are not signed in to a talos-cloud server. Run: talos login ADDRESS")
        if (gateway := gateways.named(name)).kind_name != "talos":
            raise UsageError(f"The gateway {name} is not a talos-cloud server. Name one of the kind talos.")
        if (key := gateways.key(gateway)) is None:
            raise UsageError(f"You are signed out of {host_of(gateway.base_url)}. Run: talos login")
        return cls(gateway, key)

    async def call(self, path: str, value: object = None, seconds: float = _SECONDS) -> dict[str, Any]:
        """POST if there is a value, else GET."""
        url, body = self.gateway.url(path), None if value is None else jsonl.wire(value)
        return accepted(url, await exchange(url, self.gateway.headers(self.key), body, seconds, _MOST_BYTES))

    async def download(self, path: str) -> bytes:
        answer = await exchange(url := self.gateway.url(path), self.gateway.headers(self.key), None, 600, _MOST_BYTES)
        if answer.status != 200:
            accepted(url, answer)
        return answer.data

    async def price(self, kind: str, model: str = "default") -> float:
        """Of one search, one picture, a thousand characters of speech or a second of video."""
        offer = (await self.call("/prices")).get(kind)
        if not isinstance(offer, dict) or not offer:
            raise UsageError(f"The server {self.gateway.name} offers no {kind}. Choose another in the settings.")
        if (price := amount(offer.get(model, next(iter(offer.values())) if model == "default" else None))) is None:
            raise UsageError(
                f"The server {self.gateway.name} has no {kind} model {model}. It has: {some(list(offer))}."
            )
        return price


def accepted(url: str, answer: Answer) -> dict[str, Any]:
    value = answer.json()
    if answer.status < 300 and answer.data.lstrip().startswith(b"{"):
        return value
    if isinstance(said := dig(value, "error", "message"), str):
        raise ServerError(harmless(shorten(said, 500)), answer.status)
    advice = "Try again later." if answer.status >= 500 else "Check that it is a talos-cloud server's address."
    raise ServerError(f"{host_of(url)} answered {answer.status}, and not as expected. {advice}", answer.status)


async def send_form(url: str, **fields: str) -> Answer:
    headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
    body = urlencode({"client_id": "talos", **fields}, errors="replace").encode()
    return await exchange(url, headers, body, _SECONDS, _MOST_BYTES)
