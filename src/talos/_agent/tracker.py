"""Watches the project's files for one run: a checkpoint before its first command, and a look around each check."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from talos._agent.attribution import Attribution, Net
from talos._agent.verification import check_of
from talos._base.paths import relative
from talos._base.threads import in_thread
from talos._base.words import size, some
from talos._machine.files import Files
from talos._protocol import events as e
from talos._protocol.state import last_run
from talos._store.checkpoints import MAX_FILE_BYTES, Checkpoints, NotCovered
from talos._store.journal import Journal
from talos._store.objects import Objects

T = TypeVar("T")


class Tracker:
    def __init__(self, journal: Journal, files: Files, objects: Objects, users_check: str | None = None) -> None:
        self._journal, self._files, self._objects, self._users_check = journal, files, objects, users_check
        self._checkpoints = Checkpoints(objects)
        self._priming: asyncio.Future[str] | None = None
        self._checkpointed = False
        self._covered = True
        self._skipped: dict[str, float] = {}

    def prime(self) -> None:
        """Reads the project while the model thinks, so that the checkpoint itself is quick."""
        if self._priming is None:
            self._priming = in_thread(self._checkpoints.snapshot)

    async def around(self, command: str, run: Callable[[], Awaitable[T]]) -> T:
        check = check_of(command, self._users_check)
        if not self._checkpointed:
            await self._checkpoint()
        elif check:
            await self._look()
        events, job = self._journal.events, self._journal.state.last_job + 1
        start = len(events)
        result = await run()
        # What a check itself leaves behind (a coverage file, a build) does not make it stale.
        if check and check.last and any(isinstance(one, e.CommandEnded) and one.job == job for one in events[start:]):
            await self._look(after_job=job)
        return result

    async def settle(self) -> Net:
        """What the run has changed so far."""
        attribution = Attribution(last_run(self._journal.events), self._files, self._objects)
        if (checkpoint := attribution.checkpoint) and (tree := await self._look()):
            try:
                differences = await in_thread(lambda: self._checkpoints.differences(checkpoint, tree))
                wanted = differences or attribution.used_file_tools
                baseline = await in_thread(lambda: self._checkpoints.baseline(checkpoint)) if wanted else None
            except NotCovered as reason:
                self._give_up(reason)
            else:
                net = attribution.net(baseline, differences)
                return net._replace(uncovered=tuple(sorted({*net.uncovered, *self._large_changes(attribution)})))
        return attribution.net(None, {})

    def tell(self, net: Net) -> None:
        """Names what undo will leave out."""
        uncovered, foreign = (some([relative(path, self._objects.root) for path in paths]) for paths in net[1:])
        if uncovered:
            self._notice(
                f"Undo does not cover {uncovered}: it keeps no file over {size(MAX_FILE_BYTES)} or unreadable."
            )
        if foreign:
            self._notice(f"Something other than this run changed {foreign} meanwhile. Undo leaves that alone.")

    def close(self) -> None:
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

    async def _look(self, after_job: int | None = None) -> str | None:
        if not self._covered:
            return None
        try:
            tree = await in_thread(self._checkpoints.snapshot)
        except NotCovered as reason:
            self._give_up(reason)
            return None
        self._journal.record_fact(e.TreeSeen(tree, after_job))
        return tree

    def _large_changes(self, attribution: Attribution) -> list[str]:
        now, changed = self._checkpoints.skipped, []
        for name in {*self._skipped, *now}:
            with contextlib.suppress(OSError):
                entry = self._files.entry(path := os.path.join(self._objects.root, name))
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
