"""How this copy of Talos was installed."""

import json
import os
import shlex
import sys
from typing import Any, NamedTuple

from talos._base.errors import UsageError
from talos._base.paths import which

FORMAT = 1
RECORD = "install.json"


class Record(NamedTuple):
    """It lies in each copy that install.sh, install.ps1 or `talos update` has finished."""

    source: str
    extras: list[str]
    python: str  # As it was asked for, or nothing.
    uv: str
    program: str  # What the user runs. It stays the same from copy to copy.


def record(copy: str = sys.prefix) -> Record | None:
    try:
        with open(path := os.path.join(copy, RECORD), "rb") as file:
            values = json.load(file)
        if values["format"] > FORMAT:
            raise UsageError(f"{path} is from a newer Talos. Install that one, or run `talos uninstall` first.")
        return Record(*(values[name] for name in Record._fields))
    except (OSError, ValueError, LookupError, TypeError):
        return None


def is_desktop_app() -> bool:
    return os.path.exists(os.path.join(sys.prefix, "talos-desktop"))


def origin() -> dict[str, Any]:
    """What pip or uv noted of the source."""
    import importlib.metadata

    try:
        return dict(json.loads(importlib.metadata.distribution("talos-agent").read_text("direct_url.json") or "{}"))
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return {}


def command() -> list[str]:
    """The words that start Talos, and still do after an update."""
    return [found.program] if (found := record()) else [sys.executable, "-P", "-m", "talos"]


def as_typed(words: list[str]) -> str:
    """For the user's shell, which on Windows is taken to be PowerShell."""
    if (found := which("talos")) and os.path.normcase(found) == os.path.normcase(words[0]):
        words = ["talos", *words[1:]]
    if sys.platform == "win32":
        quoted = [word if shlex.quote(word) == word else "'" + word.replace("'", "''") + "'" for word in words]
        return "& " * (quoted[0] != words[0]) + " ".join(quoted)
    return shlex.join(words)
