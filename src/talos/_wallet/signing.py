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


def row_for(chain: Chain, transfer: Transfer, kind: Literal["x402", "send"], thing: str) -> Row:
    token = transfer.token
    return Row(
        id="", at=0, state="reserved", kind=kind, by="agent",
        thing=hashlib.sha256(thing.encode(errors="surrogatepass")).hexdigest()[:32],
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
        row = book.add(replace(row, state="unknown", proof=signed.proof, transaction=signed.transaction))
        # A send that never reached its node, made again, can be the very same transaction.
        for twin in [one for one in book.payments if one.state == "unknown" and _same_signature(one, row)]:
            book.add(replace(twin, state="released"))
    return row, signed


def _same_signature(one: Row, other: Row) -> bool:
    return one.id != other.id and one.kind == other.kind == "send" and one.transaction == other.transaction
