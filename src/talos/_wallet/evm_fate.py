"""What became of an authorization or a transaction on an EVM chain.

One address often stands for many nodes, some of them behind. So whatever says that money cannot move any more is
read at one numbered, final block, which a node that is behind refuses to answer for.
"""

from collections.abc import Mapping

from talos._wallet.evm_node import HASH, Block, Node, word
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import ChainError, Fate

_STATE = "0xe94a0102"  # authorizationState(address,bytes32)
_USED = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5"  # AuthorizationUsed(address,bytes32)
_MOST_QUESTIONS = 24  # For each of the two searches behind a link.


def of_authorization(node: Node, proof: Mapping[str, str]) -> Fate:
    if _is_used(node, proof, "latest"):
        return Fate("paid", _transaction_that_used(node, proof))
    settled = node.settled_block()
    if settled.time < int(proof["valid_before"]):
        return Fate("unknown")
    try:
        used = _is_used(node, proof, hex(settled.number))
    except NodeRefusal:
        # Most nodes keep no state so far back. No later block can take the authorization, so the newest will do.
        newest = node.block("latest")
        if newest.number < settled.number:
            raise
        used = _is_used(node, proof, hex(newest.number))
    return Fate("paid", _transaction_that_used(node, proof)) if used else Fate("expired")


def of_send(node: Node, proof: Mapping[str, str]) -> Fate:
    sent = proof["transaction"]
    if (receipt := node.ask("eth_getTransactionReceipt", sent)) is None:
        return _without_receipt(node, proof)
    if not isinstance(receipt, dict) or str(receipt.get("transactionHash")).lower() != sent:
        raise node.garbled()
    if receipt.get("blockNumber") is None:
        return Fate("unknown", sent)
    status = node.quantity(receipt.get("status"))
    if status == 1:
        return Fate("paid", sent)
    # Until its block is final, a reverted transaction may yet be run again in another.
    final = status == 0 and node.quantity(receipt["blockNumber"]) <= node.settled_block().number
    return Fate("failed" if final else "unknown", sent)


def _without_receipt(node: Node, proof: Mapping[str, str]) -> Fate:
    """Nodes lose and forget receipts. It has expired only once another transaction is seen to hold its nonce."""
    sent, owner, nonce = proof["transaction"], proof["owner"], int(proof["nonce"])

    def taken(block: int) -> bool:
        return node.number("eth_getTransactionCount", owner, hex(block)) > nonce

    low, high = int(proof["block"]), node.settled_block().number
    if high <= low or not taken(high):
        return Fate("unknown", sent)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if taken(middle) else (middle, high)
    block = node.ask("eth_getBlockByNumber", hex(high), True)
    listed = block.get("transactions") if isinstance(block, dict) else None
    for one in listed if isinstance(listed, list) else ():
        ours = isinstance(one, dict) and str(one.get("from")).lower() == owner.lower()
        if ours and node.quantity(one.get("nonce")) == nonce and node.quantity(one.get("hash")) != int(sent, 16):
            return Fate("expired")
    return Fate("unknown", sent)


def _is_used(node: Node, proof: Mapping[str, str], block: str) -> bool:
    state = node.read(proof["token"], _STATE + word(proof["owner"]) + word(proof["nonce"]), block)
    if state > 1:
        raise node.garbled()
    return state == 1


def _transaction_that_used(node: Node, proof: Mapping[str, str]) -> str:
    """Best effort: nodes search only so many blocks at a time, and each has its own limit."""
    topics = [_USED, "0x" + word(proof["owner"]), proof["nonce"]]
    try:
        newest = node.block("latest")
        start, span = _block_before(node, newest, int(proof["signed"]) - 60), 2000
        for _ in range(_MOST_QUESTIONS):
            if start > newest.number:
                break
            end = min(start + span - 1, newest.number)
            wanted = {"address": proof["token"], "topics": topics, "fromBlock": hex(start), "toBlock": hex(end)}
            try:
                logs = node.ask("eth_getLogs", wanted)
            except ChainError:
                if span < 10:
                    raise
                span //= 4
                continue
            for log in logs if isinstance(logs, list) else ():
                if isinstance(log, dict) and HASH.fullmatch(found := str(log.get("transactionHash"))):
                    return found
            start = end + 1
    except ChainError:
        pass
    return ""


def _block_before(node: Node, newest: Block, time: int) -> int:
    """The number of a block from shortly before this time."""
    low, high, step = 0, newest.number, 64
    for _ in range(_MOST_QUESTIONS):
        if high - low <= 64:
            break
        guess = max(high - step, (low + high) // 2)
        low, high = (guess, high) if node.block(hex(guess)).time < time else (low, guess)
        step *= 8
    return low
