"""Reads a journal that another process is writing."""

from talos._home.folder import Home
from talos._protocol.events import Event
from talos._protocol.state import State
from talos._store.contents import Contents
from talos._store.sessions import path_of


class Tail:
    def __init__(self, home: Home, session: str) -> None:
        self._path, self._offset = path_of(home, session), 0
        self.state = State()
        self.gone = False

    def read(self) -> list[Event]:
        """The events since the last call."""
        data = self._bytes(self._offset)
        whole = data[: data.rfind(b"\n") + 1]
        events = Contents(whole, "" if self._offset else self._path).events
        for event in events:
            self.state.apply(event)
        self._offset += len(whole)
        return events

    def before(self, seq: int) -> list[Event]:
        """Read afresh, so that following a long run holds nothing."""
        return [event for event in Contents(self._bytes(0)).events if event.seq < seq]

    def _bytes(self, offset: int) -> bytes:
        try:
            with open(self._path, "rb") as file:
                file.seek(offset)
                return file.read()
        except FileNotFoundError:
            self.gone = True
            return b""
