"""A plain transfer to an address."""

import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from talos._base.errors import UsageError
from talos._base.words import suggestion
from talos._wallet.chains import token_of
from talos._wallet.ledger import Row
from talos._wallet.limits import doubt
from talos._wallet.money import format_dollars, parse_units
from talos._wallet.rails import rail_of
from talos._wallet.seam import Chain, ChainError, Keys, Signed, Transfer
from talos._wallet.signing import row_for, sign_once
from talos._wallet.wallet import Wallet

WAIT_SECONDS = 45.0


class Send(NamedTuple):
    chain: Chain
    transfer: Transfer
    fee: int  # At most, in the chain's coin.
    words: str
    doubt: str  # Set if the same send was made before, and nobody heard how it ended.
    draft: Row


class NotBroadcast(ChainError):
    """It is signed and in the ledger. Whether the node took it is unknown."""

    def __init__(self, cause: ChainError, row: Row) -> None:
        super().__init__(f"{cause} The send may still go through: see `talos wallet ledger` before a repeat.")
        self.row = row


def plan_send(wallet: Wallet, network: str, token: str, to: str, amount: str) -> Send:
    """Asks the chain whether it can be done, and signs nothing."""
    chains, policy = wallet.chains(), wallet.policy()
    if not chains.is_on(chain := chains.named(network)):
        raise UsageError(f"{chain.name} is switched off. `talos wallet chains` shows how to switch it on.")
    rail, asset, owner = rail_of(chain), token_of(chain, token), wallet.vault.addresses()[chain.family]
    try:
        receiver = rail.address(policy.saved(to) or to.strip())
    except UsageError as error:
        raise UsageError(f"{error}{suggestion(to, list(policy.addresses))}") from None
    transfer = Transfer(asset, receiver, parse_units(amount, asset.decimals))
    if not transfer.units:
        raise UsageError("The amount is 0. Give one above that.")
    if transfer.to == owner:
        raise UsageError(f"{transfer.to} is the wallet's own address. Give the receiver's.")
    if (held := rail.balance(owner, asset)) < transfer.units:
        raise UsageError(f"The wallet holds {asset.shown(held)} on {chain.name}. Send no more.")
    fee = rail.fee(owner, transfer)
    draft, in_doubt = draft_of(wallet, chain, transfer)
    worth = "" if draft.millionths is None else f" (${format_dollars(draft.millionths)})"
    name = policy.name_of(transfer.to)
    words = (
        f"Send {asset.shown(transfer.units)}{worth} on {chain.name} to {transfer.to}"
        f" ({f'saved as {name}' if name else 'not a saved address'}), for a fee of up to {chain.coin.shown(fee)}"
    )
    return Send(chain, transfer, fee, words, in_doubt, draft)


def draft_of(wallet: Wallet, chain: Chain, transfer: Transfer) -> tuple[Row, str]:
    """Its row for the ledger, and why it may be a repeat."""
    draft = row_for(chain, transfer, "send", f"{chain.id} {transfer.token.address} {transfer.to} {transfer.units}")
    wallet.settle()
    earlier = wallet.ledger.read().in_doubt(draft)
    return draft, doubt(earlier) if earlier else ""


def by_a_person(wallet: Wallet, chain: Chain, draft: Row, signer: Callable[[], Signed]) -> Row:
    """They have confirmed it. No cap applies."""
    row, signed = sign_once(wallet, replace(draft, by="person"), None, "", signer)
    row = broadcast(wallet, chain, row, signed)
    return wallet.ledger.update(row, delivered=row.state == "paid")


def send(wallet: Wallet, plan: Send, keys: Keys) -> Row:
    return by_a_person(wallet, plan.chain, plan.draft, lambda: sign(plan, keys))


def sign(plan: Send, keys: Keys) -> Signed:
    return rail_of(plan.chain).sign(keys, plan.transfer, plan.fee)


def broadcast(wallet: Wallet, chain: Chain, row: Row, signed: Signed) -> Row:
    """Hands it to the node once, and waits a while for the chain."""
    row = wallet.ledger.update(row, "unknown", link=chain.link(row.transaction))
    try:
        rail_of(chain).broadcast(signed)
    except ChainError as error:
        raise NotBroadcast(error, row) from None
    deadline = time.monotonic() + WAIT_SECONDS
    while (row := wallet.settled(row)).state == "unknown" and time.monotonic() < deadline:
        time.sleep(0.5)
    return row
