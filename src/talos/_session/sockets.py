"""A live session's socket. It lies in the data folder, which only its owner can enter."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence

from talos._base.children import APART
from talos._home.folder import Home
from talos._protocol.link import MAX_LINE_BYTES

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
if sys.platform == "win32":
    from talos._base.windows import sockets as windows


def path_of(home: Home, session: str) -> str:
    return home.file("run", f"{session}.sock")


@contextlib.contextmanager
def _short(path: str) -> Iterator[str]:
    """A socket's address holds about a hundred bytes, and a data folder's path may be longer."""
    if len(os.fsencode(path)) < 100 or not os.path.isdir("/proc/self/fd"):
        yield path
        return
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


async def listen(home: Home, session: str, serve: Serve) -> asyncio.Server:
    """Only for the holder of the session's lock."""
    home.make("run")
    if sys.platform == "win32":
        return await windows.listen(path_of(home, session), serve, MAX_LINE_BYTES)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path_of(home, session))
    listener = socket.socket(socket.AF_UNIX)
    with _short(path_of(home, session)) as address:
        listener.bind(address)
    return await asyncio.start_server(serve, sock=listener, limit=MAX_LINE_BYTES)


def connect(home: Home, session: str) -> socket.socket | None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        if sys.platform == "win32":
            return windows.connect(path_of(home, session))
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        with _short(path_of(home, session)) as address:
            connection.connect(address)
        stack.pop_all()
        return connection
    return None


def start_with(words: Sequence[str], connection: socket.socket) -> None:
    """Starts a process that outlives this one. It gets the connection from `inherited`."""
    if sys.platform == "win32":
        child = windows.start_with(words, connection)
    else:
        quiet = subprocess.DEVNULL
        child = subprocess.Popen(words, stdin=connection.fileno(), stdout=quiet, stderr=quiet, **APART)
    child.returncode = 0  # Python need not warn that it still runs.


def inherited() -> socket.socket:
    if sys.platform == "win32":
        connection = windows.inherited()
    else:
        connection = socket.socket(fileno=os.dup(0))
    for number in (0, 1):
        os.dup2(2, number)
    return connection
