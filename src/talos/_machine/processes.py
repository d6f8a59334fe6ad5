"""Runs commands so that none waits on a terminal and none outlives the session."""

import asyncio
import contextlib
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from talos._base.children import LEADER, read_pipe, startable
from talos._base.threads import in_thread
from talos._machine import reaper, shells
from talos._machine.watchdog import Watchdog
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
_DRAIN_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_NO_GRANTS = Confinement()


def exit_of(child: subprocess.Popen[bytes]) -> asyncio.Future[int]:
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
        self._drained = asyncio.Event()
        self._exit = exit_of(child)
        self._stop_reading = read_pipe(pipe, self._take)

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
        return reaper.lives(self.group)

    async def stop(self) -> None:
        reaper.ask_to_end([self.group], self._mark)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await asyncio.shield(self._exit)
                    await self._drained.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        reaper.kill([self.group], self._mark)
        self._close()

    def _take(self, data: bytes) -> None:
        if data:
            self._output(data)
        else:
            self._close()

    def _close(self) -> None:
        if not self._drained.is_set():
            self._drained.set()
            self._stop_reading()


class Processes:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.shell = shells.bash(environment)
        self.environment = unattended(environment)
        self._watchdog = Watchdog(self.environment)

    def start(
        self,
        command: str,
        cwd: str,
        output: Callable[[bytes], None],
        sandbox: "Sandbox | None" = None,
        confinement: Confinement = _NO_GRANTS,
        environment: Mapping[str, str] | None = None,
    ) -> Process:
        words, variables = shells.running(self.shell, command)
        if variables:
            environment = {**(self.environment if environment is None else environment), **variables}
        return self.launch(words, cwd, output, sandbox, confinement, environment)

    def launch(
        self,
        words: Sequence[str],
        cwd: str,
        output: Callable[[bytes], None],
        sandbox: "Sandbox | None" = None,
        confinement: Confinement = _NO_GRANTS,
        environment: Mapping[str, str] | None = None,
        streams: tuple[int, int] | None = None,
        read_only: bool = False,
    ) -> Process:
        """`streams` are its stdin and stdout, and leave only stderr for `output`."""
        mark = self._watchdog.new_mark()
        base = self.environment if environment is None else unattended(environment)
        variables = {**base, "PWD": cwd, reaper.MARK: mark}
        reading, writing = os.pipe()
        stdin, stdout = streams or (subprocess.DEVNULL, writing)
        try:
            if sandbox:
                from talos._machine.sandbox.policy import Launch

                child = sandbox.start(Launch(words, cwd, variables, stdout, stdin, writing), confinement, read_only)
            else:
                child = subprocess.Popen(
                    startable(words, variables),
                    cwd=cwd,
                    env=variables,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=writing,
                    **LEADER,
                )
        except BaseException:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        self._watchdog.add(child.pid)
        process = Process(child, reading, mark, output, bool(sandbox and sandbox.kind.name == "bubblewrap"))
        if sandbox and (confinement.folders or not read_only):
            sandbox.follow(process.lingers)
        return process

    def forget(self, process: Process) -> None:
        self._watchdog.forget(process.group)

    def close(self) -> None:
        self._watchdog.close()


def unattended(environment: Mapping[str, str]) -> dict[str, str]:
    # With CDPATH, `cd build` could lead somewhere other than the folder that the gate judged.
    return {name: value for name, value in environment.items() if name != "CDPATH"} | _UNATTENDED
