"""A session's files, opened for writing, with whatever a crash left open brought to a close."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from talos._agent.loose_ends import LooseEnds, close_jobs, remove_temporaries
from talos._agent.tracker import Tracker
from talos._base.errors import UsageError
from talos._base.paths import project_root
from talos._base.words import some
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._machine.files import Files
from talos._machine.machine import Machine
from talos._protocol import events as e
from talos._protocol.messages import Reply
from talos._protocol.state import last_run
from talos._session.wishes import working_folder
from talos._store import sessions
from talos._store.blobs import Blobs
from talos._store.journal import Journal, MemoryJournal
from talos._store.objects import Objects
from talos._store.scratch import Scratch, sweep

_AFTER_LAST_BEAT_SECONDS = 0.08


def runs_a_script(journal: Journal) -> bool:
    started = last_run(journal.events)[0] if journal.state.running else None
    return isinstance(started, e.RunStarted) and bool(started.workflow)


class Records:
    def __init__(self, home: Home, cwd: str, session: str | None = None, private: bool = False, on: e.On = "") -> None:
        """Without a session's id, starts a new one in `cwd`, or else in the current folder."""
        self.home, self.id, self._new = home, session or sessions.new_id(), session is None
        sweep(home)
        self._scratch = Scratch(home, self.id) if private else None
        home.make("sessions")
        self.journal = MemoryJournal() if private else Journal(sessions.path_of(home, self.id), create=self._new)
        try:
            header = next((one for one in self.journal.events if isinstance(one, e.SessionStarted)), None)
            if header is None:
                cwd = cwd or working_folder()
                self.journal.record(
                    header := e.SessionStarted(e.FORMAT, self.id, cwd, cwd if on else project_root(cwd), on)
                )
        except BaseException:
            self.close()
            raise
        self.cwd, self.root, self.on = header.cwd, header.root, header.on
        self.private, store = private, self._scratch.home if self._scratch else home
        self.objects, self.blobs = Objects(store, self.root, home.path), Blobs(store, self.id)

    def close(self) -> None:
        """A new session in which nothing was asked is not kept, or it would hide the one before it."""
        if self._scratch:
            self._scratch.remove()
        elif (
            self._new
            and not self.journal.state.words
            and not any(isinstance(one, e.RunEnded) for one in self.journal.events)
        ):
            with contextlib.suppress(OSError):
                os.unlink(self.journal.path)
        self.journal.close()

    def machine(self, settings: Settings, environment: Mapping[str, str]) -> Machine:
        """Where the session works. It is never another one, whatever is down."""
        return self._phone(settings) if self.on else Machine(environment)

    def _phone(self, settings: Settings) -> Machine:
        from talos._session.phone import open_phone

        phone = open_phone(self.home, settings, self.root)
        self.objects.mirror = phone.mirror
        return phone

    @contextlib.contextmanager
    def files(self) -> Iterator[Files]:
        """For work on a session that is not live. On this computer that needs no settings."""
        if self.on:
            with contextlib.closing(self._phone(Settings.load(self.home))) as phone:
                yield phone.files
        else:
            yield Files()

    def require_folder(self) -> None:
        if self.on or os.path.isdir(self.cwd):
            return
        if self._new:
            raise UsageError(f"There is no folder {self.cwd}. Choose one that exists.")
        raise UsageError(
            f"Session {self.id} works in {self.cwd}, which is gone. Bring it back, or start a new session."
        )

    async def recover(self, files: Files, attended: bool = False, goes_on: bool = False) -> Reply | None:
        """If someone is there, returns the calls of a run that was waiting on a card or on helpers.

        A script's run has no calls, and goes on too. Otherwise that run ends.
        With `goes_on`, its helpers are left for the next run to take up.
        """
        journal = self.journal
        if journal.damaged:
            lines = some([str(number) for number in journal.damaged])
            journal.record(e.Notice(f"{journal.path} is damaged at line {lines}. The session goes on without that."))
        if not journal.state.running:
            return None
        died = max(journal.last_alive, journal.events[-1].at) + _AFTER_LAST_BEAT_SECONDS
        close_jobs(journal, died)
        if files.local:
            remove_temporaries(journal)
        if attended and runs_a_script(journal):
            return Reply()
        ends = LooseEnds(journal)
        if attended and (journal.state.cards or ends.helpers) and (unfinished := ends.resumable()):
            return unfinished
        ends.close("Talos was stopped", died, keep_helpers=goes_on)
        tracker = Tracker(journal, files, self.objects)
        try:
            net = await tracker.settle()
        finally:
            tracker.close()
        ended = e.RunEnded(
            "interrupted", "Talos was stopped in the middle of this run.", "", net.changes, net.uncovered
        )
        journal.record(ended, durable=True)
        return None
