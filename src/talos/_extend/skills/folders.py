"""Where skills lie on the disk, and whether they have changed."""

import hashlib
import itertools
import os
import re
import stat
from collections.abc import Iterator

from talos._base.files import stamp
from talos._home.cache import Cache
from talos._home.folder import Home

_MOST_FOLDERS = 2_000
_MOST_FILES = 2_000
_MOST_HASHED_BYTES = 1_000_000
_MADE_BY_TOOLS = ("__pycache__", "node_modules", ".git", ".venv", "venv")
# Words and programs. What a skill's scripts leave beside them, such as results and logs, is neither.
_COUNTS = re.compile(r"(scripts|references)/.*|.*\.(mdx?|markdown|txt|py|[mc]?[jt]s|(ba|z)?sh|rb|pl|ps1)", re.I | re.S)


def skill_file(folder: str) -> str | None:
    paths = (os.path.join(folder, name) for name in ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD", "SKILL.md.txt"))
    return next(filter(os.path.lexists, paths), None)


def skill_folders(base: str, depth: int = 3, hidden: bool = False) -> list[str]:
    """Those below a folder, the nearest first. People sort skills into subfolders."""
    found, level, seen = list[str](), [base], 0
    for _ in range(depth):
        below = [path for folder in level for path in _subfolders(folder, hidden)][: _MOST_FOLDERS - seen]
        seen, level = seen + len(below), []
        for folder in below:
            (found if skill_file(folder) else level).append(folder)
    return found


def _subfolders(folder: str, hidden: bool) -> list[str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name not in _MADE_BY_TOOLS and (hidden or name[0] != "."))
    except OSError:
        return []
    return list(filter(os.path.isdir, (os.path.join(folder, name) for name in names)))


def files_of(folder: str) -> list[str]:
    def walk() -> Iterator[str]:
        for here, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if name not in _MADE_BY_TOOLS)
            links = [name for name in folders if os.path.islink(os.path.join(here, name))]
            yield from (os.path.join(here, name)[len(folder) + 1 :] for name in sorted(names + links))

    return list(itertools.islice(walk(), _MOST_FILES))


class Fingerprints:
    """A hash of a skill's words and programs. Files are read again only when their times have changed."""

    def __init__(self, home: Home, private: bool = False) -> None:
        self._cache = Cache[dict[str, tuple[str, str]]](home, "skills", "fingerprints", dict[str, tuple[str, str]])
        self._known: dict[str, tuple[str, str]] | None = None
        self._private, self._changed = private, False

    def of(self, folder: str) -> str:
        if self._known is None:
            self._known = self._cache.read() or {}
        files = {}
        # SKILL.md is named, so that no number of other files can push it past the limit.
        for name in dict.fromkeys([os.path.basename(skill_file(folder) or "SKILL.md"), *files_of(folder)]):
            try:
                found = os.stat(os.path.join(folder, name))
            except OSError:
                continue
            if _COUNTS.fullmatch(name) or found.st_mode & stat.S_IXUSR:
                files[name] = found
        stamps = _hash([(name, stamp(found)) for name, found in files.items()])
        if self._known.get(folder, ("",))[0] != stamps:
            contents = [(name, _content(os.path.join(folder, name), found)) for name, found in files.items()]
            self._known[folder], self._changed = (stamps, _hash(contents)), True
        return self._known[folder][1]

    def save(self) -> None:
        if self._known and self._changed and not self._private:
            self._cache.write({folder: known for folder, known in self._known.items() if os.path.isdir(folder)})
            self._changed = False


def _content(path: str, found: os.stat_result) -> str:
    if not stat.S_ISREG(found.st_mode):
        return os.path.realpath(path)
    if found.st_size <= _MOST_HASHED_BYTES:
        try:
            with open(path, "rb") as file:
                return hashlib.sha256(file.read(_MOST_HASHED_BYTES)).hexdigest()
        except OSError:
            pass
    return stamp(found)


def _hash(pairs: list[tuple[str, str]]) -> str:
    return hashlib.sha256(ascii(pairs).encode()).hexdigest()[:32]
