"""How much work one command line may cost. Beyond that it asks in every mode, since the floor has not seen it all."""

import time
from contextvars import ContextVar

MAX_CHARACTERS = 200_000
MAX_STEPS = 1000
_SECONDS = 2.0  # Of processor time, so that a busy machine decides as an idle one does.
_deadline = ContextVar("deadline", default=float("inf"))


class TooMuchError(Exception):
    pass


def start() -> None:
    _deadline.set(time.thread_time() + _SECONDS)


def check(within_limit: bool = True) -> None:
    if not within_limit or time.thread_time() > _deadline.get():
        raise TooMuchError
