"""Puts the process into a known state, whatever its parent has left behind."""

import _signal as signal  # type: ignore[import-not-found]
import io
import os
import sys


def prepare_process() -> None:
    _prepare_streams()
    if sys.platform == "win32":
        from talos._base.windows.console import allow_escape_codes

        allow_escape_codes()
    else:
        for number in range(3):  # Or what does not fit a pipe at once would be dropped.
            if not os.get_blocking(number):
                os.set_blocking(number, True)
                _unblock_at_exit(number)
        # While SIGCHLD is ignored, the system discards each child's exit status, and Python then reports success.
        for number in (signal.SIGCHLD, signal.SIGTERM):
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # Or neither Talos nor its commands could be asked to stop.


def _unblock_at_exit(number: int) -> None:
    """The parent may share the pipe, and count on it not to wait."""
    import atexit
    import contextlib

    def unblock() -> None:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.set_blocking(number, False)

    atexit.register(unblock)


def _prepare_streams() -> None:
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
