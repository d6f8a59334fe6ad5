"""A live journal's events. The newest are in memory, and the rest are read from its file again when they are wanted."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

from talos._base.errors import TalosError
from talos._protocol.events import Event
from talos._protocol.state import unwrapped
from talos._store.contents import Contents

PAGE_BYTES = 256_000
_PAGES_AT_ONCE = 4  # A long session that was just opened lets go over several steps, so that none waits.


class _Page(NamedTuple):
    offset: int
    digest: int
    helpers: frozenset[int]


class PageLost(TalosError):
    """What the file held is no longer there."""


class Events(Sequence[Event]):
    """Only for the thread that records. Without a file, all stay in memory."""

    def __init__(self, events: list[Event], file: int = -1, path: str = "") -> None:
        self._recent, self._file, self._path = events, file, path
        self._pages: list[_Page] = []
        self._starts = [0]  # The place of each page's first event, and then of the first recent one.
        self._paged_bytes, self._in_step = 0, True
        self._open: tuple[int, list[Event]] = (-1, [])  # The page that was read last.

    def append(self, event: Event) -> None:
        self._recent.append(event)

    def let_go(self, stored_bytes: int) -> None:
        """Keeps up to two pages' worth. An event leaves memory only once it has been read back from the file."""
        for _ in range(_PAGES_AT_ONCE):
            if not self._in_step or stored_bytes - self._paged_bytes < 2 * PAGE_BYTES:
                return
            stored = Contents(data := self._lines_at(self._paged_bytes)).events
            self._in_step = bool(data) and _numbers(stored) == _numbers(self._recent[: len(stored)])
            if self._in_step:
                helpers = frozenset(number for one in stored if one.helper for number in _helpers_of(one))
                self._pages.append(_Page(self._paged_bytes, hash(data), helpers))
                self._starts.append(self._starts[-1] + len(stored))
                self._recent = self._recent[len(stored) :]  # Someone may be going through the old list.
                self._paged_bytes += len(data)

    def close(self) -> None:
        self._file = -1  # Its number may soon be another file's.

    def of_helper(self, number: int) -> list[Event]:
        """What it did, and what happened in its worktree."""
        pages = (self._page(at) for at, page in enumerate(self._pages) if number in page.helpers)
        events = itertools.chain(itertools.chain.from_iterable(pages), self._recent)
        return [unwrapped(one) for one in events if one.helper and number in _helpers_of(one)]

    def __len__(self) -> int:
        return self._starts[-1] + len(self._recent)

    def __iter__(self) -> Iterator[Event]:
        return self.between(0, len(self)) if self._pages else iter(self._recent)

    def __reversed__(self) -> Iterator[Event]:
        pages = itertools.chain([self._recent], map(self._page, reversed(range(len(self._pages)))))
        return itertools.chain.from_iterable(map(reversed, pages))

    @overload
    def __getitem__(self, at: int) -> Event: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Event]: ...
    def __getitem__(self, at: int | slice) -> Event | Sequence[Event]:
        if not self._pages:
            return self._recent[at]
        if isinstance(place := range(len(self))[at], range):
            return _Stretch(self, place)
        page = bisect.bisect_right(self._starts, place) - 1
        return self._page(page)[place - self._starts[page]]

    def between(self, start: int, stop: int) -> Iterator[Event]:
        return itertools.chain.from_iterable(self._parts(start, stop))

    def _parts(self, start: int, stop: int) -> Iterator[list[Event]]:
        while start < stop:
            page = bisect.bisect_right(self._starts, start) - 1
            part = self._page(page)[start - self._starts[page] : stop - self._starts[page]]
            start += len(part)
            yield part

    def _page(self, number: int) -> list[Event]:
        if number == len(self._pages):
            return self._recent
        if self._open[0] != number:
            data = self._lines_at(self._pages[number].offset)
            if hash(data) != self._pages[number].digest:
                raise PageLost(
                    f"The session file {self._path} was changed or cannot be read, so its earlier part is lost to "
                    "this process. Leave the session and resume it, to go on from what the file holds."
                )
            self._open = number, Contents(data).events
        return self._open[1]

    def _lines_at(self, offset: int) -> bytes:
        try:
            with open(self._file, "rb", closefd=False) as file:
                file.seek(offset)
                return file.read(PAGE_BYTES) + file.readline()
        except (OSError, ValueError):
            return b""


class _Stretch(Sequence[Event]):
    """A slice that holds no event itself."""

    def __init__(self, events: Events, places: range) -> None:
        self._events, self._places = events, places

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Event]:
        if self._places.step != 1:
            return map(self._events.__getitem__, self._places)
        return self._events.between(self._places.start, self._places.stop)

    @overload
    def __getitem__(self, at: int) -> Event: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Event]: ...
    def __getitem__(self, at: int | slice) -> Event | Sequence[Event]:
        place = self._places[at]
        return _Stretch(self._events, place) if isinstance(place, range) else self._events[place]


def _numbers(events: list[Event]) -> list[int]:
    return [one.seq for one in events]


def _helpers_of(event: Event) -> tuple[int, int]:
    return event.helper, unwrapped(event).helper
