"""Installs what this copy's own metadata requires, so Talos itself is never looked up by name."""

import importlib.metadata
import os
import re
import subprocess
import sys
from collections.abc import Iterable

from talos._base.errors import TalosError, UsageError
from talos._base.paths import which
from talos._cli.installing import copies

EXTRAS = ("window", "wallet", "chat", "voice", "cloud")
_EXTRA = re.compile(r"""extra == ['"](\w+)['"]""")


def extras_in(lists: Iterable[str]) -> list[str]:
    names = {name.strip() for one in lists for name in one.split(",")} - {""}
    if unknown := sorted(names - {*EXTRAS, "all"}):
        raise UsageError(f"There is no extra {unknown[0]}. Choose from {', '.join(EXTRAS)} and all.")
    return [name for name in EXTRAS if names & {name, "all"}]


def install(uv: str | None, extras: list[str]) -> None:
    """With no uv, it takes this Python's pip."""
    talos = importlib.metadata.distribution("talos-agent")
    wanted = [
        _EXTRA.sub("python_version >= '3'", line)
        for line in talos.requires or ()
        if set(_EXTRA.findall(line)) <= set(extras)
    ]
    pins = next(str(file.locate()) for file in talos.files or () if file.match("extra_metadata/constraints.txt"))
    folder, name = os.path.split(pins)  # uv would split a path at its spaces.
    if uv:
        run_uv(uv, folder, "pip", "install", "--python", sys.executable, "--constraint", name, *wanted)
    else:
        _run("pip", [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--constraint", pins, *wanted], folder)


def find_uv(recorded: str) -> str:
    if found := which(recorded) or which("uv"):
        return os.path.abspath(found)
    raise TalosError(f"uv is no longer at {recorded}. Put it on your PATH, or run the installer again.")


def run_uv(uv: str, folder: str, *words: str) -> None:
    """Never in the caller's folder, whose project may have settings for uv."""
    if os.path.dirname(uv) == (own := os.path.join(copies.PLACE, "uv")):
        os.environ.setdefault("UV_PYTHON_INSTALL_DIR", os.path.join(own, "python"))
        os.environ.setdefault("UV_CACHE_DIR", os.path.join(own, "cache"))
    _run("uv", [uv, "--quiet", *words], folder)


def _run(name: str, words: list[str], folder: str) -> None:
    if subprocess.call(words, cwd=folder, stdin=subprocess.DEVNULL):
        raise TalosError(f"Nothing was installed. Mend what {name} reports above, and run this again.")
