"""Ends a session's processes. It also runs as a script, after Talos itself was killed."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterable

MARK = "TALOS_JOB"


def marked(prefix: str) -> list[int]:
    """Processes that inherited the mark, also those that left their group. Only Linux tells."""
    wanted, found = f"\0{MARK}={prefix}".encode(), []
    for name in os.listdir("/proc") if os.path.isdir("/proc/self") else ():
        if name.isdigit():
            with contextlib.suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
                if wanted in b"\0" + file.read():
                    found.append(int(name))
    return found


if sys.platform == "win32":
    from talos._base.windows import jobs

    lives = jobs.lives

    def kill(groups: Iterable[int], prefix: str) -> None:
        jobs.end(groups)

    ask_to_end = kill  # A program without a console cannot be asked.

else:

    def lives(group: int) -> bool:
        try:
            os.killpg(group, 0)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def kill(groups: Iterable[int], prefix: str) -> None:
        for _ in range(5):  # One may fork while the others are being killed.
            if not _send(signal.SIGKILL, groups, prefix):
                break

    def ask_to_end(groups: Iterable[int], prefix: str) -> None:
        _send(signal.SIGTERM, groups, prefix)

    def _send(number: signal.Signals, groups: Iterable[int], prefix: str) -> bool:
        """Signals the groups and the marked processes, and says whether there was any of the latter."""
        for group in groups:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
        strays = marked(prefix)
        for pid in strays:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)
        return bool(strays)


if __name__ == "__main__":
    kill([int(group) for group in sys.argv[2:]], sys.argv[1])
