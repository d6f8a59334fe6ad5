"""Finds the kind of sandbox that works on this machine."""

import functools
import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from talos._home.cache import Cache
from talos._home.folder import Home

if TYPE_CHECKING:
    from talos._machine.sandbox.policy import Backend

# Not PATH: it may name a folder that a confined command can write, and these programs start unconfined.
_SYSTEM = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")


@dataclass(frozen=True)
class Kind:
    name: str
    strong: bool  # It can keep a path read-only inside a writable folder.


_KINDS = {
    "linux": (Kind("bubblewrap", True), Kind("landlock", False)),
    "darwin": (Kind("seatbelt", True),),
}


def choose(setting: str, home: Home) -> Kind | None:
    """The best kind that the setting allows and that works. A named kind never falls back to another."""
    if sys.platform == "win32":
        return None
    for kind in _KINDS.get(sys.platform, ()):
        if setting in ("auto", kind.name):
            # Only success is stored. If that goes stale, commands fail to start: no backend runs one unconfined.
            cache = Cache[bool](home, "sandbox", f"{kind.name} {os.uname()} {os.getuid()} {_build(kind)}", bool)
            if cache.read():
                return kind
            if _works(kind):
                cache.write(True)
                return kind
    return None


def system_program(name: str) -> str | None:
    return next((path for folder in _SYSTEM if os.access(path := f"{folder}/{name}", os.X_OK)), None)


def backend(kind: Kind) -> "Backend":
    if kind.name == "bubblewrap":
        from talos._machine.sandbox.bubblewrap import Bubblewrap

        return Bubblewrap()
    if kind.name == "landlock":
        from talos._machine.sandbox.landlock import Landlock

        return Landlock()
    if kind.name == "seatbelt":
        from talos._machine.sandbox.seatbelt import Seatbelt

        return Seatbelt()
    raise ValueError(f"There is no sandbox called {kind.name}.")


def _build(kind: Kind) -> float | None:
    program = system_program("bwrap") if kind.name == "bubblewrap" else None
    return os.stat(program).st_ctime if program else None


@functools.cache
def _works(kind: Kind) -> bool:
    """Runs a command that must be able to write in one folder and unable to in the next."""
    import contextlib
    import subprocess
    import tempfile

    from talos._machine.sandbox.policy import Launch, Policy

    try:
        with tempfile.TemporaryDirectory() as made, contextlib.closing(backend(kind)) as box:
            folder = os.path.realpath(made)
            os.mkdir(temp := f"{folder}/temp")
            words = ("/bin/sh", "-c", "echo > allowed; echo > ../refused")
            child = box.start(Launch(words, temp, {}, subprocess.DEVNULL), Policy(temp, [temp]))
            try:
                child.wait(10)
            finally:
                child.kill()
            return os.path.exists(f"{temp}/allowed") and not os.path.exists(f"{folder}/refused")
    except (OSError, subprocess.SubprocessError):
        return False
