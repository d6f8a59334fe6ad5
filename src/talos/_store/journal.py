"""One session's events in one file: append-only, with one writer."""

import contextlib
import os
import time
from collections.abc import Callable

from talos._base import jsonl
from talos._base.errors import TalosError, Unavailable
from talos._base.files import open_descriptor, write_all
from talos._base.locks import open_folder, share_lock, try_lock
from talos._home.masking import Mask
from talos._protocol.events import Delta, Event, Helped, Replied, Rewound, Tainted
from talos._protocol.state import State, unwrapped
from talos._store.contents import READER, Contents
from talos._store.pages import Events

Listener = Callable[[Event | Delta], None]


class JournalError(TalosError):
    """An event could not be stored, so what it announces must not happen."""


class Journal:
    def __init__(self, path: str, create: bool = False) -> None:
        self.path = path
        self.mask = Mask()
        self.state, self.events = State(), Events([])
        self._listeners: list[Listener] = []
        self._failure: JournalError | None = None
        try:
            self._file = open_descriptor(path, os.O_RDWR | os.O_APPEND | (os.O_CREAT | os.O_EXCL if create else 0))
        except OSError as error:
            raise self._cannot_write(error) from None
        self._folder = _announce_writer(os.path.dirname(os.path.abspath(path)), durable=create)
        try:
            self._load()
        except BaseException:
            self.close()
            raise

    def _load(self) -> None:
        # A child that the last writer was just starting holds the lock for a moment longer.
        if not try_lock(self._file, seconds=0.5):
            raise Unavailable(
                f"Session {self.session} is in use by another Talos process. Wait for it to end, or stop it."
            )
        self.last_alive = os.fstat(self._file).st_mtime
        with open(self._file, "rb", closefd=False) as file:
            data = file.read()
        contents = Contents(data, self.path)
        self.events, self.damaged = Events(contents.events, self._file, self.path), contents.damaged
        self._size, self._gap = contents.whole_bytes, b"\n" if contents.lacks_newline else b""
        self._torn = self._size < len(data)
        self.state.rebuild(contents.events)

    def record(self, event: Event, durable: bool = False) -> Event:
        """Stores the event, then applies, shows and returns it. After one failure, nothing more is stored."""
        if self._failure:
            raise self._failure
        if isinstance(unwrapped(event), Replied):  # Never before a first request, which needs the whole history.
            self.events.let_go(self._size)
        self._stamp(event)
        line = jsonl.line(event)
        if (masked := self.mask.data(line)) != line:  # What is shown and sent is what was stored.
            event = READER.read(masked)
        self._store(masked, durable)
        return self._publish(event)

    def _store(self, line: bytes, durable: bool) -> None:
        data = self._gap + line
        try:
            if self._torn:
                os.ftruncate(self._file, self._size)
            write_all(self._file, data)
            if durable:
                os.fsync(self._file)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.ftruncate(self._file, self._size)
            self._failure = self._cannot_write(error)
            raise self._failure from None
        self._size, self._gap, self._torn = self._size + len(data), b"", False

    def record_fact(self, event: Event, durable: bool = False) -> Event:
        """For what has happened already: if it cannot be stored, this process still reports it."""
        try:
            return self.record(event, durable)
        except JournalError:
            self._stamp(event)
            return self._publish(READER.read(self.mask.data(jsonl.line(event))))

    def taint(self, source: str) -> None:
        """Only the first source is recorded, and an empty one is none."""
        if source and not self.state.tainted:
            self.record(Tainted(source))

    @property
    def session(self) -> str:
        """Its id. A private session's is empty."""
        return os.path.basename(self.path).removesuffix(".jsonl")

    @property
    def failure(self) -> JournalError | None:
        return self._failure

    def stream(self, delta: Delta) -> None:
        for listener in self._listeners:
            listener(delta)

    def watch(self, listener: Listener, since: int = 0) -> None:
        """Gives the listener every event after number `since`, then each new one."""
        for event in self.events:
            if event.seq > since:
                listener(event)
        self.follow(listener)

    def follow(self, listener: Listener) -> None:
        """Gives the listener each new event."""
        self._listeners.append(listener)

    def unfollow(self, listener: Listener) -> None:
        self._listeners = [one for one in self._listeners if one != listener]

    def beat(self) -> None:
        """Moves the file's time on, which tells after a crash how long the session lived."""
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def close(self) -> None:
        self.events.close()
        os.close(self._file)
        os.close(self._folder)

    def _stamp(self, event: Event) -> None:
        event.seq = self.events[-1].seq + 1 if self.events else 1
        event.at = event.at or time.time()
        if isinstance(event, Helped):
            event.event.seq, event.event.at = event.seq, event.event.at or event.at

    def _publish(self, event: Event) -> Event:
        self.events.append(event)
        self.state.rebuild(self.events) if isinstance(event, Rewound) else self.state.apply(event)
        for listener in self._listeners:
            listener(event)
        return event

    def _cannot_write(self, error: OSError) -> JournalError:
        # With no run on record, --continue would find an older one, or another session.
        then = "go on with --continue" if self.state.running else "try again"
        return JournalError(
            f"Cannot write the session file {self.path}: {error.strerror}. Talos stopped, since it does nothing "
            f"that it cannot record. Mend that, then {then}."
        )


class MemoryJournal(Journal):
    """Leaves nothing on disk."""

    def __init__(self) -> None:
        self.path, self.mask, self.state = "", Mask(), State()
        self.events, self.damaged, self.last_alive, self._size = Events([]), [], 0.0, 0
        self._listeners, self._failure = [], None

    def _store(self, line: bytes, durable: bool) -> None:
        pass

    def beat(self) -> None:
        pass

    def close(self) -> None:
        pass


def _announce_writer(folder: str, durable: bool) -> int:
    """Tells the search index, by a shared lock on the folder and by the folder's time, that a journal may grow."""
    descriptor = open_folder(folder)
    with contextlib.suppress(OSError):
        share_lock(descriptor)
        os.utime(folder)
        if durable:
            os.fsync(descriptor)
    return descriptor
