"""What is too large for the journal: a session's pictures and long output."""

import hashlib
import os

from talos._base.files import write_atomically
from talos._home.folder import Home


class Blobs:
    def __init__(self, home: Home, session: str) -> None:
        self._home, self._folder = home, ("blobs", session)

    def put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()
        write_atomically(os.path.join(self._home.make(*self._folder), name), data, 0o600)
        return name

    def get(self, name: str) -> bytes | None:
        try:
            with open(self._home.file(*self._folder, name), "rb") as file:
                data = file.read()
        except OSError:
            return None
        return data if hashlib.sha256(data).hexdigest() == name else None

    def output_file(self, job: int) -> str:
        """A command's output grows while it is read, so it goes by its job's number and not by hash."""
        return self._home.file(*self._folder, f"job-{job}.out")
