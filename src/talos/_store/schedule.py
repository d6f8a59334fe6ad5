"""One schedule: as it is asked for, stored and shown."""

import os
import time
from typing import Annotated

from msgspec import Meta, Struct

from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._protocol.effects import Mode
from talos._store import timing

USUAL_BUDGET = 1.0
MOST_CHARACTERS = 20_000
_Moment = Annotated[float, Meta(ge=0, lt=253_402_300_800)]  # Dates end with the year 9999.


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
    at: _Moment | None = None
    zone: str
    folder: str
    mode: Mode
    budget: Annotated[float, Meta(ge=0)] | None
    model: str | None = None
    chat: str = ""  # APP or APP/CHAT/THREAD. Empty for the first paired app.
    since: _Moment  # Whatever was due up to here has been dealt with.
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
    state: str  # That session's, or "new", "failed", "deleted" or "wrong".
    problem: str

    def __str__(self) -> str:
        if self.state == "wrong":
            return f"{self.id}  {self.problem}"
        last = f"Last run: {self.problem or f'{self.state}, session {self.session}'}" * (self.state != "new")
        lines = (shorten(self.prompt, 200), self.terms, f"Next: {self.next or 'never'}", last)
        return "\n".join([f"{self.id}  {self.when}", *(f"        {line}" for line in lines if line)])
