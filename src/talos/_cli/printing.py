"""Stdout and stderr."""

import contextlib
import sys
from typing import TextIO

from talos._base import early_keys
from talos._base.words import harmless


def say(text: str, stream: TextIO | None = None) -> None:
    """For people, on stderr unless told otherwise. A reader that has left does not stop the run."""
    early_keys.stop()
    with contextlib.suppress(OSError):
        print(harmless(text), file=stream or sys.stderr, flush=True)


def emit(data: bytes) -> None:
    """For programs, on stdout."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
