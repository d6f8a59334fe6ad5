"""What a call would do. The gate judges these and knows no tool by name. Paths are real and absolute."""

from typing import Literal, get_args

from msgspec import Struct

from talos._base.errors import UsageError
from talos._base.words import shorten

Mode = Literal["ask", "accept-edits", "plan", "bypass"]
MODES: tuple[Mode, ...] = get_args(Mode)


def as_mode(name: str) -> Mode:
    for mode in MODES:
        if mode == name:
            return mode
    raise UsageError(f"There is no mode {shorten(name)} in this version. Choose one of: {', '.join(MODES)}.")


class _Effect(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    pass


class Read(_Effect, frozen=True):
    path: str


class Write(_Effect, frozen=True):
    path: str
    linked: bool = False  # The file has other hard links, which may lie anywhere.


class Delete(_Effect, frozen=True):
    path: str


class Run(_Effect, frozen=True):
    command: str
    cwd: str


Effect = Read | Write | Delete | Run


class Confinement(Struct, frozen=True, omit_defaults=True):
    """What a command in the sandbox gets beyond the project and a private temporary folder."""

    network: bool = False
    folders: tuple[str, ...] = ()


class Rule(Struct, frozen=True):
    """What "Always" allows: effects of one kind, below one folder or with one command."""

    kind: Literal["read", "write", "delete", "run"]
    scope: str
