"""Each account's usage windows, as far as its provider reports them."""

import time
from collections.abc import Mapping

from msgspec import Struct

from talos._base import patterns
from talos._base.jsonl import dig
from talos._gateways.gateways import Gateway
from talos._gateways.http import Client
from talos._home.cache import Cache
from talos._home.folder import Home

_HEADER = patterns.pattern(
    r"anthropic-ratelimit-(?P<window>[\w-]+)-(?P<part>limit|remaining|reset)"
    r"|x-ratelimit-(?P<part2>limit|remaining|reset)(-(?P<window2>[\w-]+))?"
)


class _Seen(Struct):
    at: float
    windows: dict[str, dict[str, str]]


def _cache(home: Home, gateway: Gateway) -> Cache[_Seen]:
    return Cache(home, "limits", f"{gateway.name} {gateway.base_url}", _Seen)


def remember(home: Home, gateway: Gateway, headers: Mapping[str, str]) -> None:
    windows: dict[str, dict[str, str]] = {}
    for name in headers:
        if found := _HEADER.fullmatch(name.lower()):
            window = (found["window"] or found["window2"] or "requests").replace("-", " ")
            windows.setdefault(window, {})[found["part"] or found["part2"]] = headers[name][:40]
    if windows:
        keep(home, gateway, windows)


def keep(home: Home, gateway: Gateway, windows: dict[str, dict[str, str]]) -> None:
    _cache(home, gateway).write(_Seen(time.time(), windows))


def windows(home: Home, gateway: Gateway) -> list[str]:
    if gateway.kind.billing == "local":
        return ["no limits: it runs on your own machine"]
    lines = []
    if seen := _cache(home, gateway).read():
        for window, parts in seen.windows.items():
            reset = f", resets {parts['reset']}" if "reset" in parts else ""
            lines.append(f"{window}: {parts.get('remaining', '?')} of {parts.get('limit', '?')} left{reset}")
        lines.append(f"(as of its reply at {time.strftime('%Y-%m-%d %H:%M', time.localtime(seen.at))})")
    if gateway.kind_name == "claude-code":
        from talos._gateways.claude_code import USAGE_PAGE

        return [*lines, f"for all of the plan's windows, see {USAGE_PAGE}"]
    if gateway.kind.billing == "plan":
        return [*lines, "ChatGPT does not report the plan's windows: see https://chatgpt.com/settings/usage"]
    if not lines and gateway.kind_name in ("anthropic", "openai"):
        return ["not known yet: this provider reports its limits only with a reply"]
    return lines if lines or gateway.kind_name == "talos" else ["this provider has not reported any rate limits"]


async def balance(gateway: Gateway, client: Client, key: str | None) -> list[str]:
    if not gateway.kind.balance_path:
        return []
    url = gateway.url(gateway.kind.balance_path).replace("/v1/user/", "/user/")
    status, body = await client.json(url, gateway.headers(key))
    if isinstance(credit := dig(body, "usd"), str):
        return [f"credit: ${credit}"]
    if isinstance(wallets := dig(body, "balance_infos"), list):
        return [f"balance: {dig(one, 'total_balance')} {dig(one, 'currency')}" for one in wallets]
    if isinstance(used := dig(body, "data", "usage"), int | float):
        left, limit = dig(body, "data", "limit_remaining"), dig(body, "data", "limit")
        capped = isinstance(left, int | float) and isinstance(limit, int | float)
        return [f"key: ${left:.2f} of ${limit:.2f} left" if capped else f"key: ${used:.2f} used, no limit set"]
    return [f"its balance could not be read (status {status})"]
