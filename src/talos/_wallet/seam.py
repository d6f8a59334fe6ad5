"""What the wallet knows of a chain, and what it needs from each family of chains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from talos._base.errors import TalosError
from talos._wallet.money import format_units

Family = Literal["evm", "solana"]


class ChainError(TalosError):
    """A node could not be reached, or gave no usable answer. Nothing is known about what it did."""


class Token(NamedTuple):
    symbol: str
    address: str  # Empty for the chain's own coin.
    decimals: int
    worth: int | None = None  # Millionths of a dollar for one whole token. Without it, the agent cannot spend it.
    x402: bool = False  # It can be paid by signature alone: EIP-3009, or any token on Solana.
    name: str = ""  # With `version`, its EIP-712 domain.
    version: str = ""

    def cost(self, units: int) -> int:
        """In millionths of a dollar, rounded up so that no payment is free."""
        assert self.worth is not None
        return int(-(-units * self.worth // 10**self.decimals))

    def shown(self, units: int) -> str:
        """Such as `1.5 USDC`."""
        return f"{format_units(units, self.decimals)} {self.symbol}"


def same_address(one: str, other: str) -> bool:
    """EVM addresses match in any case. Solana's do not."""
    return one.lower() == other.lower() if one.startswith("0x") else one == other


class Chain(NamedTuple):
    id: str  # CAIP-2
    name: str
    rpc: str
    coin: Token  # What gas is paid in.
    tokens: tuple[Token, ...] = ()
    explorer: str = ""  # The address of a transaction's page, with {} for its id.
    testnet: bool = False
    aliases: tuple[str, ...] = ()  # Such as `base`. x402 v1 names networks so.
    note: str = ""  # Why it has no payable token.
    set_in: str = ""  # Where its settings are, if not in config.toml.

    @property
    def rpc_setting(self) -> str:
        return "rpc under " + (self.set_in or f'[chains."{self.id}"] in config.toml')

    @property
    def family(self) -> Family:
        return "solana" if self.id.startswith("solana:") else "evm"

    @property
    def payable(self) -> tuple[Token, ...]:
        return tuple(token for token in self.tokens if token.x402 and token.worth is not None)

    def link(self, transaction: str) -> str:
        return self.explorer.replace("{}", transaction) if transaction else ""


@dataclass(frozen=True)
class Keys:
    evm: bytes = field(repr=False)  # The private key.
    solana: bytes = field(repr=False)  # The 32-byte seed.


class Transfer(NamedTuple):
    token: Token
    to: str  # As `Rail.address` gives it.
    units: int


class Signed(NamedTuple):
    """Whoever holds `payload` can move the money. `proof` can only find out whether they did, and is stored."""

    payload: dict[str, Any]
    proof: dict[str, str]
    transaction: str = ""  # Its id, where that is known in advance.


class Fate(NamedTuple):
    """`expired` and `failed` mean that the money has not moved and never can. When in doubt, it is `unknown`."""

    state: Literal["unknown", "paid", "expired", "failed"]
    transaction: str = ""


class Rail(Protocol):
    """One chain. What needs its node raises ChainError when that fails."""

    chain: Chain

    def address(self, text: str) -> str:
        """In its usual form. Raises UsageError for a wrong one, or one that only loses money. It needs no node."""

    def is_transaction(self, text: str) -> bool:
        """Whether this has the form of a transaction's id."""

    def balance(self, owner: str, token: Token) -> int: ...

    def authorize(self, keys: Keys, transfer: Transfer, extra: Mapping[str, Any], seconds: int) -> Signed:
        """The `payload` of an x402 payment. `extra` is the seller's. Raises UsageError if that is unusable."""

    def fee(self, owner: str, transfer: Transfer) -> int:
        """The most that a plain send should cost, in the chain's coin. Raises UsageError if it would fail."""

    def sign(self, keys: Keys, transfer: Transfer, fee: int) -> Signed:
        """A plain send that costs at most `fee`. It sends nothing."""

    def broadcast(self, signed: Signed) -> None: ...

    def fate(self, proof: Mapping[str, str]) -> Fate:
        """By the chain's own clock, never this computer's."""
