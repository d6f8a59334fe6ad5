"""A server's program. The SDK's own runner would wait seconds for it to end, and hide it from the watchdog."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator

from talos._base.errors import TalosError
from talos._base.words import plain, shorten, size
from talos._extend.mcp.entry import Entry
from talos._extend.mcp.shapes import ServerError, Surroundings
from talos._machine.programs import Program

LONGEST_MESSAGE = 50_000_000
_KEPT_BYTES = 8000
_GRACE_SECONDS = 0.25
_OWN_FOLDER = "mcp-work"
_LAUNCHERS = ("npx", "npm", "pnpx", "pnpm", "yarn", "bunx", "bun", "deno", "uv")
_RELATIVE = re.compile(r"^(--[\w-]+=)?(?=\.\.?(/|$))")


class Process(Program):
    def __init__(self, entry: Entry, around: Surroundings) -> None:
        super().__init__(around.programs(), entry.env)
        self._entry, self._around = entry, around
        self._apart = not entry.cwd and _takes_code_from_its_folder(entry)
        self._output, self._errors, self._overflowed = asyncio.StreamReader(LONGEST_MESSAGE), b"", False

    async def launch(self) -> None:
        entry, cwd = self._entry, self._entry.cwd or self._around.cwd
        arguments = entry.args
        try:
            if self._apart:  # Otherwise any project could run its own code.
                arguments = [_RELATIVE.sub(lambda found: f"{found[0]}{cwd}/", word) for word in arguments]
                cwd = self._around.home.make(_OWN_FOLDER)
            await self.start([entry.command, *arguments], cwd)
        except (OSError, ValueError, TalosError) as error:
            cause = f"{shorten(entry.command)}: {getattr(error, 'strerror', error)}"
            if not os.path.isdir(cwd):
                cause = f"there is no folder {cwd}"
            elif isinstance(error, FileNotFoundError):
                cause = f"the program {shorten(entry.command)} was not found. Install it, or give its full path"
            raise ServerError(f"could not start: {cause}.") from None
        if pipe := self.transport.get_pipe_transport(1):
            self._output.set_transport(pipe)  # So that a flood is held back.

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._output.feed_data(data)
        else:
            self._errors = (self._errors + data)[-_KEPT_BYTES:]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._output.feed_eof()

    async def lines(self) -> AsyncIterator[bytes]:
        try:
            while line := await self._output.readline():
                yield line
        except ValueError:
            self._overflowed = True

    def write(self, data: bytes) -> None:
        if not self.input.is_closing():
            self.input.write(data)

    async def ending(self) -> str:
        """How it ended, if it did."""
        await _briefly(self.drained)
        if self._overflowed:
            return f"sent a message of more than {size(LONGEST_MESSAGE)}."
        if (status := self.transport.get_returncode()) is None:
            return ""
        hint = " If it must run in a certain folder, give its entry a cwd." * self._apart
        return f"exited with status {status}.{hint}" if status >= 0 else f"was ended by signal {-status}."

    def last_words(self) -> str:
        lines = self._around.mask(plain(self._errors.decode(errors="replace"))).splitlines()
        last = [shorten(line, 200) for line in lines if line.strip() and not line.lstrip().startswith("at ")][-4:]
        return f" Its last words: {' | '.join(last)}" if last else ""

    async def stop(self) -> None:
        try:
            for step in (self.input.close, self.ask_to_end):
                if not self.exited.is_set():
                    step()
                    await _briefly(self.exited)
        finally:
            await self.kill()


def _takes_code_from_its_folder(entry: Entry) -> bool:
    name = os.path.basename(entry.command)
    if re.fullmatch(r"(python|pypy)[\d.]*", name):
        return any(re.match(r"-[A-Za-z]*[mc]", word) for word in entry.args)
    return name in _LAUNCHERS


async def _briefly(event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await event.wait()
