"""Reverts a session's last run, or its last undo."""

import os
import stat
from typing import NamedTuple

from talos._base.errors import TalosError, describe
from talos._base.paths import relative
from talos._base.words import some
from talos._machine.files import Files
from talos._protocol import events as e
from talos._protocol.state import changes_since, last_run
from talos._session.records import Records
from talos._store.checkpoints import MAX_FILE_BYTES
from talos._store.objects import blob_id


class Undone(NamedTuple):
    words: str
    complete: bool = True  # False if something went wrong. A file that the user has changed is not that.


def undo(records: Records, files: Files, again: str) -> Undone:
    """`again` is what the user runs to undo once more."""
    return _apply(records, files, *_to_do(records), again)


def revert_since(records: Records, files: Files, seq: int, again: str) -> Undone:
    """Reverts every run from this event on."""
    return _apply(records, files, _inverse(changes_since(records.journal.events, seq)), False, again)


def _apply(records: Records, files: Files, wanted: e.Changes, redo: bool, again: str) -> Undone:
    journal, objects = records.journal, records.objects
    remarks = [
        one.text for one in last_run(journal.events) if isinstance(one, e.Notice) and one.text.startswith("Undo ")
    ]
    if not wanted.files and not wanted.old_folders and not wanted.new_folders:
        return Undone("\n".join(["The run changed nothing that undo covers.", *remarks]))

    def names(changes: list[e.Change]) -> str:
        return some([relative(change.path, records.root) for change in changes], 20)

    doable, theirs, problems = list[e.Change](), list[e.Change](), list[str]()
    leaving = {change.path for change in wanted.files if change.after is None}
    for change in wanted.files:
        now = _current(files, change.path, leaving)
        if not _same(now, change.before) and not _same(now, change.after):
            theirs.append(change)
        elif change.after and objects.get(change.after.blob) is None:
            problems.append(f"The saved copy of {names([change])} is missing from {objects.folder}.")
        else:
            doable.append(change)
    journal.record(e.UndoStarted(e.Changes(tuple(doable), wanted.new_folders, wanted.old_folders), redo), durable=True)
    done = _carry_out(records, files, doable, wanted, problems)
    if done:
        what = "put back your changes to" if redo else "undid your last run's changes to"
        journal.record_fact(e.Noted(f"The user {what} {names(done)}. Read a file again before you rely on it."))
    if len(done) == len(doable):  # Otherwise the next undo takes up the rest.
        journal.record_fact(e.UndoEnded(), durable=True)
    lines = [f"{'Put back the changes to' if redo else 'Reverted'} {names(done)}."] if done else []
    lines += [f"Left alone, since changed after the {'undo' if redo else 'run'}: {names(theirs)}."] if theirs else []
    lines += [*problems, *remarks]
    if len(done) < len(doable):
        lines.append(f"Mend that, then run {again} to finish.")
    elif done:
        lines.append(f"Run {again} to take this back.")
    return Undone("\n".join(lines) or "Reverted the run's changes to folders.", not problems)


def _to_do(records: Records) -> tuple[e.Changes, bool]:
    """The changes to make now, and whether they take back an undo."""
    finished = False
    for event in reversed(records.journal.events):
        if isinstance(event, e.UndoEnded):
            finished = True
        elif isinstance(event, e.UndoStarted):
            if not finished:
                return event.net, event.redo
            if event.net.files:
                return _inverse(event.net), not event.redo
            finished = False
        elif isinstance(event, e.RunEnded):
            return _inverse(event.net), False
    raise TalosError(f"Session {records.id} has had no run, so there is nothing to undo.")


def _inverse(changes: e.Changes) -> e.Changes:
    files = tuple(e.Change(one.path, one.after, one.before) for one in changes.files)
    return e.Changes(files, changes.old_folders, changes.new_folders)


_SOMETHING_ELSE = e.Version("", 0)


def _current(files: Files, path: str, leaving: set[str]) -> e.Version | None:
    """What is at the path. What this same undo removes first does not stand in the way."""
    try:
        parent = path
        while (parent := os.path.dirname(parent)) != os.path.dirname(parent):
            if parent in leaving:
                return None
        if files.real(path, "/", follow_last=False) != path:  # A folder on the way has become a link.
            return _SOMETHING_ELSE
        entry = files.entry(path)
        if entry is None:
            return None
        if entry.kind == "folder":
            return (
                None
                if all(one in leaving or found.kind == "folder" for one, found in files.walk(path))
                else _SOMETHING_ELSE
            )
        return _SOMETHING_ELSE if entry.size > MAX_FILE_BYTES else e.Version(blob_id(files.content(path)), entry.mode)
    except OSError:
        return _SOMETHING_ELSE


def _same(one: e.Version | None, other: e.Version | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.blob == other.blob and ((stat.S_ISLNK(one.mode) and stat.S_ISLNK(other.mode)) or one.mode == other.mode)


def _carry_out(
    records: Records, files: Files, changes: list[e.Change], wanted: e.Changes, problems: list[str]
) -> list[e.Change]:
    """Removals go first, since a file may have to take a folder's place, or the other way round."""
    done = []
    for change in sorted(changes, key=lambda one: one.after is not None):
        try:
            entry = files.entry(change.path)
            if change.after:
                if files.real(change.path, "/", follow_last=False) != change.path:
                    raise OSError(f"{change.path} lies behind a symbolic link now")
                for folder, _ in reversed(list(files.walk(change.path))) if entry and entry.kind == "folder" else ():
                    files.remove_if_empty(folder)
                files.write(change.path, records.objects.get(change.after.blob) or b"", change.after.mode)
            elif entry and entry.kind != "folder":
                files.remove(change.path)
            done.append(change)
        except OSError as error:
            problems.append(f"Could not restore {describe(error)}.")
    for folder in sorted(wanted.old_folders, reverse=True):
        files.remove_if_empty(folder)
    for folder in wanted.new_folders:
        if files.entry(folder) is None and files.real(folder, "/") == folder:
            files.make_folder(folder)
    return sorted(done, key=lambda one: one.path)
