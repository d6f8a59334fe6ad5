import contextlib
import hashlib
import os
from typing import Any, Generic, TypeVar

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._home.folder import Home

T = TypeVar("T")


class Cache(Generic[T]):
    """One value under `cache/`. It may be missing, damaged or unwritable at any time, and that is no error."""

    def __init__(self, home: Home, folder: str, key: str, shape: Any) -> None:
        self._home, self._folder, self._shape = home, folder, shape
        self._path = home.file("cache", folder, hashlib.sha256(key.encode(errors="replace")).hexdigest()[:24])

    def read(self) -> T | None:
        try:
            with open(self._path, "rb") as file:
                return jsonl.Reader[T](self._shape).read(file.read())
        except (OSError, ValueError):
            return None

    def write(self, value: T) -> None:
        temporary = f"{self._path}.{os.getpid()}"
        try:
            self._home.make("cache", self._folder)
            with open(temporary, "wb") as file:
                file.write(jsonl.line(value))
            make_way(self._path)
            os.replace(temporary, self._path)
        except (OSError, TalosError):
            with contextlib.suppress(OSError):
                os.unlink(temporary)


def make_way(*paths: str) -> None:
    """Removes a folder that stands where a file of the cache belongs."""
    for path in filter(os.path.isdir, paths):
        import shutil

        shutil.rmtree(path, ignore_errors=True)
