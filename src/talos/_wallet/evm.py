"""EVM chains: EIP-3009 authorizations for x402, and plain sends."""

import re
import time
from collections.abc import Mapping
from typing import Any

from eth_hash.auto import keccak

from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._wallet import evm_fate
from talos._wallet.evm_node import HASH, Node, word
from talos._wallet.money import format_units
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import Chain, Fate, Keys, Signed, Token, Transfer

_BALANCE_OF, _TRANSFER, _DECIMALS = "0x70a08231", "0xa9059cbb", "0x313ce567"
# Chains of the OP Stack charge for a transaction's data on top of its gas. This contract quotes that.
_DATA_ORACLE = "0x420000000000000000000000000000000000000F"
_DATA_FEE = "0xf1c7a58b"  # getL1FeeUpperBound(uint256)
_MOST_BYTES = 200  # Of a send.
_PLAIN_GAS = 21_000


class Evm:
    def __init__(self, chain: Chain, seconds: float) -> None:
        self.chain, self._node = chain, Node(chain, seconds)

    def address(self, text: str) -> str:
        text = text.strip()
        if not re.fullmatch(r"0x[0-9a-fA-F]{40}", text):
            raise UsageError(
                f"{shorten(text, 60)!r} is not an address on {self.chain.name}. One is 0x and 40 hexadecimal digits."
            )
        digits, usual = text[2:], _with_checksum(text)
        if digits not in (digits.lower(), digits.upper()) and text != usual:
            raise UsageError(f"The capitals in {text} do not match its checksum, so it has a typo. Copy it again.")
        if int(text, 16) == 0:
            raise UsageError("What is sent to the zero address is lost. Give another address.")
        if token := next((one for one in self.chain.tokens if one.address.lower() == text.lower()), None):
            raise UsageError(f"{usual} is the contract of {token.symbol}, where money is lost. Give another address.")
        return usual

    def is_transaction(self, text: str) -> bool:
        return bool(HASH.fullmatch(text))

    def balance(self, owner: str, token: Token) -> int:
        self._node.require_chain()
        return self._balance(owner, token)

    def authorize(self, keys: Keys, transfer: Transfer, extra: Mapping[str, Any], seconds: int) -> Signed:
        from eth_account import Account
        from x402.mechanisms.evm.exact.client import ExactEvmScheme
        from x402.schemas import PaymentRequirements

        token = transfer.token
        if (method := extra.get("assetTransferMethod")) not in (None, "", "eip3009"):
            raise UsageError(f"The seller wants payment by {shorten(str(method), 30)!r}. Talos signs EIP-3009 only.")
        if not token.x402:
            raise UsageError(f"{token.symbol} on {self.chain.name} cannot be paid by signature.")
        domain = {key: self._domain(token, key, extra.get(key)) for key in ("name", "version")}
        terms = PaymentRequirements(
            scheme="exact", network=self.chain.id, asset=_with_checksum(token.address), amount=str(transfer.units),
            pay_to=transfer.to, max_timeout_seconds=max(seconds, 1), extra=domain,
        )  # fmt: skip
        payload = ExactEvmScheme(Account.from_key(keys.evm)).create_payment_payload(terms)
        signed = payload["authorization"]
        proof = {"token": token.address, "owner": signed["from"], "nonce": signed["nonce"]}
        return Signed(payload, proof | {"valid_before": signed["validBefore"], "signed": str(int(time.time()))})

    def fee(self, owner: str, transfer: Transfer) -> int:
        self._node.require_chain()
        gas = self._gas(owner, transfer)
        fee = gas * _with_room(*self._price()) + 2 * self._data_fee()
        self._require(owner, self.chain.coin, fee + (0 if transfer.token.address else transfer.units), " with the fee")
        return fee

    def sign(self, keys: Keys, transfer: Transfer, fee: int) -> Signed:
        from eth_account import Account

        self._node.require_chain()
        account = Account.from_key(keys.evm)
        gas, (base, tip) = self._gas(account.address, transfer), self._price()
        most = min((fee - self._data_fee()) // gas, _with_room(base, tip))
        if most < (base or tip):
            raise UsageError(f"Fees on {self.chain.name} have risen above the one shown. Nothing was sent. Try again.")
        prices = {"maxFeePerGas": most, "maxPriorityFeePerGas": min(tip, most)} if base else {"gasPrice": tip}
        block = self._node.number("eth_blockNumber")
        nonce = self._node.number("eth_getTransactionCount", account.address, "pending")
        signed = account.sign_transaction(
            {**_message(transfer), **prices, "gas": gas, "nonce": nonce, "chainId": self._node.chain_id}
        )
        sent = signed.hash.to_0x_hex()
        proof = {"transaction": sent, "owner": account.address, "nonce": str(nonce), "block": str(block)}
        return Signed({"raw": signed.raw_transaction.to_0x_hex()}, proof, sent)

    def broadcast(self, signed: Signed) -> None:
        self._node.ask("eth_sendRawTransaction", signed.payload["raw"])

    def fate(self, proof: Mapping[str, str]) -> Fate:
        self._node.require_chain()
        try:
            return (evm_fate.of_send if "transaction" in proof else evm_fate.of_authorization)(self._node, proof)
        except (KeyError, ValueError):  # Its row was edited by hand.
            return Fate("unknown")

    def _domain(self, token: Token, key: str, offered: object) -> str:
        """The table's word comes first. The seller's can fill a gap: a wrong one only spoils the signature."""
        if known := token.name if key == "name" else token.version:
            return known
        if type(offered) in (str, int) and 0 < len(text := str(offered)) <= 100 and text.isprintable():
            return text
        raise UsageError(
            f"The seller does not give the {key} under which {token.symbol} is signed. "
            f'Set {key} under [chains."{self.chain.id}".tokens.{token.symbol}] in config.toml.'
        )

    def _balance(self, owner: str, token: Token) -> int:
        if token.address:
            return self._node.read(token.address, _BALANCE_OF + word(owner))
        return self._node.number("eth_getBalance", owner, "latest")

    def _require(self, owner: str, token: Token, units: int, remark: str = "") -> None:
        if (held := self._balance(owner, token)) < units:
            has, needs = (f"{format_units(one, token.decimals)} {token.symbol}" for one in (held, units))
            raise UsageError(f"The wallet has {has} on {self.chain.name}, and this takes {needs}{remark}. Add some.")

    def _gas(self, owner: str, transfer: Transfer) -> int:
        token = transfer.token
        if token.address and (decimals := self._node.read(token.address, _DECIMALS)) != token.decimals:
            raise UsageError(f"{token.symbol} has {decimals} decimals, not {token.decimals}. Correct config.toml.")
        self._require(owner, token, transfer.units)
        message = _message(transfer)
        message |= {"from": owner, "value": hex(message["value"])}
        try:
            gas = self._node.number("eth_estimateGas", message)
            # Some tokens refuse by returning false, in a transaction that succeeds.
            if token.address and self._node.ask("eth_call", message, "latest") == "0x" + word(0):
                raise UsageError(f"{token.symbol} refuses this send. Check the address and the amount.")
        except NodeRefusal as refusal:
            if re.search("revert|insufficient|allowance", refusal.reason, re.I):
                raise UsageError(f"This send would fail on {self.chain.name}: {refusal.reason}") from None
            raise
        if gas < _PLAIN_GAS:
            raise self._node.garbled()
        return gas if gas == _PLAIN_GAS else gas + gas // 4

    def _price(self) -> tuple[int | None, int]:
        """The base fee and the tip, for one unit of gas. Without a base fee, the tip is the whole price."""
        base, price = self._node.block("latest").base_fee, self._node.number("eth_gasPrice")
        return base, max(price - (base or 0), 0)

    def _data_fee(self) -> int:
        if self._node.ask("eth_getCode", _DATA_ORACLE, "latest") == "0x":
            return 0
        try:
            return self._node.read(_DATA_ORACLE, _DATA_FEE + word(_MOST_BYTES))
        except NodeRefusal:  # An older one has only getL1Fee(bytes).
            return self._node.read(_DATA_ORACLE, "0x49948e0e" + word(32) + word(224) + "ff" * 224)


def _with_room(base: int | None, tip: int) -> int:
    """A price for gas that still holds after a person has thought about the send."""
    return 2 * base + tip if base else tip + tip // 4


def _message(transfer: Transfer) -> dict[str, Any]:
    if contract := transfer.token.address:
        return {
            "to": _with_checksum(contract),
            "value": 0,
            "data": _TRANSFER + word(transfer.to) + word(transfer.units),
        }
    return {"to": transfer.to, "value": transfer.units, "data": "0x"}


def _with_checksum(address: str) -> str:
    """EIP-55. eth_utils has it too, but is slow to load."""
    digits = address[2:].lower()
    marks = keccak(digits.encode()).hex()
    return "0x" + "".join(digit.upper() if mark > "7" else digit for digit, mark in zip(digits, marks, strict=False))
