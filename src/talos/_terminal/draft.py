"""The text being typed: completion, history, pastes and pictures."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import History, ThreadedHistory

from talos._base.paths import which
from talos._base.words import harmless
from talos._protocol.effects import MODES
from talos._protocol.model import EFFORTS

_PASTE_LINES = 20
_PASTE_CHARACTERS = 2000
_CHOICES = 30
_ARGUMENTS = {"/mode": MODES, "/accept": MODES, "/effort": EFFORTS}
_CLIPBOARDS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
    ("pngpaste", "-"),
)


class _Prompts(History):
    """Earlier prompts come from the journals, so a deleted or private session leaves none behind."""

    def __init__(self, earlier: Callable[[], list[str]]) -> None:
        super().__init__()
        self._earlier = earlier

    def load_history_strings(self) -> list[str]:
        return self._earlier()

    def store_string(self, string: str) -> None:
        pass


class _Completer(Completer):
    def __init__(self) -> None:
        self.commands: Mapping[str, str] = {}
        self.cwd = "."  # Empty if the session's files are not on this computer.
        self._files: list[str] | None = None

    def forget_files(self) -> None:
        self._files = None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor[-500:]
        command, space, argument = before.partition(" ")
        if mention := re.search(r"(?:^|\s)@(\S*)$", before):
            for path in self._paths(mention[1]):
                yield Completion(re.sub(r"(\s)", r"\\\1", path), -len(mention[1]), harmless(path))
        elif before.startswith("/") and not space:
            for name, summary in self.commands.items():
                if name.startswith(before[1:]):
                    yield Completion(f"/{name}", -len(before), display_meta=summary)
        else:
            yield from (
                Completion(word, -len(argument)) for word in _ARGUMENTS.get(command, ()) if word.startswith(argument)
            )

    def _paths(self, typed: str) -> list[str]:
        if not self.cwd:
            return []
        folder, start = os.path.split(typed)
        try:
            with os.scandir(os.path.join(self.cwd, os.path.expanduser(folder))) as entries:
                names = [
                    one.name + "/" * one.is_dir()
                    for one in entries
                    if one.name.startswith(start) and (start or one.name[0] != ".")
                ]
        except (OSError, ValueError):
            names = []
        nearby = [os.path.join(folder, name) for name in sorted(names)]
        anywhere = sorted((path for path in self._listed() if typed.lower() in path.lower()), key=len) if typed else []
        return list(dict.fromkeys([*nearby, *anywhere]))[:_CHOICES]

    def _listed(self) -> list[str]:
        if self._files is None:
            words = [
                "git",
                "-c",
                "core.fsmonitor=false",
                "ls-files",
                "-z",
                "--cached",
                "--others",
                "--exclude-standard",
            ]
            self._files = _output(words, self.cwd).decode(errors="replace").split("\0")[:-1]
        return self._files


def _output(words: list[str], cwd: str | None = None) -> bytes:
    try:
        return subprocess.run(
            words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return b""


def clipboard_picture() -> bytes:
    return next(filter(None, (_output(list(words)) for words in _CLIPBOARDS if which(words[0]))), b"")


class Draft:
    def __init__(self, earlier: Callable[[], list[str]]) -> None:
        self.completer = _Completer()
        history, completer = ThreadedHistory(_Prompts(earlier)), ThreadedCompleter(self.completer)
        self.buffer = Buffer(completer, history=history, complete_while_typing=True, tempfile_suffix=".md")
        self._pastes: dict[str, str] = {}
        self._pictures: dict[str, bytes] = {}

    def paste(self, text: str) -> None:
        """A large paste stands in the draft as a label, so that it costs nothing to draw."""
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if (lines := text.count("\n") + 1) > _PASTE_LINES or len(text) > _PASTE_CHARACTERS:
            label = (
                f"[paste {len(self._pastes) + 1}: {f'{lines:,} lines' if lines > 1 else f'{len(text):,} characters'}]"
            )
            self._pastes[label], text = text, label
        self.buffer.insert_text(text)

    def add_picture(self, data: bytes) -> None:
        self._pictures[label := f"[picture {len(self._pictures) + 1}]"] = data
        self.buffer.insert_text(label)

    def expanded(self) -> str:
        return re.sub(r"\[paste \d+: [^]]*\]", lambda label: self._pastes.get(label[0], label[0]), self.buffer.text)

    def take(self) -> tuple[str, tuple[bytes, ...]]:
        text = self.expanded().strip()
        self.buffer.reset(append_to_history=True)
        return text, tuple(data for label, data in self._pictures.items() if label in text)

    def offer(self, text: str) -> None:
        """Puts text back for the user, without losing what they have typed since."""
        self.buffer.document = Document("\n".join(filter(None, (text, self.buffer.text))))
