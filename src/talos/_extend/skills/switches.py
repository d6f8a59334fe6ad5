"""skills.json in the data folder: which skills are off, and where the installed ones came from."""

import contextlib
import os
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError, describe
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.paths import WORKTREES, main_checkout, project_root
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved, refuse_newer

FORMAT = 1
State = Literal["on", "off", "held"]  # The user switches off. Talos holds what the model wrote.


class Switch(Struct, frozen=True, omit_defaults=True):
    state: State
    content: str = ""  # The fingerprint at the time.
    before: str = ""  # Of a held skill, the fingerprint with which it was last on.
    source: str = ""
    commit: str = ""


class _Stored(Struct):
    format: int
    skills: dict[str, Switch]


def key_of(folder: str) -> str:
    """A worktree that Talos made shares its project's switches, so a merge switches nothing on."""
    if WORKTREES not in folder:
        return folder
    root = project_root(folder)
    return main_checkout(root) + folder[len(root) :]


def read(home: Home) -> dict[str, Switch]:
    """A file that cannot be read is an error, since it may say that a skill is off."""
    saved = read_saved(path := home.file("skills.json"))
    if saved is None or not saved.text.strip():
        return {}
    value = parse_json(saved.text, path)
    refuse_newer(value, FORMAT, path)
    try:
        return msgspec.convert(value, _Stored).skills
    except ValueError as error:
        raise UsageError(f"{path} is not valid: {error}. Correct it, or remove it to switch all skills on.") from None


@contextlib.contextmanager
def changing(home: Home) -> Iterator[dict[str, Switch]]:
    path = os.path.join(home.make(), "skills.json")
    try:
        with locked(path):
            switches = read(home)
            old = dict(switches)
            yield switches
            if switches != old:
                data = msgspec.json.format(jsonl.line(_Stored(FORMAT, switches))) + b"\n"
                write_atomically(os.path.realpath(path), data, 0o600)
    except OSError as error:
        raise TalosError(f"Cannot change the skills ({describe(error)}). Mend that, then try again.") from None


def hold(switches: dict[str, Switch], folder: str, was: str, now: str) -> bool:
    """Takes note of a change that the model may have made. True if that is news to the user."""
    old = switches.get(key := key_of(folder), Switch("on"))
    if old.state == "off" or now == (old.content if old.state == "on" else old.before):
        return False
    was_on = old.state == "on" or (bool(was) and was == old.before)
    switches[key] = msgspec.structs.replace(old, state="held", content=now, before=was if was_on else old.before)
    return (was_on or not was) and (old.state, old.content) != ("held", now)
