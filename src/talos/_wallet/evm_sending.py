"""Gas, its price, and the signature of one transaction on an EVM chain."""

import re
from typing import Any, NamedTuple

from talos._base.errors import UsageError
from talos._wallet.evm_node import Node, with_checksum, word
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import Signed

# Chains of the OP Stack charge for a transaction's data on top of its gas. This contract quotes that.
_DATA_ORACLE = "0x420000000000000000000000000000000000000F"
_DATA_FEE = "0xf1c7a58b"  # getL1FeeUpperBound(uint256)
_MOST_BYTES = 200  # Of a send, or a call with two arguments.
_PLAIN_GAS = 21_000


class Message(NamedTuple):
    to: str
    data: str = "0x"
    value: int = 0

    def by(self, owner: str) -> dict[str, str]:
        return {"from": owner, "to": self.to, "data": self.data, "value": hex(self.value)}


class WouldFail(UsageError):
    """The node has tried it. Nothing was signed."""


def gas_for(node: Node, owner: str, message: Message) -> int:
    try:
        gas = node.number("eth_estimateGas", message.by(owner))
    except NodeRefusal as refusal:
        if re.search("revert|insufficient|allowance", refusal.reason, re.I):
            raise WouldFail(f"This send would fail on {node.chain.name}: {refusal.reason}") from None
        raise
    if gas < _PLAIN_GAS:
        raise node.garbled()
    return gas if gas == _PLAIN_GAS else gas + gas // 4


def fee_for(node: Node, gas: int) -> int:
    """The most that it should cost, in the chain's coin."""
    return gas * _with_room(*_price(node)) + 2 * _data_fee(node)


def sign_message(node: Node, key: bytes, message: Message, gas: int, fee: int, after: str = "pending") -> Signed:
    """It costs at most `fee`. With `after` as "latest", it takes the place of one that is stuck."""
    from eth_account import Account

    account, (base, tip) = Account.from_key(key), _price(node)
    most = min((fee - _data_fee(node)) // gas, _with_room(base, tip))
    if most < (base or tip):
        raise UsageError(f"Fees on {node.chain.name} have risen above the one shown. Nothing was sent. Try again.")
    prices = {"maxFeePerGas": most, "maxPriorityFeePerGas": min(tip, most)} if base else {"gasPrice": tip}
    block = node.number("eth_blockNumber")
    nonce = node.number("eth_getTransactionCount", account.address, after)
    fields: dict[str, Any] = {"to": with_checksum(message.to), "data": message.data, "value": message.value}
    signed = account.sign_transaction({**fields, **prices, "gas": gas, "nonce": nonce, "chainId": node.chain_id})
    sent = signed.hash.to_0x_hex()
    proof = {"transaction": sent, "owner": account.address, "nonce": str(nonce), "block": str(block)}
    return Signed({"raw": signed.raw_transaction.to_0x_hex()}, proof, sent)


def _price(node: Node) -> tuple[int | None, int]:
    """The base fee and the tip, for one unit of gas. Without a base fee, the tip is the whole price."""
    base, price = node.block("latest").base_fee, node.number("eth_gasPrice")
    return base, max(price - (base or 0), 0)


def _data_fee(node: Node) -> int:
    if node.ask("eth_getCode", _DATA_ORACLE, "latest") == "0x":
        return 0
    try:
        return node.read(_DATA_ORACLE, _DATA_FEE + word(_MOST_BYTES))
    except NodeRefusal:  # An older one has only getL1Fee(bytes).
        return node.read(_DATA_ORACLE, "0x49948e0e" + word(32) + word(224) + "ff" * 224)


def _with_room(base: int | None, tip: int) -> int:
    """A price for gas that still holds after a person has thought about the send."""
    return 2 * base + tip if base else tip + tip // 4
