"""Tells what a run changed from what someone else changed meanwhile."""

import contextlib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from talos._base.paths import inside, parents
from talos._machine.files import Entry, Files
from talos._protocol import events as e
from talos._protocol.effects import Use
from talos._store.baseline import Baseline
from talos._store.checkpoints import MAX_FILE_BYTES
from talos._store.objects import Objects

# File times come from a clock that may lag by a tick, and some file systems keep only every other second.
_TICK_SECONDS = 0.012
_COARSE_SECONDS = 2.0


class Net(NamedTuple):
    changes: e.Changes
    uncovered: tuple[str, ...] = ()  # Changed by the run, but beyond undo.
    foreign: tuple[str, ...] = ()  # Changed during the run, while none of its commands was running.


class _Touch(NamedTuple):
    """All that file tools did to one path."""

    first: e.Change
    last: e.Change
    touched_before: float | None
    seq: int


class Attribution:
    """Of the newest run among the events that it is given."""

    def __init__(self, files: Files, objects: Objects) -> None:
        self._files, self._objects = files, objects
        self._begin()

    def _begin(self) -> None:
        self.checkpoint: e.Checkpointed | None = None
        self._spans: dict[int | str, tuple[float, float]] = {}  # When each command, or call that changes files, ran.
        self._moves = False
        self._meanwhile: dict[str, e.Version] = {}
        self._touches: dict[str, _Touch] = {}
        self._earlier: dict[str, _Touch | None] = {}  # What stands again if a tool fails.
        self._shared: set[str] = set()  # Changed by someone else between two of the run's own changes.
        self._new_folders, self._old_folders = set[str](), set[str]()  # By file tools.

    def so_far(self) -> "Attribution":
        """A copy for another thread, which later events leave alone."""
        other = Attribution(self._files, self._objects)
        for name, value in vars(self).items():
            setattr(other, name, value.copy() if isinstance(value, dict | set) else value)
        return other

    def take(self, event: e.Event | e.Delta) -> None:
        match event:
            case e.Delta():
                pass
            case e.RunStarted():
                self._begin()
            case e.Checkpointed():
                self.checkpoint = self.checkpoint or event
            case e.CommandStarted():
                self._spans[event.job] = (event.at, math.inf)
                self._moves |= bool(re.search(r"\bmv\b", event.command))
            case e.CommandEnded() if event.lingers:
                pass
            case e.CommandEnded() | e.JobEnded() if event.job in self._spans:
                self._spans[event.job] = (self._spans[event.job][0], event.at)
            case e.CallStarted() if any(isinstance(one, Use) and one.files for one in event.effects):
                self._spans[event.call] = (event.at, math.inf)
            case e.CallEnded() if event.call in self._spans:
                self._spans[event.call] = (self._spans[event.call][0], event.at)
            case e.FilesChanging():
                self._touch(event)
            case e.FilesUnchanged():
                for path in event.paths:
                    self._touches.pop(path, None)
                    if restored := self._earlier.get(path):
                        self._touches[path] = restored
            case e.ChangedMeanwhile():
                self._meanwhile |= event.versions
                for path in event.versions:
                    self._touches.pop(path, None)

    def _touch(self, event: e.FilesChanging) -> None:
        self._new_folders.update(event.changes.new_folders)
        self._old_folders.update(event.changes.old_folders)
        for change in event.changes.files:
            known = self._earlier[change.path] = self._touches.get(change.path)
            touched = event.last_touched.get(change.path)
            left, found = known and known.last.after, change.before
            if left and found and left.blob != found.blob and touched and not self._during_a_command(touched):
                known = None  # Undo stops here, to keep the other's work.
                self._shared.add(change.path)
            fresh = _Touch(change, change, touched, event.seq)
            self._touches[change.path] = known._replace(last=change) if known else fresh

    @property
    def has_more_than_commands(self) -> bool:
        return bool(self._touches or self._meanwhile)

    def touched(self, path: str) -> bool:
        """Whether a file tool changed this, or something below it."""
        return any(inside(one, path) for one in self._touches)

    def by_command(self, touched: float) -> bool:
        """A time from before the first command counts too: a moved folder's files keep theirs."""
        first = min((start for start, _ in self._spans.values()), default=-math.inf)
        return touched < first or self._during_a_command(touched)

    def _during_a_command(self, touched: float) -> bool:
        slack = _COARSE_SECONDS if touched.is_integer() else _TICK_SECONDS
        return any(start - slack <= touched <= end for start, end in reversed(self._spans.values()))

    def changed_since_the_tools(self) -> dict[str, e.Version]:
        """Before any command has changed files: those that no longer are as a file tool left them."""
        found: dict[str, e.Version] = {}
        for path, touch in self._touches.items():
            with contextlib.suppress(OSError):
                if (entry := self._files.entry(path)) and entry.kind == "file" and entry.size <= MAX_FILE_BYTES:
                    now = e.Version(self._objects.put(self._files.content(path)), entry.mode)
                    found |= {path: now} if now.blob != (touch.last.after and touch.last.after.blob) else {}
        return found

    def foreign(self, differences: dict[str, e.Version | None]) -> dict[str, e.Version]:
        """Those of the differences that neither a command nor a file tool made."""
        found = {}
        for path, now in differences.items():
            entry, touch = self._files.entry(path), self._touches.get(path)
            by_tool = touch and touch.last.after and now and touch.last.after.blob == now.blob
            if (
                entry
                and now
                and not by_tool
                and not self.by_command(entry.touched)
                and self._meanwhile.get(path) != now
            ):
                found[path] = now
        return found

    def net(self, baseline: Baseline | None, differences: dict[str, e.Version | None], lost: bool = False) -> Net:
        """`lost` says that something which the checkpoint could not see is gone."""
        changes, uncovered, foreign = [], [], self.foreign(differences)
        for path, touch in self._touches.items():
            changes.append(e.Change(path, self._before(touch, baseline), self._after(touch.last)))
        for path, now in {**dict.fromkeys(self._meanwhile), **differences}.items():
            if path in self._touches or path in foreign or baseline is None or not baseline.knows(path):
                continue
            entry, before = self._files.entry(path), self._meanwhile.get(path) or baseline.version(path)
            now = now if path in differences else baseline.version(path)
            if entry and not now and entry.kind == "file" and self._files.real(path, "/") == path:
                uncovered.append(path)  # It has grown past what a checkpoint holds.
            elif entry and now and not before and (lost or self._moves) and self._moved_in(entry, now, baseline):
                uncovered.append(path)
            else:
                changes.append(e.Change(path, before, now))
        files = tuple(sorted((one for one in changes if one.before != one.after), key=lambda one: one.path))
        others = sorted({*foreign, *self._meanwhile, *self._shared})
        return Net(e.Changes(files, *self._folders(files, baseline)), tuple(uncovered), tuple(others))

    def _moved_in(self, entry: Entry, now: e.Version, baseline: Baseline) -> bool:
        """Old content that the checkpoint lacks came from an ignored place or from outside. It may be the only copy."""
        written_before = self.checkpoint is not None and entry.modified < self.checkpoint.at - _TICK_SECONDS
        return written_before and not baseline.holds(now.blob)

    def _before(self, touch: _Touch, baseline: Baseline | None) -> e.Version | None:
        """What the tool first replaced, unless that was itself the work of one of the run's commands."""
        path = touch.first.path
        after_a_command = self.checkpoint is not None and self.checkpoint.seq < touch.seq
        users_own = touch.touched_before is not None and not self.by_command(touch.touched_before)
        if baseline and baseline.knows(path) and after_a_command and not users_own:
            return self._meanwhile.get(path) or baseline.version(path)
        return touch.first.before

    def _after(self, last: e.Change) -> e.Version | None:
        """What the tool last left, unless a command went on to change it."""
        try:
            entry = self._files.entry(last.path)
            if entry is None or entry.kind not in ("file", "link"):
                return None if self._spans or last.before is None else last.after
            if entry.size > MAX_FILE_BYTES:
                return last.after
            now = e.Version(self._objects.put(self._files.content(last.path)), entry.mode)
        except OSError:
            return last.after
        ours = now == last.before or (last.after and now.blob == last.after.blob) or self.by_command(entry.touched)
        return now if ours else last.after

    def _folders(
        self, changes: Sequence[e.Change], baseline: Baseline | None
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        new, old = set(self._new_folders), self._old_folders - self._new_folders
        if baseline:
            existed, root = baseline.folders(), self._objects.root
            added = (change.path for change in changes if change.before is None and inside(change.path, root))
            new |= {folder for path in added for folder in parents(path, root) if folder not in existed} - old
            gone = (change.path for change in changes if change.after is None and inside(change.path, root))
            emptied = {folder for path in gone for folder in parents(path, root)} & existed
            old |= {one for one in emptied if (entry := self._files.entry(one)) is None or entry.kind != "folder"}
        return tuple(sorted(new)), tuple(sorted(old))
