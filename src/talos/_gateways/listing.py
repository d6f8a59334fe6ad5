"""Asks a gateway about its models."""

import asyncio
import contextlib
from typing import Any

from msgspec import Struct

from talos._base import jsonl
from talos._base.jsonl import dig
from talos._gateways import faults
from talos._gateways.gateways import Gateway
from talos._gateways.http import Client
from talos._gateways.prices import Rates, Tariff, flat
from talos._protocol.messages import Billing
from talos._protocol.model import ModelError

_WINDOW_FIELDS = ("context_length", "max_input_tokens", "context_window", "max_model_len", "max_context_length")


class Facts(Struct, omit_defaults=True):
    """What is known of one model. None is unknown."""

    window: int | None = None
    max_output: int | None = None
    tariff: Tariff | None = None
    billing: Billing | None = None
    tools: bool | None = None
    pictures: bool | None = None
    thinks: bool | None = None
    adaptive: bool | None = None  # Anthropic: it takes an effort, and not a budget of thinking tokens.
    exists: bool | None = None
    is_ollama: bool = False


class Asker:
    def __init__(self, gateway: Gateway, client: Client, key: str | None) -> None:
        self._gateway, self._client, self._headers = gateway, client, gateway.headers(key)
        self._root = gateway.base_url.removesuffix("/v1")

    async def models(self) -> dict[str, Facts]:
        gateway = self._gateway
        path = {"ollama": "/api/tags", "messages": "/v1/models?limit=1000"}.get(gateway.kind.wire, "/models")
        status, body = await self._client.json(gateway.url(path), self._headers)
        if status >= 300:
            raise faults.from_response(gateway.name, status, {}, jsonl.wire(body or ""))
        entries = body if isinstance(body, list) else dig(body, "data") or dig(body, "models")
        listed = {}
        for entry in entries if isinstance(entries, list) else ():
            name = dig(entry, "id") or dig(entry, "slug") or dig(entry, "name")
            if isinstance(name, str) and dig(entry, "visibility") in (None, "list"):
                listed[name.removeprefix("models/")] = _facts_of(entry)
        if gateway.kind.wire == "ollama":
            return {name: await self._ollama(name) for name in listed}
        return listed

    async def about(self, model: str) -> Facts:
        """Raises ModelError only if the gateway cannot be reached."""
        if self._gateway.kind.wire == "ollama":
            return await self._ollama(model)
        probes = [self._listed(model)]
        # A server of one's own may be llama-server or Ollama, and they have more to tell.
        if self._gateway.kind_name == "llama.cpp" or (
            self._gateway.kind_name == "openai-compatible" and self._root.startswith("http:")
        ):
            probes += [self._llama_server(), self._behind_v1(model)]
        answers = await asyncio.gather(*probes, return_exceptions=True)
        for answer in reversed(answers):
            if isinstance(answer, Facts) and answer != Facts():
                return answer
        if isinstance(answers[0], BaseException):
            raise answers[0]
        return Facts()

    async def _listed(self, model: str) -> Facts:
        try:
            return (await self.models()).get(model, Facts())
        except ModelError as error:
            if not error.detail:
                raise
            return Facts()

    async def _llama_server(self) -> Facts:
        _, props = await self._client.json(f"{self._root}/props", self._headers)
        if not (window := _count(dig(props, "default_generation_settings", "n_ctx"))):
            return Facts()
        tools, vision = dig(props, "chat_template_caps", "supports_tools"), dig(props, "modalities", "vision")
        return Facts(window, billing="local", tools=_flag(tools), pictures=_flag(vision))

    async def _behind_v1(self, model: str) -> Facts:
        _, version = await self._client.json(f"{self._root}/api/version", self._headers)
        if not isinstance(dig(version, "version"), str):
            return Facts()
        facts = await self._ollama(model)
        facts.is_ollama = facts != Facts()
        return facts

    async def _ollama(self, model: str) -> Facts:
        status, shown = await self._client.json(f"{self._root}/api/show", self._headers, jsonl.wire({"model": model}))
        if status == 404 and isinstance(dig(shown, "error"), str) and model in shown["error"]:
            return Facts(exists=False)
        if status != 200 or not isinstance(shown, dict):
            return Facts()
        window = dig(shown, "model_info", f"{dig(shown, 'model_info', 'general.architecture')}.context_length")
        remote = shown.get("remote_host") or model.endswith(("-cloud", ":cloud")) or "ollama.com" in self._root
        facts = Facts(_count(window), billing="metered" if remote else "local")
        if isinstance(able := shown.get("capabilities"), list):
            facts.tools, facts.pictures, facts.thinks = "tools" in able, "vision" in able, "thinking" in able
        return facts


def _facts_of(entry: dict[str, Any]) -> Facts:
    parameters, inputs = entry.get("supported_parameters"), dig(entry, "architecture", "input_modalities")
    facts = Facts(
        window=next(filter(None, (_count(entry.get(name)) for name in _WINDOW_FIELDS)), None),
        max_output=_count(entry.get("max_tokens")),
        tools="tools" in parameters if isinstance(parameters, list) and parameters else None,
        pictures="image" in inputs if isinstance(inputs, list) else None,
        adaptive=_flag(dig(entry, "capabilities", "thinking", "types", "adaptive", "supported")),
    )
    with contextlib.suppress(TypeError, ValueError, KeyError, AttributeError):
        price = entry["pricing"]
        each = (price["prompt"], price["completion"], price.get("input_cache_read"), price.get("input_cache_write"))
        rates = [round(float(price["prompt"] if one is None else one) * 1e6, 6) for one in each]
        if all(0 <= rate < 1e4 for rate in rates):  # A router's price is given as -1.
            facts.tariff = flat(Rates(rates[0], rates[1], rates[2], rates[3]))
    return facts


def _count(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def _flag(value: Any) -> bool | None:
    return value if isinstance(value, bool) else None
