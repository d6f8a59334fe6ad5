"""wallet/ledger.jsonl. Lines are only added, and the newest line with an id is that payment as it stands."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import TalosError, describe
from talos._base.files import open_descriptor, sync_folder, write_all
from talos._base.locks import locked
from talos._home.folder import Home
from talos._home.saved import refuse_newer

FORMAT = 1
RESERVATION_SECONDS = 120  # A process that has not signed by then is taken for dead, and may no longer sign.
State = Literal["reserved", "released", "unknown", "paid", "expired", "failed"]


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    at: float
    state: State
    kind: Literal["x402", "send"]
    by: Literal["agent", "person"]  # The caps are on the agent alone.
    session: str = ""
    site: str = ""
    url: str = ""
    thing: str  # A hash of what is bought, to know it again.
    via: str = ""  # The same for the request that was redirected there, since a redirect may differ each time.
    network: str
    token: str  # Its symbol.
    asset: str  # Its address.
    decimals: int
    units: str  # Too large for some readers of JSON as a number.
    millionths: int | None  # Of a dollar. None if the token's worth is not known.
    to: str
    proof: dict[str, str] = {}
    transaction: str = ""
    link: str = ""
    delivered: bool = False  # Whoever asked has the answer, so asking again is no accident.

    @property
    def counts(self) -> bool:
        """The money has gone, or may yet."""
        return self.state in ("reserved", "unknown", "paid")


class Book:
    """The ledger at one moment."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.rows: dict[str, Row] = {}
        self.damaged: list[int] = []  # Line numbers.
        try:
            with open(path, "rb") as file:
                data = file.read()
        except FileNotFoundError:
            data = b""
        *lines, tail = data.removeprefix(b"\xef\xbb\xbf").split(b"\n")
        # A line without its end was never acknowledged, unless it is whole: an editor may have dropped the line feed.
        self._gap = b"\n" if _is_json(tail) else b""
        self._size = len(data) - (0 if self._gap else len(tail))
        self._read(lines + [tail] * bool(self._gap))

    def _read(self, lines: list[bytes]) -> None:
        reader = jsonl.Reader[Row](Row)
        for number, line in enumerate(lines, 1):
            try:
                if line.strip() and not (number == 1 and self._is_head(line)):
                    row = reader.read(line)
                    self.rows[row.id] = row
            except ValueError:
                self.damaged.append(number)

    def _is_head(self, line: bytes) -> bool:
        """If the user has removed a damaged head, the first line is a row."""
        head = msgspec.json.decode(line)
        refuse_newer(head, FORMAT, self._path)
        return bool(head == {"format": FORMAT})

    @property
    def problem(self) -> str:
        """Empty if every line was read."""
        if not self.damaged:
            return ""
        return (
            f"Line {self.damaged[0]} of {self._path} is damaged, so the caps cannot be kept. Mend or remove that line."
        )

    @property
    def payments(self) -> list[Row]:
        """One for each signature, oldest first."""
        return [row for row in self.rows.values() if row.state not in ("reserved", "released")]

    def spent(self, period: Literal["day", "month"]) -> int:
        """By the agent, since the calendar day or month began here."""
        year, month, day = time.localtime()[:3]
        start = time.mktime((year, month, day if period == "day" else 1, 0, 0, 0, 0, 0, -1))
        ours = (row for row in self.rows.values() if row.by == "agent" and row.counts and not _lapsed(row))
        return sum(row.millionths or 0 for row in ours if row.at >= start)

    def in_doubt(self, draft: Row) -> Row | None:
        """The last payment for the same thing, if its outcome is unknown or its answer was lost."""
        names = {draft.thing, draft.via} - {""}
        earlier = [
            row for row in self.rows.values() if names & {row.thing, row.via} and row.counts and not _lapsed(row)
        ]
        return earlier[-1] if earlier and not (earlier[-1].delivered and earlier[-1].state == "paid") else None

    def add(self, row: Row) -> Row:
        """Only within `Ledger.held`. The row survives a power cut once this returns."""
        data = self._gap + (b"" if self._size else jsonl.line({"format": FORMAT})) + jsonl.line(row)
        descriptor = open_descriptor(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            os.ftruncate(descriptor, self._size)
            write_all(descriptor, data)
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        if not self._size:
            sync_folder(os.path.dirname(self._path))
        self._size, self._gap = self._size + len(data), b""
        self.rows[row.id] = row
        return row


class Ledger:
    def __init__(self, home: Home) -> None:
        self._home, self.path = home, home.file("wallet", "ledger.jsonl")

    def read(self) -> Book:
        """It takes no lock and changes nothing."""
        try:
            return Book(self.path)
        except OSError as error:
            raise TalosError(f"Cannot read the ledger ({describe(error)}). Make it readable.") from None

    @contextlib.contextmanager
    def held(self) -> Iterator[Book]:
        """No other thread or process adds a line meanwhile."""
        self._home.make("wallet")
        try:
            with locked(self.path):
                book = Book(self.path)
                for row in [row for row in book.rows.values() if _lapsed(row)]:
                    book.add(replace(row, state="released"))
                yield book
        except OSError as error:
            raise TalosError(f"Cannot write to the ledger ({describe(error)}). Mend that first.") from None

    def update(self, row: Row, only_if: State | None = None, **changes: object) -> Row:
        with self.held() as book:
            now = book.rows.get(row.id, row)
            changed = replace(now, **changes)
            return book.add(changed) if only_if in (None, now.state) and changed != now else now

    def forget_answers(self, payments: Collection[str]) -> None:
        """The model no longer knows what these bought, so buying it again must ask."""
        with self.held() as book:
            for row in [row for row in book.rows.values() if row.id in payments and row.delivered]:
                book.add(replace(row, delivered=False))


def _lapsed(row: Row) -> bool:
    return row.state == "reserved" and abs(time.time() - row.at) > RESERVATION_SECONDS


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return False
    return True
