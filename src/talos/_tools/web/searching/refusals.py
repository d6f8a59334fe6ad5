"""Waits out a short rate limit, and turns any other refusal into one line."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable

from talos._base.jsonl import dig
from talos._gateways import faults
from talos._gateways.once import Answer, amount
from talos._protocol.tool import ToolError
from talos._tools.web.searching import duckduckgo
from talos._tools.web.searching.results import Quoting, line

LONGEST_WAIT_SECONDS = 10
_NO_CREDIT = re.compile("QUOTA_LIMITED|USAGE_LIMIT_EXCEEDED|NO_MORE_CREDITS|BUDGET_EXCEEDED")
_WRONG_KEY = re.compile("SUBSCRIPTION_TOKEN_INVALID|INVALID_API_KEY")


async def patiently(send: Callable[[], Awaitable[Answer]]) -> Answer:
    """A request that a rate limit turned away was not charged, so it is the only kind that is sent again."""
    answer = await send()
    wait = _wait(answer) if answer.status == 429 and not _is_spent(answer) else None
    if wait is None or wait > LONGEST_WAIT_SECONDS:
        return answer
    await asyncio.sleep(wait)
    return await send()


def check(name: str, answer: Answer, keyed: bool) -> None:
    status = answer.status
    if name == "DuckDuckGo" and duckduckgo.is_challenge(answer):
        raise ToolError(duckduckgo.CHALLENGE)
    if status < 300:
        return
    if status < 400:
        advice = "Take any !bang out of the query, or check base_url under [web_search]."
        raise ToolError(f"{name} redirects elsewhere, and the query goes to no other place. {advice}")
    if name == "SearXNG" and status == 403:
        raise ToolError("This SearXNG does not allow JSON. Add json to search.formats in its settings.yml.")
    if keyed and _is_spent(answer):
        raise ToolError(f"Your {name} key has no credit or quota left. Add some, or choose another service.")
    if keyed and (status == 401 or _WRONG_KEY.search(_text(answer))):
        raise ToolError(f"{name} does not accept the key. Check it, and api_key_env under [web_search].")
    if status in (429, 432, 433):
        wait = _wait(answer)
        when = f"in {math.ceil(wait):,} s" if wait else "later"
        raise ToolError(
            f"{name} is limiting searches. Try again {when}{', or set a key' * (name == 'Tavily' and not keyed)}."
        )
    advice = "Try again later." if status >= 500 else "Check the settings under [web_search]."
    reply = answer.json()
    places = (("error", "detail"), ("error", "message"), ("detail", "error"), ("error",), ("detail",), ("message",))
    if said := next(filter(None, (line(dig(reply, *place), 200) for place in places)), ""):
        raise Quoting(f"{name} answered {status}: {said.rstrip('.')}. {advice}")
    raise ToolError(f"{name} answered {status}. {advice}")


def _text(answer: Answer) -> str:
    return answer.data[:20_000].decode(errors="replace")


def _is_spent(answer: Answer) -> bool:
    usual = faults.from_response("", answer.status, {}, answer.data).kind == "spent"
    return usual or answer.status in (432, 433) or bool(_NO_CREDIT.search(_text(answer)))


def _wait(answer: Answer) -> float | None:
    waits = (
        faults.from_response("", answer.status, answer.headers, b"").wait,
        amount(dig(answer.json(), "error", "retry_after_seconds")),  # Tavily without a key.
        amount(answer.headers.get("x-ratelimit-reset", "").partition(",")[0]),  # Brave: its shortest window is first.
    )
    return next((amount(wait) for wait in waits if wait is not None), None)
