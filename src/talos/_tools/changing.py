"""How a file tool changes files: what was there is saved and the change journaled before it is made."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from talos._base import text as texts
from talos._base.errors import Disconnected
from talos._base.words import size
from talos._home.masking import MASKED
from talos._protocol.effects import Effect, Write
from talos._protocol.events import Change, Changes, FilesChanging, FileSeen, FilesUnchanged, Notice, Version
from talos._protocol.tool import ToolError
from talos._store.objects import blob_id
from talos._tools.base import Workspace

if TYPE_CHECKING:
    from talos._machine.buffers import Buffers

MAX_EDIT_BYTES = 20_000_000
_NEW_FILE_MODE = 0o100644


class Target:
    """A file that is about to be written, as it is now."""

    def __init__(self, workspace: Workspace, path: str) -> None:
        self._workspace, self._files, self._given = workspace, workspace.machine.files, path
        self.path = workspace.real(path)
        self.name = workspace.shown(self.path)
        entry = self._files.entry(self.path)
        self.effects: tuple[Effect, ...] = (Write(self.path, bool(entry and entry.kind == "file" and entry.links > 1)),)
        self.data: bytes | None = None
        if path.endswith("/") or (entry and entry.kind != "file"):
            raise self.error("is not an ordinary file.")
        if entry is None:
            return
        if entry.size > MAX_EDIT_BYTES:
            raise self.error(f"is larger than {size(MAX_EDIT_BYTES)}, the most that file tools change.")
        seen = workspace.journal.state.seen.get(self.path)
        if seen is None and entry.size and "read" in workspace.enabled:
            raise self.error("exists, and you have not read it. Read it first; a part is enough.")
        if not self._files.writable(self.path):
            raise self.error("is read-only.")
        self.data = self._files.content(self.path)
        if self._files.editor:
            self.data = self._files.editor.known(self.path, self.data) or self.data
        if seen not in (None, blob_id(self.data)) and "read" in workspace.enabled:
            raise self.error("has changed since you read it. Read it again, then make your change.")

    def error(self, problem: str) -> ToolError:
        return ToolError(f"{self.name} {problem}", self.effects)

    def encode(self, text: str, encoding: texts.Encoding) -> bytes:
        if self.data and MASKED in text and text.count(MASKED) > (self.data or b"").count(MASKED.encode(encoding.name)):
            raise self.error(f"would get {MASKED} in the place of a real key. Edit around the key instead.")
        try:
            return encoding.encode(text)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise self.error(f"is saved as {encoding.name}, which cannot hold {character!r}. Use an escape.") from None

    async def write(self, data: bytes) -> str:
        """Refuses if anything changed while the proposal waited. Returns lines to add to the tool's result."""
        self._require_unchanged()
        editor, unsaved = self._files.editor, None
        if editor and self.data is not None:
            unsaved = await editor.unsaved(self.path, self._files.content(self.path))
            self._require_unchanged()
        if editor and unsaved is not None:
            data = await self._write_over_unsaved(editor, unsaved, data)
        else:
            apply(self._workspace, {self.path: data}, new_folders=self._files.missing_folders(self.path))
        self._workspace.journal.record_fact(FileSeen(self.path, blob_id(data)))
        after_edit = self._workspace.after_edit
        remarks = await after_edit(self._workspace, self.path, self.data, data) if after_edit else ""
        return remarks and f"\n{remarks}"

    def _require_unchanged(self) -> None:
        now = Target(self._workspace, self._given)
        if (now.effects, now.data) != (self.effects, self.data):
            raise self.error("changed in the meantime. Read it again, then make your change.")

    async def _write_over_unsaved(self, editor: "Buffers", unsaved: bytes, data: bytes) -> bytes:
        """The user's changes are saved first, as their own, so that undo goes back to them. Returns what is on disk."""
        from talos._machine.buffers import same_text

        if unsaved != self.data:
            raise self.error("changed in the meantime. Read it again, then make your change.")
        blobs, journal = self._workspace.blobs, self._workspace.journal
        # The file may hold a change that the editor never loaded.
        kept = os.path.join(os.path.dirname(blobs.output_file(0)), blobs.put(self._files.content(self.path)))
        journal.record(Notice(f"Your unsaved changes to {self.name} are saved with this edit. Its old copy is {kept}"))
        self._files.write(self.path, unsaved)
        apply(self._workspace, {self.path: data})
        if not await editor.replace(self.path, data):
            words = f"The editor did not take the edit to {self.name}. Reload it there: the file has your changes too."
            journal.record_fact(Notice(words, lasting=True))
        elif (saved := self._files.content(self.path)) != data:
            self._files.write(self.path, data)  # The editor's save may have changed line ends or the encoding.
            if not same_text(saved, data):  # It formats on saving, and undo has to know of that.
                apply(self._workspace, {self.path: saved})
                return saved
        return data


def apply(
    workspace: Workspace,
    contents: Mapping[str, bytes | None],
    new_folders: Sequence[str] = (),
    old_folders: Sequence[str] = (),
    modes: Mapping[str, int] | None = None,
) -> None:
    """Writes each path, or deletes it if its content is None."""
    files, objects, journal = workspace.machine.files, workspace.objects, workspace.journal
    changes, last_touched = [], {}
    for path, data in contents.items():
        before = None
        if entry := files.entry(path):
            before, last_touched[path] = Version(objects.put(files.content(path)), entry.mode), entry.touched
        mode = (modes or {}).get(path) or (entry.mode if entry else _NEW_FILE_MODE)
        after = None if data is None else Version(objects.put(data), mode)
        changes.append(Change(path, before, after))
    planned = Changes(tuple(changes), tuple(new_folders), tuple(old_folders))
    journal.record(FilesChanging(planned, last_touched), durable=True)
    for done, (path, data) in enumerate(contents.items()):
        try:
            files.remove(path) if data is None else files.write(path, data, (modes or {}).get(path))
        except OSError as error:  # After a drop, nobody knows whether this one was changed.
            journal.record_fact(FilesUnchanged(list(contents)[done + isinstance(error, Disconnected) :]))
            raise
    for folder in sorted(old_folders, reverse=True):
        files.remove_if_empty(folder)
