"""Ends the processes that Talos started, also if Talos itself is killed."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping

from talos._machine import reaper

# It learns the live process groups line by line. Its input ends only if Talos dies, in whatever way.
_SCRIPT = 'while read -r line; do groups=$line; done; exec "$0" -I -S "$1" "$2" $groups'
_TELLING_SECONDS = 0.02


class _ByGroups:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {name: value for name, value in environment.items() if name != reaper.MARK}
        self._mark = os.urandom(8).hex() + "-"
        self._groups: set[int] = set()
        self._marks = 0
        self._telling: asyncio.TimerHandle | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def new_mark(self) -> str:
        """The value of `reaper.MARK` for a process that is about to start."""
        self._process = self._process or subprocess.Popen(
            ("/bin/sh", "-c", _SCRIPT, sys.executable, reaper.__file__, self._mark),
            cwd="/",
            env=self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._marks += 1
        return f"{self._mark}{self._marks}."

    def add(self, group: int) -> None:
        self._groups.add(group)
        self._tell()

    def forget(self, group: int) -> None:
        """It has ended, and the number may come to mean another."""
        self._groups.discard(group)
        self._tell()

    def close(self) -> None:
        if process := self._process:
            reaper.kill(self._groups, self._mark)
            process.kill()
            process.communicate()
            self._process = None

    def _tell(self) -> None:
        """Waking it costs a tenth of a step. On Linux it finds a command by its mark too, so the news can wait."""
        if sys.platform != "linux":
            self._write_groups()
        elif self._telling is None:
            self._telling = asyncio.get_running_loop().call_later(_TELLING_SECONDS, self._write_groups)

    def _write_groups(self) -> None:
        self._telling = None
        if self._process and self._process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


if sys.platform == "win32":
    from talos._base.windows import jobs

    class Watchdog:
        """Windows itself keeps watch."""

        def __init__(self, environment: Mapping[str, str]) -> None:
            self._groups: set[int] = set()

        def new_mark(self) -> str:
            return "windows"

        def add(self, group: int) -> None:
            jobs.adopt(group)
            self._groups.add(group)

        def forget(self, group: int) -> None:
            if not jobs.lives(group):  # What it left running goes on until the session ends.
                jobs.end([group])
                self._groups.discard(group)

        def close(self) -> None:
            jobs.end(self._groups)

else:
    Watchdog = _ByGroups
