"""The wallet's parts, put together."""

import contextlib
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten, suggestion
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet.chains import Chains
from talos._wallet.ledger import Ledger, Row
from talos._wallet.limits import left
from talos._wallet.policy import Policy, change_policy, load_policy, set_policy
from talos._wallet.rails import rail_of
from talos._wallet.seam import Chain, ChainError, Rail, Token
from talos._wallet.vault import Vault

T = TypeVar("T")
R = TypeVar("R")
_SETTLED_AT_ONCE = 40  # The newest. Older ones get their turn as these are settled.
_SETTLE_SECONDS = 4


class Holding(NamedTuple):
    chain: Chain
    token: Token
    units: int | None  # None if `problem` says why not.
    problem: str = ""


class Wallet:
    """It remembers nothing, so a change of policy reaches a running session at once."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings
        self.vault, self.ledger = Vault(home), Ledger(home)

    def policy(self) -> Policy:
        return load_policy(self._home)

    def chains(self) -> Chains:
        return Chains(self._settings, self.policy().testnets)

    def left(self, period: Literal["day", "month"]) -> int:
        return left(self.policy(), self.ledger.read(), period)

    def set_policy(self, key: str, text: str) -> Policy:
        return set_policy(self._home, key, text, lambda name: self.chains().named(name).id)

    def save_address(self, name: str, address: str) -> None:
        name, address = name.strip(), address.strip()
        if not re.fullmatch(r"[^\W\d][\w .-]{0,30}", name):  # Too short to be taken for an address.
            raise UsageError(f"{shorten(name)!r} cannot be a name. Use up to 31 letters, digits, spaces or - _ .")
        family = "evm" if address.lower().startswith("0x") else "solana"
        usual = rail_of(next(chain for chain in self.chains().all if chain.family == family)).address(address)

        def add(policy: Policy) -> Policy:
            if policy.saved(name) not in (None, usual):
                raise UsageError(f"{name} is already saved as {policy.saved(name)}. Remove that first.")
            return policy if policy.saved(name) else replace(policy, addresses=policy.addresses | {name: usual})

        change_policy(self._home, add)

    def forget_address(self, name: str) -> None:
        def remove(policy: Policy) -> Policy:
            if policy.saved(name) is None:
                raise UsageError(f"No address is saved as {shorten(name)}.{suggestion(name, list(policy.addresses))}")
            kept = {key: value for key, value in policy.addresses.items() if key.casefold() != name.strip().casefold()}
            return replace(policy, addresses=kept)

        change_policy(self._home, remove)

    def balances(self, only: Chain | None = None) -> list[Holding]:
        owners = self.vault.addresses()
        rails = [rail_of(chain) for chain in ([only] if only else self.chains().on)]

        def of_chain(rail: Rail) -> list[Holding]:
            chain, found, down = rail.chain, [], ""
            for token in (chain.coin, *chain.tokens):
                try:  # A node that cannot tell the coin is asked no more.
                    units, problem = None if down else rail.balance(owners[chain.family], token), down
                except ChainError as error:
                    units, problem = None, str(error)
                    down = problem * (token is chain.coin)
                found.append(Holding(chain, token, units, problem))
            return [*found[1:], found[0]]

        return [holding for found in _side_by_side(of_chain, rails) for holding in found]

    def settle(self) -> None:
        """Asks the chains what became of the payments whose outcome is unknown. Any that cannot tell stay so."""
        open_rows = [row for row in self.ledger.read().payments if row.state == "unknown"]
        _side_by_side(self.settled, open_rows[-_SETTLED_AT_ONCE:])

    def settled(self, row: Row) -> Row:
        with contextlib.suppress(TalosError):
            if chain := self.chains().find(row.network):
                fate = rail_of(chain, _SETTLE_SECONDS).fate(row.proof)
                transaction = fate.transaction or row.transaction
                if fate.state != "unknown":
                    link = "" if fate.state == "expired" else chain.link(transaction)
                    return self.ledger.update(row, "unknown", state=fate.state, transaction=transaction, link=link)
        return row


def _side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(20) as pool:
        return list(pool.map(work, items))
