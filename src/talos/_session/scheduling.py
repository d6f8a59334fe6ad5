"""Starts the scheduled runs, each in a session of its own."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

from talos._base.errors import TalosError, describe
from talos._base.waiting import within
from talos._home.folder import Home
from talos._protocol.commands import Prompt
from talos._session.client import Link, reach
from talos._session.wishes import Wishes
from talos._store import sessions
from talos._store.schedule import Go, Schedule
from talos._store.schedules import Schedules, named, take_lock

_START_SECONDS = 300  # A local model may have to load.
_RETRY_SECONDS = 5
_CORRECTION_SECONDS = 3 * 3600  # As in Debian's cron, a clock that goes back further than this was wrong.


class Overlap(TalosError):
    pass


async def start(home: Home, name: str, only_if_due: bool = False) -> Go | None:
    """Returns once the run is under way or has failed to start. A run by hand also stands for one that is due."""
    store = Schedules(home)
    if (lock := take_lock(home, f"schedule-{store.named(name).id}")) is None:
        raise Overlap("This schedule is being started just now.")
    try:
        with store.changing() as schedules:
            schedule, now = named(schedules, name), time.time()
            if schedule.last is None or schedule.last.begun:  # Otherwise a crash cut its start short.
                if only_if_due and not _is_due(schedule):
                    return None
                _require_rest(store, schedule)
                schedule.since, schedule.last = max(schedule.since, now), Go(os.urandom(8).hex(), now)
        go = schedule.last
        try:
            await within(_begin(home, schedule, go), _START_SECONDS)
        except (TalosError, TimeoutError) as error:
            go.problem = f"It could not start. {str(error) or 'Its session did not answer.'}"
        go.begun = True
        _note(store, schedule.id, go)
        return go
    finally:
        os.close(lock)


async def keep(home: Home, report: Callable[[Schedule, Go], None], complain: Callable[[str], None]) -> None:
    """Starts each schedule when it is due, for good. It goes by the wall clock, which also moves on during sleep."""
    store, tending = Schedules(home), dict[str, asyncio.Task[None]]()
    reported, troubles, said = set[str](), dict[str, str](), set[str]()

    async def tend(schedule: Schedule) -> None:
        """Each has its own task, so that none holds up another."""
        try:
            if (last := schedule.last) and last.begun and not last.told:
                if last.key not in reported:  # A full disk may keep us from writing that down.
                    reported.add(last.key)
                    report(schedule, last)
                last.told = True
                _note(store, schedule.id, last)
                reported.discard(last.key)
            elif schedule.cron and schedule.since > time.time() + _CORRECTION_SECONDS:
                with store.changing() as schedules:
                    named(schedules, schedule.id).since = time.time()
            elif _needs_a_start(store, schedule):
                with contextlib.suppress(Overlap):
                    await start(home, schedule.id, only_if_due=True)
        except (TalosError, OSError) as error:
            troubles[schedule.id] = _cause(error)
            await asyncio.sleep(_RETRY_SECONDS)
        else:
            troubles.pop(schedule.id, None)

    while True:
        for name in [name for name, task in tending.items() if task.done()]:
            tending.pop(name).result()
        try:
            schedules, wrong = store.read()
        except (TalosError, OSError) as error:
            schedules, lines = [], {_cause(error)}
        else:
            found = [*troubles.items(), *((one.id, one.problem) for one in wrong)]
            lines = {f"Schedule {name}: {problem}" for name, problem in found}
        for line in sorted(lines - said):
            complain(line)
        said = lines
        tending |= {one.id: asyncio.create_task(tend(one)) for one in schedules if one.id not in tending}
        await asyncio.sleep(1)


def _cause(error: Exception) -> str:
    return f"{describe(error)}. Mend that." if isinstance(error, OSError) else str(error)


def _is_due(schedule: Schedule) -> bool:
    return (due := schedule.due) is not None and due <= time.time()


def _needs_a_start(store: Schedules, schedule: Schedule) -> bool:
    if schedule.last and not schedule.last.begun:
        return True
    return _is_due(schedule) and store.state_of(schedule) not in ("running", "waiting")


def _require_rest(store: Schedules, schedule: Schedule) -> None:
    if schedule.last and (state := store.state_of(schedule)) in ("running", "waiting"):
        session = schedule.last.session
        raise Overlap(f"Its last run is still {state}. Join it with `talos attach {session}`, or stop it.")


async def _begin(home: Home, schedule: Schedule, go: Go) -> None:
    if not os.path.isdir(schedule.folder):
        raise TalosError(f"The folder {schedule.folder} is gone. Bring it back, or remove the schedule.")
    if (real := os.path.realpath(schedule.folder)) != os.path.normpath(schedule.folder):
        raise TalosError(f"The folder {schedule.folder} now leads to {real}. Add the schedule again, to run it there.")
    known = go.session if go.session and os.path.exists(sessions.path_of(home, go.session)) else None
    link = Link(reach(home, Wishes(known, schedule.model, schedule.mode, attended=True, cwd=schedule.folder)))
    try:
        go.session = (await link.opened()).session
        _note(Schedules(home), schedule.id, go)
        prompt = Prompt(schedule.prompt, budget=schedule.budget, keep_jobs=False)
        await link.send(prompt, f"schedule/{go.key}", schedule.chat or "schedule")
    finally:
        await link.leave()


def _note(store: Schedules, name: str, go: Go) -> None:
    with store.changing() as schedules:
        for one in schedules:
            if one.id == name and one.last and one.last.key == go.key:
                one.last = go
