"""Reads [chains] in config.toml. It is checked here, so that a wrong entry stops the wallet and nothing else."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from talos._base.errors import UsageError
from talos._base.words import harmless, shorten, suggestion
from talos._home.settings import Settings
from talos._wallet.money import DOLLAR, parse_dollars
from talos._wallet.seam import Chain, Token, same_address

_SYMBOL = r"[A-Za-z0-9][\w.+-]{0,19}"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_ADDRESS = {"evm": r"0x(?!0{40})[0-9a-fA-F]{40}", "solana": f"[{_BASE58}]{{32,44}}"}


class Table:
    """Each error names a line, and never a value: a node's address often holds a key."""

    def __init__(self, settings: Settings, key: tuple[str, ...], values: Any) -> None:
        self._settings, self._key = settings, key
        if not isinstance(values, dict):
            raise self.error("", 'must be a table. A chain begins with a line such as [chains."eip155:8453"].')
        self.values: dict[str, Any] = values

    def error(self, name: str, problem: str) -> UsageError:
        key = (*self._key, name) if name else self._key
        return self._settings.error(key, f"{harmless(shorten('.'.join(key)))} {problem}")

    def table(self, name: str) -> "Table":
        return Table(self._settings, (*self._key, name), self.values.get(name, {}))

    def tables(self) -> Iterator[tuple[str, "Table"]]:
        return ((name, self.table(name)) for name in self.values)

    def allow(self, *names: str) -> None:
        for name in self.values:
            if name not in names:
                hint = suggestion(name.lower(), names) or f" Use one of: {', '.join(names)}."
                raise self.error(name, f"is not a setting.{hint}")

    def require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self.values]:
            raise self.error("", f"is new to Talos, so it needs {' and '.join(missing)}. Add what is missing.")

    def flag(self, name: str, default: bool) -> bool:
        value = self.values.get(name, default)
        if str(value).lower() not in ("true", "false"):
            raise self.error(name, "must be true or false.")
        return str(value).lower() == "true"

    def text(self, name: str, default: str, form: str = r".{1,60}", wanted: str = "short text") -> str:
        if name not in self.values:
            return default
        value = self.values[name]
        text = value.replace("\N{NO-BREAK SPACE}", " ").strip() if isinstance(value, str) else ""
        if not text.isprintable() or not re.fullmatch(form, text):
            raise self.error(name, f"must be {wanted}, in quotes.")
        return text

    def url(self, name: str, default: str) -> str:
        wanted = "an address that begins with https:// or http:// and has no user name"
        url = self.text(name, default, r"https?://[\w.:\[\]-]+([/?#][!-~]*)?", wanted)
        try:
            if url and (not urlsplit(url).hostname or urlsplit(url).port == 0):
                raise ValueError
        except ValueError:
            raise self.error(name, "has a wrong host or port. Correct it.") from None
        return url


def read_chain(table: Table, id: str, known: Chain | None) -> Chain:
    table.allow("rpc", "enabled", "name", "coin", "explorer", "testnet", "tokens")
    if not known and table.flag("enabled", True):
        table.require("rpc")
    chain = known or Chain(id, f"Chain {id.partition(':')[2]}", "", Token("ETH", "", 18))
    explorer = table.url("explorer", chain.explorer)
    chain = chain._replace(
        name=table.text("name", chain.name),
        rpc=table.url("rpc", chain.rpc),
        coin=chain.coin._replace(symbol=table.text("coin", chain.coin.symbol, _SYMBOL, "a symbol such as ETH")),
        explorer=explorer if not explorer or "{}" in explorer else explorer.rstrip("/").removesuffix("/tx") + "/tx/{}",
        testnet=table.flag("testnet", chain.testnet),
    )
    tokens = {token.symbol.lower(): token for token in chain.tokens}
    for symbol, entry in table.table("tokens").tables():
        if not re.fullmatch(_SYMBOL, symbol) or symbol.lower() == chain.coin.symbol.lower():
            raise entry.error("", "needs another symbol: up to 20 letters and digits, and not that of the coin.")
        token = _read_token(entry, chain, symbol, tokens.get(symbol.lower()))
        for key, other in tokens.items():
            if key != symbol.lower() and same_address(other.address, token.address):
                raise entry.error("address", f"is already that of {other.symbol}. Use that symbol.")
        tokens[symbol.lower()] = token
    chain = chain._replace(tokens=tuple(tokens.values()))
    return chain._replace(note="" if chain.payable else chain.note or "None of its tokens has both worth and x402.")


def _read_token(table: Table, chain: Chain, symbol: str, known: Token | None) -> Token:
    table.allow("address", "decimals", "worth", "x402", "name", "version")
    address = table.text("address", known.address if known else "", _ADDRESS[chain.family], "the token's address")
    if not known or not same_address(known.address, address):
        table.require("address", "decimals")  # What is known of one contract says nothing of another.
        if chain.family == "solana" and _bytes_in(address) != 32:
            raise table.error("address", "is too short or too long for a Solana address. Copy it again, whole.")
        known = Token(symbol, address, 0)
    elif str(table.values.get("decimals", known.decimals)) != str(known.decimals):  # The caps count by them.
        raise table.error("decimals", f"must be {known.decimals} for this token. Remove the line.")
    decimals = table.values.get("decimals", known.decimals)
    if not re.fullmatch("[0-9]{1,2}", str(decimals)) or int(decimals) > 36:
        raise table.error("decimals", "must be a whole number from 0 to 36.")
    version = table.values.get("version")
    token = known._replace(
        decimals=int(decimals),
        worth=_worth(table) if "worth" in table.values else known.worth,
        x402=table.flag("x402", known.x402),
        name=table.text("name", known.name),
        version=str(version) if type(version) is int else table.text("version", known.version),
    )
    if token.x402 and token.worth is None:
        raise table.error("x402", 'needs the dollars that one token is worth. Add a line such as worth = "1".')
    return token


def _bytes_in(base58: str) -> int:
    """Counted here, since the chains are listed without the extra's libraries."""
    number = sum(_BASE58.index(digit) * 58**place for place, digit in enumerate(reversed(base58)))
    return len(base58) - len(base58.lstrip("1")) + (int(number).bit_length() + 7) // 8


def _worth(table: Table) -> int:
    value = table.values["worth"]
    try:
        # A float's shortest form is what was typed, for the 15 digits that the limits below allow.
        worth = parse_dollars(format(Decimal(repr(value)), "f") if isinstance(value, float) else str(value))
    except UsageError:
        worth = 0
    if not 0 < worth < 10**9 * DOLLAR:
        raise table.error("worth", 'must be dollars above 0 with at most 6 decimals, such as "1" or "1.08".')
    return worth
