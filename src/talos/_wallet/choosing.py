"""Which of a seller's offers to take."""

import contextlib
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._wallet.chains import Chains
from talos._wallet.ledger import Row
from talos._wallet.limits import NotPaid, Seller, require_allowed, require_open
from talos._wallet.money import format_dollars, format_units
from talos._wallet.rails import rail_of
from talos._wallet.seam import Chain, ChainError, Keys, Signed, Transfer, same_address
from talos._wallet.signing import row_for
from talos._wallet.wallet import Wallet
from talos._wallet.x402 import Offer, Terms, quoted

_BALANCE_SECONDS = 5
_MOST_REASONS = 4


class Deal(NamedTuple):
    offer: Offer
    chain: Chain
    transfer: Transfer
    draft: Row

    @property
    def price(self) -> str:
        amount = self.transfer.token.shown(self.transfer.units)
        return f"${format_dollars(self.draft.millionths or 0)} ({amount} on {self.chain.name})"

    def sign(self, keys: Keys) -> Signed:
        return rail_of(self.chain).authorize(keys, self.transfer, self.offer.extra, self.offer.seconds)


def choose(wallet: Wallet, terms: Terms, seller: Seller, thing: str) -> Deal:
    """The first that the wallet may pay and holds enough for, preferred networks first."""
    if not wallet.vault.exists:
        raise NotPaid("the site wants payment by x402, and there is no wallet (`talos wallet create` makes one)")
    require_open(policy := wallet.policy(), seller)
    wallet.settle()
    chains, book, reasons, deals = wallet.chains(), wallet.ledger.read(), list[str](), list[Deal]()
    for offer in terms.offers:
        try:
            deal = _understood(chains, offer, thing)
            require_allowed(policy, book, deal.draft, seller)
            deals.append(deal)
        except NotPaid as reason:
            reasons.append(str(reason))
    order = [chain.id for name in policy.preferred_networks if (chain := chains.find(name))]
    deals.sort(key=lambda deal: order.index(deal.chain.id) if deal.chain.id in order else len(order))
    balances = _Balances(wallet)
    for deal in deals:
        if (held := balances.of(deal)) is not None and held >= deal.transfer.units:
            return deal
        if held is not None:
            token = deal.transfer.token
            reasons.insert(0, f"it costs {deal.price}, and the wallet holds {format_units(held, token.decimals)} there")
    # A node that is down need not stop a purchase: a signature for money that is not there moves none.
    if unchecked := [deal for deal in deals if balances.of(deal) is None]:
        return unchecked[0]
    raise NotPaid(
        "; ".join(list(dict.fromkeys(reasons))[:_MOST_REASONS]) or "the site wants payment and makes no offer"
    )


def _understood(chains: Chains, offer: Offer, thing: str) -> Deal:
    method = offer.extra.get("assetTransferMethod") or "eip3009"
    if offer.scheme != "exact" or method != "eip3009":
        raise NotPaid(f"the wallet cannot pay by {quoted(method if offer.scheme == 'exact' else offer.scheme)}")
    if (chain := chains.find(offer.network)) is None:
        raise NotPaid(f"the wallet does not know the network {quoted(offer.network)}")
    if not chains.is_on(chain):
        raise NotPaid(f"{chain.name} is switched off in the wallet")
    token = next((one for one in chain.payable if same_address(one.address, offer.asset)), None)
    if token is None:
        raise NotPaid(
            f"the wallet's table has no payable token {quoted(offer.asset)} on {chain.name}"
            if chain.payable
            else f"{chain.name} has no payable token"
        )
    if offer.units is None:
        raise NotPaid("the site's price is not a whole number above 0")
    rail = rail_of(chain)  # A missing library is not the site's fault.
    with contextlib.suppress(UsageError):
        transfer = Transfer(token, rail.address(offer.pay_to), offer.units)
        return Deal(offer, chain, transfer, row_for(chain, transfer, "x402", thing))
    raise NotPaid(f"the site's address {quoted(offer.pay_to)} is not one that can be paid on {chain.name}")


class _Balances:
    """Each is asked for once. None if the node does not tell."""

    def __init__(self, wallet: Wallet) -> None:
        self._owners, self._known = wallet.vault.addresses(), dict[tuple[str, str], int | None]()

    def of(self, deal: Deal) -> int | None:
        chain, token = deal.chain, deal.transfer.token
        if (key := (chain.id, token.address)) not in self._known:
            try:
                self._known[key] = rail_of(chain, _BALANCE_SECONDS).balance(self._owners[chain.family], token)
            except ChainError:
                self._known[key] = None
        return self._known[key]
