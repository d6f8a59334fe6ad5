"""What became of a signed Solana transaction.

Its id is the fee payer's signature, which a buyer never sees. So it is found by its message's hash, among the
transactions of the account that pays.
"""

import hashlib
from collections.abc import Mapping

from solders.message import Message, MessageV0, to_bytes_versioned
from solders.pubkey import Pubkey

from talos._wallet.seam import Fate
from talos._wallet.solana_node import PAGE, Listed, Node, Recent

_SPARE_BLOCKS = 10  # Nothing should hang on whether the last valid height itself still counts.
_MOST_PAGES, _MOST_READ = 10, 200


def proof_of(message: MessageV0, source: Pubkey, recent: Recent) -> dict[str, str]:
    return {
        "message": _digest(message),
        "account": str(source),
        "slot": str(recent.slot),
        "last_height": str(recent.last_height),
    }


def find_fate(node: Node, proof: Mapping[str, str]) -> Fate:
    try:
        digest, account, first = proof["message"], proof["account"], int(proof["slot"])
        last_height = int(proof["last_height"]) + _SPARE_BLOCKS
    except (KeyError, ValueError):
        return Fate("unknown")
    # The clock is read before the search, or the payment could land between the two.
    tip = node.finalized()
    blocks_since = tip.block_height - last_height
    listed, complete = _since(node, account, first, tip.absolute_slot)
    if blocks_since > 0:  # Each of those blocks took at least one slot.
        listed = [entry for entry in listed if entry.slot <= tip.absolute_slot - blocks_since]
    for entry in listed[::-1][:_MOST_READ]:
        if not (transaction := node.transaction(entry.signature)):
            complete = False
        elif _digest(transaction.message) == digest:
            if entry.err is None:
                return Fate("paid", entry.signature)
            # Until the failure is final, it could yet succeed on another fork.
            return Fate("failed", entry.signature) if entry.confirmation_status == "finalized" else Fate("unknown")
    over = blocks_since > 0 and complete and len(listed) <= _MOST_READ and node.first_slot() <= first
    return Fate("expired" if over else "unknown")


def _since(node: Node, account: str, first: int, reached: int) -> tuple[list[Listed], bool]:
    """The account's transactions from slot `first` on, newest first, and whether those are all."""
    listed: list[Listed] = []
    for _ in range(_MOST_PAGES):
        page = node.history(account, reached, listed[-1].signature if listed else None)
        listed += [entry for entry in page if entry.slot >= first]
        if len(page) < PAGE or page[-1].slot < first:
            return listed, True
    return listed, False


def _digest(message: Message | MessageV0) -> str:
    return hashlib.sha256(to_bytes_versioned(message)).hexdigest()
