import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_MOST_IDLE = 4
_idle: list["queue.SimpleQueue[Callable[[], None]]"] = []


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

    in_worker(run)
    return future


def in_worker(work: Callable[[], None]) -> None:
    """Threads are used again, since starting one holds up a step."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(work)


def _serve(inbox: "queue.SimpleQueue[Callable[[], None]]") -> None:
    while True:
        inbox.get()()
        if len(_idle) >= _MOST_IDLE:
            return
        _idle.append(inbox)


def tell(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """Calls back on the loop from another thread, unless the loop has ended meanwhile."""
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(callback)
