"""rules.json in the data folder: what the user has allowed or denied, for one project or for all."""

import os
import shlex
from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import UsageError
from talos._base.files import touched_ns, write_atomically
from talos._base.locks import locked
from talos._base.paths import inside, main_checkout
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved, refuse_newer
from talos._protocol.effects import Rule

FORMAT = 1
EVERYWHERE = "*"


class _Stored(Struct, forbid_unknown_fields=True):
    format: int
    projects: dict[str, list[Rule]]


class Rules:
    def __init__(self, home: Home, root: str) -> None:
        self._home, self._root, self.path = home, main_checkout(root), home.file("rules.json")
        self._version: object = None
        self._rules: list[Rule] = []

    def current(self) -> list[Rule]:
        """Read again whenever the file has changed, so that a new deny rule reaches a running session."""
        try:
            found = os.stat(self.path)
            version: object = (found.st_ino, touched_ns(found), found.st_size)
        except FileNotFoundError:
            version = None
        if version != self._version:
            self._rules, self._version = [rule for _, rule in self.listed()], version
        return self._rules

    def listed(self) -> list[tuple[str, Rule]]:
        projects = self._read().projects
        return [(place, rule) for place in (EVERYWHERE, self._root) for rule in projects.get(place, ())]

    def add(self, rules: Sequence[Rule], everywhere: bool = False) -> None:
        place = EVERYWHERE if everywhere else self._root
        self._change(lambda projects: projects.update({place: list(dict.fromkeys([*projects.get(place, ()), *rules]))}))

    def remove(self, doomed: Sequence[tuple[str, Rule]]) -> None:
        def without(projects: dict[str, list[Rule]]) -> None:
            for place in list(projects):
                projects[place] = [rule for rule in projects[place] if (place, rule) not in doomed]

        self._change(without)

    def _change(self, change: Callable[[dict[str, list[Rule]]], None]) -> None:
        self._home.make()
        with locked(self.path):
            stored = self._read()
            change(stored.projects)
            write_atomically(os.path.realpath(self.path), msgspec.json.format(jsonl.line(stored)) + b"\n", 0o600)

    def _read(self) -> _Stored:
        """A file that cannot be read is an error, and never an empty list: it may hold deny rules."""
        saved = read_saved(self.path)
        if saved is None or not saved.text.strip():
            return _Stored(FORMAT, {})
        value = parse_json(saved.text, self.path)
        refuse_newer(value, FORMAT, self.path)
        try:
            stored = msgspec.convert(value, _Stored)
            for rule in (rule for rules in stored.projects.values() for rule in rules):
                if not (
                    shlex.split(rule.scope) if rule.kind == "run" else rule.kind == "use" or os.path.isabs(rule.scope)
                ):
                    raise ValueError(f"the scope {rule.scope!r} is neither a command nor an absolute path")
        except ValueError as error:
            raise UsageError(f"{self.path} is not valid: {error}. Correct it.") from None
        return stored


class MovedRules(Rules):
    """A project's rules, for a copy of it in another folder."""

    def __init__(self, rules: Rules, project: str, copy: str) -> None:
        self._original, self._project, self._copy = rules, project, copy

    def current(self) -> list[Rule]:
        rules = self._original.current()
        # A rule for a folder above the project covers the project too.
        above = [
            replace(rule, scope=self._copy) for rule in rules if _is_path(rule) and inside(self._project, rule.scope)
        ]
        return [*rules, *above, *(_moved(rule, self._project, self._copy) for rule in rules)]

    def add(self, rules: Sequence[Rule], everywhere: bool = False) -> None:
        self._original.add([_moved(rule, self._copy, self._project) for rule in rules], everywhere)


def _is_path(rule: Rule) -> bool:
    return rule.kind not in ("run", "use")


def _moved(rule: Rule, old: str, new: str) -> Rule:
    return replace(rule, scope=new + rule.scope[len(old) :]) if _is_path(rule) and inside(rule.scope, old) else rule
