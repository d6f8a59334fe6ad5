import contextlib
import os

from talos._base.files import remove_tree
from talos._base.locks import open_folder, try_lock
from talos._home.folder import Home


class Scratch:
    """Where a private session keeps checkpoints and blobs while it lasts."""

    def __init__(self, home: Home, session: str) -> None:
        self.home = Home(home.make("private", session))
        self._lock = open_folder(self.home.path)
        try_lock(self._lock, seconds=1)

    def remove(self) -> None:
        _remove(self.home.path, self._lock)


def sweep(home: Home) -> None:
    """Removes what private sessions that were killed have left."""
    with contextlib.suppress(OSError):
        for entry in os.scandir(home.file("private")):
            if os.listdir(entry.path):
                descriptor = open_folder(entry.path)
                if try_lock(descriptor):
                    _remove(entry.path, descriptor)
                else:
                    os.close(descriptor)


def _remove(folder: str, lock: int) -> None:
    remove_tree(folder, ignore_errors=True)
    os.close(lock)
    with contextlib.suppress(OSError):  # On Windows the lock is a file in it, which was there until now.
        os.rmdir(folder)
