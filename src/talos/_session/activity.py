"""What a session is busy with: one thing at a time, which an interrupt ends along with all that was about to start."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

from talos._base.errors import InterruptError, UsageError
from talos._base.waiting import cancel_once

T = TypeVar("T")


class Activity:
    def __init__(self) -> None:
        self.on_rest: Callable[[], None] = lambda: None
        self.interrupts = 0  # So far. What waits notes it first, and does not start if it has grown.
        self._work: asyncio.Task[Any] | None = None  # What an interrupt cancels.
        self._whole: asyncio.Task[Any] | None = None  # That, and what must follow it.
        self._follow_up: asyncio.Task[None] | None = None
        self._preparing: set[asyncio.Future[Any]] = set()  # On the way to a run.
        self._starting = asyncio.Lock()

    @property
    def busy(self) -> bool:
        return self._occupied or bool(self._preparing)

    def interrupt(self) -> None:
        self.interrupts += 1
        while self._preparing:
            self._preparing.pop().cancel()
        if self._work:
            cancel_once(self._work)

    async def interruptibly(self, work: Awaitable[T]) -> T:
        """For what may lead to a run. Raises InterruptError even if the interrupt came as the work ended."""
        before = self.interrupts
        self._preparing.add(task := asyncio.ensure_future(work))
        self.on_rest()
        try:
            await asyncio.gather(task, return_exceptions=True)
        finally:
            self._preparing.discard(task)
            self.on_rest()
        if self.interrupts != before:
            raise InterruptError
        return task.result()

    def require_idle(self) -> None:
        if self._whole and not self._whole.done():
            raise UsageError("A run is under way. Wait for it, or interrupt it.")

    @property
    def _occupied(self) -> bool:
        return any(task and not task.done() for task in (self._whole, self._follow_up)) or self._starting.locked()

    @contextlib.asynccontextmanager
    async def _turn_to_start(self) -> AsyncIterator[None]:
        before = self.interrupts
        async with self._starting:
            if self.interrupts != before:
                raise InterruptError
            yield

    def _occupy(self, work: asyncio.Task[Any], whole: asyncio.Task[Any]) -> None:
        self._work, self._whole = work, whole
        whole.add_done_callback(lambda _: self.on_rest())
        self.on_rest()
