"""Finds what commands and other people changed, since servers leave the watching of files to their client."""

import contextlib
import glob
import os
from collections import deque
from typing import NamedTuple

from talos._base.files import touched_ns

MAX_ENTRIES = 20_000
CREATED, CHANGED, DELETED = 1, 2, 3
_PASSED_OVER = {"node_modules", "__pycache__", "venv", "target"}
_PACKAGES = ("node_modules", "node_modules/@types", ".venv/lib/*/site-packages", "venv/lib/*/site-packages")


class Survey(NamedTuple):
    files: dict[str, tuple[int, int, int]]
    packages: dict[str, list[str]]  # What is installed. It is too much to follow file by file.

    def changes_since(self, earlier: "Survey") -> dict[str, int]:
        changes = dict.fromkeys(earlier.files.keys() - self.files.keys(), DELETED)
        for path, stamp in self.files.items():
            if (was := earlier.files.get(path)) != stamp:
                changes[path] = CHANGED if was else CREATED
        return changes


def survey(root: str, near: str) -> Survey:
    """Takes the folder `near` first, in case the project is too large to be seen whole."""
    found, seen, waiting = Survey({}, {}), 0, deque(dict.fromkeys([near, root]))
    while waiting and seen < MAX_ENTRIES:
        with contextlib.suppress(OSError), os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                seen += 1
                if not entry.is_dir(follow_symlinks=False):
                    with contextlib.suppress(OSError):
                        facts = entry.stat(follow_symlinks=False)
                        found.files[entry.path] = (touched_ns(facts), facts.st_size, facts.st_ino)
                elif not entry.name.startswith(".") and entry.name not in _PASSED_OVER and entry.path != near:
                    waiting.append(entry.path)
    for folder in (one for pattern in _PACKAGES for one in glob.glob(pattern, root_dir=root)):
        with contextlib.suppress(OSError):
            names = os.listdir(os.path.join(root, folder))
            found.packages[folder] = sorted(name for name in names if not name.startswith((".", "__")))
    return found
