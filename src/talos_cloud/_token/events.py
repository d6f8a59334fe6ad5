"""The contracts' events, from a node's logs."""

import functools
import re
from typing import Any, Literal, NamedTuple

from talos._wallet.evm_contract import topic
from talos._wallet.evm_node import HASH, Node, word
from talos._wallet.staking import DEAD
from talos_cloud._token.market import Market

Kind = Literal["minted", "burned", "paid", "swept", "staked", "leaving", "withdrawn"]
TRANSFER = topic("Transfer(address,address,uint256)")
# Each has one indexed address, and then these numbers.
_OURS: dict[str, tuple[Kind, tuple[str, ...]]] = {
    topic("Paid(address,uint256,uint256)"): ("paid", ("serial", "units")),
    topic("Burned(address,uint256,uint256)"): ("swept", ("serial", "units")),
    topic("Staked(address,uint256,uint256,uint256)"): ("staked", ("serial", "stake", "units")),
    topic("Leaving(address,uint256,uint256,uint256)"): ("leaving", ("serial", "stake", "until")),
    topic("Withdrawn(address,uint256,uint256,uint256,uint256)"): ("withdrawn", ("serial", "stake", "units", "penalty")),
}


class Log(NamedTuple):
    block: int
    position: int
    block_hash: str
    transaction: str
    contract: str
    topics: list[str]
    numbers: list[int]

    def address(self, at: int) -> str:
        return "0x" + self.topics[at][-40:]


class Event(NamedTuple):
    block: int
    position: int
    transaction: str
    time: int
    contract: str
    kind: Kind
    address: str
    units: int = 0
    serial: int | None = None
    stake: int | None = None
    until: int | None = None


def read_logs(node: Node, listed: object) -> list[Log]:
    def one(raw: dict[str, Any]) -> Log:
        hashes, data = [raw["blockHash"], raw["transactionHash"], *raw["topics"]], raw["data"]
        if not all(map(HASH.fullmatch, hashes)) or not re.fullmatch("0x[0-9a-fA-F]*", data):
            raise ValueError
        block_hash, transaction, *topics = map(str.lower, hashes)
        numbers = [int(data[at : at + 64], 16) for at in range(2, len(data), 64)]
        place = node.quantity(raw["blockNumber"]), node.quantity(raw["logIndex"])
        return Log(*place, block_hash, transaction, raw["address"].lower(), topics, numbers)

    try:
        if isinstance(listed, list):
            return [one(raw) for raw in listed if not raw.get("removed")]
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    raise node.garbled()


def logs_between(market: Market, first: int, last: int) -> list[Log]:
    filters = (
        {"address": [market.till, market.staking]},
        {"address": market.token, "topics": [TRANSFER, "0x" + word(0)]},
        {"address": market.token, "topics": [TRANSFER, None, "0x" + word(DEAD)]},
    )
    span, node = {"fromBlock": hex(first), "toBlock": hex(last)}, market.node
    found = [log for one in filters for log in read_logs(node, node.ask("eth_getLogs", one | span))]
    if not all(first <= log.block <= last for log in found):
        raise node.garbled()
    return sorted({log[:2]: log for log in found}.values())


def events_of(market: Market, logs: list[Log]) -> list[Event] | None:
    """None if a log is from a block that is no longer in the chain."""
    block_at, found = functools.cache(lambda number: market.node.block(hex(number))), []
    for log in logs:
        if log.contract == market.token and not any(log.numbers):
            continue
        if (block := block_at(log.block)).hash != log.block_hash:
            return None
        try:
            found.append(_event(market, log, block.time))
        except (IndexError, KeyError, ValueError):
            raise market.node.garbled() from None
    return found


def _event(market: Market, log: Log, time: int) -> Event:
    made = functools.partial(Event, log.block, log.position, log.transaction, time, log.contract)
    if log.contract == market.token:
        source, target = log.address(1), log.address(2)
        return made("burned", source, log.numbers[0]) if target == DEAD else made("minted", target, log.numbers[0])
    kind, fields = _OURS[log.topics[0]]
    if log.contract != (market.till if kind in ("paid", "swept") else market.staking):
        raise ValueError
    values = dict(zip(fields, log.numbers, strict=True))
    until = time if kind == "withdrawn" else values.get("until")
    return made(kind, log.address(1), values.get("units", 0), values["serial"], values.get("stake"), until)
