"""Makes what a hook does to a file that was just edited part of that edit."""

import contextlib
from collections.abc import Iterator, Sequence

from talos._base import text as texts
from talos._protocol.events import Change, Changes, FilesChanging, FileSeen, Noted, Version
from talos._store.objects import blob_id
from talos._tools.base import Workspace
from talos._tools.changing import MAX_EDIT_BYTES
from talos._tools.diffing import diff


@contextlib.contextmanager
def adopting(workspace: Workspace, paths: Sequence[str]) -> Iterator[None]:
    """Otherwise the next edit would be stale, and undo would take the change for someone else's."""
    seen = workspace.journal.state.seen
    before = {path: found for path in paths if (found := _now(workspace, path)) and blob_id(found[0]) == seen.get(path)}
    try:
        yield
    finally:
        for path, (old, mode, touched) in before.items():
            if (new := _now(workspace, path)) and new[0] != old:
                versions = Version(workspace.objects.put(old), mode), Version(workspace.objects.put(new[0]), new[1])
                workspace.journal.record_fact(FilesChanging(Changes((Change(path, *versions),)), {path: touched}))
                workspace.journal.record_fact(FileSeen(path, versions[1].blob))
                name, (was, now) = workspace.shown(path), ((texts.decode(data) or [""])[0] for data in (old, new[0]))
                hunks = diff(name, was, now, 1).split("\n", 2)[-1][:3000]
                workspace.journal.record_fact(Noted(f"The user's hook then changed {name}:\n{hunks}"))


def _now(workspace: Workspace, path: str) -> tuple[bytes, int, float] | None:
    files = workspace.machine.files
    with contextlib.suppress(OSError):
        if (entry := files.entry(path)) and entry.kind == "file" and entry.size <= MAX_EDIT_BYTES:
            return files.content(path), entry.mode, entry.touched
    return None
