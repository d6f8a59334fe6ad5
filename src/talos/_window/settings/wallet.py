"""The wallet's addresses, balances and policy. Nothing here unlocks it: the phrase and sends stay at a terminal."""

from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError
from talos._home.settings import Settings
from talos._wallet.money import format_dollars, format_units
from talos._wallet.policy import Policy, load_policy
from talos._wallet.rails import require_libraries
from talos._wallet.seam import Family
from talos._wallet.wallet import Wallet
from talos._window.calls import HOME
from talos._window.settings.common import Said, blocking, taking

T = TypeVar("T")
routes = web.RouteTableDef()


class WalletPolicy(Struct):
    """Amounts are dollars as text, since a browser's numbers are floats."""

    mode: Literal["off", "ask", "auto"]
    auto_limit: str
    per_call: str
    daily: str
    monthly: str
    allow_sites: list[str]
    block_sites: list[str]
    saved_addresses_only: bool
    paused: bool
    preferred_networks: list[str]
    testnets: bool
    addresses: dict[str, str]


class WalletChain(Struct):
    id: str
    name: str
    on: bool
    testnet: bool
    payable: list[str]
    note: str


class WalletPage(Struct):
    """A part that cannot be read is missing, and `problems` says why."""

    exists: bool
    addresses: dict[Family, str] | None
    policy: WalletPolicy | None
    used: dict[str, str] | None
    chains: list[WalletChain]
    problems: list[str]


class WalletHolding(Struct):
    token: str
    amount: str | None
    problem: str


class PolicyChange(Struct, forbid_unknown_fields=True):
    key: str
    text: str


class SavedAddress(Struct, forbid_unknown_fields=True):
    name: str
    address: str


def wallet_of(request: web.Request) -> Wallet:
    return Wallet(request.app[HOME], Settings.load(request.app[HOME]))


def bare_wallet(request: web.Request) -> Wallet:
    """For what needs no chain, and so must work while config.toml is broken."""
    return Wallet(request.app[HOME], Settings(request.app[HOME].settings, ""))


@routes.get("/api/settings/wallet")
@blocking
def shown(request: web.Request) -> WalletPage:
    wallet = bare_wallet(request)
    problems: list[str] = []

    def part(read: Callable[[], T]) -> T | None:
        try:
            return read()
        except TalosError as error:
            problems.append(str(error))
            return None

    part(require_libraries)
    exists = wallet.vault.exists
    addresses = part(wallet.vault.addresses) if exists else None
    policy = part(lambda: _policy(load_policy(request.app[HOME])))
    used, chains = part(lambda: _used(wallet)), part(lambda: _chains(wallet_of(request)))
    return WalletPage(exists, addresses, policy, used, chains or [], list(dict.fromkeys(problems)))


def _policy(policy: Policy) -> WalletPolicy:
    return msgspec.convert(policy.shown() | {"addresses": policy.addresses}, WalletPolicy)


def _used(wallet: Wallet) -> dict[str, str]:
    if (book := wallet.ledger.read()).problem:
        raise TalosError(book.problem)
    return {"day": format_dollars(book.spent("day")), "month": format_dollars(book.spent("month"))}


def _chains(wallet: Wallet) -> list[WalletChain]:
    chains = wallet.chains()
    return [
        WalletChain(one.id, one.name, chains.is_on(one), one.testnet, [token.symbol for token in one.payable], one.note)
        for one in chains.all
    ]


@routes.get("/api/settings/wallet/qr/{family:evm|solana}")
@blocking
def qr_code(request: web.Request) -> list[list[int]]:
    """Its squares, with the quiet border. The page draws them."""
    require_libraries()
    import segno

    family: Family = "evm" if request.match_info["family"] == "evm" else "solana"
    return [list(row) for row in segno.make_qr(bare_wallet(request).vault.addresses()[family]).matrix_iter()]


@routes.get("/api/settings/wallet/balances")
@blocking
def balances(request: web.Request) -> list[WalletHolding]:
    """Of one chain, so that a dead node holds up no other."""
    wallet = wallet_of(request)
    return [
        WalletHolding(
            one.token.symbol, None if one.units is None else format_units(one.units, one.token.decimals), one.problem
        )
        for one in wallet.balances(wallet.chains().named(request.query.get("network", "")))
    ]


@routes.put("/api/settings/wallet/policy")
@taking(PolicyChange)
def changed(request: web.Request, new: PolicyChange) -> Said:
    wallet = bare_wallet(request) if new.key == "paused" else wallet_of(request)
    wallet.set_policy(new.key, new.text)
    return Said("Saved.")


@routes.post("/api/settings/wallet/addresses")
@taking(SavedAddress)
def saved(request: web.Request, new: SavedAddress) -> Said:
    wallet_of(request).save_address(new.name, new.address)
    return Said(f"Saved {new.name}.")


@routes.post("/api/settings/wallet/addresses/remove")
@taking(SavedAddress)
def removed(request: web.Request, old: SavedAddress) -> Said:
    wallet = wallet_of(request)
    if wallet.policy().addresses.get(old.name) != old.address:
        raise TalosError("That address has changed or gone since it was shown. Open this page again.")
    wallet.forget_address(old.name)
    return Said(f"Removed {old.name}.")
