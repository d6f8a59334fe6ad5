"""The way in to a gateway: its address and its key, which for some change from one request to the next."""

import contextlib
import sys
from collections.abc import AsyncIterator, Callable

from talos._base.errors import UsageError, not_on_windows
from talos._base.threads import in_thread
from talos._base.words import shorten, some
from talos._gateways.facts import facts_of, settled
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.http import Client
from talos._gateways.listing import Asker, Facts
from talos._gateways.on_android import require_usable


class Access:
    """With a key that stays the same."""

    def __init__(self, gateways: Gateways, gateway: Gateway) -> None:
        self.home, self.gateway = gateways.home, gateway
        patience = 1800 if gateway.kind.billing == "local" else 120  # A processor may read a prompt for minutes.
        self.client = Client(gateway.base_url or "http://127.0.0.1", gateway.config.stall_seconds or patience)
        self.key = gateways.key(gateway)

    async def current_key(self) -> str | None:
        return self.key

    async def renew(self) -> bool:
        """The key was turned down. Says whether there is a new one to try."""
        return False

    async def facts(self, model: str) -> Facts:
        return await facts_of(
            self.home, self.gateway, model, Asker(self.gateway, self.client, await self.current_key())
        )

    async def models(self) -> dict[str, Facts]:
        return await Asker(self.gateway, self.client, await self.current_key()).models()

    @contextlib.asynccontextmanager
    async def open(self, model: str, facts: Facts, say: Callable[[str], object]) -> AsyncIterator[Gateway]:
        await self.current_key()
        yield self.gateway


class _Plan(Access):
    async def current_key(self, rejected: str | None = None) -> str | None:
        from talos._gateways.chatgpt.tokens import access_token

        self.key = await in_thread(lambda: access_token(self.home, self.gateway.name, rejected))
        return self.key

    async def renew(self) -> bool:
        return self.key != await self.current_key(rejected=self.key)


class _Local(Access):
    """Talos runs the server itself."""

    async def models(self) -> dict[str, Facts]:
        from talos._gateways.local.library import installed

        return {one.name: Facts(one.window, tools=one.calls_tools, pictures=False) for one in installed(self.home)}

    async def facts(self, model: str) -> Facts:
        models = await self.models()
        if model not in models:
            have = f"You have: {some(list(models))}." if models else "`talos models pull` suggests some."
            raise UsageError(f"There is no model {shorten(model)} on this computer. {have}")
        return settled(self.gateway, models[model])

    @contextlib.asynccontextmanager
    async def open(self, model: str, facts: Facts, say: Callable[[str], object]) -> AsyncIterator[Gateway]:
        from talos._gateways.local.library import installed

        if sys.platform == "win32":
            raise not_on_windows("Running a pulled model", "Use Ollama, or start llama-server yourself.")
        from talos._gateways.local.server import serving

        found = next((one for one in installed(self.home) if one.name == model), None)
        if found is None:
            raise UsageError(f"The model {model} has been removed from this computer. Choose another.")
        async with serving(self.home, found, facts.window or found.window, say) as endpoint:
            self.key = endpoint.key
            yield self.gateway._replace(base_url=endpoint.base_url)


class _Program(Access):
    """The user's `claude` makes the requests."""

    def __init__(self, gateways: Gateways, gateway: Gateway) -> None:
        super().__init__(gateways, gateway)
        self._gateways = gateways

    async def models(self) -> dict[str, Facts]:
        from talos._gateways.claude_code.account import models

        return await models(self._gateways, self.gateway)


def access_to(gateways: Gateways, gateway: Gateway) -> Access:
    require_usable(gateway)
    if gateway.kind_name == "claude-code":
        return _Program(gateways, gateway)
    kind = _Plan if gateway.kind.billing == "plan" else Access if gateway.base_url else _Local
    return kind(gateways, gateway)
