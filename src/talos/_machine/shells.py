"""The shell that runs commands and hooks. On Windows it is Git's bash, since the gate reads only bash."""

import errno
import os
import sys
from collections.abc import Mapping

from talos._base.paths import parents, which

_COMMAND = "TALOS_COMMAND"


def bash(environment: Mapping[str, str]) -> str:
    """Nothing if there is none."""
    if sys.platform != "win32":
        return which("bash", environment.get("PATH")) or "/bin/sh"
    # Not the one on PATH, which may be WSL's and see other files.
    git = which("git", environment.get("PATH"))
    beside_git = (os.path.join(folder, "bin", "bash.exe") for folder in list(parents(git))[1:3]) if git else ()
    return environment.get("TALOS_BASH") or next(filter(os.path.isfile, beside_git), "")


def sh(environment: Mapping[str, str]) -> str:
    return bash(environment) if sys.platform == "win32" else "/bin/sh"


def running(shell: str, command: str) -> tuple[tuple[str, ...], dict[str, str]]:
    """The words that run the command, and the variables that they need."""
    if sys.platform != "win32":
        return (shell, "-c", command), {}
    if not shell:
        raise OSError(errno.ENOENT, "commands need bash. Install Git for Windows, or set TALOS_BASH to a bash.exe")
    # On a command line its backslashes would be read twice, and what ran would not be what the gate saw.
    return (shell, "-c", f'eval "unset {_COMMAND}; ${_COMMAND}"'), {_COMMAND: command}
