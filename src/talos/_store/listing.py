"""The session list, read from the journals themselves. It parses only the few lines it needs, and changes nothing."""

import contextlib
import io
import os
import re
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Literal, TypeVar

from msgspec import Struct

from talos._base import jsonl
from talos._base.errors import UsageError, describe
from talos._base.locks import is_locked
from talos._base.words import harmless, shorten
from talos._home.folder import Home
from talos._protocol import events as e
from talos._store.sessions import path_of

State = Literal["idle", "running", "waiting", "interrupted", "error"]
_E = TypeVar("_E", bound=Struct)
_READER = jsonl.Reader[e.Event](e.Event)
_BLOCK_BYTES = 1 << 18
_HEADER_BYTES = 65536
_PROMPT_SESSIONS = 200
_COLUMNS = 79
_GROUPS = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))


class Row(Struct):
    id: str
    title: str
    state: State
    model: str
    cwd: str
    updated: str  # ISO 8601, in UTC.
    on: e.On  # Where `cwd` lies, if not on this computer.


def rows(home: Home, limit: int | None = 50) -> list[Row]:
    """Newest first."""
    return rows_of(home, newest_first(home), limit)


def rows_of(home: Home, sessions: Iterable[str], limit: int | None = None) -> list[Row]:
    found: list[Row] = []
    for session in sessions:
        if len(found) == limit:
            break
        with contextlib.suppress(UsageError):
            found.append(row(home, session))
    return found


def row(home: Home, id: str) -> Row:
    try:
        with open(path_of(home, id), "rb") as file:
            lines, first = _Lines(file), file.readline(_HEADER_BYTES)
            updated = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(lines.changed))
            if (found := re.search(rb'"format":\s*(\d{1,9})[,}]', first)) and int(found[1]) > e.FORMAT:
                return Row(id, "(needs a newer Talos)", "error", "", "", updated, "")
            start, chosen = _parse(first, e.SessionStarted), lines.last(e.ModelChosen)
            model, cwd = chosen.model if chosen else "", start.cwd if start else ""
            return Row(id, _title(lines), _state(lines), model, cwd, updated, start.on if start else "")
    except FileNotFoundError:
        raise UsageError(f"Session not found: {shorten(id)}. `talos sessions` lists them.") from None
    except OSError as error:
        raise UsageError(f"Cannot read session {id} ({describe(error)}). Mend that, then try again.") from None


def files(home: Home) -> dict[str, os.stat_result]:
    """Every session's file, by id."""
    found = {}
    with contextlib.suppress(FileNotFoundError), _entries(home.file("sessions")) as entries:
        for entry in entries:
            try:
                if entry.name.endswith(".jsonl") and entry.is_file():
                    # What a folder says of a file that is open is out of date on Windows.
                    found[entry.name[:-6]] = os.stat(entry) if sys.platform == "win32" else entry.stat()
            except OSError:
                continue
    return found


@contextlib.contextmanager
def _entries(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    with contextlib.ExitStack() as stack:
        place: int | str = folder
        if sys.platform != "win32":  # By descriptor, so that no stat has to walk the whole path.
            stack.callback(os.close, place := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        yield stack.enter_context(os.scandir(place))


def newest_first(home: Home) -> list[str]:
    times = {session: found.st_mtime_ns for session, found in files(home).items()}
    return sorted(times, key=times.__getitem__, reverse=True)


def header(home: Home, id: str) -> e.SessionStarted | None:
    try:
        with open(path_of(home, id), "rb") as file:
            return _parse(file.readline(_HEADER_BYTES), e.SessionStarted)
    except OSError:
        return None


def is_live(home: Home, id: str) -> bool:
    """Whether some process has the session open for writing."""
    try:
        with open(path_of(home, id), "rb") as file:
            return is_locked(file.fileno())
    except OSError:
        return False


def live(home: Home) -> list[str]:
    return [session for session in files(home) if is_live(home, session)]


def recent_prompts(home: Home, limit: int = 500) -> list[str]:
    """Newest first, each once."""
    prompts: dict[str, None] = {}
    for session in newest_first(home)[:_PROMPT_SESSIONS]:
        with contextlib.suppress(OSError), open(path_of(home, session), "rb") as file:
            for _, started in _Lines(file).backwards(e.RunStarted):
                if len(prompts) >= limit:
                    return list(prompts)
                if started.prompt.strip():
                    prompts.setdefault(started.prompt)
    return list(prompts)


def grouped(rows: Iterable[Row]) -> str:
    """Under headings by local calendar day."""
    groups: dict[str, list[str]] = {name: [] for name in (*(name for _, name in _GROUPS), "Older")}
    for one in rows:
        groups[group_of(one)].append(_fit(harmless(f"  {one.id}  {one.state:<11}  {shorten(one.title)}")))
    return "\n\n".join("\n".join([name, *lines]) for name, lines in groups.items() if lines)


def group_of(row: Row) -> str:
    age = (date.today() - datetime.fromisoformat(row.updated).astimezone().date()).days
    return next((name for days, name in _GROUPS if age <= days), "Older")


def _fit(line: str) -> str:
    widths = [2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line]
    if sum(widths) <= _COLUMNS:
        return line
    while sum(widths) >= _COLUMNS:
        widths.pop()
    return line[: len(widths)].rstrip() + "…"


class _Lines:
    """Finds events by how their lines start. No mmap: a writer that cuts off a torn tail would crash its reader."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.descriptor, self._file = file.fileno(), file
        found = os.fstat(self.descriptor)
        self._size, self.changed = found.st_size, found.st_mtime
        self._block = (0, 0, b"")

    def last(self, kind: type[_E]) -> _E | None:
        return next((event for _, event in self.backwards(kind)), None)

    def first(self, kind: type[_E]) -> _E | None:
        mark = _mark(kind)
        for start in range(0, self._size, _BLOCK_BYTES):
            block, at = self._read(start, start + _BLOCK_BYTES), -1
            while 0 <= (at := block.find(mark, at + 1)) < _BLOCK_BYTES:
                if event := self._event(start + at + 1, kind):
                    return event
        return None

    def backwards(self, kind: type[_E], after: int = 0) -> Iterator[tuple[int, _E]]:
        """Each readable event of this kind beyond that offset, with its own offset."""
        mark = _mark(kind)
        for end in range(self._size, after, -_BLOCK_BYTES):
            start = max(after, end - _BLOCK_BYTES)
            block, at = self._read(start, end), end - start
            while (at := block.rfind(mark, 0, at + len(mark) - 1)) >= 0:
                if event := self._event(start + at + 1, kind):
                    yield start + at + 1, event

    def _read(self, start: int, end: int) -> bytes:
        """With a little more, for a mark that straddles the end. Most files are one block, which is read once."""
        if self._block[:2] != (start, end):
            self._file.seek(start)
            self._block = start, end, self._file.read(min(end, self._size) - start + 64)
        return self._block[2]

    def _event(self, offset: int, kind: type[_E]) -> _E | None:
        self._file.seek(offset)
        return _parse(self._file.readline(), kind)


def _mark(kind: type[Struct]) -> bytes:
    # JSON escapes line ends, so no text inside an event can pass for this.
    return f'\n{{"type":"{kind.__struct_config__.tag}"'.encode()


def _parse(line: bytes, kind: type[_E]) -> _E | None:
    try:
        event = _READER.read(line)
    except ValueError:
        return None
    return event if isinstance(event, kind) else None


def _title(lines: _Lines) -> str:
    if (titled := lines.last(e.Titled)) and titled.title.strip():
        return titled.title
    started = lines.first(e.RunStarted)
    return (started and shorten(started.prompt.lstrip(), 80)) or "(no prompt)"


def _state(lines: _Lines) -> State:
    end, ended = next(lines.backwards(e.RunEnded), (0, None))
    start, started = next(lines.backwards(e.RunStarted, end), (0, None))
    if started:
        answered = {answer.card for _, answer in lines.backwards(e.CardAnswered, start)}
        if any(card.card not in answered for _, card in lines.backwards(e.CardRaised, start)):
            return "waiting"
        return "running" if is_locked(lines.descriptor) else "interrupted"
    if ended and ended.status == "error":
        return "error"
    return "interrupted" if ended and ended.status == "interrupted" else "idle"
