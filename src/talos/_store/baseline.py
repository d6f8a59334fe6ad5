"""The project as a checkpoint saw it."""

import os

from msgspec import Struct

from talos._base.paths import below, relative
from talos._protocol.events import Version


class Extras(Struct):
    """What a git tree cannot say about the project. Paths are relative, and a folder's ends in a slash."""

    modes: dict[str, int]  # Those other than 644 and 755.
    unseen: list[str]  # Existing, but ignored, unreadable or too large.
    empty_folders: list[str]


class Baseline:
    """The project at a checkpoint. Its methods take absolute paths."""

    def __init__(self, root: str, entries: list[str], extras: Extras) -> None:
        self._root, self._extras, self._unseen = root, extras, {".git/", *extras.unseen}
        self._blobs: set[str] | None = None
        self._entries = {path: record for record, _, path in (entry.partition("\t") for entry in entries)}

    def knows(self, path: str) -> bool:
        """False for what the checkpoint could not see. If such a file comes into view, it is not therefore new."""
        name = relative(path, self._root)
        return name in self._entries or (name != path and self._unseen.isdisjoint(_with_folders(name)))

    def version(self, path: str) -> Version | None:
        if record := self._entries.get(name := relative(path, self._root)):
            mode, _, blob = record.split()
            return version_of(blob, mode, self._extras.modes.get(name))
        return None

    def holds(self, blob: str) -> bool:
        if self._blobs is None:
            self._blobs = {record.rpartition(" ")[2] for record in self._entries.values()}
        return blob in self._blobs

    def folders(self) -> set[str]:
        parents = {os.path.dirname(path) + "/" for path in (*self._entries, *self._extras.empty_folders, *self._unseen)}
        names = {folder.rstrip("/") for parent in parents for folder in _with_folders(parent)}
        return {below(self._root, name) for name in names}


def version_of(blob: str, git_mode: str, exact_mode: int | None) -> Version | None:
    return Version(blob, exact_mode or int(git_mode, 8)) if int(git_mode, 8) else None


def _with_folders(path: str) -> list[str]:
    """The path, then each folder above it."""
    return [path, *(path[: index + 1] for index, character in enumerate(path) if character == "/")]
