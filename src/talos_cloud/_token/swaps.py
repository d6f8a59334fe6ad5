"""What has become of the swaps that were signed."""

import json
import re

import sqlalchemy as sa

from talos._wallet import evm_fate
from talos._wallet.evm_node import Block, Node
from talos._wallet.rpc import NodeRefusal
from talos_cloud._core.database import Database, Row, lock
from talos_cloud._core.log import log
from talos_cloud._core.money import usd
from talos_cloud._core.tables import buy_backs
from talos_cloud._token.events import TRANSFER, read_logs
from talos_cloud._token.market import Market

GOOD_SECONDS = 600  # After that, the router refuses a swap.


def broadcast(node: Node, raw: str) -> None:
    try:
        node.ask("eth_sendRawTransaction", raw)
    except NodeRefusal as refusal:
        if not re.search(r"already|\bknown|nonce too low", refusal.reason, re.I):
            raise


def follow(market: Market, database: Database, job: str, confirmed: Block) -> None:
    unknown = (buy_backs.c.job == job, buy_backs.c.state == "unknown")
    with database.transaction("read") as db:
        rows = db.execute(sa.select(buy_backs).where(*unknown)).all()
    for row in rows:
        if change := _fate(market, row, confirmed):
            with database.transaction() as db:
                lock(db, "token")
                this = buy_backs.c.transaction == row.transaction
                db.execute(buy_backs.update().where(*unknown, this).values(change))
            log("swap ended", job=job, transaction=row.transaction, state=change["state"], usd=usd(row.amount))


def _fate(market: Market, row: Row, confirmed: Block) -> dict[str, object] | None:
    node, proof = market.node, json.loads(row.proof)
    lapsed: dict[str, object] = {"state": "lapsed", "block": confirmed.number}
    receipt = node.ask("eth_getTransactionReceipt", row.transaction)
    if isinstance(receipt, dict) and receipt.get("blockNumber") is not None:
        block = node.quantity(receipt["blockNumber"])
        if block > confirmed.number or node.block(hex(block)).hash != receipt.get("blockHash"):
            return None
        if node.quantity(receipt.get("status")) != 1:
            return lapsed
        moves = [one for one in read_logs(node, receipt.get("logs")) if one.topics[:1] == [TRANSFER]]
        owner, dollar = proof["owner"].lower(), market.dollar.address
        spent = sum(one.numbers[0] for one in moves if (one.contract, one.address(1)) == (dollar, owner))
        bought = sum(one.numbers[0] for one in moves if (one.contract, one.address(2)) == (market.token, row.recipient))
        if not spent:
            raise node.garbled()
        return {"state": "done", "block": block, "amount": -(-spent // market.millionth), "units": str(bought)}
    head = node.block("latest")
    if confirmed.time <= row.time + GOOD_SECONDS:
        if head.time <= row.time + GOOD_SECONDS:  # It may never have left, or the node may have dropped it.
            broadcast(node, row.raw)
        return None
    if head.number < confirmed.number:
        return None
    if node.number("eth_getTransactionCount", proof["owner"], hex(head.number)) <= int(proof["nonce"]):
        return lapsed
    try:  # Nodes forget receipts, so a missing one proves nothing.
        return lapsed if evm_fate.of_send(node, proof).state == "expired" else None
    except NodeRefusal:
        return None
