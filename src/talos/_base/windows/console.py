"""The console, and stdin where it is a pipe."""

import contextlib
import ctypes
import msvcrt
import os
import stat
import sys
import time
from collections.abc import Iterator

assert sys.platform == "win32"

from talos._base.windows.api import Handle, checked, kernel  # noqa: E402

_LINES, _ECHO = 2, 4  # Of input.
_ESCAPE_CODES = 4  # Of output.


def _handle(descriptor: int) -> Handle:
    return Handle(msvcrt.get_osfhandle(descriptor))


def mode_of(descriptor: int) -> int | None:
    """None unless it is a console. `os.isatty` also says yes to NUL."""
    mode = ctypes.c_uint32()
    return mode.value if kernel.GetConsoleMode(_handle(descriptor), ctypes.byref(mode)) else None


def allow_escape_codes() -> None:
    for descriptor in (1, 2):
        if (mode := mode_of(descriptor)) is not None:
            kernel.SetConsoleMode(_handle(descriptor), mode | _ESCAPE_CODES)


def discard_typed() -> None:
    kernel.FlushConsoleInputBuffer(_handle(0))


@contextlib.contextmanager
def unechoed(by_key: bool) -> Iterator[None]:
    before = mode_of(0) or 0
    try:
        discard_typed()
        checked(kernel.SetConsoleMode(_handle(0), before & ~_ECHO & ~(_LINES * by_key)))
        yield
    finally:
        discard_typed()
        kernel.SetConsoleMode(_handle(0), before)


def has_input(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (ready := _is_ready()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return ready


def _is_ready() -> bool:
    if mode_of(0) is not None:
        return msvcrt.kbhit()
    if not stat.S_ISFIFO(os.fstat(0).st_mode):
        return True
    waiting = ctypes.c_uint32()
    return not kernel.PeekNamedPipe(_handle(0), None, 0, None, ctypes.byref(waiting), None) or waiting.value > 0
