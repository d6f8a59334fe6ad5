"""EVM chains: EIP-3009 authorizations for x402, and plain sends."""

import re
import time
from collections.abc import Mapping
from typing import Any

from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._wallet import evm_fate
from talos._wallet.evm_node import HASH, Node, with_checksum, word
from talos._wallet.evm_sending import Message, fee_for, gas_for, sign_message
from talos._wallet.seam import Chain, Fate, Keys, Signed, Token, Transfer, same_address

_BALANCE_OF, _TRANSFER, _DECIMALS = "0x70a08231", "0xa9059cbb", "0x313ce567"


class Evm:
    def __init__(self, chain: Chain, seconds: float) -> None:
        self.chain, self._node = chain, Node(chain, seconds)

    def address(self, text: str) -> str:
        text = text.strip()
        if not re.fullmatch(r"0x[0-9a-fA-F]{40}", text):
            raise UsageError(
                f"{shorten(text, 60)!r} is not an address on {self.chain.name}. One is 0x and 40 hexadecimal digits."
            )
        digits, usual = text[2:], with_checksum(text)
        if digits not in (digits.lower(), digits.upper()) and text != usual:
            raise UsageError(f"The capitals in {text} do not match its checksum, so it has a typo. Copy it again.")
        if int(text, 16) == 0:
            raise UsageError("What is sent to the zero address is lost. Give another address.")
        if token := next((one for one in self.chain.tokens if same_address(one.address, text)), None):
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
            scheme="exact", network=self.chain.id, asset=with_checksum(token.address), amount=str(transfer.units),
            pay_to=transfer.to, max_timeout_seconds=max(seconds, 1), extra=domain,
        )  # fmt: skip
        payload = ExactEvmScheme(Account.from_key(keys.evm)).create_payment_payload(terms)
        signed = payload["authorization"]
        proof = {"token": token.address, "owner": signed["from"], "nonce": signed["nonce"]}
        return Signed(payload, proof | {"valid_before": signed["validBefore"], "signed": str(int(time.time()))})

    def fee(self, owner: str, transfer: Transfer) -> int:
        self._node.require_chain()
        fee = fee_for(self._node, self._gas(owner, transfer))
        self.require(owner, self.chain.coin, fee + (0 if transfer.token.address else transfer.units), " with the fee")
        return fee

    def sign(self, keys: Keys, transfer: Transfer, fee: int) -> Signed:
        from eth_account import Account

        self._node.require_chain()
        gas = self._gas(Account.from_key(keys.evm).address, transfer)
        return sign_message(self._node, keys.evm, _message(transfer), gas, fee)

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

    def require(self, owner: str, token: Token, units: int, remark: str = "") -> None:
        if (held := self._balance(owner, token)) < units:
            has, needs = token.shown(held), token.shown(units)
            raise UsageError(f"The wallet has {has} on {self.chain.name}, and this takes {needs}{remark}. Add some.")

    def _gas(self, owner: str, transfer: Transfer) -> int:
        token = transfer.token
        if token.address and (decimals := self._node.read(token.address, _DECIMALS)) != token.decimals:
            raise UsageError(f"{token.symbol} has {decimals} decimals, not {token.decimals}. Correct config.toml.")
        self.require(owner, token, transfer.units)
        gas = gas_for(self._node, owner, message := _message(transfer))
        # Some tokens refuse by returning false, in a transaction that succeeds.
        if token.address and self._node.ask("eth_call", message.by(owner), "latest") == "0x" + word(0):
            raise UsageError(f"{token.symbol} refuses this send. Check the address and the amount.")
        return gas


def _message(transfer: Transfer) -> Message:
    if contract := transfer.token.address:
        return Message(contract, _TRANSFER + word(transfer.to) + word(transfer.units))
    return Message(transfer.to, value=transfer.units)
