"""How much work one command line may cost. Beyond that it asks in every mode, since the floor has not seen it all."""

import time
from contextvars import ContextVar

MAX_CHARACTERS = 200_000
MAX_STEPS = 1000
_SECONDS = 2.0  # Of processor time, so that a busy machine decides as an idle one does.
_deadlines = ContextVar("deadlines", default=(float("inf"), float("inf")))


class TooMuchError(Exception):
    pass


def start() -> None:
    _deadlines.set((time.monotonic() + _SECONDS, time.thread_time() + _SECONDS))


def check(within_limit: bool = True) -> None:
    # Reading the processor's time takes a system call, and it cannot run out before the clock does.
    by_clock, by_processor = _deadlines.get()
    if not within_limit or (time.monotonic() > by_clock and time.thread_time() > by_processor):
        raise TooMuchError
