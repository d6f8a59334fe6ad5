"""Searches the phone's files here, so that a pattern means the same as on any machine."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from talos._base.paths import inside, parents
from talos._base.threads import in_thread
from talos._machine.files import Entry
from talos._machine.phone.files import PhoneFiles
from talos._machine.search import Match, Search

MAX_FILE_BYTES = 5_000_000
_AT_ONCE = 200


class Listing(NamedTuple):
    kept: dict[str, Entry]
    left_out: list[str]  # A folder's path ends in a slash, and stands for all in it.
    ignored: dict[str, Entry]  # All that the rules leave out.


def project_files(files: PhoneFiles, folder: str, workspace: str, *skipped: str) -> Listing:
    """All below a folder that no .gitignore from the workspace down leaves out. What cannot be read is passed over."""
    from pathspec import GitIgnoreSpec

    from talos._machine.ignoring import rules_of

    skipped = (".git", *skipped)
    names = b" -o ".join(b"-name " + name.encode() for name in skipped)
    entries = files.below(folder, rb"\( \( %s \) -prune -o -true \)" % names, lenient=True)
    above = [os.path.join(one, ".gitignore") for one in parents(folder) if inside(one, workspace)]
    exclude = os.path.join(workspace, ".git/info/exclude")
    lists = dict.fromkeys([exclude, *above, *(path for path in entries if path.endswith("/.gitignore"))])
    rules: dict[str, GitIgnoreSpec] = {}
    lines: dict[str, list[str]] = {}
    for path, data in files.contents(list(lists), 1_000_000):
        owner = workspace if path == exclude else os.path.dirname(path)
        lines.setdefault(owner, []).extend(os.fsdecode(data or b"").lstrip("\ufeff").split("\n"))
        rules[owner] = rules_of(lines[owner])
    found = Listing({}, [], {})
    for path, entry in entries.items():
        name = path + "/" * (entry.kind == "folder")
        verdicts = (rules[one].check_file(name[len(one) + 1 :]).include for one in parents(path) if one in rules)
        ignored = path == files.home or os.path.basename(path) in skipped
        ignored = ignored or next((one for one in verdicts if one is not None), False)
        if path == folder or (os.path.dirname(path) in found.kept and not ignored):
            found.kept[path] = entry
            continue
        found.ignored[path] = entry
        if os.path.dirname(path) in found.kept:
            found.left_out.append(name)
    return found


class PhoneSearch(Search):
    def __init__(self, files: PhoneFiles, workspace: str, path_variable: str | None, scratch: str) -> None:
        super().__init__(path_variable)
        self._files, self._workspace, self._scratch = files, workspace, scratch

    async def files(self, folder: str) -> AsyncGenerator[str, None]:
        for path, entry in (await in_thread(lambda: project_files(self._files, folder, self._workspace))).kept.items():
            if entry.kind == "file":
                yield path

    async def lines(self, pattern: str, paths: Sequence[str]) -> AsyncGenerator[Match, None]:
        fetched = self._files.contents(paths, MAX_FILE_BYTES)

        def copy_some(folder: str) -> dict[str, str]:
            copies = {}
            for number, (path, data) in enumerate(itertools.islice(fetched, _AT_ONCE)):
                with open(copy := os.path.join(folder, str(number)), "wb") as file:
                    file.write(data or b"")
                copies[copy] = path
            return copies

        os.makedirs(self._scratch, mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            while copies := await in_thread(lambda: copy_some(folder)):
                async with contextlib.aclosing(super().lines(pattern, list(copies))) as matches:
                    async for match in matches:
                        yield match._replace(path=copies[match.path])
