"""Starts the programs that serve a session, such as hooks and MCP servers. None outlives it."""

import asyncio
import contextlib
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from talos._base.children import LEADER, startable
from talos._machine import reaper
from talos._machine.watchdog import Watchdog

MAX_OUTPUT_BYTES = 25_000_000
_DRAIN_SECONDS = 0.2


class Finished(NamedTuple):
    status: int | None  # None if it ran out of time.
    out: bytes
    err: bytes
    cut: bool = False  # It printed more than MAX_OUTPUT_BYTES.


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output, self.cut = {1: bytearray(), 2: bytearray()}, False
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = MAX_OUTPUT_BYTES - len(self.output[fd])
        self.output[fd] += data[:room]
        self.cut |= len(data) > room

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class Programs:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.watchdog = Watchdog(environment)

    def marked(self, variables: Mapping[str, str] | None = None) -> dict[str, str]:
        """The environment for a program that something else starts. The watchdog finds it by that."""
        return {**self.environment, **(variables or {}), reaper.MARK: self.watchdog.new_mark()}

    async def run(
        self, words: Sequence[str], cwd: str, given: bytes, seconds: float, variables: Mapping[str, str] | None = None
    ) -> Finished:
        """Raises OSError if it cannot start. What it leaves running goes on until the session ends."""
        environment = self.marked(variables)
        transport, collector = await asyncio.get_running_loop().subprocess_exec(
            _Collector, *startable(words, environment), cwd=cwd, env=environment, stdin=subprocess.PIPE, **LEADER
        )
        self.watchdog.add(group := transport.get_pid())
        try:
            stdin = transport.get_pipe_transport(0)
            assert isinstance(stdin, asyncio.WriteTransport)
            stdin.write(given)
            stdin.write_eof()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(collector.exited.wait(), seconds)
                await asyncio.wait_for(collector.drained.wait(), _DRAIN_SECONDS)
            out, err = map(bytes, collector.output.values())
            return Finished(transport.get_returncode(), out, err, collector.cut)
        finally:
            if not collector.exited.is_set():
                reaper.kill([group], environment[reaper.MARK])
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(collector.exited.wait(), 1)
            self.watchdog.forget(group)
            transport.close()

    def close(self) -> None:
        self.watchdog.close()
