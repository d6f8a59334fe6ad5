"""Lists files and finds lines in them, with ripgrep where it is installed."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
from collections.abc import AsyncGenerator, Container, Iterator, Sequence
from typing import NamedTuple

from talos._base.children import APART
from talos._base.errors import describe
from talos._base.paths import below, which
from talos._base.words import shorten
from talos._protocol.tool import ToolError

_PLAIN = (sys.executable, "-P", "-m", "talos._machine.plain_search")
_RG_FILES = ("--no-config", "--files", "--null", "--hidden", "--no-require-git", "--no-ignore-dot", "--glob=!.git")
_RG_LINES = ("--no-config", "--null", "--with-filename", "--line-number", "--no-heading", "--crlf", "--threads=1")
_TRACKED_ANYWAY = ("-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
_RG_STATUSES = (0, 1)  # Found, and not found.
_GIT_STATUSES = range(129)  # Where git refuses, as outside a repository, it tracks nothing.
_BATCH_BYTES = 20_000 if sys.platform == "win32" else 100_000  # Of one command line.
_RECORD_BYTES = 1_000_000


class BadPattern(Exception):
    pass


class Match(NamedTuple):
    path: str
    line: int
    text: str


class Search:
    def __init__(self, path_variable: str | None) -> None:
        self._path_variable = path_variable

    async def files(self, folder: str) -> AsyncGenerator[str, None]:
        """Those that git would not ignore. No symbolic link is followed or listed."""
        rg = which("rg", self._path_variable)
        words = (rg, *_RG_FILES, "--", folder) if rg else (*_PLAIN, "files", folder)
        async with contextlib.aclosing(_records(words, b"\0", _RG_STATUSES if rg else (0,))) as records:
            async for record in records:
                yield os.fsdecode(record)
        if git := which("git", self._path_variable):
            words = (git, "-C", folder, *_TRACKED_ANYWAY)
            async with contextlib.aclosing(_records(words, b"\0", _GIT_STATUSES)) as records:
                async for record in records:
                    path = below(folder, os.fsdecode(record))
                    if os.path.realpath(path) == path and os.path.isfile(path):
                        yield path

    async def lines(self, pattern: str, paths: Sequence[str]) -> AsyncGenerator[Match, None]:
        # Ripgrep has no look-around or back references, and finds accents only in Unicode files.
        fancy = not pattern.isascii() or any(mark in pattern for mark in ("(?=", "(?!", "(?<=", "(?<!", "\\1"))
        rg = None if fancy else which("rg", self._path_variable)
        words = (rg, *_RG_LINES, "--regexp", pattern, "--") if rg else (*_PLAIN, "lines", pattern)
        for batch in _batches(paths):
            async with contextlib.aclosing(_records((*words, *batch), b"\n", _RG_STATUSES if rg else (0,))) as records:
                async for record in records:
                    path, _, rest = record.partition(b"\0")
                    number, _, text = rest.partition(b":")
                    if number.isdigit():  # Otherwise it is a remark about a binary file.
                        yield Match(os.fsdecode(path), int(number), text.decode(errors="replace"))


def _batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    start = length = 0
    for end, path in enumerate(paths, 1):
        length += len(path) + 9
        if length > _BATCH_BYTES or end == len(paths):
            yield paths[start:end]
            start, length = end, 0


def _failure(words: Sequence[str], what: str) -> ToolError:
    return ToolError(f"The search failed: {os.path.basename(words[0])} {what}. Try again, or search with a command.")


async def _records(words: Sequence[str], separator: bytes, usual: Container[int]) -> AsyncGenerator[bytes, None]:
    pipe = subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *words, cwd="/", stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, **APART
        )
    except OSError as error:
        raise _failure(words, f"could not start ({describe(error)})") from None
    assert process.stdout
    assert process.stderr
    errors = asyncio.ensure_future(process.stderr.read())
    try:
        rest = b""
        while data := await process.stdout.read(1 << 16):
            *records, rest = (rest[:_RECORD_BYTES] + data).split(separator)
            for record in records:
                yield record
        message, status = (await errors).decode(errors="replace"), await process.wait()
        if status == 2 and any(mark in message for mark in ("regex", "is not allowed")):
            raise BadPattern(shorten(message.strip().split("\n\n")[0].rpartition("error: ")[2], 200))
        # A file that ripgrep cannot read is no reason to drop the other matches.
        of_a_file = status == 2 and re.search(r"(?m)^(rg: )?(/|\\|[A-Za-z]:)", message)
        if status not in usual and not of_a_file:  # What it had not reached must not pass for "no matches".
            last = shorten(message.strip().rpartition("\n")[2], 200)
            raise _failure(words, f"ended early with status {status}" + f" ({last})" * bool(last))
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.kill(process.pid, 9)
            await process.stdout.read()
            await process.wait()
        errors.cancel()
