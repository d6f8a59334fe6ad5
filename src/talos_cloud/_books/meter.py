"""One replica's holds: taking them, settling them, and clearing up after crashes."""

import asyncio
import contextlib
import functools
import time
from collections.abc import AsyncIterator
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy.exc import SQLAlchemyError

from talos_cloud._books import holds
from talos_cloud._books.holds import Need, Used
from talos_cloud._core.clock import now
from talos_cloud._core.database import Database, new_id
from talos_cloud._core.log import log, log_failure
from talos_cloud._core.metrics import CHARGED, TOKENS
from talos_cloud._core.money import DOLLAR, shown
from talos_cloud._core.refusal import Refused

PATIENCE_SECONDS = 5  # For credit that other requests hold, since they mostly use a small part of it.


class Hold(NamedTuple):
    name: str
    payer: str
    account: str
    workload: str | None = None
    amount: int = 0


class Meter:
    def __init__(self, database: Database, margin: Decimal, lease_seconds: int) -> None:
        self._database, self.margin, self._lease = database, margin, lease_seconds
        self.replica = new_id("replica")
        self._open: set[str] = set()
        self._unsettled: dict[Hold, Used] = {}

    def price(self, cost: Decimal) -> int:
        return holds.with_margin(cost, self.margin)

    @contextlib.asynccontextmanager
    async def holding(self, payer: str, account: str, need: Need, workload: str | None = None) -> AsyncIterator[Hold]:
        """What has not been settled by the end is let go."""
        hold = Hold(new_id("use"), payer, account, workload)
        self._open.add(hold.name)
        try:
            hold = hold._replace(amount=await self._take(hold, need))
            try:
                yield hold
            finally:
                if hold.name in self._open and hold not in self._unsettled:
                    with contextlib.suppress(SQLAlchemyError):  # Then the sweep does it.
                        await self._database.run("fleeting", lambda db: holds.release(db, hold.name))
        finally:
            if hold not in self._unsettled:
                self._open.discard(hold.name)

    async def _take(self, hold: Hold, need: Need) -> int:
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
        while True:
            last = time.monotonic() > deadline
            taken = await self._database.run(
                "fleeting", functools.partial(holds.take, name=hold.name, payer=hold.payer, need=need,
                                              replica=self.replica, make_do=last)
            )  # fmt: skip
            if taken.amount is not None:
                return taken.amount
            needs = f"This request needs {shown(need.least)} to start, and your credit is {shown(taken.balance)}"
            if taken.balance < need.least:
                raise Refused(402, f"{needs}. Top it up on your usage page.")
            if last:
                busy = f"{needs}, which requests under way are holding. Let them end, or top it up."
                raise Refused(402, busy, "credit_held", wait=1)
            await asyncio.sleep(pause := min(pause * 1.5, 0.4))

    def hand_over(self, hold: Hold) -> None:
        """It has been made to outlast its request, and is somebody else's to settle."""
        self._open.discard(hold.name)

    async def settle(self, hold: Hold, used: Used) -> int:
        """Gives the charge. While the database is away, that is what will be charged when it is back."""
        self._unsettled[hold] = used = used._replace(workload=hold.workload)
        try:
            charge = await self._database.write(holds.settle, hold.name, hold.payer, hold.account, used, self.margin)
        except SQLAlchemyError as error:
            due = self.price(used.cost)
            log_failure("charge put off", error, hold=hold.name, account=hold.account, usd=due / DOLLAR)
            return due
        self._open.discard(hold.name)
        if self._unsettled.pop(hold, None):
            record(hold, used, charge)
        return charge

    async def report_alive(self) -> None:
        await self._database.write(holds.report_alive, self.replica)

    async def sweep(self, alone: bool = False) -> None:
        """`alone` says that no other replica can be running."""
        for hold, used in list(self._unsettled.items()):
            if hold in self._unsettled:  # Its request may have settled it meanwhile.
                await self.settle(hold, used)
        await self._database.write(holds.forget_replicas, now() + 10**9 if alone else now() - self._lease)
        for name in await self._database.read(holds.to_look_at, self.replica):
            if name not in self._open and (amount := await self._database.write(holds.release_abandoned, name)):
                log("hold released", "warning", hold=name, usd=amount / DOLLAR)

    async def leave(self) -> None:
        await self.sweep()
        await self._database.write(holds.forget_replicas, 0, self.replica)


def record(hold: Hold, used: Used, charge: int) -> None:
    CHARGED.labels(used.kind, used.label).inc(charge / DOLLAR)
    TOKENS.labels(used.label, "input").inc(used.usage.input)
    TOKENS.labels(used.label, "output").inc(used.usage.output)
    counts = {"input": used.usage.input, "output": used.usage.output, "estimated": used.estimated}
    log("charge", "info", account=hold.account, kind=used.kind, model=used.label, usd=charge / DOLLAR, **counts)
