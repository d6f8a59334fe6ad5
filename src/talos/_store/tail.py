"""Reads a journal that another process is writing."""

from talos._home.folder import Home
from talos._protocol.events import Event
from talos._protocol.state import State
from talos._store.journal import Contents
from talos._store.sessions import path_of


class Tail:
    def __init__(self, home: Home, session: str) -> None:
        self._path, self._offset = path_of(home, session), 0
        self.events: list[Event] = []
        self.state = State()
        self.gone = False

    def read(self) -> list[Event]:
        """All the events so far. Only new lines are parsed."""
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            self.gone, data = True, b""
        if whole := data[: data.rfind(b"\n") + 1]:
            for event in Contents(whole, self._path).events:
                self.events.append(event)
                self.state.apply(event)
            self._offset += len(whole)
        return self.events
