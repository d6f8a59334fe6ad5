"""Takes a helper's changes from its worktree into its parent's files. A conflict changes nothing on either side."""

import os
import stat
import subprocess
import tempfile
from typing import NamedTuple

from talos._base.paths import below, inside, parents, relative
from talos._base.threads import in_thread
from talos._base.words import count, some
from talos._crew import worktrees
from talos._crew.agent import Agent
from talos._machine.files import Files
from talos._protocol import events as e
from talos._protocol.effects import Delete, Effect, Write
from talos._protocol.tool import Proposal, Result, ToolError
from talos._store.objects import Objects
from talos._tools import changing
from talos._tools.diffing import diffs


class _File(NamedTuple):
    data: bytes
    mode: int


class _Merge(NamedTuple):
    path: str
    now: _File | None
    new: _File | None
    clash: str = ""
    marked: bool = False  # `new` holds both sides, with conflict markers.


async def proposal(agent: Agent, number: int, markers: bool) -> Proposal:
    crew, root, files, objects = (
        agent.commons.crew(),
        agent.guards.places.root,
        agent.machine.files,
        agent.place.objects,
    )
    started, helper = crew.newest_start(number), agent.journal.state.helpers.get(number)
    if started is None or helper is None or not helper.unapplied or (agent.number and started.helper != agent.number):
        raise ToolError(f"Helper {number} has no changes that wait to be applied.")
    journal, worktree = crew.journal_of(agent, started), started.worktree
    if helper.live or journal.state.running:
        raise ToolError(f"Helper {number} has not finished. Let it go on first. Its files are in {worktree}.")
    events = worktrees.since_made(journal.events, number)

    def plan() -> list[_Merge]:
        merges = [_merge(one, worktree, root, files, objects) for one in worktrees.changes_in(events)]
        going = {one.path for one in merges if one.new is None}
        return [_unless_blocked(one, going, files) for one in merges if one.clash or one.new != one.now]

    merges = await in_thread(plan)
    effects = tuple(_effect(one, files) for one in merges)
    if clashes := [one for one in merges if one.clash and not (markers and one.marked)]:
        named = some([f"{relative(one.path, root)} ({one.clash})" for one in clashes], 20)
        way = (
            "Call again with markers=true, then mend the marked places"
            if all(one.marked for one in clashes)
            else "Make those changes yourself"
        )
        raise ToolError(
            f"Nothing was applied, because of conflicts: {named}. {way}. The helper's files stay in {worktree}.",
            effects,
        )

    async def run() -> Result:
        if await in_thread(plan) != merges:
            raise ToolError("Files changed in the meantime, so nothing was applied. Call again.")
        ordered = sorted(merges, key=lambda one: one.new is not None)
        folders = {folder for one in merges if one.new for folder in files.missing_folders(one.path)}
        contents = {one.path: one.new.data if one.new else None for one in ordered}
        emptied = {folder for one in merges if not one.new for folder in parents(one.path, root)}
        gone = sorted(one for one in emptied if not os.path.lexists(below(worktree, relative(one, root))))
        modes = {one.path: one.new.mode for one in merges if one.new}
        changing.apply(agent.workspace, contents, sorted(folders), gone, modes)
        agent.journal.record_fact(e.WorktreeSettled(number, applied=True))
        words = f"Applied the changes to {count(len(merges), 'file')}. Read a file again before you edit it."
        if marked := [relative(one.path, root) for one in merges if one.clash]:
            words += f" Conflict markers are in: {some(marked, 20)}."
        if await in_thread(lambda: worktrees.holds_more(worktree, events)):
            kept = f"{worktree} was kept, since it holds changes that were not in the diff of helper {number}."
            agent.journal.record_fact(e.Notice(kept, lasting=True))
            return Result(f"{words} {kept}")
        await in_thread(lambda: worktrees.remove(worktree))
        return Result(words)

    def shown() -> str:
        def stored(file: _File | None) -> e.Version | None:
            return file and e.Version(objects.put(file.data), file.mode)

        return diffs([e.Change(one.path, stored(one.now), stored(one.new)) for one in merges], objects, root)

    names = some([relative(one.path, root) for one in merges]) or "nothing"
    # A screen leaves out a diff's first two lines, which name its only file.
    return Proposal(
        "apply", f"Apply the changes of helper {number} to {names}", effects, run, f"\n\n{await in_thread(shown)}"
    )


def _effect(merge: _Merge, files: Files) -> Effect:
    entry = files.entry(merge.path)
    return (
        Write(merge.path, bool(entry and entry.kind == "file" and entry.links > 1)) if merge.new else Delete(merge.path)
    )


def _unless_blocked(merge: _Merge, going: set[str], files: Files) -> _Merge:
    above = (files.entry(folder) for folder in parents(merge.path) if folder not in going)
    blocked = merge.new and any(entry and entry.kind != "folder" for entry in above)
    return merge._replace(clash="a file or link is where its folder would be", marked=False) if blocked else merge


def _merge(change: e.Change, worktree: str, root: str, files: Files, objects: Objects) -> _Merge:
    path = below(root, relative(change.path, worktree))
    base = _stored(change.before, objects)
    # The user may have mended something in the worktree since.
    theirs = _on_disk(change.path, files) if os.path.isdir(worktree) else _stored(change.after, objects)
    entry = files.entry(path)
    if (
        not inside(path, root)
        or files.real(path, "/", follow_last=False) != path
        or (entry and entry.kind in ("folder", "special"))
    ):
        return _Merge(path, None, theirs, "a folder or link is in the way")
    ours = _on_disk(path, files)
    if theirs in (ours, base):
        return _Merge(path, ours, ours)
    if ours == base:
        return _Merge(path, ours, theirs)
    if ours is None or theirs is None:
        return _Merge(path, ours, theirs, "one side deleted it")
    base = base or _File(b"", ours.mode)
    if any(b"\0" in one.data or stat.S_ISLNK(one.mode) for one in (ours, base, theirs)):
        return _Merge(path, ours, theirs, "both changed it, and it is not text")
    merged, clashes = _three_way(ours.data, base.data, theirs.data)
    new = _File(merged, ours.mode if theirs.mode == base.mode else theirs.mode)
    return _Merge(path, ours, new, "both changed the same lines" * clashes, clashes)


def _three_way(*sides: bytes) -> tuple[bytes, bool]:
    names = ("yours", "base", "helper")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in zip(names, sides, strict=True):
            with open(os.path.join(folder, name), "wb") as file:
                file.write(data)
        done = subprocess.run(("git", "merge-file", "-p", *names), cwd=folder, capture_output=True)
    clashes = 0 < done.returncode < 128 and b">>>>>>> helper" in done.stdout  # The status counts them.
    if done.returncode and not clashes:
        raise ToolError("git could not merge the two versions, so nothing was applied.")
    return done.stdout, clashes


def _stored(version: e.Version | None, objects: Objects) -> _File | None:
    if version is None:
        return None
    if (data := objects.get(version.blob)) is None:
        raise ToolError(f"A saved file is missing from {objects.folder}, so nothing was applied.")
    return _File(data, version.mode)


def _on_disk(path: str, files: Files) -> _File | None:
    entry = files.entry(path)
    return _File(files.content(path), entry.mode) if entry and entry.kind in ("file", "link") else None
