"""Web search, at the operator's search service."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from talos._base import jsonl
from talos._gateways.gateways import SEARCH_KEY_VARIABLES
from talos._protocol.tool import ToolError
from talos._tools.web.searching import proposing
from talos._tools.web.searching.results import MOST_RESULTS
from talos._tools.web.searching.services import SERVICES
from talos_cloud._books.holds import Used
from talos_cloud._core.config import Config
from talos_cloud._core.money import usd
from talos_cloud._core.refusal import Refused
from talos_cloud._pool import buying
from talos_cloud._pool.providers import key_of
from talos_cloud._web.visit import Route, Visit, as_json

_MOST_BYTES = 5_000_000


class _Asked(Struct):
    query: Annotated[str, Meta(min_length=1, max_length=proposing.LONGEST_QUERY)]


class Search:
    def __init__(self, config: Config) -> None:
        self.routes = [Route("POST", "/v1/search", "key", self._search)]
        self.price: float | None = None
        if (wish := config.values.search) is None:
            return
        self._service, usual = SERVICES[wish.service], SEARCH_KEY_VARIABLES.get(wish.service, "")
        self._key = key_of(config, ("search",), wish.api_key_env, usual, needed=True)
        try:
            self._url, self._login = proposing.address_of(self._service, wish.base_url or self._service.base_url)
        except ToolError:
            raise config.error(
                ("search", "base_url"), 'give a base_url such as "https://search.example.org".'
            ) from None
        self.price = self._service.price if wish.price is None else wish.price

    async def _search(self, visit: Visit) -> web.Response:
        if self.price is None:
            raise Refused(404, "This server offers no search. Choose another service under [web_search].")
        asking = self._service.ask(jsonl.whole_characters((await visit.json(_Asked)).query), self._key or "")
        url = self._url + f"?{asking.parameters}" * bool(asking.parameters)
        headers = {"accept": "application/json"} | self._login | asking.headers
        async with buying.holding(visit, cost := buying.cost_of(self.price)) as hold:
            answer = await buying.ask("search", self._key, url, headers, asking.body, _MOST_BYTES)
            try:
                hits = self._service.read(answer)
            except ToolError:
                hits = None
            if hits is None:
                raise Refused(503, "The search service behind this server gave no results. Try again later.")
            charge = await visit.cloud.meter.settle(hold, Used("search", "search", cost))
        results = [{"title": one.title, "url": one.url, "content": one.snippet} for one in hits[:MOST_RESULTS]]
        return as_json({"results": results}, headers={"x-cost-usd": usd(charge)})
