"""The models in `models/`. Nothing here uses the network."""

import contextlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from talos._base import android
from talos._base.errors import TalosError
from talos._base.files import write_atomically
from talos._base.words import size
from talos._gateways.local.gguf import Facts, read_facts
from talos._gateways.local.hardware import hardware
from talos._gateways.local.suggestions import SUGGESTIONS, best
from talos._home.folder import Home

_FILE = re.compile(r"(.+?)(?:-\d{5}-of-(\d{5}))?\.gguf", re.IGNORECASE)


@dataclass(frozen=True)
class Installed:
    name: str
    path: str  # Of a split model, the first part.
    bytes: int
    window: int
    calls_tools: bool
    bytes_per_token: int = 0


def stem(file: str) -> str | None:
    """A GGUF file's name without its ending and part number."""
    found = _FILE.fullmatch(file)
    return found[1] if found else None


def parts(file: str) -> list[str]:
    """All the files of the model that this one belongs to, in order."""
    found = _FILE.fullmatch(file)
    if not found or not (total := int(found[2] or 0)):
        return [file]
    return [f"{found[1]}-{number:05}-of-{total:05}{file[-5:]}" for number in range(1, total + 1)]


def installed(home: Home) -> list[Installed]:
    """Leaves out what cannot be served: other kinds of file, and split models that lack a part."""
    try:
        files = sorted(os.listdir(home.file("models")))
    except OSError:
        return []
    known, seen, models = _recall(home), {}, []
    for file in files:
        if file.startswith(".") or not (name := stem(file)) or parts(file)[0] != file:
            continue
        path = home.file("models", file)
        with contextlib.suppress(OSError):
            stats = [os.stat(home.file("models", part)) for part in parts(file)]
            key = f"{file} {stats[0].st_size} {stats[0].st_mtime_ns}"
            if facts := known.get(key) or (os.path.isfile(path) and read_facts(path)):
                seen[key], weights = facts, sum(stat.st_size for stat in stats)
                window = hardware().window(weights, facts)
                models.append(Installed(name, path, weights, window, facts.calls_tools, facts.bytes_per_token))
    if seen != known:  # Stepping over a vocabulary takes too long to do at every start.
        with contextlib.suppress(OSError, TalosError):
            write_atomically(os.path.join(home.make("local"), "headers.json"), json.dumps(seen).encode())
    return models


def _recall(home: Home) -> dict[str, Facts]:
    try:
        with open(home.file("local", "headers.json"), "rb") as file:
            saved: dict[str, Any] = json.load(file)
        return {key: Facts(int(row[0]), max(1, int(row[1])), bool(row[2])) for key, row in saved.items()}
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return {}


def offer() -> str:
    if android.ON_ANDROID:
        return "Talos runs no model on Android, so choose one elsewhere with `talos setup`."
    fits = best(hardware())
    model = fits or SUGGESTIONS[0]
    caveat = "" if fits else ", though memory is short even for that one"
    return (
        f"To use a free model on this computer with no key, run `talos models pull {model.name}` "
        f"(a download of {size(model.bytes)}){caveat}."
    )
