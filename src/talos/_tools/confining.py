"""Starts a command, in the sandbox or outside it."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from talos._base.errors import TalosError
from talos._base.paths import inside
from talos._gate.places import Places
from talos._gate.shell.words import is_secret_variable
from talos._home.folder import Home
from talos._home.settings import Values
from talos._machine import shims
from talos._machine.machine import Machine
from talos._machine.processes import Process
from talos._protocol.effects import Confinement
from talos._protocol.tool import Blocked

if TYPE_CHECKING:
    from talos._machine.sandbox.choice import Kind
    from talos._machine.sandbox.sandbox import Sandbox


class Confining:
    def __init__(self, machine: Machine, home: Home, settings: Values, places: Places) -> None:
        self._machine, self._home, self._settings, self.places = machine, home, settings, places
        self._sandboxes: dict[tuple[str, ...], Sandbox] = {}  # A new deny rule needs a new one.

    @cached_property
    def kind(self) -> "Kind | None":
        from talos._machine.sandbox.choice import choose

        return choose(self._settings.sandbox.kind, self._home) if self._machine.files.local else None

    def start(
        self, command: str, cwd: str, output: Callable[[bytes], None], confinement: Confinement | None
    ) -> Process:
        environment = {**self.places.environment, "GIT_OPTIONAL_LOCKS": "0"}
        if self._settings.privacy.commit_trailer and re.search(r"(?s)\bgit\b.*\bcommit\b", command):
            environment["PATH"] = shims.FOLDER + os.pathsep + environment.get("PATH", os.defpath)
        if confinement is None:
            return self._machine.processes.start(command, cwd, output, environment=environment)
        environment = {name: value for name, value in environment.items() if not is_secret_variable(name, value)}
        return self._machine.processes.start(command, cwd, output, self.sandbox(), confinement, environment)

    def blocked(self, output: str, status: int, had: Confinement, cwd: str) -> Blocked | None:
        if (found := self.sandbox().blocked(output, status, had, cwd)) is None:
            return None
        if found.network or found.folder:
            return Blocked(
                found.words, Confinement(had.network or found.network, (*had.folders, *filter(None, [found.folder])))
            )
        return Blocked(found.words, None if found.keys else had)

    def guard(self) -> list[str]:
        return [undone for sandbox in self._sandboxes.values() for undone in sandbox.guard()]

    def close(self) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.close()

    def sandbox(self) -> "Sandbox":
        from talos._machine.sandbox.sandbox import Sandbox

        if self.kind is None:
            raise TalosError("No sandbox works here, so this command cannot be confined.")
        if (hidden := tuple(self.places.hidden)) not in self._sandboxes:
            self._sandboxes[hidden] = Sandbox(self.kind, self.places.root, hidden, self.places.environment)
        self._sandboxes[hidden].lent = self._lent()
        return self._sandboxes[hidden]

    def _lent(self) -> list[str]:
        """Lending opens part of the data folder, but never keys or what a rule denies."""
        if not (lent := self.places.lent):
            return []
        closed = [os.path.realpath(path) for path in self.places.hidden if path != self.places.data]
        return [real for real in map(os.path.realpath, lent) if not any(inside(real, path) for path in closed)]
