"""schedules.json: the prompts that run by themselves, and how far each has got."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import locked, try_lock, write_atomically
from talos._base.words import shorten
from talos._home.folder import Home
from talos._home.saved import MAX_BYTES, newer_format, parse_json, read_saved
from talos._protocol.effects import Mode
from talos._store import listing, timing

FORMAT = 1
USUAL_BUDGET = 1.0
MOST_CHARACTERS = 20_000


class Go(Struct, omit_defaults=True):
    """One run. It is written down before it starts, so that a crash neither loses nor repeats it."""

    key: str
    at: float
    session: str = ""
    begun: bool = False  # Its session has the prompt, or `problem` says why not.
    problem: str = ""
    told: bool = False  # Its chat has been put on to it.


class Schedule(Struct, kw_only=True, forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern="^[0-9a-z]+$")]
    prompt: str
    cron: str = ""
    at: float | None = None
    zone: str
    folder: str
    mode: Mode
    budget: Annotated[float, Meta(ge=0)] | None
    model: str | None = None
    chat: str = ""  # APP or APP/CHAT/THREAD. Empty for the first paired app.
    since: float  # Whatever was due up to here has been dealt with.
    last: Go | None = None

    @property
    def due(self) -> float | None:
        """However many times were missed, only the first is due. None once a one-off has run."""
        if self.at is not None:
            return self.at if self.at > self.since else None
        return timing.cron_after(self.cron, timing.zone_named(self.zone), self.since)

    @property
    def when(self) -> str:
        once = f"once, {timing.shown(self.at or 0, timing.zone_named(self.zone))}"
        return once if self.at is not None else f"{self.cron} ({self.zone})"

    @property
    def terms(self) -> str:
        budget = "no budget" if self.budget is None else f"up to ${self.budget:g} a run"
        more = f", on {self.model}" * bool(self.model) + f", reporting to {self.chat.partition('/')[0]}" * bool(
            self.chat
        )
        return f"In {self.folder}, mode {self.mode}, {budget}{more}"


class Wanted(Struct, kw_only=True, forbid_unknown_fields=True):
    """A schedule as someone asks for it."""

    prompt: str
    cron: str = ""
    at: str = ""
    zone: str = ""
    folder: str
    mode: Mode = "ask"
    budget: Annotated[float, Meta(ge=0, le=1e9)] | None = USUAL_BUDGET
    model: str | None = None
    chat: str = ""

    def checked(self) -> Schedule:
        folder, zone, now = os.path.expanduser(self.folder), timing.zone_named(self.zone.strip()), time.time()
        if not self.prompt.strip() or len(self.prompt) > MOST_CHARACTERS:
            raise UsageError(f"A schedule needs a prompt, of up to {MOST_CHARACTERS:,} characters.")
        if bool(self.cron.strip()) == bool(self.at.strip()):
            raise UsageError("Say when: either cron, to repeat it, or at, to run it once.")
        if not os.path.isabs(folder) or not os.path.isdir(folder):
            raise UsageError(f"{shorten(self.folder)} is not a folder. Make it, and give its whole path.")
        return Schedule(
            id=os.urandom(3).hex(), prompt=self.prompt.strip(), zone=zone.key, folder=os.path.realpath(folder),
            cron=self.cron.strip() and timing.checked_cron(self.cron), mode=self.mode, budget=self.budget,
            at=timing.moment_of(self.at, zone, now) if self.at.strip() else None, model=self.model or None,
            chat=self.chat, since=now - 0.001,
        )  # fmt: skip


class ScheduleRow(Struct):
    """A schedule as a list shows it."""

    id: str
    prompt: str
    when: str
    terms: str
    next: str | None
    session: str | None  # Of its last run.
    state: str  # That session's, or "new", "failed" or "deleted".
    problem: str

    def __str__(self) -> str:
        last = f"Last run: {self.problem or f'{self.state}, session {self.session}'}" * (self.state != "new")
        lines = (shorten(self.prompt, 200), self.terms, f"Next: {self.next or 'never'}", last)
        return "\n".join([f"{self.id}  {self.when}", *(f"        {line}" for line in lines if line)])


class _Stored(Struct):
    format: int = FORMAT
    schedules: list[Schedule] = []


class Schedules:
    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.file("schedules.json")

    def all(self) -> list[Schedule]:
        saved = read_saved(self._path)
        given = parse_json(saved.text, self._path) if saved else {}
        if newer := newer_format(given, FORMAT):
            raise UsageError(f"{self._path} has format {newer}, and this Talos reads up to {FORMAT}. Update Talos.")
        try:
            schedules = msgspec.convert(given, _Stored).schedules
            for one in schedules:
                timing.zone_named(one.zone)
                one.cron = "" if one.at is not None else timing.checked_cron(one.cron)
        except (msgspec.ValidationError, UsageError) as error:
            raise UsageError(f"{self._path} is wrong: {str(error).rstrip('.')}. Correct it.") from None
        return schedules

    @contextlib.contextmanager
    def changing(self) -> Iterator[list[Schedule]]:
        self._home.make()
        try:
            with locked(self._path):
                yield (schedules := self.all())
                data = msgspec.json.format(jsonl.wire(_Stored(FORMAT, schedules))) + b"\n"
                if len(data) > MAX_BYTES:
                    raise UsageError("There is no room for more schedules. Remove some.")
                write_atomically(os.path.realpath(self._path), data, 0o600)
        except OSError as error:
            raise TalosError(f"Cannot save the schedules ({describe(error)}). Mend that.") from None

    def add(self, schedule: Schedule) -> str:
        """Says what happens next."""
        with self.changing() as schedules:
            schedules.append(schedule)
        idle = " It runs only while `talos serve` does, and that is not running." * (not is_served(self._home))
        return f"Added {schedule.id}. Its first run is due on {self.row(schedule).next}.{idle}"

    def remove(self, name: str) -> Schedule:
        with self.changing() as schedules:
            schedules.remove(found := named(schedules, name))
        return found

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


def named(schedules: list[Schedule], name: str) -> Schedule:
    if found := next((one for one in schedules if one.id == name.strip().lower()), None):
        return found
    raise UsageError(f"There is no schedule {shorten(name)}. `talos schedule list` shows them.")


def take_lock(home: Home, name: str, seconds: float = 0) -> int | None:
    """A descriptor that holds it until it is closed, or None if another process has it."""
    descriptor = os.open(os.path.join(home.make("run"), f"{name}.lock"), os.O_RDWR | os.O_CREAT, 0o600)
    if try_lock(descriptor, seconds):
        return descriptor
    os.close(descriptor)
    return None


def is_served(home: Home) -> bool:
    if (descriptor := take_lock(home, "serve")) is not None:
        os.close(descriptor)
    return descriptor is None
