"""Reads a journal that another process is writing, a page at a time."""

from collections.abc import Iterator

from talos._home.folder import Home
from talos._protocol.events import Event, RunStarted, SessionStarted
from talos._protocol.state import State
from talos._store.contents import Contents
from talos._store.pages import PAGE_BYTES
from talos._store.sessions import path_of


class Tail:
    def __init__(self, home: Home, session: str) -> None:
        self._path, self._offset = path_of(home, session), 0
        self._run_offset = self._run_seq = 0  # The newest run's page, and its first event.
        self.state, self.root = State(), ""
        self.gone = False

    def read(self) -> Iterator[Event]:
        """The events since the last call."""
        for end, events in self._pages(self._offset):
            for event in events:
                if isinstance(event, SessionStarted):
                    self.root = event.root
                elif isinstance(event, RunStarted):
                    self._run_offset, self._run_seq = self._offset, event.seq
                self.state.apply(event)
                yield event
            self._offset = end

    def run_up_to(self, seq: int) -> list[Event]:
        """The run that `read` has come to. It is read afresh, so that following a long one holds nothing."""
        return [one for _, events in self._pages(self._run_offset) for one in events if self._run_seq <= one.seq <= seq]

    def _pages(self, offset: int) -> Iterator[tuple[int, list[Event]]]:
        while whole := self._lines_at(offset):
            events = Contents(whole, "" if offset else self._path).events
            offset += len(whole)
            yield offset, events

    def _lines_at(self, offset: int) -> bytes:
        try:
            with open(self._path, "rb") as file:
                file.seek(offset)
                data = file.read(PAGE_BYTES) + file.readline()
        except FileNotFoundError:
            self.gone = True
            return b""
        return data[: data.rfind(b"\n") + 1]
