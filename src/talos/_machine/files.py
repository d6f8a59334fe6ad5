"""This computer's files. Tools reach files only through here."""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

from talos._base.files import (
    is_junction,
    open_without_waiting,
    temporary_in,
    touched,
    write_all,
    write_atomically,
)
from talos._base.paths import absolute, is_alias, parents

if TYPE_CHECKING:
    from talos._machine.buffers import Buffers


Kind = Literal["file", "folder", "link", "special"]
_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class Entry(NamedTuple):
    kind: Kind
    size: int
    mode: int
    links: int
    touched: float  # When it last changed in any way. Unlike the modification time, no program can set it.
    modified: float


def kind_of(mode: int) -> Kind:
    return _KINDS.get(stat.S_IFMT(mode), "special")


class Files:
    local = True  # Programs on this computer see the same files.
    editor: "Buffers | None" = None  # Set while an editor that shares its buffers has the session open.

    def real(self, path: str, cwd: str, follow_last: bool = True) -> str:
        """The absolute path with every symbolic link resolved, or every one but the last."""
        if is_alias(full := absolute(path, cwd), cwd):
            return full  # The gate refuses it.
        folder, name = os.path.split(full.rstrip(os.sep))
        if follow_last or name in ("", ".", ".."):
            return os.path.realpath(full)
        return os.path.join(os.path.realpath(folder), name)

    def entry(self, path: str) -> Entry | None:
        try:
            found = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        kind = "special" if is_junction(found) else kind_of(found.st_mode)
        return Entry(kind, found.st_size, found.st_mode, found.st_nlink, touched(found), found.st_mtime)

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def open(self, path: str) -> BinaryIO:
        """An ordinary file at a real path. It never follows a link put there since, nor waits on a pipe."""
        descriptor = open_without_waiting(path, follow=False)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EINVAL, "Not an ordinary file", path)
        return open(descriptor, "rb")

    def content(self, path: str) -> bytes:
        """A file's bytes, or a symbolic link's target."""
        if os.path.islink(path):
            return os.fsencode(os.readlink(path))
        with self.open(path) as file:
            return file.read()

    def names(self, folder: str) -> list[str]:
        """Sorted, with a slash after each folder."""
        with os.scandir(folder) as entries:
            return sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)

    def walk(self, path: str) -> Iterator[tuple[str, Entry]]:
        """The path and all below it, each folder before its contents, following no link."""
        waiting = [path]
        while waiting:
            if entry := self.entry(current := waiting.pop()):
                yield current, entry
                if entry.kind == "folder":
                    waiting.extend(os.path.join(current, name) for name in os.listdir(current))

    def writable(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def missing_folders(self, path: str) -> list[str]:
        """The folders that writing this file would make."""
        return list(itertools.takewhile(lambda folder: not self.exists(folder), parents(path)))

    def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        """`mode` is a whole `st_mode`, so this makes symbolic links too."""
        self.make_folder(os.path.dirname(path))
        if mode is not None and stat.S_ISLNK(mode):
            temporary = temporary_in(os.path.dirname(path))
            os.symlink(os.fsdecode(data), temporary)
            os.replace(temporary, path)
        else:
            write_atomically(path, data, None if mode is None else stat.S_IMODE(mode))

    def create(self, path: str, data: bytes) -> None:
        """A new file in a folder that exists. It fails if anything has the name, even a link that leads nowhere."""
        with open(path, "xb", buffering=0) as file:
            try:
                write_all(file.fileno(), data)
            except OSError:
                self.remove(path)
                raise

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def remove(self, path: str) -> None:
        os.unlink(path)

    def remove_if_empty(self, folder: str) -> None:
        with contextlib.suppress(OSError):
            os.rmdir(folder)
