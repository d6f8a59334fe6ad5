"""Reads and changes mcp.json."""

import os
from collections.abc import Callable
from typing import Any

from talos._base.errors import UsageError
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.words import shorten
from talos._extend.mcp import splicing
from talos._home.folder import Home
from talos._home.saved import Saved, parse_json, read_saved, refuse_txt_twin
from talos._protocol.messages import Json

FILE = "mcp.json"
SIGN_INS = "mcp-sign-ins"
_SECTIONS = ("servers", "mcpServers")  # The first is VS Code's.


def configured(home: Home) -> dict[str, Json]:
    """The entries as they are written, which may be anything. Raises UsageError if the file is broken."""
    if (saved := read_saved(path := home.file(FILE))) is None:
        refuse_txt_twin(path)
    return _entries(_document(saved.text, path)) if saved else {}


def save_server(home: Home, name: str, entry: Json) -> None:
    """Replaces an entry of the same name."""

    def change(text: str, document: Json) -> str:
        sections = [section for section in _SECTIONS if document.get(section) is not None]
        holding = [section for section in sections if name in document[section]]
        if not sections:
            return splicing.put(text, (), "mcpServers", {name: entry})
        return splicing.put(text, (holding or sections)[-1:], name, entry)

    _rewrite(home, change, lambda entries: entries | {name: entry})


def remove_server(home: Home, name: str) -> None:
    def change(text: str, document: Json) -> str:
        for section in filter(document.get, _SECTIONS):
            text = splicing.drop(text, (section,), name)
        return text

    _rewrite(home, change, lambda entries: {key: entry for key, entry in entries.items() if key != name})


def _rewrite(home: Home, change: Callable[[str, Json], str], expected: Callable[[Json], Json]) -> None:
    home.make()
    with locked(path := home.file(FILE)):
        saved = read_saved(path) or Saved("")
        text = f"{saved.text}\n{{}}\n".lstrip() if splicing.is_blank(saved.text) else saved.text
        document = _document(text, path)
        text = change(text, document)
        try:
            if _entries(_document(text, path)) != expected(_entries(document)):
                raise ValueError
        except (UsageError, ValueError):
            raise UsageError(f"Nothing was saved: {path} cannot be changed safely. Edit it by hand.") from None
        try:
            data = saved.encode(text)
        except UnicodeEncodeError:
            raise UsageError(f"Nothing was saved: {path} cannot hold this text. Save it as UTF-8.") from None
        write_atomically(os.path.realpath(path), data, 0o600)  # Entries often hold keys.


def _document(text: str, path: str) -> Json:
    def once_each(pairs: list[tuple[str, Any]]) -> Json:
        """A second block, pasted in, would silently take the place of the first."""
        members: Json = {}
        for key, value in pairs:
            if members.setdefault(key, value) != value and isinstance(value, dict | list):
                raise UsageError(f"{path} has {shorten(key)} twice in one object. Join the two, or remove one.")
        return dict(pairs)

    document = {} if splicing.is_blank(text) else parse_json(text, path, once_each)
    shape = 'It should read {"mcpServers": {"NAME": {"command": ...}}}.'
    if not isinstance(document, dict):
        raise UsageError(f"{path}, line 1: this is not a JSON object. {shape}")
    for key, value in document.items():
        misplaced = key not in _SECTIONS and _holds_server(value)
        misspelt = key not in _SECTIONS and key.lower().replace("_", "").replace("-", "") in ("mcpservers", "mcpserver")
        if key in _SECTIONS and not isinstance(value, dict | None):
            raise UsageError(f"{path}: {key} is not an object. {shape}")
        if (misplaced or misspelt) and not any(section in document for section in _SECTIONS):
            raise UsageError(f"{path} has {shorten(key)} where mcpServers belongs. {shape}")
        if (misspelt and misplaced) or (key not in _SECTIONS and _holds_server(value, depth=1)):
            raise UsageError(f"{path} has {shorten(key)} beside its servers. Move it among them, or remove it.")
    return document


def _holds_server(value: Any, depth: int = 3) -> bool:
    """As after a brace that closes too early, or in another program's layout."""
    if not isinstance(value, dict) or not depth:
        return False
    return "command" in value or "url" in value or any(_holds_server(one, depth - 1) for one in value.values())


def _entries(document: Json) -> dict[str, Json]:
    return {name: entry for section in _SECTIONS for name, entry in (document.get(section) or {}).items()}
