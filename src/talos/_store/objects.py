"""The contents of files, kept as blobs in a git folder of Talos's own. This needs no git program."""

import copy
import hashlib
import os
import zlib
from typing import Protocol

from talos._base.files import write_atomically
from talos._home.folder import Home


def blob_id(data: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


class Mirror(Protocol):
    """A copy on this computer of a project that lies elsewhere."""

    folder: str

    def refresh(self) -> tuple[dict[str, float], list[str]]:
        """Gives the files that could not be copied, with their times, and the names that are ignored."""


class Objects:
    mirror: Mirror | None = None

    def __init__(self, home: Home, root: str, data_folder: str | None = None) -> None:
        self.home, self.root = home, root
        self.left_out = data_folder or home.path  # It may lie inside the project.
        self.names = ("checkpoints", hashlib.sha256(os.fsencode(root)).hexdigest()[:16])
        self.folder = home.file(*self.names)
        self.borrowed = False

    def for_worktree(self, root: str) -> "Objects":
        """The same store, so that a helper's files are kept and deleted with its session."""
        other = copy.copy(self)
        other.root, other.borrowed = root, True
        return other

    def put(self, data: bytes) -> str:
        blob = blob_id(data)
        if self.get(blob) is None:
            folder = self.home.make(*self.names, "objects", blob[:2])
            write_atomically(os.path.join(folder, blob[2:]), zlib.compress(b"blob %d\0" % len(data) + data, 1), 0o400)
        return blob

    def get(self, blob: str) -> bytes | None:
        """None if it is missing or damaged."""
        try:
            with open(os.path.join(self.folder, "objects", blob[:2], blob[2:]), "rb") as file:
                data = zlib.decompress(file.read()).partition(b"\0")[2]
        except (OSError, zlib.error):
            return None
        return data if blob_id(data) == blob else None
