"""Reads the other agents' files. One that is broken or private is named, and the rest go on."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from talos._base import text as texts
from talos._base.errors import TalosError, UsageError, describe
from talos._base.paths import inside, relative
from talos._base.words import size
from talos._extend.importing.item import Item, Origin
from talos._extend.importing.secrets import Secrets
from talos._gate.places import Places
from talos._home.folder import Home
from talos._home.saved import MAX_BYTES, parse_json, read_saved

MAX_JSON_BYTES = 200_000_000  # ~/.claude.json holds a history too.
_KEY_FILE = re.compile(
    r"(?i).*\.(pem|key|p12|pfx|jks|keystore|ppk|kdbx)|\.(netrc|npmrc|pypirc|pgpass|envrc|git-credentials)"
    r"|\.?(auth|credentials?|secrets?|tokens?|cookies|client_secret.*|service[_-]account.*)"
    r"(\.(json|ya?ml|toml|ini|txt|pickle))?"
)


class Survey:
    def __init__(self, home: Home, root: str, environment: Mapping[str, str]) -> None:
        self.home, self.root, self.environment = home, root, environment
        self._places = Places(root, home.path, environment)
        self.user = self._places.user
        self.secrets = Secrets()
        self.items: list[Item] = []
        self.problems: list[str] = []
        self.remarks: list[str] = []
        self.theirs: set[str] = set()  # The other agents' files and folders, which are never written to.

    def add(self, item: Item) -> Item:
        self.items.append(item)
        return item

    def short(self, path: str) -> str:
        return os.path.join("~", relative(path, self.user)) if inside(path, self.user) else path

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (TalosError, OSError) as error:
            problem = self.secrets.in_prose(describe(error))
            self.problems += [problem] * (problem not in self.problems)

    def is_private(self, path: str) -> bool:
        real = os.path.realpath(path)
        closed = self._places.closed(real) and not inside(real, self.home.path)
        named = any(self._places.secret(one) or _KEY_FILE.fullmatch(os.path.basename(one)) for one in (path, real))
        return bool(closed) or named or real == self.home.keys

    def may_read(self, origin: Origin) -> bool:
        """False if it is not there. A cloned repository must not get a private file copied by linking to it."""
        if not os.path.lexists(origin.path):
            return False
        real = os.path.realpath(origin.path)
        if origin.project and not inside(real, origin.project):
            raise UsageError(f"{origin.path} was not read: it leads out of the project.")
        if not os.path.exists(real):
            raise UsageError(f"{origin.path} is a link to nothing. Mend or remove it.")
        if not os.path.isdir(real) and self.is_private(origin.path):
            raise UsageError(f"{origin.path} was not read: it may hold credentials.")
        if not inside(real, self.home.path):
            self.theirs.add(real)
        return True

    def text(self, origin: Origin) -> str:
        saved = read_saved(origin.path) if self.may_read(origin) else None
        return saved.text if saved else ""

    def table(self, origin: Origin) -> dict[str, Any]:
        """A JSON or TOML file. Empty if there is none."""
        path = origin.path
        is_large = self.may_read(origin) and os.path.isfile(path) and os.path.getsize(path) > MAX_BYTES
        if is_large and path.endswith(".json"):
            return as_table(_large_json(path), path)
        if not (text := self.text(origin)).strip():
            return {}
        if not path.endswith(".toml"):
            return as_table(parse_json(text, path), path)
        try:
            return tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = re.search(r"at (line \d+)", str(error))
            raise UsageError(f"{path}, {line[1] if line else 'last line'}: this is not valid TOML.") from None

    def files(self, origin: Origin, *endings: str) -> Iterator[Origin]:
        """Those below a folder, in order. Links to folders are followed once."""
        seen: set[str] = set()
        folders = [origin]
        while folders:
            folder = folders.pop(0)
            entries = self._entries(folder) if os.path.realpath(folder.path) not in seen else []
            seen.add(os.path.realpath(folder.path))
            folders += [entry for entry in entries if os.path.isdir(entry.path)]
            yield from (entry for entry in entries if entry.path.endswith(endings) and not os.path.isdir(entry.path))

    def _entries(self, origin: Origin) -> list[Origin]:
        with self.reading():
            names = sorted(os.listdir(origin.path)) if self.may_read(origin) else []
            return [below(origin, name) for name in names if not name.startswith(".")]
        return []


def below(origin: Origin, *names: str) -> Origin:
    return origin._replace(path=os.path.join(origin.path, *names))


def as_table(value: object, where: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{where} should be an object with names and values. Correct it.")
    return value or {}


def as_texts(value: object, where: str) -> list[str]:
    if value is not None and not (isinstance(value, list) and all(isinstance(one, str) for one in value)):
        raise UsageError(f"{where} should be a list of texts. Correct it.")
    return value or []


def _large_json(path: str) -> Any:
    """Strict JSON only: the lenient parser would take minutes."""
    import json

    if os.path.getsize(path) > MAX_JSON_BYTES:
        raise UsageError(f"{path} is larger than {size(MAX_JSON_BYTES)}, and was not read.")
    with open(path, "rb") as file:
        decoded = texts.decode(file.read())
    try:
        return json.loads(decoded[0].lstrip("\ufeff") if decoded else "")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}, line {getattr(error, 'lineno', 1)}: this is not valid JSON.") from None
