"""schedules.json: the prompts that run by themselves, and how far each has got."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import open_descriptor, write_atomically
from talos._base.locks import locked, try_lock
from talos._base.words import shorten
from talos._home.folder import Home
from talos._home.saved import MAX_BYTES, parse_json, read_saved, refuse_newer
from talos._store import listing, timing
from talos._store.schedule import Go, Schedule, ScheduleRow

FORMAT = 1


class Wrong(NamedTuple):
    """An entry that cannot run. It stays in the file as it is, and holds up no other."""

    id: str
    problem: str
    entry: dict[str, Any]


_Entry = TypeVar("_Entry", bound=Schedule | Wrong)


class _Stored(Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    schedules: list[dict[str, Any]] = []


class Schedules:
    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.file("schedules.json")

    def all(self) -> list[Schedule]:
        return self.read()[0]

    def read(self) -> tuple[list[Schedule], list[Wrong]]:
        saved = read_saved(self._path)
        given = parse_json(saved.text, self._path) if saved else {}
        refuse_newer(given, FORMAT, self._path)
        try:
            entries = msgspec.convert(given, _Stored).schedules
        except msgspec.ValidationError as error:
            raise UsageError(f"{self._path} is wrong: {error}. Correct it.") from None
        schedules, wrong = list[Schedule](), list[Wrong]()
        for entry in entries:
            try:
                schedules.append(_checked(entry, schedules))
            except (msgspec.ValidationError, UsageError) as error:
                problem = f"It cannot run. {str(error).rstrip('.')}. Correct it in {self._path}."
                wrong.append(Wrong(str(entry.get("id", "?")), problem, entry))
        return schedules, wrong

    def named(self, name: str) -> Schedule:
        schedules, wrong = self.read()
        if isinstance(found := named(list[Schedule | Wrong]([*schedules, *wrong]), name), Wrong):
            raise UsageError(found.problem)
        return found

    @contextlib.contextmanager
    def changing(self, without: Wrong | None = None) -> Iterator[list[Schedule]]:
        try:
            self._home.make()
            with locked(self._path):
                schedules, wrong = self.read()
                yield schedules
                entries = [*schedules, *(one.entry for one in wrong if one != without)]
                data = msgspec.json.format(jsonl.wire({"format": FORMAT, "schedules": entries})) + b"\n"
                if len(data) > MAX_BYTES:
                    raise UsageError("There is no room for more schedules. Remove some.")
                write_atomically(os.path.realpath(self._path), data, 0o600)
        except OSError as error:
            raise TalosError(f"Cannot save the schedules ({describe(error)}). Mend that.") from None

    def add(self, schedule: Schedule) -> str:
        """Says what happens next."""
        if schedule.cron:  # Its card may have waited for days, and those times were not missed.
            schedule.since = time.time()
        with self.changing() as schedules:
            schedules.append(schedule)
        idle = " It runs only while `talos serve` does, and that is not running." * (not is_served(self._home))
        return f"Added {schedule.id}. Its first run is due on {self.row(schedule).next}.{idle}"

    def remove(self, name: str) -> str:
        """Returns its prompt. Of two with one id, the one that cannot run goes first."""
        schedules, wrong = self.read()
        if isinstance(found := named(list[Schedule | Wrong]([*wrong, *schedules]), name), Wrong):
            with self.changing(without=found):
                return str(found.entry.get("prompt", ""))
        with self.changing() as schedules:
            schedules.remove(named(schedules, name))
        return found.prompt

    def rows(self) -> list[ScheduleRow]:
        schedules, wrong = self.read()
        return [self.row(one) for one in schedules] + [
            ScheduleRow(one.id, str(one.entry.get("prompt", "")), "", "", None, None, "wrong", one.problem)
            for one in wrong
        ]

    def row(self, schedule: Schedule) -> ScheduleRow:
        last, due = schedule.last or Go("", 0), schedule.due
        return ScheduleRow(
            schedule.id, schedule.prompt, schedule.when, schedule.terms,
            timing.shown(due, timing.zone_named(schedule.zone)) if due else None,
            None if last.problem else last.session or None, self.state_of(schedule), last.problem,
        )  # fmt: skip

    def state_of(self, schedule: Schedule) -> str:
        if schedule.last is None or schedule.last.problem or not schedule.last.begun:
            return "new" if schedule.last is None else "failed" if schedule.last.problem else "running"
        try:
            return listing.row(self._home, schedule.last.session).state
        except UsageError:
            return "deleted"


def _checked(entry: dict[str, Any], earlier: list[Schedule]) -> Schedule:
    one = msgspec.convert(entry, Schedule)
    if any(other.id == one.id for other in earlier):
        raise UsageError("Another has the same id")
    if bool(one.cron) == (one.at is not None):
        raise UsageError("It needs either `cron` or `at`")
    if not os.path.isabs(one.folder):
        raise UsageError("Its `folder` needs to be a whole path")
    one.cron = one.cron and timing.checked_cron(one.cron)
    try:
        timing.shown(one.due or 0, timing.zone_named(one.zone))
    except (ValueError, OverflowError):
        raise UsageError("Its time is too far off") from None
    return one


def named(schedules: Sequence[_Entry], name: str) -> _Entry:
    if found := next((one for one in schedules if one.id.lower() == name.strip().lower()), None):
        return found
    raise UsageError(f"There is no schedule {shorten(name)}. `talos schedule list` shows them.")


def take_lock(home: Home, name: str, seconds: float = 0) -> int | None:
    """A descriptor that holds it until it is closed, or None if another process has it."""
    descriptor = open_descriptor(os.path.join(home.make("run"), f"{name}.lock"), os.O_RDWR | os.O_CREAT)
    if try_lock(descriptor, seconds):
        return descriptor
    os.close(descriptor)
    return None


def is_served(home: Home) -> bool:
    if (descriptor := take_lock(home, "serve")) is not None:
        os.close(descriptor)
    return descriptor is None
