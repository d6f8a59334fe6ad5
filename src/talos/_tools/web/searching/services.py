"""How the search services differ: where they are, what they are sent and what they answer."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode

from talos._base import jsonl
from talos._base.jsonl import dig
from talos._gateways.once import Answer, tables
from talos._protocol.tool import ToolError
from talos._tools.web.searching import duckduckgo
from talos._tools.web.searching.results import MOST_RESULTS, Hit, Quoting, line

_JSON = {"content-type": "application/json"}


class Asking(NamedTuple):
    headers: dict[str, str]
    parameters: str = ""
    body: bytes | None = None


class Service(NamedTuple):
    name: str
    base_url: str
    path: str
    price: float  # The list price of one search with a key.
    ask: Callable[[str, str], Asking]  # From the query and the key.
    read: Callable[[Answer], list[Hit] | None]  # None if that is not this service's reply.


def _ask_duckduckgo(query: str, key: str) -> Asking:
    headers = {"content-type": "application/x-www-form-urlencoded", "accept": "text/html"}
    return Asking(headers, body=urlencode({"q": query, "b": ""}).encode())


def _ask_brave(query: str, key: str) -> Asking:
    return Asking({"x-subscription-token": key}, urlencode({"q": query, "count": MOST_RESULTS}))


def _read_brave(answer: Answer) -> list[Hit] | None:
    def text(markup: Any) -> str:
        return html.unescape(re.sub("</?strong>", "", markup)) if isinstance(markup, str) else ""

    reply = answer.json()
    if reply.get("type") != "search" and "web" not in reply:  # With nothing found, `web` is left out.
        return None
    results = tables(reply, "web", "results")
    return [Hit(text(one.get("title")), one.get("url"), text(one.get("description"))) for one in results]


def _ask_tavily(query: str, key: str) -> Asking:
    access = {"authorization": f"Bearer {key}"} if key else {"x-tavily-access-mode": "keyless"}
    return Asking(_JSON | access, body=jsonl.wire({"query": query, "max_results": MOST_RESULTS}))


def read_results(answer: Answer) -> list[Hit] | None:
    reply = answer.json()
    if not isinstance(reply.get("results"), list):
        return None
    return [Hit(one.get("title"), one.get("url"), _snippet(one)) for one in tables(reply, "results")]


def _snippet(result: dict[str, Any]) -> Any:
    highlights = result.get("highlights")
    return " … ".join(map(str, highlights)) if isinstance(highlights, list) else result.get("content")


def _ask_exa(query: str, key: str) -> Asking:
    body = {"query": query, "numResults": MOST_RESULTS, "contents": {"highlights": True}}
    return Asking(_JSON | {"x-api-key": key}, body=jsonl.wire(body))


def _ask_searxng(query: str, key: str) -> Asking:
    return Asking({}, urlencode({"q": query, "format": "json"}))


def _read_searxng(answer: Answer) -> list[Hit] | None:
    hits = read_results(answer)
    if hits is None and answer.data.lstrip().startswith(b"<"):
        raise ToolError(
            "SearXNG sent a web page, perhaps a sign-in or a bot challenge, and not JSON. "
            "Check base_url under [web_search], or use an instance of your own."
        )
    failed = dig(answer.json(), "unresponsive_engines")
    if hits == [] and isinstance(failed, list) and failed:
        names = ", ".join(": ".join(map(str, one)) if isinstance(one, list) else str(one) for one in failed)
        raise Quoting(f"SearXNG found nothing, and some of its engines failed ({line(names, 200)}). Try again later.")
    return hits


SERVICES = {
    "duckduckgo": Service("DuckDuckGo", "https://html.duckduckgo.com", "/html/", 0, _ask_duckduckgo, duckduckgo.read),
    "brave": Service("Brave", "https://api.search.brave.com", "/res/v1/web/search", 0.005, _ask_brave, _read_brave),
    "tavily": Service("Tavily", "https://api.tavily.com", "/search", 0.008, _ask_tavily, read_results),
    "exa": Service("Exa", "https://api.exa.ai", "/search", 0.007, _ask_exa, read_results),
    "searxng": Service("SearXNG", "", "/search", 0, _ask_searxng, _read_searxng),
}
