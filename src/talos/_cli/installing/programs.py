"""The programs on the user's PATH: links into the newest copy, and on Windows copies of its own."""

import contextlib
import glob
import os
import shlex
import shutil
import sys

from talos._base import installed
from talos._base.errors import TalosError
from talos._base.paths import which
from talos._cli.installing import copies

_SUFFIX = ".exe" * (sys.platform == "win32")
_TARGETS = {"talos": "talos-main" if sys.platform == "win32" else "talos", "talos-cloud": "talos-cloud"}


def usual() -> str:
    """Where `talos` goes."""
    if sys.platform == "win32":
        return os.path.join(copies.PLACE, "bin", "talos.exe")
    folder = os.environ.get("XDG_BIN_HOME", "")
    return os.path.join(folder if os.path.isabs(folder) else os.path.expanduser("~/.local/bin"), "talos")


def targets(program: str) -> dict[str, str]:
    """Each program, and what it runs in this copy."""
    outside, inside = os.path.dirname(program), os.path.dirname(sys.executable)
    return {os.path.join(outside, name + _SUFFIX): os.path.join(inside, to + _SUFFIX) for name, to in _TARGETS.items()}


def require_free(program: str) -> None:
    os.makedirs(os.path.dirname(program), exist_ok=True)
    if not os.access(os.path.dirname(program), os.W_OK):
        raise TalosError(f"{os.path.dirname(program)} cannot be written. Mend that, or set XDG_BIN_HOME.")
    for path in targets(program):
        if os.path.lexists(path) and not _is_ours(path):
            raise TalosError(f"{path} is another install or program. Remove it, and run this again.")


def point_here(program: str) -> None:
    for path, target in targets(program).items():
        new = f"{path}.{os.getpid()}.new"
        if sys.platform == "win32":
            shutil.copyfile(target, new)
            _set_aside(path)
        else:
            os.symlink(target, new)
        os.replace(new, path)


def remove(program: str) -> None:
    for path in filter(_is_ours, targets(program)):
        (_set_aside if sys.platform == "win32" else os.unlink)(path)


def _set_aside(path: str) -> None:
    """Windows lets a running program be renamed, but not replaced or deleted."""
    with contextlib.suppress(FileNotFoundError):
        os.replace(path, f"{path}.{os.getpid()}.old")
    for old in glob.glob(f"{glob.escape(path)}.*.old"):
        with contextlib.suppress(OSError):
            os.unlink(old)


def _is_ours(path: str) -> bool:
    if sys.platform == "win32":
        return os.path.exists(path)
    return os.path.islink(path) and os.path.realpath(path).startswith(os.path.realpath(copies.FOLDER) + os.sep)


def advice(program: str) -> str:
    """How to make `talos` this program, if it is not."""
    if installed.as_typed([program]) == "talos":
        return ""
    folder, other = os.path.dirname(program), which("talos")
    cause = f"`talos` is {other} on your PATH" if other else f"{folder} is not on your PATH"
    if sys.platform == "win32":
        first = "'" + folder.replace("'", "''") + ";'"
        rest = "[Environment]::GetEnvironmentVariable('Path', 'User')"
        line = f"[Environment]::SetEnvironmentVariable('Path', {first} + {rest}, 'User')"
    elif (shell := os.path.basename(os.environ.get("SHELL", ""))) == "fish":
        line = f"fish_add_path {shlex.quote(folder)}"
    else:
        files = {"zsh": "~/.zshrc", "bash": "~/.bash_profile" if sys.platform == "darwin" else "~/.bashrc"}
        export = 'export PATH="' + "".join(f"\\{one}" if one in '"`$\\' else one for one in folder) + ':$PATH"'
        line = f"echo {shlex.quote(export)} >>{files.get(shell, '~/.profile')}"
    return f"{cause}. Run this, then open a new terminal:\n  {line}"
