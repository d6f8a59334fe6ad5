"""JSON-RPC messages, one a line. The SDK's own transport takes a line of any length, and ends at deep nesting."""

import asyncio
import contextlib
import json
from typing import Any

from talos._base.words import size
from talos._protocol.link import MAX_LINE_BYTES

_UNREADABLE, _INVALID = -32700, -32600


class Pipes:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """The reader's limit must be `MAX_LINE_BYTES`."""
        self._reader, self._writer = reader, writer
        self._turn, self._closed = asyncio.Lock(), False

    async def send(self, message: dict[str, Any]) -> None:
        async with self._turn:
            if self._closed:
                raise ConnectionError("The editor has left")
            self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            await self._writer.drain()

    async def receive(self) -> dict[str, Any] | None:
        """None at the end. A line that is no message is answered with an error, and the next one is read."""
        while line := await self._line():
            if line.isspace():
                continue
            try:
                message = json.loads(line)
            except RecursionError:
                await self._refuse(_UNREADABLE, "The message is nested too deeply.")
            except ValueError:
                await self._refuse(_UNREADABLE, "The message is not JSON.")
            else:
                if isinstance(message, dict) and message:
                    return message
                await self._refuse(_INVALID, "A message is one JSON-RPC object.")
        return None

    async def close(self) -> None:
        self._closed = True

    async def _line(self) -> bytes:
        """A line that is too long is dropped as it comes, and counts as a blank one."""
        too_long = False
        while True:
            try:
                line = await self._reader.readuntil(b"\n")
                return b"\n" if too_long else line
            except asyncio.IncompleteReadError as end:
                return b"" if too_long else end.partial
            except asyncio.LimitOverrunError as overrun:
                await self._reader.readexactly(overrun.consumed)
                if not too_long:
                    await self._refuse(_INVALID, f"The message is larger than {size(MAX_LINE_BYTES)}. Attach less.")
                too_long = True

    async def _refuse(self, code: int, text: str) -> None:
        with contextlib.suppress(ConnectionError):
            await self.send({"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": text}})
