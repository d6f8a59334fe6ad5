import contextlib
import os

from talos._base.files import try_lock
from talos._home.folder import Home


class Scratch:
    """Where a private session keeps checkpoints and blobs while it lasts."""

    def __init__(self, home: Home, session: str) -> None:
        self.home = Home(home.make("private", session))
        self._lock = os.open(self.home.path, os.O_RDONLY)
        try_lock(self._lock, seconds=1)

    def remove(self) -> None:
        _remove(self.home.path)
        os.close(self._lock)


def sweep(home: Home) -> None:
    """Removes what private sessions that were killed have left."""
    with contextlib.suppress(OSError):
        for entry in os.scandir(home.file("private")):
            descriptor = os.open(entry.path, os.O_RDONLY)
            if os.listdir(descriptor) and try_lock(descriptor):
                _remove(entry.path)
            os.close(descriptor)


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
