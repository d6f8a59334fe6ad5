"""Keeps the confirmed events in the database. They and the mark of how far they go are stored together."""

import bisect
import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base.errors import TalosError
from talos._wallet.evm_contract import Contract, NoAnswer
from talos._wallet.evm_node import Block
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import ChainError
from talos_cloud._core.database import Database, Row, fact, lock, set_fact
from talos_cloud._core.log import log
from talos_cloud._core.tables import buy_backs, token_dues, token_events, token_marks
from talos_cloud._token import dues, rewards
from talos_cloud._token.events import Event, events_of, logs_between
from talos_cloud._token.market import Market

_MARKS_KEPT = 2000


class Index:
    def __init__(self, market: Market, database: Database) -> None:
        self._market, self._database = market, database
        self._span = market.settings.log_blocks

    def advance(self, confirmed: Block) -> Literal["again", "wait", "whole"]:
        """One step. The index is whole once it is at that block or beyond."""
        node = self._market.node
        with self._database.transaction() as db:
            self._adopt(db)
            mark = last_mark(db)
        if mark and mark.block > node.number("eth_blockNumber"):
            return "wait"
        if mark and not self._stands(mark):
            self._undo(mark)
            return "again"
        if mark and mark.block >= confirmed.number:
            return "whole"
        if (first := mark.block + 1 if mark else self._market.settings.first_block) > confirmed.number:
            return "wait"
        last, events = self._read(first, confirmed.number)
        counts = self._counts(last) if last.number == confirmed.number else {}
        # The same hashes before and after mean that all of it was read from one chain.
        if events is None or node.block(hex(last.number)).hash != last.hash or (mark and not self._stands(mark)):
            return "wait"
        with self._database.transaction() as db:
            lock(db, "token")
            if last_mark(db) != mark:  # Another replica was quicker.
                return "again"
            missed = self._first_missed(db, events, counts)
            if missed is None:
                self._store(db, events, last)
            else:
                _forget(db, missed)
        if missed is not None:
            raise TalosError("Some events are missing, so they will be read again. Check first_block and the node.")
        return "again"

    def _stands(self, mark: Row) -> bool:
        return bool(self._market.node.block(hex(mark.block)).hash == mark.hash)

    def _read(self, first: int, most: int) -> tuple[Block, list[Event] | None]:
        """Nodes limit the blocks or the logs of one question, and the questions in a row, each in its own words."""
        while True:
            last = self._market.node.block(hex(min(first + self._span - 1, most)))
            try:
                events = events_of(self._market, logs_between(self._market, first, last.number))
            except ChainError:
                if last.number == first:
                    raise
                self._span = (last.number - first + 1) // 2
                continue
            self._span = min(self._span + self._span // 8 + 1, self._market.settings.log_blocks)
            return last, events

    def _counts(self, block: Block) -> dict[str, int]:
        """How many events each contract had made, if it existed and the node still has that block's state."""
        found = {}
        for address in (self._market.till, self._market.staking):
            with contextlib.suppress(NodeRefusal, NoAnswer):
                found[address] = Contract(self._market.node, address, block).number("serial()")
        return found

    def _adopt(self, db: Connection) -> None:
        """Amounts that wait must not be priced as another token, nor stakes be forgotten."""
        market = self._market
        lock(db, "token")
        ours = f"{market.token} with stakes at {market.staking} on {market.chain.id}"
        if (known := set_fact(db, "token", ours, replace=False)) != ours:
            raise TalosError(f"This database has served the token {known}, and cannot change. Correct [token].")
        if fact(db, "token index") != (source := f"{market.till} {market.settings.first_block}"):
            set_fact(db, "token index", source)
            _forget(db, 0)

    def _undo(self, newest: Row) -> None:
        """The chain has taken back blocks that had their confirmations."""
        with self._database.transaction("read") as db:
            marks = db.execute(sa.select(token_marks).order_by(token_marks.c.block)).all()
        standing = bisect.bisect_left(marks, True, key=lambda mark: not self._stands(mark))
        first = marks[standing - 1].block + 1 if standing else self._market.settings.first_block
        with self._database.transaction() as db:
            lock(db, "token")
            if last_mark(db) == newest and standing < len(marks):
                db.execute(token_dues.update().where(token_dues.c.block >= first).values(stands=False))
                db.execute(buy_backs.update().where(buy_backs.c.block >= first).values(state="unknown"))
                _forget(db, first)
                log("reorganised", "warning", first_block=first)

    def _first_missed(self, db: Connection, events: Sequence[Event], counts: dict[str, int]) -> int | None:
        """A node that is behind may answer with too few logs. Gives the block from which to read again."""
        for contract in (self._market.till, self._market.staking):
            serials = [one.serial for one in events if one.contract == contract]
            ours = sa.select(token_events).where(token_events.c.contract == contract)
            before = db.execute(ours.order_by(token_events.c.serial.desc()).limit(1)).first()
            known = before.serial if before else 0
            newest = known + len(serials)
            if serials != list(range(known + 1, newest + 1)) or counts.get(contract, 0) > newest:
                return int(before.block) if before else 0
        return None

    def _store(self, db: Connection, events: Sequence[Event], last: Block) -> None:
        if events:
            db.execute(token_events.insert(), [one._asdict() | {"units": str(one.units)} for one in events])
        alike = Counter[str]()
        for one in events:
            if one.kind == "paid":  # Its place in a block changes in a reorganisation, and all this does not.
                alike[name := f"token:{one.transaction}:{one.address}:{one.units}"] += 1
                key = f"{name}:{alike[name]}"
                label = f"{self._market.deployment.asset.shown(one.units)} in {one.transaction[:10]}…"
                dues.add(db, dues.Due(key, "token", label, one.address, one.units, one.time, one.block))
        db.execute(token_marks.insert().values(block=last.number, hash=last.hash, time=last.time))
        oldest = sa.select(token_marks.c.block).order_by(token_marks.c.block.desc()).offset(_MARKS_KEPT).limit(1)
        db.execute(token_marks.delete().where(token_marks.c.block <= oldest.scalar_subquery()))


def last_mark(db: Connection) -> Row | None:
    return db.execute(sa.select(token_marks).order_by(token_marks.c.block.desc()).limit(1)).first()


def _forget(db: Connection, first: int) -> None:
    """Back to the last mark before that block."""
    db.execute(token_marks.delete().where(token_marks.c.block >= first))
    mark = last_mark(db)
    db.execute(token_events.delete().where(token_events.c.block > (mark.block if mark else -1)))
    rewards.go_back(db, mark.time if mark else 0)
