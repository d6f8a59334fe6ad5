"""Commands on the phone. Each is watched there, and ended when Talos hangs up, dies or loses the bridge."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from talos._base.files import write_all
from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._machine.phone.bridge import Bridge, quoted
from talos._machine.processes import Process, Processes, unattended
from talos._machine.reaper import MARK

_STOP_SECONDS = 5
# adbd makes this shell the leader of a group of its own. Its stderr carries only its own report.
# What a command left is known by the mark in its environment, or as an orphan in that group.
# Once the command has ended, the search for those ignores TERM: cut short, it would find none and dismiss the watcher.
# The watcher kills its group last, and lists no orphan before that, since after a hang-up it is one itself.
_WRAPPER = b"""{
exec 3<&0 </dev/null
marked() { grep -ls -e %(mark)s -e ") [^Z] 1 $$ " /proc/[0-9]*/environ /proc/[0-9]*/stat | cut -d/ -f3; }
trap '' TERM
(
    trap '' HUP TERM
    read -r _ <&3
    kill -TERM 0 $(marked)
    for _ in 1 2 3 4 5 6 7 8 9 10; do [ -z "$(marked)" ] || sleep 0.1; done
    kill -KILL $(grep -ls %(mark)s /proc/[0-9]*/environ | cut -d/ -f3) 0
) >/dev/null 2>&1 &
watcher=$!
trap : TERM
umask 022; mkdir -p %(home)s
(exec 3<&- 2>&1; cd %(cwd)s || exit 126; exec env -i %(variables)s %(shell)s -c %(command)s)
status=$?
trap '' TERM
[ -z "$(marked)" ] && echo "ended $status" >&2 || echo "ended $status, with more" >&2
while [ -n "$(marked)" ]; do sleep 0.3; done
kill -KILL $watcher
exit 0
}
"""


class PhoneProcess(Process):
    def __init__(self, bridge: Bridge, script: bytes, output: Callable[[bytes], None]) -> None:
        self._bridge, self._adb = bridge, bridge.start()
        assert self._adb.stdout
        with self._adb.stdout:
            super().__init__(self._adb, os.dup(self._adb.stdout.fileno()), "", output, supervised=True)
        self._report = in_thread(lambda: self._run(script))

    def _run(self, script: bytes) -> re.Match[bytes] | None:
        assert self._adb.stdin
        assert self._adb.stderr
        with contextlib.suppress(OSError, ValueError):
            write_all(self._adb.stdin.fileno(), script)
        lines = (re.fullmatch(rb"ended (\d+)(, with more)?\n", line) for line in self._adb.stderr)
        return next(filter(None, lines), None)

    async def wait(self) -> int:
        """Raises Disconnected if the bridge dropped first."""
        report = await asyncio.shield(self._report)
        with contextlib.suppress(TimeoutError):  # The output travels apart from the report.
            await within(self._drained.wait(), 0.3 if report and report[2] else 2)
        if report is None:
            await in_thread(lambda: self._bridge.run(b":", seconds=5))
        return int(report[1]) if report else 137

    async def stop(self) -> None:
        assert self._adb.stdin
        self._adb.stdin.close()
        try:
            with contextlib.suppress(TimeoutError):
                await within(asyncio.shield(self._exit), _STOP_SECONDS)
        finally:
            self.kill()

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._adb.kill()
        self._close()
        for pipe in filter(None, (self._adb.stdin, self._adb.stderr if self._report.done() else None)):
            pipe.close()


class PhoneProcesses(Processes):
    def __init__(self, bridge: Bridge, home: str) -> None:
        self._bridge, self._home, self.shell = bridge, home, bridge.shell
        self.environment = unattended({"PATH": bridge.path_variable, "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8"})
        self._live = set[Process]()

    def start(self, command: str, cwd: str, output: Callable[[bytes], None], *_: Any, **__: Any) -> Process:
        """Nothing of this computer's environment goes there."""
        self._bridge.run(b":")
        mark = os.urandom(12).hex()
        variables: Mapping[str, str] = {**self.environment, MARK: mark}
        parts = {
            b"mark": mark.encode(), b"home": quoted(self._home), b"cwd": quoted(cwd), b"shell": quoted(self.shell),
            b"variables": b" ".join(quoted(f"{name}={value}") for name, value in variables.items()),
            b"command": quoted(command),
        }  # fmt: skip
        self._live.add(process := PhoneProcess(self._bridge, _WRAPPER % parts, output))
        return process

    def launch(self, *_: Any, **__: Any) -> Process:
        raise OSError("On the phone, only commands can be started")

    def forget(self, process: Process) -> None:
        self._live.discard(process)
        process.kill()

    def close(self) -> None:
        for process in list(self._live):
            self.forget(process)
