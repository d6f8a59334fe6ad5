"""Time limits and cancelling, such that no interrupt is lost."""

import asyncio
import weakref
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")
_cancelled: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()


def cancel_once(task: asyncio.Task[Any]) -> None:
    """A second cancel would cut its cleaning up short. `task.cancelling()` cannot tell: it counts time-outs too."""
    if task not in _cancelled:
        _cancelled.add(task)
        task.cancel()


async def within(work: Awaitable[T], seconds: float) -> T:
    """Like `asyncio.wait_for`, which before Python 3.12 swallows an interrupt that comes as the work ends."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        late = task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    if late and task.cancelled():
        raise TimeoutError
    return task.result()
