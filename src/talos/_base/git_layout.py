"""Finds a project's git folders, and the paths that decide what git runs later."""

import functools
import os
import re
from collections.abc import Mapping

from talos._base.files import touched_ns
from talos._base.git_config import read, settings
from talos._base.paths import inside, parents

# An index entry with a submodule's mode, then its owner, size, hash, flags and name.
_GITLINK = re.compile(rb"\0\0\xe0\0(?=.{34}([^\0]+)\0)", re.DOTALL)


def checkout_of(root: str, home: str) -> str:
    """The top of the checkout that holds the project. A repository of dotfiles above it does not count."""
    for folder in (root, *(parent for parent in parents(root) if not inside(home, parent))):
        if os.path.lexists(f"{folder}/.git"):
            return folder
    return root


def git_folders(checkout: str) -> list[str]:
    """The checkout's own git folder, then the one that it shares with other worktrees."""
    own = os.path.join(checkout, ".git")
    if (pointer := read(own)).startswith(b"gitdir: "):
        own = _follow(checkout, pointer[8:])
    own = os.path.realpath(own)
    shared = _follow(own, read(f"{own}/commondir"))
    return [folder for folder in dict.fromkeys((own, shared)) if os.path.lexists(f"{folder}/HEAD")]


class Layout:
    def __init__(self, checkout: str, environment: Mapping[str, str]) -> None:
        self.checkouts: set[str] = set()
        self.folders: set[str] = set()
        self.paths: set[str] = set()  # Some do not exist, and some are links.
        self._home = environment.get("HOME") or os.path.expanduser("~")
        self._hook_paths: set[str] = set()
        shared = environment.get("XDG_CONFIG_HOME") or f"{self._home}/.config"
        for path in (f"{self._home}/.gitconfig", f"{shared}/git/config", "/etc/gitconfig"):
            self._config(path)
        for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
            if path := environment.get(name, ""):
                self._config(os.path.abspath(path))
        self._checkout(checkout)
        for top in self.checkouts:
            for path in self._hook_paths:
                # Taken for every checkout, so one that would freeze a whole checkout is left out.
                if not inside(top, folder := os.path.normpath(os.path.join(top, path))):
                    self._hooks(folder)

    def _checkout(self, top: str) -> None:
        if top in self.checkouts:
            return
        self.checkouts.add(top)
        names = [value for key, value in settings(read(f"{top}/.gitmodules")) if key == "submodule.path"]
        for folder in git_folders(top):
            self._folder(folder)
            names += gitlinks(f"{folder}/index")
        for name in names:
            if "\0" not in name and os.path.lexists(f"{top}/{name}/.git"):
                self._checkout(os.path.realpath(f"{top}/{name}"))

    def _folder(self, folder: str) -> None:
        if folder in self.folders:
            return
        self.folders.add(folder)
        self.paths.add(f"{folder}/commondir")
        self._hooks(f"{folder}/hooks")
        self._config(f"{folder}/config")
        self._config(f"{folder}/config.worktree")
        for name in _names(f"{folder}/worktrees"):
            self._folder(linked := os.path.realpath(f"{folder}/worktrees/{name}"))
            if pointer := read(f"{linked}/gitdir"):
                self._checkout(os.path.dirname(_follow(linked, pointer)))
        for path, below, files in os.walk(f"{folder}/modules"):  # A submodule's name may hold slashes.
            if "HEAD" in files:
                below.clear()
                self._folder(os.path.realpath(path))

    def _config(self, path: str, depth: int = 0) -> None:
        self.paths.add(path)
        for key, value in settings(read(path)):
            value = self._home + value[1:] if value.startswith("~/") else value
            if not value or "\0" in value:
                continue
            if key == "core.hookspath":
                self._hook_paths.add(value)
            elif key in ("include.path", "includeif.path") and depth < 10:
                included = os.path.normpath(os.path.join(os.path.dirname(path), value))
                if included not in self.paths:
                    self._config(included, depth + 1)

    def _hooks(self, folder: str) -> None:
        self.paths.add(folder)
        hooks = (f"{folder}/{name}" for name in _names(folder) if not name.endswith(".sample"))
        self.paths.update(os.path.realpath(hook) for hook in hooks if os.path.islink(hook))


def _follow(folder: str, pointer: bytes) -> str:
    return os.path.realpath(os.path.join(folder, os.fsdecode(pointer.partition(b"\0")[0].rstrip(b"\r\n"))))


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def gitlinks(index: str) -> list[str]:
    """`git status` enters every repository that the index names, whether or not .gitmodules does."""
    try:
        found = os.stat(index)
    except OSError:
        return []
    return _scan(index, (found.st_ino, found.st_size, touched_ns(found)))


@functools.lru_cache(64)
def _scan(index: str, version: tuple[int, int, int]) -> list[str]:
    return [os.fsdecode(name) for name in _GITLINK.findall(read(index))]
