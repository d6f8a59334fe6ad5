"""Starts the programs that serve a session, such as hooks and MCP servers. None outlives it."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from talos._base.children import LEADER, startable
from talos._base.waiting import within
from talos._machine import reaper
from talos._machine.watchdog import Watchdog

MAX_OUTPUT_BYTES = 25_000_000
_DRAIN_SECONDS = 0.2
_DYING_SECONDS = 1


class Finished(NamedTuple):
    status: int | None  # None if it ran out of time.
    out: bytes
    err: bytes
    cut: bool = False  # It printed more than MAX_OUTPUT_BYTES.


class Program(asyncio.SubprocessProtocol):
    """One process with pipes to it, at the head of a group of its own."""

    transport: asyncio.SubprocessTransport

    def __init__(self, programs: "Programs", variables: Mapping[str, str] | None) -> None:
        self._watchdog, self._environment = programs.watchdog, programs.marked(variables)
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    async def start(self, words: Sequence[str], cwd: str) -> None:
        starting = asyncio.create_task(self._start(words, cwd))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            # Left to itself, asyncio would kill the first process alone, and wait for its children to close the pipes.
            await asyncio.wait([starting])
            if not starting.exception():
                await self.kill()
            raise

    @property
    def input(self) -> asyncio.WriteTransport:
        pipe = self.transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        return pipe

    def ask_to_end(self) -> None:
        reaper.ask_to_end([self.transport.get_pid()], self._environment[reaper.MARK])

    async def kill(self) -> None:
        """With all that it started."""
        reaper.kill([self.transport.get_pid()], self._environment[reaper.MARK])
        try:
            with contextlib.suppress(TimeoutError):
                await within(self.exited.wait(), _DYING_SECONDS)
        finally:
            self.let_go()

    def let_go(self) -> None:
        self._watchdog.forget(self.transport.get_pid())
        self.transport.close()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    async def _start(self, words: Sequence[str], cwd: str) -> None:
        self.transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *startable(words, self._environment), cwd=cwd, env=self._environment, **LEADER
        )
        self._watchdog.add(self.transport.get_pid())


class _Collector(Program):
    def __init__(self, programs: "Programs", variables: Mapping[str, str] | None) -> None:
        super().__init__(programs, variables)
        self.output, self.cut = {1: bytearray(), 2: bytearray()}, False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = MAX_OUTPUT_BYTES - len(self.output[fd])
        self.output[fd] += data[:room]
        self.cut |= len(data) > room


class Programs:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.watchdog = Watchdog(environment)

    def marked(self, variables: Mapping[str, str] | None = None) -> dict[str, str]:
        """The environment for a new program. The watchdog finds it by that."""
        return {**self.environment, **(variables or {}), reaper.MARK: self.watchdog.new_mark()}

    async def run(
        self, words: Sequence[str], cwd: str, given: bytes, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Finished:
        """Raises OSError if it cannot start. What it leaves running goes on until the session ends."""
        program = _Collector(self, variables)
        await program.start(words, cwd)
        try:
            program.input.write(given)
            program.input.write_eof()
            with contextlib.suppress(TimeoutError):
                await within(program.exited.wait(), seconds)
                await within(program.drained.wait(), _DRAIN_SECONDS)
            out, err = map(bytes, program.output.values())
            return Finished(program.transport.get_returncode(), out, err, program.cut)
        finally:
            if program.exited.is_set():
                program.let_go()
            else:
                await program.kill()

    def close(self) -> None:
        self.watchdog.close()
