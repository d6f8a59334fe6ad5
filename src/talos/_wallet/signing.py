"""The one way to a signature: reserve under the lock, sign, write it down. Only then may it leave this process."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from talos._base.errors import TalosError
from talos._wallet.ledger import Row
from talos._wallet.limits import NotPaid, Seller, require_allowed, why_ask
from talos._wallet.seam import Chain, Signed, Transfer
from talos._wallet.wallet import Wallet


class AskAgain(Exception):
    """There is a reason to ask that the user has not seen."""


def fingerprint(thing: str) -> str:
    return hashlib.sha256(thing.encode(errors="surrogatepass")).hexdigest()[:32]


def row_for(chain: Chain, transfer: Transfer, kind: Literal["x402", "send"], thing: str) -> Row:
    token = transfer.token
    return Row(
        id="", at=0, state="reserved", kind=kind, by="agent", thing=fingerprint(thing),
        network=chain.id, token=token.symbol, asset=token.address, decimals=token.decimals, units=str(transfer.units),
        millionths=None if token.worth is None else token.cost(transfer.units), to=transfer.to,
    )  # fmt: skip


def sign_once(
    wallet: Wallet, draft: Row, seller: Seller | None, asked: str, sign: Callable[[], Signed]
) -> tuple[Row, Signed]:
    """`asked` is the reason on the card that the user said yes to, if there was one."""
    with wallet.ledger.held() as book:
        if draft.by == "agent":
            policy = wallet.policy()
            require_allowed(policy, book, draft, seller)
            if why_ask(policy, book, draft, seller) not in ("", asked):
                raise AskAgain
        row = book.add(replace(draft, id=os.urandom(8).hex(), at=time.time()))
    try:
        signed = sign()
    except BaseException:
        with contextlib.suppress(TalosError):  # It lapses by itself.
            wallet.ledger.update(row, "reserved", state="released")
        raise
    with wallet.ledger.held() as book:
        if book.rows.get(row.id) != row:
            raise NotPaid("signing took so long that its place under the caps was given up")
        new = replace(row, state="unknown", proof=signed.proof, transaction=signed.transaction)
        # A send that never reached its node, made again, can be the very same transaction. It stays one payment.
        twin = next((one for one in book.payments if one.state == "unknown" and _same_signature(one, new)), None)
        row = book.add(replace(new, id=twin.id) if twin else new)
        if twin:
            book.add(replace(new, state="released"))
    return row, signed


def never_sent(wallet: Wallet, row: Row) -> None:
    """Gives the money back to the caps, unless the same signature has left before."""
    with contextlib.suppress(TalosError):
        if not any(_same_signature(one, row) for one in wallet.ledger.read().rows.values()):
            wallet.ledger.update(row, "unknown", state="failed")


def _same_signature(one: Row, other: Row) -> bool:
    return one.id != other.id and one.kind == other.kind == "send" and one.transaction == other.transaction
