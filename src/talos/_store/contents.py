"""The events in a journal's bytes."""

import contextlib
import re

from talos._base import jsonl
from talos._base.errors import UsageError
from talos._protocol.events import FORMAT, Event

READER = jsonl.Reader[Event](Event)


class Contents:
    """A journal's whole records. Reading changes nothing."""

    def __init__(self, data: bytes, path: str = "") -> None:
        """`path` comes with a file's first line, whose format is checked."""
        if path:
            _refuse_newer(data, path)
        self.events: list[Event] = []
        self.damaged: list[int] = []
        end = data.rfind(b"\n") + 1
        tail = data[end:]
        try:
            self.events = READER.read_lines(memoryview(data)[:end])
        except (ValueError, RecursionError):
            for number, line in enumerate(data[:end].split(b"\n"), 1):
                if not self._take(line) and line.strip():
                    self.damaged.append(number)
        # A last record that lacks only its line end is whole. Anything less was never acknowledged.
        self.lacks_newline = bool(tail) and self._take(tail)
        self.whole_bytes = len(data) if self.lacks_newline else len(data) - len(tail)

    def _take(self, line: bytes) -> bool:
        try:
            self.events.append(READER.read(line))
        except ValueError:
            return False
        return True


def refuse_if_newer(path: str) -> None:
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        _refuse_newer(file.readline(65536), path)


def _refuse_newer(data: bytes, path: str) -> None:
    found = re.search(rb'"format":\s*(\d+)[,}]', data[:65536].partition(b"\n")[0])
    if found and int(found[1]) > FORMAT:
        raise UsageError(f"{path} has format {int(found[1])}, and this Talos reads {FORMAT}. Update Talos to open it.")
