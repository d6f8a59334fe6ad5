"""One simple command, and where it leaves the shell."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from talos._gate.shell.elsewhere import is_absolute, is_foreign, joined, program_of, realpath
from talos._gate.shell.words import Word


@dataclass
class Step:
    words: list[Word]
    folder: str | None
    assigned: list[str] = field(default_factory=list)  # The variables that it sets.
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    stdin: str | None = None  # A here-document's text.
    piped: bool = False  # Another command feeds it.
    feeds: bool = False  # Its output goes into another command.
    mentioned: bool = False  # Another step runs it, and a rule for that one covers it.

    @property
    def program(self) -> str:
        return program_of(self.words[0].text) if self.words else ""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def code(self) -> str:
        """All the text that an interpreter may take for its program."""
        return " ".join([*self.texts[1:], self.stdin or ""])

    @property
    def is_fed(self) -> bool:
        return self.piped or self.stdin is not None or bool(self.reads)


def new_folders(step: Step, variables: Mapping[str, Word]) -> set[str | None]:
    """Empty if the step stays where it is. None is a folder that cannot be known."""
    words = step.words[1:] if step.program in ("builtin", "command", "time") else step.words
    program = words[0].text if words else ""
    if program not in ("cd", "pushd", "popd"):
        return {step.folder, None} if program == "eval" else set()
    targets = [word for word in words[1:] if word.text not in ("-L", "-P", "--")] or [variables.get("HOME", Word("-"))]
    target = targets[0]
    from_nowhere = step.folder is None and not is_absolute(target.text)
    if program == "popd" or len(targets) > 1 or target.text == "-" or from_nowhere:
        return {None}
    searched = "CDPATH" in variables and not target.text.startswith(("/", "./", "../"))
    # `..` after a link goes back the way it came, unless that fails.
    if is_foreign(path := joined(step.folder, target.text), step.folder):
        return {None}
    return {
        os.path.normpath(path),
        realpath(target.text, step.folder),
        *([None] if searched or not target.exact else []),
    }
