import asyncio
import contextlib
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """Starts blocking work at once. Unlike `asyncio.to_thread`, abandoned work never delays the exit."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()

    def run() -> None:
        try:
            value = work()
        except Exception as error:
            failure = error
            tell(loop, lambda: None if future.done() else future.set_exception(failure))
        else:
            tell(loop, lambda: None if future.done() else future.set_result(value))

    threading.Thread(target=run, daemon=True).start()
    return future


def tell(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """Calls back on the loop from another thread, unless the loop has ended meanwhile."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(callback)
