"""While a command for the phone is examined, this computer's files say nothing about it."""

import os
from collections.abc import Callable
from contextvars import ContextVar

# The phone's `realpath`.
ON_PHONE = ContextVar[Callable[[str], str] | None]("on_phone", default=None)


def realpath(path: str) -> str:
    return (ON_PHONE.get() or os.path.realpath)(path)
