"""The web_search tool. Every start loads this file, so the services are in `searching`."""

from msgspec import Struct

from talos._base.errors import TalosError, UsageError
from talos._gateways.gateways import SEARCH_KEY_VARIABLES, Gateway
from talos._protocol.tool import Proposal, ToolError
from talos._tools.base import Tool

_KINDS_THAT_SEARCH = ("anthropic", "openai", "chatgpt", "openrouter", "gemini")


class _Arguments(Struct):
    query: str


class WebSearch(Tool[_Arguments]):
    name = "web_search"
    description = "Search the web for titles, addresses and snippets."
    arguments = _Arguments

    def works_here(self) -> bool:
        return not self.why_not()

    def why_not(self) -> str:
        config = self.workspace.gateways.settings.values.web_search
        try:
            self._gateway() if config.service == "gateway" else self._key()
        except UsageError as error:
            return str(error)
        if config.service == "talos" and not self.workspace.gateways.hosted():
            return "The search service talos needs a talos-cloud server. Run: talos login ADDRESS"
        if config.service == "searxng" and not config.base_url:
            return "SearXNG needs the address of an instance. Set base_url under [web_search]."
        return ""

    async def prepare(self, arguments: _Arguments) -> Proposal:
        from talos._tools.web.searching import proposing

        service = self.workspace.gateways.settings.values.web_search.service
        try:
            if service == "talos":
                return await proposing.at_server(self.workspace, arguments.query)
            if service == "gateway":
                return await proposing.at_gateway(self.workspace, arguments.query, *self._gateway())
            return proposing.at_service(self.workspace, arguments.query, self._key())
        except TalosError as error:
            raise ToolError(str(error)) from None

    def _key(self) -> str | None:
        gateways = self.workspace.gateways
        config = gateways.settings.values.web_search
        usual = SEARCH_KEY_VARIABLES.get(config.service)
        if usual is None:
            return None
        try:
            key = gateways.keys.find(config.service, config.api_key_env, usual)
        except UsageError as error:
            raise UsageError(str(error).replace(" gateway ", " search service ", 1)) from None
        if key is None and config.service != "tavily":
            way_out = f'Set {usual}, or put one in {gateways.home.keys} under "{config.service}".'
            raise UsageError(f"The search service {config.service} has no key. {way_out}")
        return key

    def _gateway(self) -> tuple[Gateway, str]:
        gateways = self.workspace.gateways
        gateway, model = gateways.split(gateways.settings.values.web_search.model or self.workspace.model())
        if gateway.kind_name not in _KINDS_THAT_SEARCH:
            way_out = "Under [web_search], choose another service, or a model at a gateway that has."
            raise UsageError(f"The gateway {gateway.name} has no search that Talos can use. {way_out}")
        gateways.key(gateway)
        return gateway, model
