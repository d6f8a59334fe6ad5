"""Styled text as terminal lines. All outside text passes through here, and none of its escapes survives."""

import io
import os
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.text import Text

from talos._base.words import harmless

ACCENT = "cyan"
DIM = "dim"
_DIFF_STYLES = {"+": "green", "-": "red", "@": f"{DIM} {ACCENT}"}


def ink(text: str, style: str = "") -> Text:
    return Text(harmless(text).expandtabs(4), style)


def barred(lines: Iterable[Text], bar: str = "  ", style: str = DIM) -> list[Text]:
    return [Text.assemble((bar, style), line) for line in lines]


def lines_of(text: str, style: str = "") -> list[Text]:
    return [ink(line, style) for line in text.split("\n")]


def diff_lines(diff: str) -> list[Text]:
    return [
        ink(line, "bold" if line.startswith(("+++ ", "--- ")) else _DIFF_STYLES.get(line[:1], ""))
        for line in diff.split("\n")
    ]


def folded(lines: list[Text], most: int, from_end: bool = False) -> list[Text]:
    if len(lines) <= most + 1:
        return lines
    more = [Text(f"… {len(lines) - most:,} more lines (Ctrl+O)", DIM)]
    return more + lines[-most:] if from_end else lines[:most] + more


class Press:
    """Turns lines into what is written to the terminal."""

    def __init__(self) -> None:
        colours = "standard" if os.environ.get("TERM") != "dumb" else None
        self._console = Console(file=io.StringIO(), force_terminal=True, color_system=colours, highlight=False)  # type: ignore[arg-type]

    def __call__(self, lines: Iterable[RenderableType], width: int) -> str:
        """Text is left for the terminal to wrap, so that it reflows and can be copied whole."""
        self._console.size = (max(width, 10), 25)
        with self._console.capture() as captured:
            for line in lines:
                self._console.print(line, soft_wrap=isinstance(line, Text))
        return captured.get()

    def wrapped(self, text: Text, width: int, first: str = "", later: str = "") -> list[Text]:
        """For prose, which should break between words."""
        rows = text.wrap(self._console, max(width - len(first), 8))
        for row in rows:
            row.rstrip()
        return [Text.assemble((later if index else first, DIM), row) for index, row in enumerate(rows)]
