"""Notes how the skills stood before the model could write. The note is on disk, so a kill does not lose it."""

import contextlib
import os
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.files import open_descriptor, write_all
from talos._base.locks import try_lock
from talos._extend.skills import MARKER, markers
from talos._home.folder import Home

if TYPE_CHECKING:
    from talos._extend.skills.folders import Fingerprints

FORMAT = 1
Before = dict[str, dict[str, str]]  # For each folder of skills, each skill's real folder and fingerprint.
_BASE = re.compile(r".*[/\\]\.(talos|agents|claude)[/\\]skills(?=[/\\])")


class Marker(NamedTuple):
    path: str
    before: Before
    live: bool  # Its session still runs, and will settle it.


class Watch:
    def __init__(self, home: Home, private: bool) -> None:
        self._home, self._private = home, private
        self.path = home.file(f"{MARKER}{os.urandom(6).hex()}.json")
        self.before: Before = {}
        self._lock: int | None = None

    def cover(self, bases: Sequence[str], written: Sequence[str]) -> None:
        """A file tool's path also gives away a skill that it writes into some other project."""
        others = [found[0] for path in written if (found := _BASE.match(path))]
        if not (new := [base for base in (*bases, *others) if base not in self.before]):
            return
        self.before |= {base: {} for base in new}
        if there := list(filter(os.path.isdir, new)):
            from talos._extend.skills.folders import Fingerprints

            prints = Fingerprints(self._home, self._private)
            self.before |= {base: _now(base, prints) for base in there}
            prints.save()
        with contextlib.suppress(OSError, TalosError):  # Without a data folder, the note in memory still holds.
            self._store()

    def _store(self) -> None:
        draft = os.path.join(self._home.make(), f".{os.path.basename(self.path)}")
        descriptor = open_descriptor(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        try:
            try_lock(descriptor)
            write_all(descriptor, jsonl.line({"format": FORMAT, "before": self.before}))
            if sys.platform == "win32":  # It replaces no file that is open.
                self.abandon()
            os.replace(draft, self.path)
        except OSError:
            os.close(descriptor)
            os.unlink(draft)
            raise
        self.abandon()
        self._lock = descriptor

    def end(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path)
        self.abandon()

    def abandon(self) -> None:
        """Leaves the note to the next session."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def left_by_others(home: Home, own: Watch | None = None) -> list[Marker]:
    import msgspec

    found = []
    for path in markers(home):
        if not own or path != own.path:
            try:
                with open(path, "rb") as file:
                    stored = jsonl.Reader[dict[str, object]](dict[str, object]).read(file.read())
                    if stored.get("format") != FORMAT:
                        raise ValueError
                    found.append(
                        Marker(path, msgspec.convert(stored.get("before"), Before), not try_lock(file.fileno()))
                    )
            except FileNotFoundError:
                continue
            except (OSError, ValueError):
                raise TalosError(
                    f"{path} is damaged or from a newer Talos. Check your skills for changes, then remove it."
                ) from None
    return found


def changes(before: Before, prints: "Fingerprints") -> dict[str, str]:
    """The skills that are new or different, each with the fingerprint that it had."""
    old = {folder: known for skills in reversed(before.values()) for folder, known in skills.items()}
    new = {folder: now for base in before for folder, now in _now(base, prints).items()}
    return {folder: old.get(folder, "") for folder, now in new.items() if now != old.get(folder)}


def _now(base: str, prints: "Fingerprints") -> dict[str, str]:
    from talos._extend.skills.folders import skill_folders

    return {folder: prints.of(folder) for folder in map(os.path.realpath, skill_folders(base))}
