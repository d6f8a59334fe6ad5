"""The search that a gateway has built in: a request of its own to the model, with the query and no conversation."""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from talos._base import jsonl
from talos._base.jsonl import dig
from talos._gateways import faults
from talos._gateways.gateways import Gateway
from talos._gateways.once import Answer, amount, tables, whole
from talos._gateways.wires import responses
from talos._protocol.messages import Json, Usage
from talos._protocol.model import ModelError
from talos._tools.web.searching.results import MOST_RESULTS, Found, Hit

_TASK = "Search the web once for the user's text, as it is. Then give each useful result one sentence, and cite it."
_MOST_TOKENS = 2000


class Outcome(NamedTuple):
    found: Found
    searches: int  # Those that are charged.
    usage: Usage | None
    cost: float | None = None  # The gateway's own figure.
    problem: str = ""


class Request(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class BuiltIn(NamedTuple):
    fee: float  # For one search, on top of the tokens.
    ask: Callable[[Gateway, str | None, str, str], Request]  # From the gateway, its key, the model and the query.
    read: Callable[[str, Answer], Outcome]


def _request(gateway: Gateway, key: str | None, path: str, body: Json) -> Request:
    return Request(gateway.url(path), gateway.headers(key), jsonl.wire(body))


def _reply(gateway: str, answer: Answer, field: str) -> Json:
    reply = answer.json()
    if reply.get("error"):
        raise faults.from_stream(gateway, reply["error"])
    if field not in reply:
        raise faults.garbled(gateway, answer.data)
    return reply


def _ask_anthropic(gateway: Gateway, key: str | None, model: str, query: str) -> Request:
    tool = {"type": "web_search_20260318", "name": "web_search", "max_uses": 1, "allowed_callers": ["direct"]}
    body: Json = {"model": model, "max_tokens": _MOST_TOKENS, "system": _TASK, "tools": [tool]}
    return _request(gateway, key, "/v1/messages", body | {"messages": [{"role": "user", "content": query}]})


def _read_anthropic(gateway: str, answer: Answer) -> Outcome:
    reply = _reply(gateway, answer, "content")
    blocks, counts = tables(reply, "content"), reply.get("usage")
    results = [block for block in blocks if block.get("type") == "web_search_tool_result"]
    sources = [one for block in results for one in tables(block, "content")]
    sources = [one for block in blocks for one in tables(block, "citations")] + sources
    hits = [Hit(one.get("title"), one.get("url"), one.get("cited_text")) for one in sources]
    read, written = (whole(counts, f"cache_{what}_input_tokens") for what in ("read", "creation"))
    usage = Usage(whole(counts, "input_tokens") + read + written, read, whole(counts, "output_tokens"), written)
    return Outcome(
        Found(hits, "".join(str(block.get("text", "")) for block in blocks)),
        whole(counts, "server_tool_use", "web_search_requests"),
        usage if counts else None,
        problem=str(dig(results[0], "content", "error_code") or "") if results else "",
    )


def _ask_openai(gateway: Gateway, key: str | None, model: str, query: str) -> Request:
    body: Json = {"model": model, "stream": True, "store": False, "instructions": _TASK}  # A plan must stream.
    body |= {"input": [{"role": "user", "content": query}], "tools": [{"type": "web_search"}]}
    body |= {"tool_choice": "required", "include": ["web_search_call.results", "web_search_call.action.sources"]}
    if gateway.kind.billing != "plan":
        body |= {"max_tool_calls": 1, "max_output_tokens": _MOST_TOKENS}
    return _request(gateway, key, "/responses", body)


def _read_openai(gateway: str, answer: Answer) -> Outcome:
    decoder = responses.Decoder(gateway, lambda _: None)
    framing = decoder.framing()
    try:
        for event in (*framing.feed(answer.data), *framing.finish()):
            decoder.feed(event)
        reply = decoder.reply()
    except ModelError as error:
        if decoder.usage is None:
            raise
        return Outcome(Found(()), 0, decoder.usage, problem=str(error))
    items = reply.native or []
    calls = [item for item in items if item["type"] == "web_search_call"]
    sources = [one for item in items for part in tables(item, "content") for one in tables(part, "annotations")]
    sources += [one for call in calls for one in (*tables(call, "results"), *tables(call, "action", "sources"))]
    hits = [Hit(one.get("title"), one.get("url"), one.get("snippet")) for one in sources]
    searches = sum(dig(call, "action", "type") in ("search", None) and call.get("status") != "failed" for call in calls)
    problem = "the gateway gave no reason" if calls and not searches else ""
    return Outcome(Found(hits, reply.text), searches, decoder.usage, problem=problem)


def _ask_openrouter(gateway: Gateway, key: str | None, model: str, query: str) -> Request:
    tool = {"type": "openrouter:web_search", "parameters": {"max_results": MOST_RESULTS, "max_uses": 1}}
    messages = [{"role": "system", "content": _TASK}, {"role": "user", "content": query}]
    body = {"model": model, "messages": messages, "tools": [tool], "max_tokens": _MOST_TOKENS}
    return _request(gateway, key, "/chat/completions", body)


def _read_openrouter(gateway: str, answer: Answer) -> Outcome:
    reply = _reply(gateway, answer, "choices")
    message, counts = next((one.get("message") for one in tables(reply, "choices")), None), reply.get("usage")
    cited = [one.get("url_citation") for one in tables(message, "annotations")]
    hits = [Hit(dig(one, "title"), dig(one, "url"), dig(one, "content")) for one in cited]
    cached = whole(counts, "prompt_tokens_details", "cached_tokens")
    usage = Usage(whole(counts, "prompt_tokens"), cached, whole(counts, "completion_tokens"))
    cost = amount(dig(counts, "cost"))
    if cost is not None and dig(counts, "is_byok"):
        cost += amount(dig(counts, "cost_details", "upstream_inference_cost")) or 0
    searches = max(
        whole(counts, name, "web_search_requests") for name in ("server_tool_use", "server_tool_use_details")
    )
    found = Found(hits, str(dig(message, "content") or ""))
    return Outcome(found, searches or bool(hits), usage if counts else None, cost)


def _ask_gemini(gateway: Gateway, key: str | None, model: str, query: str) -> Request:
    """Its own API, next to the OpenAI-compatible one that sessions use."""
    native = gateway._replace(base_url=gateway.base_url.removesuffix("/openai"))
    body: Json = {"systemInstruction": {"parts": [{"text": _TASK}]}, "tools": [{"googleSearch": {}}]}
    body |= {"contents": [{"role": "user", "parts": [{"text": query}]}]}
    request = _request(native, None, f"/models/{quote(model.removeprefix('models/'))}:generateContent", body)
    return request._replace(headers=request.headers | ({"x-goog-api-key": key} if key else {}))


def _read_gemini(gateway: str, answer: Answer) -> Outcome:
    reply = _reply(gateway, answer, "usageMetadata")
    candidate, counts = next(iter(tables(reply, "candidates")), {}), reply["usageMetadata"]
    grounds = candidate.get("groundingMetadata")
    hits = [Hit(dig(one, "web", "title"), dig(one, "web", "uri")) for one in tables(grounds, "groundingChunks")]
    summary = "".join(str(part.get("text", "")) for part in tables(candidate, "content", "parts"))
    output = whole(counts, "candidatesTokenCount") + whole(counts, "thoughtsTokenCount")
    queries = dig(grounds, "webSearchQueries")
    searches = len(queries) if isinstance(queries, list) else 0
    return Outcome(Found(hits, summary), searches or bool(hits), Usage(whole(counts, "promptTokenCount"), 0, output))


BUILT_IN = {
    "anthropic": BuiltIn(0.01, _ask_anthropic, _read_anthropic),
    "openai": BuiltIn(0.01, _ask_openai, _read_openai),
    "chatgpt": BuiltIn(0, _ask_openai, _read_openai),
    "openrouter": BuiltIn(0.01, _ask_openrouter, _read_openrouter),
    "gemini": BuiltIn(0.014, _ask_gemini, _read_gemini),
}
