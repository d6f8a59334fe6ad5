"""The user's limits on paying, and their saved addresses. Both are in wallet/policy.json, which no tool can reach."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.words import shorten, suggestion
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved, refuse_newer
from talos._wallet.money import DOLLAR, format_dollars, parse_dollars
from talos._wallet.seam import same_address

FORMAT = 1
AMOUNTS = ("auto_limit", "per_call", "daily", "monthly")
_SITES = ("allow_sites", "block_sites")
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_Millionths = Annotated[int, Meta(ge=0, le=10**9 * DOLLAR)]


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    mode: Literal["off", "ask", "auto"] = "ask"
    auto_limit: _Millionths = DOLLAR // 10
    per_call: _Millionths = DOLLAR
    daily: _Millionths = 5 * DOLLAR
    monthly: _Millionths = 25 * DOLLAR
    allow_sites: tuple[str, ...] = ()
    block_sites: tuple[str, ...] = ()
    saved_addresses_only: bool = False
    paused: bool = False
    preferred_networks: tuple[str, ...] = ()
    testnets: bool = False
    addresses: dict[str, str] = {}  # By name.

    def shown(self) -> dict[str, Any]:
        """Each key as it is stored: amounts are dollars, as text."""
        values = {key: value for key, value in asdict(self).items() if key in KEYS}
        return values | {key: format_dollars(values[key]) for key in AMOUNTS}

    def saved(self, name: str) -> str | None:
        return next((one for key, one in self.addresses.items() if key.casefold() == name.strip().casefold()), None)

    def name_of(self, address: str) -> str | None:
        return next((name for name, saved in self.addresses.items() if same_address(address, saved)), None)


KEYS = tuple(key for key in Policy.__struct_fields__ if key != "addresses")


def load_policy(home: Home) -> Policy:
    """Raises if the file is there and not understood, so that nothing is paid under guessed limits."""
    path = home.file("wallet", "policy.json")
    if (saved := read_saved(path)) is None:
        return Policy()
    stored = parse_json(saved.text, path)
    refuse_newer(stored, FORMAT, path)
    try:
        values = {key: value for key, value in msgspec.convert(stored, dict[str, Any]).items() if key != "format"}
        values |= {key: parse_dollars(str(values[key])) for key in AMOUNTS if key in values}
        policy = msgspec.convert(values, Policy)
        return replace(policy, **{key: tuple(map(_site_pattern, getattr(policy, key))) for key in _SITES})
    except (msgspec.ValidationError, UsageError) as error:
        problem = str(error).rstrip(".")
        raise UsageError(f"{path} is wrong ({problem}). Correct it, or delete it to get the defaults.") from None


def change_policy(home: Home, change: Callable[[Policy], Policy]) -> Policy:
    home.make("wallet")
    path = home.file("wallet", "policy.json")
    with locked(path):
        policy = change(load_policy(home))
        stored = {"format": FORMAT, **policy.shown(), "addresses": policy.addresses}
        write_atomically(path, json.dumps(stored, indent=2).encode() + b"\n", 0o600)
    return policy


def set_policy(home: Home, key: str, text: str, network: Callable[[str], str]) -> Policy:
    """`text` is as a person types it. `network` gives the id of a chain that is named so."""
    name = key.strip().lower().replace("-", "_")
    if name not in KEYS:
        raise UsageError(f"There is no key {shorten(key)}.{suggestion(name, KEYS)} The keys are: {', '.join(KEYS)}.")
    value = _parsed(name, text.strip(), network)
    return change_policy(home, lambda policy: replace(policy, **{name: value}))


def _parsed(key: str, text: str, network: Callable[[str], str]) -> object:
    if key in AMOUNTS:
        if (amount := parse_dollars(text)) > 10**9 * DOLLAR:
            raise UsageError(f"{key} may be $1,000,000,000 at most.")
        return amount
    if key == "mode":
        if text.lower() not in ("off", "ask", "auto"):
            raise UsageError(f"There is no mode {shorten(text)}. Choose one of: off, ask, auto.")
        return text.lower()
    if key in _SITES:
        return tuple(dict.fromkeys(_site_pattern(one) for item in _items(text) for one in item.split()))
    if key == "preferred_networks":
        return tuple(dict.fromkeys(map(network, _items(text))))
    if text.lower() not in _YES + _NO:
        raise UsageError(f"{key} is true or false, not {shorten(text)!r}.")
    return text.lower() in _YES


def _items(text: str) -> list[str]:
    """Split at commas, or given as a JSON list."""
    inner = text[1:-1] if re.fullmatch(r"""\[\s*(["'].*)?\]""", text, re.DOTALL) else text
    return [item for one in re.split("[,\n]", inner) if (item := one.strip().strip("\"'"))]


def _site_pattern(text: str) -> str:
    """HOST or HOST:PORT, from that or from a whole address."""
    try:
        parts = urlsplit(text if "://" in text else "//" + text.removeprefix("*").removeprefix("."))
        host, port = (parts.hostname or "").encode("idna").decode().rstrip("."), parts.port
    except ValueError:
        host, port = "", None
    if not re.fullmatch(r"[a-z0-9_.-]+|[0-9a-f:]+", host):
        raise UsageError(f"{shorten(text)!r} is not a site. Write it as example.com, which covers its subdomains too.")
    return (f"[{host}]" if ":" in host else host) + f":{port}" * bool(port)


def covers(pattern: str, host: str, port: int) -> bool:
    parts = urlsplit(f"//{pattern}")
    return parts.port in (None, port) and f".{host}".endswith(f".{parts.hostname}")
