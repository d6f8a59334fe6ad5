"""One session's events in one file: append-only, with one writer."""

import contextlib
import os
import re
import time
from collections.abc import Callable

from talos._base import jsonl
from talos._base.errors import TalosError, Unavailable, UsageError
from talos._base.files import open_descriptor, write_all
from talos._base.locks import open_folder, share_lock, try_lock
from talos._home.masking import Mask
from talos._protocol.events import FORMAT, Delta, Event, Helped, Rewound, Tainted
from talos._protocol.state import State

Listener = Callable[[Event | Delta], None]
_READER = jsonl.Reader[Event](Event)


class JournalError(TalosError):
    """An event could not be stored, so what it announces must not happen."""


class Contents:
    """A journal's whole records. Reading changes nothing."""

    def __init__(self, data: bytes, path: str) -> None:
        _refuse_newer(data, path)
        self.events: list[Event] = []
        self.damaged: list[int] = []
        end = data.rfind(b"\n") + 1
        tail = data[end:]
        try:
            self.events = _READER.read_lines(memoryview(data)[:end])
        except (ValueError, RecursionError):
            for number, line in enumerate(data[:end].split(b"\n"), 1):
                if not self._take(line) and line.strip():
                    self.damaged.append(number)
        # A last record that lacks only its line end is whole. Anything less was never acknowledged.
        self.lacks_newline = bool(tail) and self._take(tail)
        self.whole_bytes = len(data) if self.lacks_newline else len(data) - len(tail)

    def _take(self, line: bytes) -> bool:
        try:
            self.events.append(_READER.read(line))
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


class Journal:
    def __init__(self, path: str, create: bool = False) -> None:
        self.path = path
        self.mask = Mask()
        self.state = State()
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
        self.events, self.damaged = contents.events, contents.damaged
        self._size, self._gap = contents.whole_bytes, b"\n" if contents.lacks_newline else b""
        self._torn = self._size < len(data)
        self.state.rebuild(self.events)

    def record(self, event: Event, durable: bool = False) -> Event:
        """Stores the event, then applies, shows and returns it. After one failure, nothing more is stored."""
        if self._failure:
            raise self._failure
        self._stamp(event)
        line = jsonl.line(event)
        if (masked := self.mask.data(line)) != line:  # What is shown and sent is what was stored.
            event = _READER.read(masked)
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
            return self._publish(_READER.read(self.mask.data(jsonl.line(event))))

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
        self._listeners.append(listener)

    def beat(self) -> None:
        """Moves the file's time on, which tells after a crash how long the session lived."""
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def close(self) -> None:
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
        self.events, self.damaged, self.last_alive = [], [], 0.0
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
