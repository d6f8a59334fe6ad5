"""Runs commands so that none waits on a terminal and none outlives the session."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from talos._base.threads import in_thread
from talos._machine import reaper
from talos._protocol.effects import Confinement

if TYPE_CHECKING:
    from talos._machine.sandbox.sandbox import Sandbox

_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "HGEDITOR", "SVN_EDITOR"), "true"),
    "AWS_PAGER": "",
    "DEBIAN_FRONTEND": "noninteractive",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
    "SSH_ASKPASS_REQUIRE": "never",
    "TERM": "dumb",
}
# It learns the live process groups line by line. Its input ends only if Talos dies, in whatever way.
_WATCHDOG = 'while read -r line; do groups=$line; done; exec "$0" -I -S "$1" "$2" $groups'
_TELLING_SECONDS = 0.02
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_NO_GRANTS = Confinement()


def _exit_of(child: subprocess.Popen[bytes]) -> asyncio.Future[int]:
    """Where the kernel can tell us itself, that saves starting a thread for each command."""
    try:
        handle = getattr(os, "pidfd_open")(child.pid)  # noqa: B009 - only Linux has it.
    except (AttributeError, OSError):
        return in_thread(child.wait)
    loop, ended = asyncio.get_running_loop(), asyncio.Future[int]()

    def collect() -> None:
        loop.remove_reader(handle)
        os.close(handle)
        ended.set_result(child.wait())

    loop.add_reader(handle, collect)
    return ended


class Process:
    def __init__(
        self,
        child: subprocess.Popen[bytes],
        pipe: int,
        mark: str,
        output: Callable[[bytes], None],
        supervised: bool,
    ) -> None:
        self._supervised = supervised
        self.group, self._mark, self._output = child.pid, mark, output
        self._pipe = pipe
        self._loop = asyncio.get_running_loop()
        self._drained = asyncio.Event()
        self._exit = _exit_of(child)
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    async def wait(self) -> int:
        """The shell's exit status. A child that keeps the output open gets only a moment longer."""
        status = await asyncio.shield(self._exit)
        if not self._drained.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._drained.wait()
        return status if status >= 0 else 128 - status

    def lingers(self) -> bool:
        """Whether anything that the command started is known to be running."""
        if not self._drained.is_set():
            return True
        if self._supervised:  # bubblewrap holds the output open to the last process, then stays a while as a zombie.
            return False
        try:
            os.killpg(self.group, 0)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    async def stop(self) -> None:
        reaper.send(signal.SIGTERM, [self.group], self._mark)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await asyncio.shield(self._exit)
                    await self._drained.wait()
        finally:
            reaper.kill([self.group], self._mark)
            self._close()

    def _read(self) -> None:
        try:
            data = os.read(self._pipe, 1 << 18)
        except BlockingIOError:
            return
        if data:
            self._output(data)
        else:
            self._close()

    def _close(self) -> None:
        if not self._drained.is_set():
            self._drained.set()
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)


class Processes:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.shell = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
        self.environment = _unattended(environment)
        self._mark = os.urandom(8).hex() + "-"
        self._groups: set[int] = set()
        self._started = 0
        self._telling: asyncio.TimerHandle | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def start(
        self,
        command: str,
        cwd: str,
        output: Callable[[bytes], None],
        sandbox: "Sandbox | None" = None,
        confinement: Confinement = _NO_GRANTS,
        environment: Mapping[str, str] | None = None,
    ) -> Process:
        self._watch()
        self._started += 1
        mark = f"{self._mark}{self._started}."
        words = (self.shell, "-c", command)
        base = self.environment if environment is None else _unattended(environment)
        variables = {**base, "PWD": cwd, reaper.MARK: mark}
        reading, writing = os.pipe()
        try:
            if sandbox:
                from talos._machine.sandbox.policy import Launch

                child = sandbox.start(Launch(words, cwd, variables, writing), confinement)
            else:
                child = subprocess.Popen(
                    words,
                    cwd=cwd,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=writing,
                    stderr=writing,
                    start_new_session=True,
                )
        except BaseException:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        self._groups.add(child.pid)
        self._tell_watchdog()
        process = Process(child, reading, mark, output, bool(sandbox and sandbox.kind.name == "bubblewrap"))
        if sandbox:
            sandbox.follow(process.lingers)
        return process

    def forget(self, process: Process) -> None:
        """Its group has ended, and the number may come to mean another."""
        self._groups.discard(process.group)
        self._tell_watchdog()

    def close(self) -> None:
        if watchdog := self._watchdog:
            reaper.kill(self._groups, self._mark)
            watchdog.kill()
            watchdog.communicate()
            self._watchdog = None

    def _watch(self) -> None:
        if self._watchdog is None:
            self._watchdog = subprocess.Popen(
                ("/bin/sh", "-c", _WATCHDOG, sys.executable, reaper.__file__, self._mark),
                cwd="/",
                env={name: value for name, value in self.environment.items() if name != reaper.MARK},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def _tell_watchdog(self) -> None:
        """Waking it costs a tenth of a step. On Linux it finds a command by its mark too, so the news can wait."""
        if sys.platform != "linux":
            self._write_groups()
        elif self._telling is None:
            self._telling = asyncio.get_running_loop().call_later(_TELLING_SECONDS, self._write_groups)

    def _write_groups(self) -> None:
        self._telling = None
        if self._watchdog and self._watchdog.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._watchdog.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


def _unattended(environment: Mapping[str, str]) -> dict[str, str]:
    # With CDPATH, `cd build` could lead somewhere other than the folder that the gate judged.
    return {name: value for name, value in environment.items() if name != "CDPATH"} | _UNATTENDED
