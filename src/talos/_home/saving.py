"""Changes one setting and leaves the rest of the file as its owner wrote it."""

import os
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from itertools import takewhile
from typing import Any

import tomlkit

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._home.folder import Home
from talos._home.saved import Saved, read_saved
from talos._home.settings import Settings


def save_setting(home: Home, key: tuple[str, ...], value: Any, check: Callable[[Settings], object] = id) -> None:
    """A value of None removes the key. Nothing is written unless the whole result is valid."""
    save_settings(home, {key: value}, check)


def save_settings(home: Home, changes: Mapping[tuple[str, ...], Any], check: Callable[[Settings], object] = id) -> None:
    """All of them, or none."""

    def change(text: str, document: tomlkit.TOMLDocument) -> str:
        for key, value in changes.items():
            document = tomlkit.parse(text)
            removed = _put(document, key, value)
            text = _with_closing_comments(removed, text, tomlkit.dumps(document))
        return text

    _rewrite(home, list(changes), change, check)


def _with_closing_comments(removed: object, old: str, new: str) -> str:
    """The comments at the end of a table are about what follows it, so they outlive the table."""
    if not isinstance(removed, tomlkit.items.Table) or (own := removed.as_string()) not in old:
        return new
    ending = takewhile(lambda line: line.strip()[:1] in ("", "#"), reversed(own.splitlines(keepends=True)))
    comments = "".join(reversed(list(ending))).lstrip("\n")
    rests = (old[at + len(own) :] for at in range(len(old)) if old.startswith(own, at))
    rest = next(filter(new.endswith, rests), None) if comments.strip() else None
    return new if rest is None else new.removesuffix(rest) + comments + rest


def append_table(home: Home, name: str, table: dict[str, Any]) -> None:
    """Adds one more [[name]] at the end of the file, or to the list if that is written in brackets."""

    def change(text: str, document: tomlkit.TOMLDocument) -> str:
        if isinstance(listed := document.get(name), tomlkit.items.Array):
            listed.append(table)
            return tomlkit.dumps(document)
        return f"{text.rstrip()}\n\n{tomlkit.dumps({name: [table]})}".lstrip()

    _rewrite(home, [(name,)], change, id)


def _rewrite(
    home: Home,
    keys: Sequence[tuple[str, ...]],
    change: Callable[[str, tomlkit.TOMLDocument], str],
    check: Callable[[Settings], object],
) -> None:
    home.make()
    with locked(home.settings):
        saved = read_saved(home.settings) or Saved("")
        try:
            text = change(saved.text, tomlkit.parse(saved.text))
        except (tomlkit.exceptions.TOMLKitError, RecursionError):
            Settings(home.settings, saved.text)  # Names the line.
            raise UsageError(f"{home.settings} cannot be changed safely. Edit it by hand.") from None
        try:
            check(settings := Settings(home.settings, text))
            data = saved.encode(text)
        except UnicodeEncodeError:
            raise UsageError(f"Nothing was saved: {home.settings} cannot hold this text. Save it as UTF-8.") from None
        except UsageError as error:
            raise UsageError(f"Nothing was saved. {error}") from None
        for key in keys:
            names = [f" {'.'.join(key[:depth])}. " for depth in range(1, len(key) + 1)]
            if any(name in line for line in settings.warnings for name in names):
                raise UsageError(f"Nothing was saved: there is no setting {'.'.join(key)}. See docs/settings.md.")
        write_atomically(os.path.realpath(home.settings), data)


def _put(table: Any, key: tuple[str, ...], value: Any) -> object:
    """Gives what it removed."""
    inline = False
    for depth, name in enumerate(key[:-1], 1):
        inline |= isinstance(table, tomlkit.items.InlineTable)
        if name not in table:
            if value is None:
                return None
            table[name] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=depth < len(key) - 1)
        table = table[name]
        if not isinstance(table, MutableMapping):
            raise UsageError(f"Nothing was saved: {'.'.join(key[:depth])} is not a table. Set it as a whole.")
    if value is None:
        return table.pop(key[-1], None)
    table[key[-1]] = value
    return None
