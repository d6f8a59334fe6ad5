"""Markdown files as slash commands: the user's own, and their plugins'."""

import functools
import os
import re
from collections.abc import Iterator, Mapping

from talos._base.errors import UsageError
from talos._base.files import stamp
from talos._base.words import harmless
from talos._extend import front_matter
from talos._extend.extension import Expanded, Extension, Host, Shortcut
from talos._home.cache import Cache
from talos._home.saved import read_saved
from talos._protocol.events import Notice

_MOST_DEPTH = 4
_Known = dict[str, tuple[str, str]]  # For each file, its stamp and its summary.


class Commands(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._cache = Cache[_Known](host.home, "commands", "summaries 1", _Known)
        self._known = self._cache.read() or {}
        self._shortcuts: dict[str, Shortcut] = {}
        self._said = {event.text for event in host.journal.events if isinstance(event, Notice)}

    def start(self) -> None:
        self._refresh()

    async def before_run(self) -> None:
        self._refresh()

    def shortcuts(self) -> Mapping[str, Shortcut]:
        return self._shortcuts

    def _refresh(self) -> None:
        known, shortcuts = _Known(), dict[str, Shortcut]()
        for name, path, plugin_root in self._files():
            try:
                known[path] = known.get(path) or self._summary(path)
            except UsageError as error:
                if (text := harmless(f"A command was not loaded. {error}")) not in self._said:
                    self._said.add(text)
                    self.host.journal.record_fact(Notice(text))
            else:
                expand = functools.partial(_expand, path, plugin_root)
                shortcuts.setdefault(harmless(re.sub(r"\s+", "-", name)), Shortcut(known[path][1], expand))
        if known != self._known and not self.host.private:
            self._cache.write(known)
        changed = known != self._known or list(shortcuts) != list(self._shortcuts)
        self._known, self._shortcuts = known, shortcuts
        if changed:
            self.host.changed()

    def _files(self) -> Iterator[tuple[str, str, str]]:
        """The first of a name counts."""
        yield from ((name, path, "") for name, path in _below(self.host.home.file("commands")))
        for plugin in self.host.plugins:
            for path in plugin.commands:
                if os.path.basename(path).lower() == "readme.md":
                    continue
                name = os.path.splitext(path.removeprefix(plugin.folder))[0]
                name = name.partition("/commands/")[2].replace("/", ":") or os.path.basename(name)
                yield from ((f"{plugin.name}:{name}", path, plugin.folder), (name, path, plugin.folder))

    def _summary(self, path: str) -> tuple[str, str]:
        try:
            now = stamp(os.stat(path))
        except OSError:
            now = ""
        known = self._known.get(path)
        return known if known and now and known[0] == now else (now, _read(path)[0])


def _below(folder: str, prefix: str = "") -> Iterator[tuple[str, str]]:
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            if prefix.count(":") < _MOST_DEPTH:
                yield from _below(path, f"{prefix}{name}:")
        elif name.lower().endswith(".md") and name.lower() != "readme.md":
            yield prefix + name[:-3], path


def _read(path: str) -> tuple[str, str]:
    if not (saved := read_saved(path)):
        raise UsageError(f"{path} is gone, or links to nothing. Put it back, or remove it.")
    fields, body = front_matter.split(saved.text, path)
    if not body.strip():
        raise UsageError(f"{path} holds no prompt. Write one, or remove the file.")
    description = front_matter.words(fields, "description") or front_matter.first_line(body)
    return harmless(f"{front_matter.words(fields, 'argument-hint')} {description}".strip()[:200]), body.strip()


async def _expand(path: str, plugin_root: str, argument: str) -> Expanded:
    from talos._extend.templates import fill

    body = _read(path)[1]
    text = fill(body.replace("${CLAUDE_PLUGIN_ROOT}", plugin_root) if plugin_root else body, argument)
    if not text.strip():
        raise UsageError("That command needs an argument. Type one after its name.")
    return Expanded(text)
