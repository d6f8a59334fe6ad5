"""A model behind an HTTP gateway: one attempt, and the retries around it."""

import asyncio
import random
from urllib.parse import urlsplit

from talos import __version__
from talos._base.errors import UsageError
from talos._base.words import shorten, some, suggestion
from talos._gateways import faults
from talos._gateways.chat_completions import Decoder, Encoder
from talos._gateways.framing import Framing
from talos._gateways.http import Client
from talos._home.folder import Home
from talos._home.keys import find_key
from talos._home.settings import Gateway, Price, Settings
from talos._protocol.events import Delta, Log, Notice, Replied
from talos._protocol.messages import Usage
from talos._protocol.model import Model, ModelError, Request

ATTEMPTS = 5
LONGEST_WAIT_SECONDS = 120
_FIRST_WAIT_SECONDS = 0.5


def open_model(name: str, settings: Settings, home: Home) -> Model:
    gateway, _, model = name.partition("/")
    known = list(settings.values.gateways)
    if not model:
        raise UsageError(
            f"A model is named GATEWAY/MODEL, as in {(known or ['work'])[0]}/{shorten(gateway) or 'MODEL'}."
        )
    if gateway not in known:
        hint = suggestion(gateway, known) or (f" It has: {some(known)}." if known else f" Add [gateways.{gateway}].")
        raise UsageError(f"There is no gateway {shorten(gateway)} in {settings.path}.{hint}")
    config = settings.values.gateways[gateway]
    if config.kind != "openai-compatible":
        raise settings.error(
            ("gateways", gateway, "kind"), f'kind {config.kind} is not known. Use "openai-compatible".'
        )
    if not _is_address(config.base_url or ""):
        example = 'Give it one such as "http://127.0.0.1:8080/v1".'
        raise settings.error(
            ("gateways", gateway, "base_url"), f"the gateway {gateway} has no valid base_url. {example}"
        )
    return _HttpModel(gateway, model, config, find_key(home, gateway, config.api_key_env))


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class _HttpModel:
    def __init__(self, gateway: str, model: str, config: Gateway, key: str | None) -> None:
        self.name, self._gateway, self._price, self._key = f"{gateway}/{model}", gateway, config.price, key
        base, mark, query = (config.base_url or "").strip().partition("?")
        base = base.rstrip("/").removesuffix("/chat/completions")
        self._url = f"{base}/chat/completions{mark}{query}"
        self._client = Client(base, config.stall_seconds)
        self._encoder = Encoder(model)
        self._headers = {"content-type": "application/json", "user-agent": f"talos/{__version__}"}
        if key:
            self._headers["authorization"] = f"Bearer {key}"

    async def reply(self, request: Request, log: Log) -> Replied:
        body = self._encoder.body(request)
        attempt = 1
        while True:
            try:
                return await self._attempt(body, log)
            except ModelError as error:
                message = str(error).replace(self._key, "[key]") if self._key else str(error)
                wait = (error.wait or 0) + _FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1)
                if error.kind != "passing" or attempt == ATTEMPTS or wait > LONGEST_WAIT_SECONDS:
                    raise ModelError(message, error.kind) from None
            attempt += 1
            log.stream(Delta("restart"))
            log.record(Notice(f"{message.rpartition('. ')[0]}. Attempt {attempt} of {ATTEMPTS} in {wait:.1f} s."))
            await asyncio.sleep(wait)

    async def _attempt(self, body: bytes, log: Log) -> Replied:
        async with self._client.request(self._url, self._headers, body) as response:
            if response.status >= 300:
                raise faults.from_response(self._gateway, response.status, response.headers, await response.whole())
            framing, decoder = Framing(), Decoder(self._gateway, log.stream)
            while not decoder.done:
                piece = await response.read()
                for event in framing.feed(piece) if piece else framing.finish():
                    decoder.feed(event)
                if not piece:
                    break
            else:
                await response.finish()
        return Replied(self.name, decoder.reply(), decoder.usage, _cost(decoder.usage, self._price))

    def close(self) -> None:
        self._client.close()


def _cost(usage: Usage | None, price: Price | None) -> float | None:
    if usage is None or price is None:
        return None
    cached_price = price.input if price.cached is None else price.cached
    return (
        (usage.input - usage.cached) * price.input + usage.cached * cached_price + usage.output * price.output
    ) / 1e6
