"""Watches the project's files for one run: a checkpoint before its first command, and a look around each check."""

import asyncio
import contextlib
import os
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from talos._agent.attribution import Attribution, Net
from talos._agent.verification import check_of
from talos._base import patterns
from talos._base.errors import Disconnected, TalosError
from talos._base.paths import below, relative
from talos._base.threads import in_thread
from talos._base.words import some
from talos._machine.files import Files
from talos._protocol import events as e
from talos._protocol.state import last_run
from talos._store.checkpoints import Checkpoints, NotCovered
from talos._store.journal import Journal
from talos._store.objects import Objects

T = TypeVar("T")
_PAUSE_SECONDS = 0.15
BY_PRODUCT = patterns.pattern(
    r"(\.(log|lock|sum|tsbuildinfo|o|pyc|class)|/\.coverage[^/]*|/(coverage|junit)\.\w+)$|/(build|dist|target|htmlcov|coverage)/"
)


class Tracker:
    def __init__(self, journal: Journal, files: Files, objects: Objects, users_check: str | None = None) -> None:
        self._journal, self._files, self._objects, self._users_check = journal, files, objects, users_check
        self._checkpoints = Checkpoints(objects)
        self._priming: asyncio.Future[str] | None = None
        self._attribution = Attribution(files, objects)
        for event in last_run(journal.events) if journal.state.running else ():  # A helper's may be yet to start.
            self._attribution.take(event)
        journal.follow(self._attribution.take)
        self._checkpointed = self._attribution.checkpoint is not None
        self._covered, self._first_turn = True, asyncio.Lock()
        self._skipped: dict[str, float] = {}
        self._lost: list[str] = []
        self._busy_until = self._look_seconds = 0.0

    def prime(self) -> asyncio.Future[str]:
        """Reads the project while the model thinks, so that the checkpoint itself is quick."""
        if self._priming is None:
            self._priming = in_thread(self._checkpoints.snapshot)
        return self._priming

    def require_project(self) -> None:
        """A file tool would make the folder again, and the work would go on in an empty one."""
        if self._files.local and not os.path.isdir(root := self._objects.root):
            raise TalosError(f"Stopped: the folder {root} is gone. Bring it back to go on, or start a new session.")

    async def covers(self) -> bool:
        """Whether undo would cover what a command changes."""
        if not self._checkpointed:
            try:
                await asyncio.shield(self.prime())
            except NotCovered:
                return False
        return self._covered

    async def around(self, command: str, run: Callable[[], Awaitable[T]]) -> T:
        check, idle = check_of(command, self._users_check), time.monotonic() - self._busy_until
        async with self._first_turn:  # Helpers share a tracker, and none may start before the checkpoint is whole.
            if first := not self._checkpointed:
                if foreign := await in_thread(self._attribution.so_far().changed_since_the_tools):
                    self._journal.record(e.ChangedMeanwhile(foreign))
                await self._checkpoint()
        # After a pause, someone else may have changed files. A look is taken if it costs little beside that pause.
        paused = not first and idle > max(_PAUSE_SECONDS, 10 * self._look_seconds)
        before = await self._look() if check or paused else None
        if before and not first:
            await self._note_foreign(before)
        events, job = self._journal.events, self._journal.state.last_job + 1
        start = len(events)
        result = await run()
        ended = any(isinstance(one, e.CommandEnded) and one.job == job for one in events[start:])
        if check and check.last and before and ended:
            await self._look(check_job=job, since=None if check.prepared else before)
        self._busy_until = time.monotonic()
        return result

    async def settle(self) -> Net:
        """What the run has changed so far."""
        attribution = self._attribution.so_far()
        if (checkpoint := attribution.checkpoint) and (tree := await self._look()):
            try:
                return await in_thread(lambda: self._net(attribution, checkpoint, tree))
            except NotCovered as reason:
                self._give_up(reason)
            except Disconnected:
                self._give_up(NotCovered("the phone is not connected"))
        return attribution.net(None, {})

    def _differences(self, checkpoint: e.Checkpointed, tree: str) -> dict[str, e.Version | None]:
        return {path: now for path, (_, now) in self._checkpoints.differences(checkpoint.tree, tree).items()}

    def _net(self, attribution: Attribution, checkpoint: e.Checkpointed, tree: str) -> Net:
        differences, extras = self._differences(checkpoint, tree), self._checkpoints.extras(checkpoint)
        modes = [path for path in self._checkpoints.mode_changes(extras) if path not in differences]
        wanted = differences or modes or attribution.has_more_than_commands
        baseline = self._checkpoints.baseline(checkpoint, extras) if wanted else None
        for path in modes:
            if baseline and (old := baseline.version(path)) and (entry := self._files.entry(path)):
                differences[path] = e.Version(old.blob, entry.mode)
        unseen = (below(self._objects.root, name.rstrip("/")) for name in extras.unseen if "__pycache__" not in name)
        self._lost = [path for path in unseen if not attribution.touched(path) and self._files.entry(path) is None]
        net = attribution.net(baseline, differences, bool(self._lost))
        return net._replace(uncovered=tuple(sorted({*net.uncovered, *self._large_changes(attribution)})))

    async def _note_foreign(self, tree: str) -> None:
        attribution = self._attribution.so_far()
        if checkpoint := attribution.checkpoint:
            with contextlib.suppress(NotCovered):
                if foreign := await in_thread(lambda: attribution.foreign(self._differences(checkpoint, tree))):
                    self._journal.record(e.ChangedMeanwhile(foreign))

    def tell(self, net: Net) -> None:
        """Names what undo will leave out."""
        root = self._objects.root
        uncovered, foreign, lost = (some([relative(path, root) for path in paths]) for paths in (*net[1:], self._lost))
        if uncovered:
            self._notice(
                f"Undo does not cover {uncovered}: too large, unreadable, or moved in from where it cannot see."
            )
        if lost:
            self._notice(f"Undo cannot bring back {lost}, which was ignored or too large and is gone.")
        if foreign:
            self._notice(f"Something other than this run changed {foreign} meanwhile. Undo keeps those changes.")

    def close(self) -> None:
        self._journal.unfollow(self._attribution.take)
        self._checkpoints.close()
        if self._priming and not self._priming.cancel() and not self._priming.cancelled():
            self._priming.exception()  # Nobody needs it any more.

    async def _checkpoint(self) -> None:
        try:
            if self._priming:
                await asyncio.shield(self._priming)
            self._journal.record(await in_thread(self._checkpoints.checkpoint))
            self._skipped = dict(self._checkpoints.skipped)
        except NotCovered as reason:
            self._give_up(reason)
        self._checkpointed = True

    async def _look(self, check_job: int | None = None, since: str | None = None) -> str | None:
        """After a check, what it left behind does not make it stale, unless that rewrote the project's own files."""
        if not self._covered:
            return None
        began = time.monotonic()
        try:
            tree = await in_thread(self._checkpoints.snapshot)
            made = {}
            if since and since != tree:
                made = await in_thread(lambda: self._checkpoints.differences(since, tree))
        except NotCovered as reason:
            self._give_up(reason)
            return None
        self._look_seconds = time.monotonic() - began
        harmless = all(new or BY_PRODUCT.search(path) for path, (new, _) in made.items())
        skipped = self._checkpoints.skipped
        large = f"{len(skipped)} {max(skipped.values())}" if skipped else ""
        self._journal.record_fact(e.TreeSeen(tree, check_job if harmless else None, large))
        return tree

    def _large_changes(self, attribution: Attribution) -> list[str]:
        now, changed = self._checkpoints.skipped, []
        for name in {*self._skipped, *now}:
            with contextlib.suppress(OSError):
                entry = self._files.entry(path := below(self._objects.root, name))
                known = self._checkpointed and (entry and entry.touched) != self._skipped.get(name)
                if known and (entry is None or attribution.by_command(entry.touched)):
                    changed.append(path)
        return changed

    def _give_up(self, reason: NotCovered) -> None:
        self._covered = False
        self._notice(
            f"Undo and the list of changed files do not cover what commands change here, because {reason}. "
            "Changes made with the file tools are covered."
        )

    def _notice(self, text: str) -> None:
        self._journal.record_fact(e.Notice(text, lasting=True))
