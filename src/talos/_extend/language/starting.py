"""Starts language servers and formatters. They may run the project's code, which nobody approved."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from talos._base.children import pipe_with_child
from talos._base.errors import describe
from talos._base.words import plain, shorten
from talos._extend.language.choosing import Program, outside
from talos._gate.places import Places
from talos._gate.shell.words import is_secret_variable
from talos._machine.processes import Processes
from talos._protocol.effects import Confinement

if TYPE_CHECKING:
    from talos._machine.sandbox.sandbox import Sandbox

_MAX_STDERR_BYTES = 50_000_000


class Fault(Exception):
    """What a program did wrong, as the rest of a sentence that starts with its name."""


class Starter:
    def __init__(self, places: Places, bypass: Callable[[], bool], sandbox: "Callable[[], Sandbox | None]") -> None:
        self.places, self._bypass, self._sandbox = places, bypass, sandbox
        self.processes = Processes(places.environment)

    def sandbox_for(self, program: Program) -> "Sandbox | None":
        wanted = not self._bypass() if program.sandbox is None else program.sandbox
        return self._sandbox() if wanted else None

    def may_start(self, program: Program) -> bool:
        if program.sandbox or not (program.vouched or self._bypass()):
            return self.sandbox_for(program) is not None
        return True

    def environment(self, program: Program, confined: bool) -> dict[str, str]:
        """That of commands, which holds none of Talos's keys."""
        variables = dict(self.places.environment)
        if program.sandbox is False or (self._bypass() and not confined):
            return variables
        if not confined:  # A script's `env node` must not find one that the model wrote.
            folders = variables.get("PATH", os.defpath).split(os.pathsep)
            variables["PATH"] = os.pathsep.join(one for one in folders if outside(one, self.places.root)) or os.defpath
        return {name: value for name, value in variables.items() if not is_secret_variable(name, value)}


class Child:
    """A running program, with pipes to it and from it."""

    def __init__(
        self, starter: Starter, program: Program, cwd: str | None = None, writable: Sequence[str] = ()
    ) -> None:
        if not starter.may_start(program):
            raise Fault("may run only in a sandbox, and none works here")
        self.sandbox, self._processes = starter.sandbox_for(program), starter.processes
        self.output = asyncio.StreamReader()
        self._stderr, self._stderr_bytes, self._killed = b"", 0, False
        self._writer: asyncio.WriteTransport | None = None
        self._reader: asyncio.ReadTransport | None = None
        (stdin, self._to), (stdout, self._back) = pipe_with_child(child_reads=True), pipe_with_child(child_reads=False)
        try:
            self._process = self._processes.launch(
                program.words, cwd or starter.places.root, self._note, self.sandbox,
                Confinement(folders=tuple(writable)), starter.environment(program, self.sandbox is not None),
                (stdin, stdout), read_only=True,
            )  # fmt: skip
        except OSError as error:
            self._to.close()
            self._back.close()
            raise Fault(f"could not start ({describe(error)})") from None
        finally:
            os.close(stdin)
            os.close(stdout)

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        self._reader, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(self.output), self._back)
        self._writer, _ = await loop.connect_write_pipe(asyncio.Protocol, self._to)

    def write(self, data: bytes, last: bool = False) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(data)
            if last:
                self._writer.write_eof()

    async def wait(self) -> int:
        return await self._process.wait()

    def ending(self, status: int) -> str:
        said = [line for line in plain(self._stderr.decode(errors="replace")).split("\n") if line.strip()]
        cause = next((line for line in said if "error" in line.lower()), said[-1] if said else "")
        return f"ended with exit {status}" + (f" ({shorten(cause, 200)})" if cause else "")

    def kill(self) -> None:
        """With all that it started."""
        if self._killed:
            return
        self._killed = True
        self._process.kill()
        self._processes.forget(self._process)
        if self._writer is None:
            self._to.close()
        elif not self._writer.is_closing() or self._writer.get_write_buffer_size():
            self._writer.abort()
        (self._reader or self._back).close()

    def _note(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-4000:]
        self._stderr_bytes += len(data)
        if self._stderr_bytes > _MAX_STDERR_BYTES:
            self.kill()
