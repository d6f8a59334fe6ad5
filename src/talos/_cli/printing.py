"""Stdout and stderr."""

import contextlib
import io
import os
import sys
from typing import TextIO

from talos._base import early_keys
from talos._base.words import harmless


def prepare_streams() -> None:
    for number in range(3):  # A closed one's number would go to the next file opened, such as the journal.
        try:
            os.fstat(number)
        except OSError:
            os.open(os.devnull, os.O_RDWR)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", encoding="utf-8" if sys.platform == "win32" else None)
        elif stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if sys.platform == "win32":
        from talos._base.windows.console import allow_escape_codes

        allow_escape_codes()


def say(text: str, stream: TextIO | None = None) -> None:
    """For people, on stderr unless told otherwise. A reader that has left does not stop the run."""
    early_keys.stop()
    with contextlib.suppress(OSError):
        print(harmless(text), file=stream or sys.stderr, flush=True)


def emit(data: bytes) -> None:
    """For programs, on stdout."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
