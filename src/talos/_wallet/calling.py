"""Calls of the token's contracts that a person makes. No cap applies, and the agent has no way here."""

import time
from typing import NamedTuple

from talos._base.errors import TalosError
from talos._wallet import sending
from talos._wallet.evm import Evm
from talos._wallet.evm_node import with_checksum
from talos._wallet.evm_sending import Message, fee_for, gas_for, sign_message
from talos._wallet.ledger import Row
from talos._wallet.seam import ChainError, Keys, Signed, Transfer
from talos._wallet.staking import Deployment
from talos._wallet.wallet import Wallet

APPROVALS_OF_GAS = 8  # A call cannot be tried before its approval. None takes more gas than this many.


class Call(NamedTuple):
    message: Message
    fee: int  # At most.
    trial: Message  # What the node is asked to try, for the gas.


class Deposit(NamedTuple):
    approvals: list[Call]
    call: Call
    draft: Row
    doubt: str


class Caller:
    def __init__(self, wallet: Wallet, made: Deployment) -> None:
        self._wallet, self._made, self._node = wallet, made, made.node
        self._rail, self.owner = Evm(made.node.chain, 10), wallet.vault.addresses()["evm"]

    def plan(self, message: Message, trial: Message | None = None) -> Call:
        trial = trial or message
        call = Call(message, fee_for(self._node, gas_for(self._node, self.owner, trial)), trial)
        self._rail.require(self.owner, self._node.chain.coin, call.fee, " for gas")
        return call

    def plan_deposit(self, message: Message, units: int) -> Deposit:
        """The contract is allowed to take this amount and no more."""
        made, chain, contract = self._made, self._node.chain, with_checksum(message.to)
        self._rail.require(self.owner, made.asset, units)
        if made.token.number("allowance(address,address)", self.owner, contract) == units:
            approvals, call = [], self.plan(message)
        else:
            approvals = [self.plan(made.token.message("approve(address,uint256)", contract, units))]
            call = Call(message, approvals[0].fee * APPROVALS_OF_GAS, message)
            self._rail.require(self.owner, chain.coin, approvals[0].fee + call.fee, " for gas")
        return Deposit(approvals, call, *sending.draft_of(self._wallet, chain, Transfer(made.asset, contract, units)))

    def gas(self, *calls: Call) -> str:
        return f"up to {self._node.chain.coin.shown(sum(call.fee for call in calls))}"

    def deposit(self, plan: Deposit, keys: Keys) -> Row:
        for approval in plan.approvals:
            self.make(approval, keys)
        return sending.by_a_person(self._wallet, self._node.chain, plan.draft, lambda: self._sign(plan.call, keys))

    def make(self, call: Call, keys: Keys) -> str:
        """For what does no harm if it is tried again. Gives its link, once it has succeeded."""
        signed = self._sign(call, keys)
        where = self._node.chain.link(signed.transaction) or signed.transaction
        deadline = time.monotonic() + sending.WAIT_SECONDS
        try:
            self._rail.broadcast(signed)
            while time.monotonic() < deadline:
                receipt = self._node.ask("eth_getTransactionReceipt", signed.transaction)
                if isinstance(receipt, dict) and receipt.get("blockNumber") is not None:
                    if self._node.quantity(receipt.get("status")) != 1:
                        raise TalosError(f"The chain refused it ({where}), which cost only gas. Try again.")
                    return where
                time.sleep(0.5)
        except ChainError as error:
            raise ChainError(f"{error} It may still go through: see {where} before a repeat.") from None
        raise TalosError(f"The chain has not confirmed it yet. See {where} before a repeat.")

    def _sign(self, call: Call, keys: Keys) -> Signed:
        self._node.require_chain()
        return sign_message(self._node, keys.evm, call.message, gas_for(self._node, self.owner, call.trial), call.fee)
