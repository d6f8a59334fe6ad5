"""A tab cannot end its server by closing. So a later `talos gui` in that folder uses the same one."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import AsyncIterator, Callable

from talos._home.folder import Home
from talos._session import sockets


def _name(folder: str) -> str:
    return f"tab-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]}"


def ask_for_tab(home: Home, folder: str) -> str:
    """The address of the server that now opens another tab, or nothing if there is none."""
    if connection := sockets.connect(home, _name(folder)):
        connection.settimeout(5)
        with contextlib.suppress(OSError), connection, connection.makefile() as lines:
            return lines.readline().strip()
    return ""


@contextlib.asynccontextmanager
async def shared(home: Home, folder: str, address: str, asked: Callable[[], object]) -> AsyncIterator[None]:
    async def answer(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(f"{address}\n".encode())
        writer.close()
        asked()

    server = await sockets.listen(home, _name(folder), answer)
    try:
        yield
    finally:
        server.close()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(sockets.path_of(home, _name(folder)))
