"""The new file that a paid result goes into."""

import os
from collections.abc import Collection

from talos._base.errors import TalosError, describe
from talos._base.words import size
from talos._protocol.effects import Write
from talos._protocol.events import FileSeen
from talos._protocol.tool import Result, ToolError
from talos._store.objects import blob_id
from talos._tools.base import Workspace
from talos._tools.changing import apply
from talos._tools.unsaved import keep_unsaved

_LONGEST_NAME_BYTES = 255


class NewFile:
    def __init__(self, workspace: Workspace, given: str, endings: Collection[str]) -> None:
        self._workspace, self._files, self._given = workspace, workspace.machine.files, given
        self.path = workspace.real(given)
        self.name, self.effect = workspace.shown(self.path), Write(self.path)
        self.ending = os.path.splitext(given)[1].lower().removeprefix(".")
        if self.ending not in endings:
            raise ToolError(f"The path must end in one of: {', '.join(f'.{ending}' for ending in endings)}.")
        self.require_free()

    def require_free(self) -> None:
        if problem := self._problem():
            raise ToolError(f"{self.name} {problem}. Nothing was paid. Choose another path.", (self.effect,))

    def save(self, data: bytes, remark: str = "") -> Result:
        if not (problem := self._problem()):
            try:
                apply(self._workspace, {self.path: data}, new_folders=self._files.missing_folders(self.path))
            except (OSError, TalosError) as error:
                problem = f"cannot be written ({describe(error)})"
            else:
                self._workspace.journal.record_fact(FileSeen(self.path, blob_id(data)))
                return Result(f"Created {self.name} ({remark}{size(len(data))}).")
        what = f"{self.name} {problem}, so what was made for it"
        try:
            told = keep_unsaved(self._workspace, data, f".{self.ending}", what)
        except (OSError, TalosError) as error:
            raise ToolError(f"{self.name} {problem}, and the data folder cannot take the result: {error}") from None
        return Result(f"{told} Tell them, and do not make it again.", failed=True)

    def _problem(self) -> str:
        try:
            if any(len(os.fsencode(part)) > _LONGEST_NAME_BYTES for part in self.path.split(os.sep)):
                return "has too long a name"
            if self._workspace.real(self._given) != self.path:
                return "now leads to another place"
            if self._files.entry(self.path):
                return "exists already"
            folder = os.path.dirname([self.path, *self._files.missing_folders(self.path)][-1])
            entry = self._files.entry(folder)
        except OSError as error:
            return f"cannot be written ({describe(error)})"
        usable = entry and entry.kind == "folder" and self._files.writable(folder)
        return "" if usable else "is not in a folder that can be written"
