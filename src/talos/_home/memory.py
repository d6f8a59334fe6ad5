"""What Talos remembers between sessions: three plain text files in the data folder."""

import hashlib
import os
import re
from collections.abc import Callable
from typing import Literal, get_args

from talos._base import patterns
from talos._base.files import write_atomically
from talos._base.locks import locked
from talos._base.paths import main_checkout
from talos._home.folder import Home
from talos._home.saved import read_saved

Scope = Literal["user", "agent", "project"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
_UNSAFE = patterns.pattern(r"[^\w-]", re.ASCII)
MAX_CHARACTERS = 4_000
_ABOUT = {"user": "About the user", "agent": "About your own work", "project": "About this project"}


class Memory:
    def __init__(self, home: Home, root: str) -> None:
        self._home, project = home, main_checkout(root)
        name = _UNSAFE.sub("_", os.path.basename(project))[:40]
        own = home.file("memory", f"{name}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:8]}.md")
        self.paths: dict[Scope, str] = {"user": home.file("USER.md"), "agent": home.file("MEMORY.md"), "project": own}

    def read(self, scope: Scope) -> str:
        saved = read_saved(self.paths[scope])
        return saved.text.strip() if saved else ""

    def change(self, scope: Scope, change: Callable[[str], str]) -> None:
        self._home.make("memory")
        with locked(self.paths[scope]):
            text = change(self.read(scope))
            write_atomically(os.path.realpath(self.paths[scope]), (text + "\n").lstrip().encode(errors="replace"))

    def for_the_model(self) -> str:
        texts = {scope: self.read(scope) for scope in SCOPES}
        return "\n".join(f"{_ABOUT[scope]}:\n{text[:MAX_CHARACTERS]}" for scope, text in texts.items() if text)
