"""A copy of the workspace on this side. Checkpoints are taken of that, since the phone has no git."""

import errno
import os
import shutil
import stat
import threading

from talos._base.files import set_mode
from talos._base.paths import inside, relative
from talos._base.words import size
from talos._machine.files import Entry
from talos._machine.phone.files import PhoneFiles
from talos._machine.phone.searching import project_files

MAX_FILES = 5_000
MAX_FILE_BYTES = 20_000_000
MAX_BYTES = 200_000_000
_PRUNED = ("node_modules", ".venv", "__pycache__")


class Mirror:
    def __init__(self, files: PhoneFiles, workspace: str, folder: str) -> None:
        self._files, self._workspace, self.folder = files, workspace, folder
        self._copied: dict[str, Entry] = {}
        self._turn = threading.Lock()

    def refresh(self) -> tuple[dict[str, float], list[str]]:
        """Fetches what has changed. Gives the files that are too large or unreadable, and what is ignored."""
        with self._turn:
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            listed, left_out, ignored = project_files(self._files, self._workspace, self._workspace, *_PRUNED)
            # A file that a run has git ignore would otherwise look deleted.
            listed |= {path: one for path, one in ignored.items() if path in self._copied}
            entries = {path: one for path, one in listed.items() if path != self._workspace and one.kind != "special"}
            skipped = {path: one for path, one in entries.items() if one.size > MAX_FILE_BYTES}
            wanted = {path: one for path, one in entries.items() if path not in skipped}
            if len(wanted) > MAX_FILES or sum(one.size for one in wanted.values()) > MAX_BYTES:
                raise OSError(errno.EFBIG, f"the workspace holds over {MAX_FILES:,} files or {size(MAX_BYTES)}")
            self._drop_stale(wanted)
            fresh = {path: one for path, one in wanted.items() if path not in self._copied}
            for path in [path for path, one in fresh.items() if one.kind == "folder"]:
                os.makedirs(self._here(path), exist_ok=True)
                self._copied[path] = fresh.pop(path)
            for path, data in self._files.contents(list(fresh), MAX_FILE_BYTES):
                if data is None:
                    skipped[path] = fresh[path]
                else:
                    self._put(path, fresh[path], data)
            names = {relative(path, self._workspace): one.touched for path, one in skipped.items()}
            return names, [relative(path, self._workspace) for path in left_out]

    def _drop_stale(self, wanted: dict[str, Entry]) -> None:
        for path, old in sorted(self._copied.items(), reverse=True):
            new = wanted.get(path)
            if new != old and not (new and new.kind == old.kind == "folder"):
                shutil.rmtree(self._here(path)) if old.kind == "folder" else os.unlink(self._here(path))
                del self._copied[path]

    def _put(self, path: str, entry: Entry, data: bytes) -> None:
        if entry.kind == "link":
            os.symlink(data, os.fsencode(self._here(path)))
        else:
            with open(self._here(path), "xb") as file:
                file.write(data)
                set_mode(file.fileno(), stat.S_IMODE(entry.mode) & 0o777)
        self._copied[path] = entry

    def _here(self, path: str) -> str:
        """Whatever the phone lists, nothing is written outside the copy."""
        here = os.path.join(self.folder, relative(path, self._workspace))
        folder, name = os.path.split(here)
        if name in ("", ".", "..") or os.path.realpath(folder) != folder or not inside(folder, self.folder):
            raise OSError(errno.EINVAL, "the phone listed a file that cannot be there")
        return here
