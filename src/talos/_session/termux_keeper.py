"""A script that calls Termux's programs for one session.

Each line of its input is `[awake, the notification's text]`. The input ends with the session, in whatever way.
"""

import contextlib
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator

_PATIENCE_SECONDS = 10  # Without the Termux:API app, its programs wait for ever.
_GAP_SECONDS = 1  # The phone must not fall asleep between one run and the next.


class WakeLock:
    """Termux has only one, so each session that needs it shares a lock on a file, and the last releases it."""

    def __init__(self, folder: str) -> None:
        self._turn, self._holders = (
            os.open(os.path.join(folder, name), os.O_RDWR | os.O_CREAT, 0o600) for name in ("wake.turn", "wake.holders")
        )
        self._held = False

    def set(self, held: bool) -> None:
        if held == self._held:
            return
        self._held = held
        fcntl.flock(self._turn, fcntl.LOCK_EX)
        if held:
            fcntl.flock(self._holders, fcntl.LOCK_SH)
            _call("termux-wake-lock")
        else:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._holders, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _call("termux-wake-unlock")
            fcntl.flock(self._holders, fcntl.LOCK_UN)
        fcntl.flock(self._turn, fcntl.LOCK_UN)


def _call(*words: str, text: str = "") -> None:
    with contextlib.suppress(OSError), subprocess.Popen(words, stdin=subprocess.PIPE, process_group=0) as process:
        try:
            process.communicate(text.encode(errors="replace"), _PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)


def _wishes() -> Iterator[tuple[bool, str]]:
    """Only the newest of those that have piled up."""
    rest = b""
    while data := os.read(0, 1 << 16):
        *lines, rest = (rest + data).split(b"\n")
        if lines:
            awake, text = json.loads(lines[-1])
            if not select.select([0], [], [], 0 if awake else _GAP_SECONDS)[0]:
                yield awake, text
    yield False, ""


def main(folder: str, name: str) -> None:
    lock, shown = WakeLock(folder), ""
    for awake, text in _wishes():
        lock.set(awake)
        if text and text != shown:
            # It has no action: Termux would give that to a shell, and anyone who holds the phone could tap it.
            _call("termux-notification", "--id", name, "--title", "Talos needs you", "--priority", "high", text=text)
        elif shown and not text:
            _call("termux-notification-remove", name)
        shown = text


if __name__ == "__main__":
    main(*sys.argv[1:])
