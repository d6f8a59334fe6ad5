"""A contract's functions, by their signatures."""

from typing import Any, NamedTuple

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError
from eth_abi.grammar import parse
from eth_hash.auto import keccak

from talos._wallet.evm_node import Block, Node
from talos._wallet.evm_sending import Message
from talos._wallet.seam import ChainError


class NoAnswer(ChainError):
    """There is no contract at the address, or one of another kind."""


def topic(signature: str) -> str:
    return "0x" + keccak(signature.encode()).hex()


class Contract(NamedTuple):
    node: Node
    address: str
    at: Block | None = None  # The newest, if none is given.

    def message(self, signature: str, *arguments: object) -> Message:
        listed = signature[signature.index("(") :]
        types = [one.to_type_str() for one in parse(listed).components] if arguments else []
        return Message(self.address, topic(signature)[:10] + encode(types, arguments).hex())

    def read_all(self, signature: str, returns: str, *arguments: object) -> tuple[Any, ...]:
        asked = {"to": self.address, "data": self.message(signature, *arguments).data}
        answer = self.node.ask("eth_call", asked, {"blockHash": self.at.hash} if self.at else "latest")
        try:
            return decode(returns.split(","), bytes.fromhex(str(answer).removeprefix("0x")))
        except (DecodingError, ValueError):
            raise NoAnswer(f"No contract at {self.address} on {self.node.chain.name} answers {signature}.") from None

    def number(self, signature: str, *arguments: object) -> int:
        return int(self.read_all(signature, "uint256", *arguments)[0])

    def text(self, signature: str, kind: str = "address") -> str:
        """An address comes in lower case."""
        found = str(self.read_all(signature, kind)[0])
        return found.lower() if kind == "address" else found
