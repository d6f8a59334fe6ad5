"""The one place where a stranger's files are written. Links come last, so nothing is written through one."""

import os
import re
import stat
from typing import IO

from talos._base.errors import TalosError
from talos._base.files import open_descriptor, open_without_waiting
from talos._base.paths import inside, means_another
from talos._base.words import harmless, shorten, size

MOST_BYTES = 200_000_000
MOST_FILES = 20_000
_MOST_DEPTH = 40
_CHUNK_BYTES = 1 << 20


class Tree:
    def __init__(self, root: str, source: str) -> None:
        os.makedirs(root, exist_ok=True)
        self.root, self._source = os.path.realpath(root), source
        self._links: dict[str, str] = {}
        self._left_out: list[str] = []
        self._bytes = self._entries = 0

    def place(self, name: str) -> str | None:
        """Where an entry goes, or None if it is not wanted. Each call counts towards the limit."""
        self._entries += 1
        if self._entries > MOST_FILES:
            raise TalosError(f"{self._source} holds more than {MOST_FILES:,} files. Name a smaller part of it.")
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]  # Windows zips with backslashes.
        if re.match(r"[/\\]|[A-Za-z]:[/\\]", name) or ".." in parts or "\0" in name or len(parts) > _MOST_DEPTH:
            raise self.refusal(name, "leads outside its folder or too deep")
        if any(map(means_another, parts)):
            raise self.refusal(name, "would name another file on Windows")
        unwanted = not parts or any(part.lower() in (".git", "__macosx") for part in parts)
        return None if unwanted else os.path.join(self.root, *parts)

    def folder(self, name: str) -> None:
        if path := self.place(name):
            os.makedirs(path, exist_ok=True)

    def file(self, name: str, content: IO[bytes], executable: bool) -> None:
        if not (path := self.place(name)):
            return
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            descriptor = open_descriptor(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644)
        except (FileExistsError, NotADirectoryError):
            raise self.refusal(name, "is there twice") from None
        with open(descriptor, "wb") as file:
            while piece := content.read(_CHUNK_BYTES):
                self.spend(len(piece))
                file.write(piece)

    def spend(self, more: int) -> None:
        self._bytes += more
        if self._bytes > MOST_BYTES:
            raise TalosError(f"{self._source} holds more than {size(MOST_BYTES)}. Name a smaller part of it.")

    def link(self, name: str, target: str) -> None:
        if path := self.place(name):
            self._links[path] = target

    def leave_out(self, name: str) -> None:
        if self.place(name):
            self._left_out.append(harmless(name))

    def finish(self) -> list[str]:
        """Makes the links that stay inside, and names all that was left out."""
        kept = {path: real for path in self._links if (real := self._follow(path))}
        for path in self._links:
            folder = os.path.dirname(path)
            if path in kept and os.path.realpath(folder) == folder and not os.path.lexists(path):
                os.makedirs(folder, exist_ok=True)
                os.symlink(os.path.relpath(kept[path], folder), path)
            else:
                self._left_out.append(harmless(os.path.relpath(path, self.root)))
        return sorted(self._left_out)

    def _follow(self, link: str) -> str | None:
        """The real file or folder in the tree that a link ends at. Not one above it, which would make a loop."""
        here, parts, steps = os.path.dirname(link), [os.path.basename(link)], 0
        while parts:
            here = os.path.normpath(os.path.join(here, parts.pop(0)))
            if not inside(here, self.root):
                return None
            if (target := self._links.get(here)) is not None:
                if os.path.isabs(target) or (steps := steps + 1) > 8:
                    return None
                here, parts = os.path.dirname(here), target.split("/") + parts
        return here if os.path.exists(here) and not inside(link, here) else None

    def refusal(self, name: str, why: str) -> TalosError:
        return TalosError(f"{self._source} was refused: {harmless(shorten(name))} {why}. Tell its author.")


def copy_tree(source: str, target: str) -> list[str]:
    """Copies into a new or empty folder, without `.git`. Names what it left out, such as links that lead outside."""
    source = os.path.realpath(source)
    if inside(os.path.realpath(target), source):
        raise TalosError(f"{source} holds the folder that it would be copied to. Name a folder inside it.")
    tree, waiting = Tree(target, source), [source]
    while waiting:
        for entry in list(os.scandir(waiting.pop())):
            name, mode = os.path.relpath(entry.path, source), entry.stat(follow_symlinks=False).st_mode
            if entry.name == ".git":
                continue
            if stat.S_ISLNK(mode):
                tree.link(name, os.path.relpath(os.path.realpath(entry.path), os.path.dirname(entry.path)))
            elif stat.S_ISDIR(mode):
                tree.folder(name)
                waiting.append(entry.path)
            elif stat.S_ISREG(mode):
                with open(open_without_waiting(entry.path, follow=False), "rb") as file:
                    tree.file(name, file, bool(mode & stat.S_IXUSR))
            else:
                tree.leave_out(name)
    return tree.finish()
