"""Questions to an EVM node. An answer of the wrong form is an error, and never a zero."""

import re
from typing import NamedTuple

from eth_hash.auto import keccak

from talos._wallet.rpc import NodeRefusal, call
from talos._wallet.seam import Chain, ChainError

HASH = re.compile(r"0x[0-9a-fA-F]{64}")


class Block(NamedTuple):
    number: int
    time: int
    base_fee: int | None  # None before EIP-1559.
    hash: str


def word(value: int | str) -> str:
    """A number, or hexadecimal text, as one argument of a contract's function."""
    return f"{int(value, 16) if isinstance(value, str) else value:064x}"


def with_checksum(address: str) -> str:
    """EIP-55. eth_utils has it too, but is slow to load."""
    digits = address[2:].lower()
    marks = keccak(digits.encode()).hex()
    return "0x" + "".join(digit.upper() if mark > "7" else digit for digit, mark in zip(digits, marks, strict=False))


class Node:
    def __init__(self, chain: Chain, seconds: float) -> None:
        self.chain, self._seconds = chain, seconds
        self.chain_id = int(chain.id.partition(":")[2])

    def ask(self, method: str, *params: object) -> object:
        return call(self.chain, self._seconds, method, *params)

    def number(self, method: str, *params: object) -> int:
        return self.quantity(self.ask(method, *params))

    def quantity(self, value: object) -> int:
        if not isinstance(value, str) or not re.fullmatch(r"0x[0-9a-fA-F]{1,64}", value):
            raise self.garbled()
        return int(value, 16)

    def garbled(self) -> ChainError:
        return ChainError(
            f"The node of {self.chain.name} gave an answer that makes no sense. "
            f"Try again, or set {self.chain.rpc_setting}."
        )

    def require_chain(self) -> None:
        if (found := self.number("eth_chainId")) != self.chain_id:
            raise ChainError(
                f"The node of {self.chain.name} serves another chain, eip155:{found}. Correct {self.chain.rpc_setting}."
            )

    def read(self, contract: str, data: str, block: str = "latest") -> int:
        """The one word that a contract's function returns."""
        answer = self.ask("eth_call", {"to": contract, "data": data}, block)
        if answer == "0x":
            raise ChainError(f"No token answers at {contract} on {self.chain.name}. Check it in config.toml.")
        if not isinstance(answer, str) or not HASH.fullmatch(answer):
            raise self.garbled()
        return int(answer, 16)

    def block(self, tag: str) -> Block:
        found = self.ask("eth_getBlockByNumber", tag, False)
        if not isinstance(found, dict):
            raise self.garbled()
        fee = found.get("baseFeePerGas")
        number, time = self.quantity(found.get("number")), self.quantity(found.get("timestamp"))
        return Block(number, time, None if fee is None else self.quantity(fee), str(found.get("hash")))

    def settled_block(self) -> Block:
        """One that the chain will not take back."""
        try:
            return self.block("finalized")
        except NodeRefusal as refusal:
            # Depth stands in only where the node does not know the word, and not where it is merely busy.
            if not re.search("finalized|invalid|unsupported|not supported|unknown block", refusal.reason, re.I):
                raise
        return self.block(hex(max(self.block("latest").number - 1000, 0)))
