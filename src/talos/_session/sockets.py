"""A live session's socket. It lies in the data folder, which only its owner can enter."""

import contextlib
import os
import socket
from collections.abc import Iterator

from talos._home.folder import Home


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


def listen(home: Home, session: str) -> socket.socket:
    """Only for the holder of the session's lock."""
    home.make("run")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path_of(home, session))
    listener = socket.socket(socket.AF_UNIX)
    with _short(path_of(home, session)) as address:
        listener.bind(address)
    return listener


def connect(home: Home, session: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _short(path_of(home, session)) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        return None
    return connection
