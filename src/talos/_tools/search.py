import asyncio
import contextlib
import os
import re
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from talos._base.paths import relative
from talos._base.text import readable
from talos._base.words import count, shorten
from talos._machine.search import BadPattern
from talos._protocol import effects
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool

MAX_MATCHES = 200
MAX_NAMES = 500
MAX_SECONDS = 20
_LINE_CHARACTERS = 240


class _Arguments(Struct):
    pattern: Annotated[str, Meta(description="regex; (?i) ignores case")] = ""
    path: str = ""
    glob: Annotated[str, Meta(description="such as *.py or src/**/*.{ts,tsx}")] = ""


class Search(Tool[_Arguments]):
    name = "search"
    description = "Find lines in files or, with no pattern, list the files. Skips what git ignores."
    arguments = _Arguments
    only_reads = True

    async def prepare(self, arguments: _Arguments) -> Proposal:
        path = self.workspace.real(arguments.path or ".")
        where = "" if path == self.workspace.cwd else f" in {self.workspace.shown(path)}"
        words = (
            f"Search for {shorten(arguments.pattern, 60)}" if arguments.pattern else f"List {arguments.glob or 'files'}"
        )
        if "\0" in arguments.pattern or "\n" in arguments.pattern:
            raise ToolError("A pattern matches within one line, and cannot hold a line break or NUL.")

        async def run() -> Result:
            lines: list[str] = []
            try:
                async with asyncio.timeout(MAX_SECONDS):
                    remarks = await self._search(arguments, path, lines)
            except TimeoutError:
                remarks = [f"Stopped after {MAX_SECONDS} s. Narrow the path or simplify the pattern."]
            except BadPattern as error:
                raise ToolError(f"The pattern is not a valid regex: {error}. Put \\ before ( [ {{ . * + ? |") from None
            return Result(readable("\n".join([*lines, *(f"[{remark}]" for remark in remarks)])))

        return self.propose(words + where, (effects.Read(path),), run)

    async def _search(self, arguments: _Arguments, path: str, lines: list[str]) -> list[str]:
        """Fills `lines`, and returns what the model should know about them."""
        paths = await self._candidates(path, arguments.glob)
        if not arguments.pattern:
            paths = [one for one in paths if self.workspace.searchable(one) or os.path.basename(one).startswith(".env")]
            room = self.workspace.page
            for one in paths[:MAX_NAMES]:
                if (room := room - len(one) - 1) > 0:
                    lines.append(self.workspace.shown(one))
            if len(lines) < len(paths):
                return [f"{len(lines)} of {count(len(paths), 'file')}. Narrow the path or glob."]
            return [] if paths else ["No files."]
        open_paths = [one for one in paths if one == path or self.workspace.searchable(one)]
        remarks = (
            [f"Not searched, as they may hold secrets: {count(closed, 'file')}."]
            if (closed := len(paths) - len(open_paths))
            else []
        )
        room, current, found = self.workspace.page, "", 0
        async with contextlib.aclosing(self.workspace.machine.search.lines(arguments.pattern, open_paths)) as matches:
            async for match in matches:
                if found == MAX_MATCHES or room < 0:
                    return [f"The first {found} matches; there are more. Narrow the pattern, path or glob.", *remarks]
                if match.path != current:
                    current = match.path
                    lines.append(self.workspace.shown(current))
                    room -= len(lines[-1])
                lines.append(
                    f"{match.line}\t{_excerpt(self.workspace.journal.mask(match.text.rstrip()), arguments.pattern)}"
                )
                room, found = room - len(lines[-1]), found + 1
        return remarks if found else [f"No matches in {count(len(open_paths), 'file')}.", *remarks]

    async def _candidates(self, path: str, glob: str) -> list[str]:
        entry = self.files.entry(path)
        if entry is None:
            raise self.workspace.missing(path, ())
        if entry.kind != "folder":
            return [path] if entry.kind == "file" else []
        wanted = _glob_test(glob)
        async with contextlib.aclosing(self.workspace.machine.search.files(path)) as files:
            paths = {one async for one in files}
        # A glob may be written from the searched folder or from the working one.
        return sorted(one for one in paths if wanted(relative(one, path), self.workspace.shown(one)))


def _glob_test(glob: str) -> Callable[[str, str], bool]:
    if not glob:
        return lambda *_: True
    from pathspec import GitIgnoreSpec

    negated = glob.startswith("!")
    globs = [glob.removeprefix("!").removeprefix("./")]
    while len(globs) < 100 and (choice := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first[: choice.start()] + one + first[choice.end() :] for one in choice[1].split(",")]
    try:
        spec = GitIgnoreSpec.from_lines(globs)
    except (ValueError, re.error):
        raise ToolError("The glob is not valid. Write it like *.py or src/**/*.ts.") from None
    return lambda *names: any(map(spec.match_file, names)) != negated


def _excerpt(line: str, pattern: str) -> str:
    if len(line) <= _LINE_CHARACTERS:
        return line
    # The pattern's longest word stands in for it, since running a model's regex here could hang the session.
    word = max(re.findall(r"(?<!\\)\w+", pattern), key=len, default="")
    start = max(0, line.lower().find(word.lower()) - _LINE_CHARACTERS // 3)
    return "…" * bool(start) + line[start : start + _LINE_CHARACTERS] + "…"
