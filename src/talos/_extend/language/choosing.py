"""Which programs take a file."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from talos._base.errors import TalosError
from talos._base.paths import inside, relative, which
from talos._base.words import suggestion
from talos._extend.language.known import FORMATTERS, SERVERS, Known, suffix_of
from talos._gate.places import Places
from talos._home.settings import FileProgram, Values

Role = Literal["language server", "formatter"]
_WHOLE_ARGUMENT = re.compile(r"(--?[\w-]+=)?\{file\}")
_AS_A_SCRIPT = """For a script, write command = ["sh", "-c", 'tool "$1"', "sh", "{file}"]"""


class Program(NamedTuple):
    role: Role
    name: str
    words: tuple[str, ...]
    timeout: float | None = None
    sandbox: bool | None = None
    vouched: bool = True  # The user named it, or it runs none of the project's code.

    def __str__(self) -> str:
        return f"The {self.role} {self.name}"


class Chooser:
    def __init__(self, settings: Values, places: Places, tell: Callable[[str, str], None]) -> None:
        """`tell` takes a subject and a sentence about it for the user."""
        self._settings, self._places, self._tell = settings, places, tell
        self._found: dict[str, str | None] = {}

    def formatters(self, path: str) -> list[Program]:
        return self._configured("formatter", self._settings.formatters, FORMATTERS, path)

    def servers(self, path: str) -> list[Program]:
        """Those configured for it, or else those on PATH, of which only one should start."""
        entries = self._settings.language_servers
        configured = self._configured("language server", entries, SERVERS, path)
        if configured or not self._settings.tools.find_language_servers:
            return configured
        found, suffix = [], suffix_of(path)
        for name, known in SERVERS.items():
            if name not in entries and suffix in known.suffixes.split():
                first, *rest = known.command.split()
                if program := self._on_path(first):
                    found.append(Program("language server", name, (program, *rest), vouched=known.inert))
        return found

    def is_configured(self, server: Program) -> bool:
        return server.name in self._settings.language_servers

    def _configured(
        self, role: Role, entries: Mapping[str, FileProgram], table: Mapping[str, Known], path: str
    ) -> list[Program]:
        programs = []
        for name, entry in entries.items():
            if not entry.enabled:
                continue
            try:
                known = table.get(name)
                if not known and not (entry.command and entry.files):
                    raise TalosError(f"give it `command` and `files` in config.toml.{suggestion(name, list(table))}")
                if self._takes(entry, known, path):
                    first, *rest = _words(entry.command or (known.command if known else ""))
                    programs.append(Program(role, name, (self._locate(first), *rest), entry.timeout, entry.sandbox))
            except TalosError as problem:
                self._tell(f"The {role} {name}", f"is not used: {problem}")
        return programs

    def _takes(self, entry: FileProgram, known: Known | None, path: str) -> bool:
        if not entry.files:
            return known is not None and suffix_of(path) in known.suffixes.split()
        import pathspec

        try:
            patterns = pathspec.GitIgnoreSpec.from_lines(map(_pattern, entry.files))
        except (ValueError, re.error) as error:
            raise TalosError(f"correct its `files` in config.toml ({error}).") from None
        return patterns.match_file(relative(path, self._places.root))

    def _locate(self, name: str) -> str:
        """A path is the user's own choice, so it may lead into the project."""
        if not os.path.dirname(name):
            if program := self._on_path(name):
                return program
            raise TalosError(f"{name} is not on PATH outside the project. Install it, or give its path as `command`.")
        path = os.path.join(self._places.root, re.sub("^~(?=/)", lambda _: self._places.user, name))
        if not _runnable(path):
            raise TalosError(f"there is no program at {path}. Install it, or correct `command` in config.toml.")
        return path

    def _on_path(self, name: str) -> str | None:
        if name not in self._found:
            folders = filter(os.path.isabs, self._places.environment.get("PATH", "").split(os.pathsep))
            paths = (which(name, folder) for folder in folders)
            self._found[name] = next((one for one in paths if one and outside(one, self._places.root)), None)
        return self._found[name]


def outside(path: str, root: str) -> bool:
    """Whether nothing in the project decides where this path leads."""
    forms = (os.path.normpath(path), os.path.realpath(os.path.dirname(path)), os.path.realpath(path))
    return os.path.isabs(path) and not any(inside(form, root) for form in forms)


def _runnable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _pattern(given: str) -> str:
    """Other tools take a bare suffix, such as `.py`."""
    return f"*{given}" if re.fullmatch(r"\.\w+", given) else given.removeprefix("./")


def _words(command: str | tuple[str, ...]) -> list[str]:
    import shlex

    try:
        words = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError:
        raise TalosError("its `command` has an unclosed quote. Correct it in config.toml.") from None
    if not words or any("\0" in word for word in words):
        raise TalosError("its `command` is empty or holds a NUL character. Correct it in config.toml.")
    if isinstance(command, str) and not {"|", "||", "&&", ";", "<", ">"}.isdisjoint(words):
        raise TalosError(f"no shell reads its `command`. {_AS_A_SCRIPT}")
    for before, word in zip(["-c", *words], words, strict=False):
        if "{file}" in word and (not _WHOLE_ARGUMENT.fullmatch(word) or (before == "-c" and words[0].endswith("sh"))):
            raise TalosError(f"{{file}} must be an argument of its own, or a name could become code. {_AS_A_SCRIPT}")
    return words
