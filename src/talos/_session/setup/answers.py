"""Saves what setup was told."""

import os
import re
from typing import NamedTuple

from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._home import launcher
from talos._home.folder import Home
from talos._home.keys import Keys
from talos._home.saved import Saved, read_saved
from talos._home.saving import save_setting
from talos._session.setup.trial import Draft

NAME_RULE = "A name is one line of at most 60 printable characters."
_NAME_LINE = re.compile(r"^The user's name is (.+)\.[ \t]*$", re.MULTILINE)


class Answers(NamedTuple):
    name: str | None
    model: Draft | None
    surface: str | None


def is_name(name: str) -> bool:
    return name.isprintable() and len(name) <= 60


def known_name(home: Home) -> str:
    known = _NAME_LINE.search(_about_user(home).text)
    return known[1] if known else ""


def save(home: Home, answers: Answers) -> str:
    """Gives what became of the launcher. The model comes last, because having one marks setup as done."""
    if answers.name:
        _save_name(home, answers.name)
    if answers.surface:
        save_setting(home, ("surface",), answers.surface)
    if draft := answers.model:
        save_gateway(home, draft)
        save_setting(home, ("model",), draft.name)
    return launcher.follow(home, answers.surface) if answers.surface else ""


def save_gateway(home: Home, draft: Draft) -> None:
    if draft.base_url:
        save_setting(home, ("gateways", draft.gateway), draft.table)
    if draft.key:
        Keys(home).save(draft.gateway, draft.key)


def _about_user(home: Home) -> Saved:
    return read_saved(home.file("USER.md")) or Saved("")


def _save_name(home: Home, name: str) -> None:
    home.make()
    with locked(path := home.file("USER.md")):
        saved, line = _about_user(home), f"The user's name is {name}."
        text, replaced = _NAME_LINE.subn(lambda _: line, saved.text, count=1)
        text = text if replaced else f"{line}\n{text}"
        try:
            data = saved.encode(text)
        except UnicodeEncodeError:  # The file's old encoding lacks a letter of the name.
            data = text.encode()
        write_atomically(os.path.realpath(path), data)
