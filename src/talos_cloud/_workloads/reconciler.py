"""Makes the engine's containers match the database. One replica does it at a time."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base.waiting import within
from talos_cloud._core.clock import now
from talos_cloud._core.database import Database, Row, fact, lock, set_fact
from talos_cloud._core.log import log, log_failure
from talos_cloud._core.metrics import AWAKE, UPKEEP_FAULTS
from talos_cloud._core.tables import replicas, workloads
from talos_cloud._engines.seam import Container, Engine, EngineError
from talos_cloud._workloads import billing, rows, steps
from talos_cloud._workloads.moves import Rules

_LEADER = "reconciler"
_PREPARING_SECONDS = 60
_STORAGE_SECONDS = 3600
_AT_ONCE = 16


class Reconciler:
    def __init__(self, database: Database, engine: Engine, rules: Rules, replica: str) -> None:
        self._database, self._engine, self._rules, self._replica = database, engine, rules, replica
        self._busy: dict[str, asyncio.Task[None]] = {}
        self._news, self._turns = asyncio.Event(), asyncio.Semaphore(_AT_ONCE)
        self._prepared = -1e9
        self.problem = ""  # Why the engine does not answer, for the operator.

    def nudge(self) -> None:
        self._news.set()

    async def round(self) -> None:
        """One look at everything, and then a rest of a second at most."""
        self._news.clear()
        try:
            pause = await self._look() if await self._leads() else 1
            self.problem = ""
        except EngineError as error:
            if str(error) != self.problem:
                log("engine failed", "error", why=str(error))
            UPKEEP_FAULTS.labels("engine").inc()
            self.problem, pause = str(error), 3
        except Exception:
            await asyncio.sleep(1)
            raise
        with contextlib.suppress(TimeoutError):
            await within(self._news.wait(), pause)

    async def bill_storage(self) -> None:
        every = min(_STORAGE_SECONDS, 12 * self._rules.hosting.billing_seconds)
        for workload in await self._database.read(billing.storing, now() - every):
            await self._database.write(billing.bill_storage, workload)

    async def _leads(self) -> bool:
        leader = await self._database.read(_living_leader) or await self._database.write(_take_lead, self._replica)
        if leader != self._replica:
            AWAKE.set(0)
        return leader == self._replica

    async def _look(self) -> float:
        if thorough := time.monotonic() - self._prepared > _PREPARING_SECONDS:
            await self._engine.prepare()
            self._prepared = time.monotonic()
        busy = set(self._busy)  # What the engine lists of these may be out of date by the time it answers.
        active = await self._database.read(_active, now() - self._rules.hosting.idle_seconds)
        listing = thorough or any(row.phase != "down" for row in active)
        containers = {one.workload: one for one in await self._engine.containers()} if listing else {}
        AWAKE.set(sum(row.phase == "up" for row in active))
        for row in active:
            container = containers.pop(row.id, None)
            if row.id not in busy and self._rules.next_move(row, container, now()).name != "none":
                self._begin(row.id, self._move(row.id, container))
        for stray in containers.keys() - busy:
            self._begin(stray, self._engine.remove(stray))
        return 0.2 if any(row.phase == "up" and not row.address and now() - row.began < 20 for row in active) else 1

    def _begin(self, workload: str, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except EngineError as error:
                log("engine failed", "error", workload=workload, why=str(error))
                await asyncio.sleep(1)
            except Exception as error:
                log_failure("upkeep failed", error, job="workloads", workload=workload)
                await asyncio.sleep(1)
            finally:
                del self._busy[workload]
                self.nudge()

        self._busy[workload] = asyncio.create_task(guarded())

    async def _move(self, workload: str, container: Container | None) -> None:
        move, launch = await self._database.write(steps.take, self._rules, workload, container)
        if move.name not in ("none", "meet", "bill", "remove"):
            log("workload", workload=workload, move=move.name)
        if launch:
            async with self._turns:
                await self._engine.start(launch)
        elif move.name == "remove":
            await self._engine.remove(workload)
            await asyncio.sleep(0.2 * (container is not None and container.leaving))
        elif move.name == "erase":
            await self._engine.erase(workload)
            await self._database.write(steps.forget, workload)

    async def close(self) -> None:
        """Containers go on. Whoever leads next takes up what was under way."""
        for task in (tasks := list(self._busy.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _living_leader(db: Connection) -> str | None:
    leader: str | None = db.scalar(sa.select(replicas.c.id).where(replicas.c.id == (fact(db, _LEADER) or "")))
    return leader


def _take_lead(db: Connection, replica: str) -> str:
    lock(db, f"fact {_LEADER}")
    return _living_leader(db) or set_fact(db, _LEADER, replica)


def _active(db: Connection, visited_since: int) -> Sequence[Row]:
    needed = (workloads.c.kind != "app") | (workloads.c.visited > visited_since)
    active = (workloads.c.phase != "down") | (workloads.c.wish == "delete") | ((workloads.c.wish == "run") & needed)
    return db.execute(rows.ALL.where(active)).all()
