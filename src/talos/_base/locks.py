"""Locks on files and folders. The system gives one back when its descriptor is closed, or its process dies."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator

from talos._base.files import open_descriptor

if sys.platform == "win32":
    from talos._base.windows.files import release_lock, take_lock

    def open_folder(folder: str) -> int:
        """A descriptor to lock the folder by. Windows locks only files."""
        return open_descriptor(os.path.join(folder, ".lock"), os.O_RDWR | os.O_CREAT)

else:
    import fcntl

    def take_lock(descriptor: int, shared: bool, wait: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True

    def release_lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def open_folder(folder: str) -> int:
        """A descriptor to lock the folder by."""
        return os.open(folder, os.O_RDONLY)


def try_lock(descriptor: int, seconds: float = 0) -> bool:
    """Takes the lock if it comes free in that time."""
    deadline = time.monotonic() + seconds
    while not take_lock(descriptor, shared=False, wait=False):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)
    return True


def wait_for_lock(descriptor: int) -> None:
    take_lock(descriptor, shared=False, wait=True)


def share_lock(descriptor: int) -> None:
    take_lock(descriptor, shared=True, wait=True)


def is_locked(descriptor: int) -> bool:
    """By a shared lock, so that two who look do not take each other for the holder. A taker waits this moment out."""
    if not take_lock(descriptor, shared=True, wait=False):
        return True
    release_lock(descriptor)
    return False


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Waits until no other process is changing the file at this path."""
    folder, name = os.path.split(path)
    descriptor = open_descriptor(os.path.join(folder, f".{name}.lock"), os.O_RDWR | os.O_CREAT)
    try:
        wait_for_lock(descriptor)
        yield
    finally:
        os.close(descriptor)
