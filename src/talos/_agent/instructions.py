"""AGENTS.md files: the user's own, the project's, and a subfolder's once the model gets there."""

import hashlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.paths import inside, relative
from talos._gate.places import Places
from talos._home.saved import read_saved
from talos._machine.files import Files
from talos._protocol.events import InstructionsRead, Noted, Notice
from talos._store.journal import Journal

MAX_CHARACTERS = 64_000
_NAMES = ("AGENTS.md", "CLAUDE.md")


class File(NamedTuple):
    path: str
    text: str

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


class Instructions:
    def __init__(self, places: Places, cwd: str, files: Files) -> None:
        self._places, self._cwd, self._files = places, cwd, files
        self._visited: set[str] = set()
        self.warnings: list[str] = []

    def standing(self) -> list[File]:
        """Those that hold for the whole session, the most general first. A broken one is an error."""
        self._warn_of_misnamed(self._places.data)
        own = self._read(os.path.join(self._places.data, _NAMES[0]))
        return [file for file in (own, *map(self._of_folder, self._folders_down_to(self._cwd))) if file]

    def refresh(self, journal: Journal, standing: list[File]) -> None:
        """Tells the model of files that are new, changed or gone since it was given them."""
        self._visited = set(self._folders_down_to(self._cwd))
        for file in standing:
            self._add(journal, file)
        for path, known in list(journal.state.instructions.items()):
            if known and not (os.path.lexists(path) if self._is_own(path) else self._files.exists(path)):
                journal.record(InstructionsRead(path, "", f"{self._name(path)} is gone, and no longer applies."))
        self._warn(journal)

    def enter(self, journal: Journal, path: str) -> None:
        """The model has touched this file or folder."""
        if path in self._visited:
            return
        for folder in self._folders_down_to(path if self._files.is_folder(path) else os.path.dirname(path)):
            if folder not in self._visited:
                self._visited.add(folder)
                try:
                    if file := self._of_folder(folder):
                        self._add(journal, file)
                except UsageError as error:
                    self.warnings.append(str(error))
                    journal.record(Noted(f"The instructions for that folder could not be read. {error}"))
        self._warn(journal)

    def render(self, file: File) -> str:
        folder = relative(os.path.dirname(file.path), self._places.root)
        scope = "" if folder == "." or self._is_own(file.path) else f", for {folder}/"
        return f"Instructions from {self._name(file.path)}{scope}:\n{file.text}"

    def _name(self, path: str) -> str:
        return "the user's own AGENTS.md" if self._is_own(path) else relative(path, self._places.root)

    def _is_own(self, path: str) -> bool:
        return inside(path, self._places.data)

    def _add(self, journal: Journal, file: File) -> None:
        known = journal.state.instructions.get(file.path)
        if known != file.hash:
            preface = "These replace the earlier ones from the same file. " if known else ""
            journal.record(InstructionsRead(file.path, file.hash, preface + self.render(file)))

    def _warn(self, journal: Journal) -> None:
        for warning in dict.fromkeys(self.warnings):
            journal.record(Notice(warning, lasting=True))
        self.warnings.clear()

    def _folders_down_to(self, folder: str) -> Iterator[str]:
        if inside(folder, self._places.root):
            yield (current := self._places.root)
            for name in relative(folder, current).split(os.sep) if folder != current else ():
                yield (current := os.path.join(current, name))

    def _of_folder(self, folder: str) -> File | None:
        if self._files.local:
            self._warn_of_misnamed(folder)
        for path in (os.path.join(folder, name) for name in _NAMES):
            if self._files.exists(path):
                # A cloned repository must not be able to send a private file to the model by linking to it.
                real = self._files.real(path, "/")
                ordinary = inside(real, self._places.root) and not self._places.runs_later(real)
                if ordinary and not self._places.closed(real) and not self._places.secret(real):
                    return self._read(path)
                self.warnings.append(f"{path} was not read: it links to a private file or out of the project.")
        return None

    def _warn_of_misnamed(self, folder: str) -> None:
        """Notepad adds .txt. Further down in a project, an agents.md may well be a page about agents."""
        if os.path.lexists(os.path.join(folder, _NAMES[0])):
            return
        on_top = folder in (self._places.root, self._places.data)
        for name in ("AGENTS.md.txt", *("agents.md", "Agents.md") * on_top):
            if os.path.isfile(path := os.path.join(folder, name)):
                self.warnings.append(f"{path} is not read, because of its name. Rename it to {_NAMES[0]}.")

    def _read(self, path: str) -> File | None:
        if self._files.local or self._is_own(path):
            saved = read_saved(path)
        else:
            saved = read_saved(path, lambda: self._files.open(self._files.real(path, "/")))
        text = saved.text.strip() if saved else ""
        if len(text) > MAX_CHARACTERS:
            line = text.count("\n", 0, MAX_CHARACTERS) + 1
            self.warnings.append(f"{path} is read only up to line {line} ({MAX_CHARACTERS:,} characters). Shorten it.")
            text = f"{text[:MAX_CHARACTERS]}\n[Cut at line {line}.]"
        return File(path, text) if text else None
