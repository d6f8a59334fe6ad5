"""Local sockets. Python has no Unix sockets here, so these are on loopback, where any user could connect or listen.

A file in the data folder holds the port and a fresh secret for each side. Nothing passes until both have shown theirs.
"""

import asyncio
import contextlib
import hmac
import os
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Sequence

from talos._base.children import APART
from talos._base.files import write_atomically
from talos._base.waiting import within

assert sys.platform == "win32"

_SECRET_BYTES = 32
_GREETING_SECONDS = 5


async def listen(
    path: str, serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]], limit: int
) -> asyncio.Server:
    callers, ours = os.urandom(_SECRET_BYTES), os.urandom(_SECRET_BYTES)

    async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        shown = b""
        with contextlib.suppress(OSError, EOFError):
            shown = await within(reader.readexactly(_SECRET_BYTES), _GREETING_SECONDS)
        if not hmac.compare_digest(shown, callers):
            return writer.close()
        writer.write(ours)
        return await serve(reader, writer)

    server = await asyncio.start_server(greet, "127.0.0.1", 0, limit=limit)
    write_atomically(path, callers + ours + server.sockets[0].getsockname()[1].to_bytes(2))
    return server


def connect(path: str) -> socket.socket:
    with open(path, "rb") as file:
        ours, listeners, port = file.read(_SECRET_BYTES), file.read(_SECRET_BYTES), int.from_bytes(file.read(2))
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), _GREETING_SECONDS))
        connection.sendall(ours)
        if not hmac.compare_digest(connection.recv(_SECRET_BYTES), listeners):
            raise ConnectionRefusedError
        stack.pop_all()
    connection.settimeout(None)
    return connection


def start_with(words: Sequence[str], connection: socket.socket) -> "subprocess.Popen[bytes]":
    """Starts a process that outlives this one, and that calls `inherited`."""

    def start(flags: int) -> "subprocess.Popen[bytes]":
        pipe, flags = subprocess.PIPE, APART["creationflags"] | flags
        return subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, creationflags=flags)

    try:
        child = start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # Whatever started Talos does not let anything outlive it.
        child = start(0)
    assert child.stdin and child.stdout  # noqa: PT018
    with contextlib.suppress(OSError, ValueError), child.stdin, child.stdout:
        # It tells its own id, since a virtual environment's python.exe only starts the real one.
        child.stdin.write(connection.share(int(child.stdout.readline())))
    return child


def inherited() -> socket.socket:
    os.write(1, b"%d\n" % os.getpid())
    with open(0, "rb", closefd=False) as given:
        return socket.fromshare(given.read())
