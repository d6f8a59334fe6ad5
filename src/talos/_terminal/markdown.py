"""Streamed Markdown. Each line is rendered once, when it is whole, so the work grows only with the length."""

import functools
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from talos._base.words import harmless
from talos._terminal.ink import ACCENT, DIM, Press, barred

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})\s*([\w+#.-]*)")
_ITEM = re.compile(r"(\s*)([-*+]|\d{1,9}[.)])\s+(.*)")
_MARKS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}
_CONTEXT_LINES = 12  # Of code, so that a string or comment of a few lines keeps its colour.
_LONGEST_STYLED = 3000
_TABLE_ROWS = 100


@functools.cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable("entity")


def _inline(source: str, style: str = "") -> Text:
    if len(source) > _LONGEST_STYLED or not re.search(r"[*_`\[~\\]", source):
        return Text(source, style)
    text, styles, address = Text(style=style), list[str](), ""
    for token in _parser().parseInline(source)[0].children or ():
        kind, _, edge = token.type.rpartition("_")
        if kind in _MARKS and edge == "open":
            styles.append(_MARKS[kind])
            address = token.attrs.get("href", address)
        elif kind in _MARKS:
            styles.pop()
            if kind == "link" and not text.plain.endswith(address):  # A link's words must not hide where it leads.
                text.append(f" ({address})", DIM)
        elif token.type == "image":
            text.append(f"{token.content} ({token.attrs.get('src')})")
        else:
            text.append(token.content, " ".join([*styles, *[ACCENT] * (token.type == "code_inline")]))
    return text


@functools.lru_cache(maxsize=32)
def _highlighter(language: str) -> Any:
    from rich.syntax import Syntax

    syntax = Syntax("", language or "text", theme="ansi_dark", background_color="default")
    return Syntax("", syntax.lexer or "text", theme="ansi_dark", background_color="default")


class Markdown:
    def __init__(self, press: Press, width: Callable[[], int]) -> None:
        self._press, self._width = press, width
        self._partial: list[str] = []
        self._fence = self._language = ""
        self._code: deque[str] = deque(maxlen=_CONTEXT_LINES)
        self._table: list[str] = []
        self._blank = True

    def tail(self, characters: int) -> str:
        """The end of the line that is not whole yet."""
        return harmless("".join(self._partial[-characters:])[-characters:])

    def feed(self, text: str) -> list[RenderableType]:
        *whole, rest = text.split("\n")
        if whole:
            whole[0], self._partial = "".join([*self._partial, whole[0]]), []
        self._partial += [rest] * bool(rest)
        return [row for line in whole for row in self._line(harmless(line.rstrip("\r")).expandtabs(4))]

    def finish(self) -> list[RenderableType]:
        rows = [*(self.feed("\n") if self._partial else []), *self._end_table()]
        self._fence, self._blank = "", True
        return rows

    def _line(self, line: str) -> list[RenderableType]:
        if self._fence:
            if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
                self._fence = ""
                return []
            return [*barred([self._highlighted(line)])]
        if line.lstrip().startswith("|") and len(self._table) < _TABLE_ROWS:
            self._table.append(line)
            return []
        rows, was_blank, self._blank = self._end_table(), self._blank, not line.strip()
        if fence := _FENCE.match(line):
            self._fence, self._language = fence[1], fence[2].lower()
            self._code.clear()
            return rows
        return rows if self._blank and was_blank and not rows else [*rows, *self._prose(line)]

    def _prose(self, line: str) -> list[Text]:
        width = self._width()
        if heading := re.match(r"#{1,6}\s+(.*)", line):
            return self._press.wrapped(_inline(heading[1], "bold"), width)
        if re.fullmatch(r"\s*([-*_])(\s*\1){2,}\s*", line[:200]):
            return [Text("─" * min(width, 40), DIM)]
        if item := _ITEM.match(line):
            mark = f"{item[1][:16]}{'•' if len(item[2]) == 1 else item[2]} "
            return self._press.wrapped(_inline(item[3]), width, mark, " " * len(mark))
        if line.startswith(">"):
            return self._press.wrapped(_inline(line[1:].strip(), "italic"), width, "▎ ", "▎ ")
        indent = " " * min(len(line) - len(line.lstrip()), 16)
        return self._press.wrapped(_inline(line.strip()), width, indent, indent)

    def _highlighted(self, line: str) -> Text:
        if not self._language or len(line) > 500:
            return Text(line)
        self._code.append(line)
        # Context is only worth its cost where a string or comment may be open.
        spans_lines = any(mark in earlier for earlier in self._code for mark in ('"""', "'''", "/*", "`"))
        if (
            spans_lines
            and "\n".join(self._code).count('"""') % 2 == 0
            and '"""' not in line
            and self._language.startswith("py")
        ):
            self._code.clear()
            self._code.append(line)
        text: Text = _highlighter(self._language).highlight("\n".join(self._code) if spans_lines else line)
        end = len(text) - text.plain.endswith("\n")
        return text[end - len(line) : end] if line else Text()

    def _end_table(self) -> list[RenderableType]:
        lines, self._table = self._table, []
        cells = [re.split(r"(?<!\\)\|", line.strip().strip("|")) for line in lines]
        if len(lines) < 2 or not re.fullmatch(r"[\s|:-]+", lines[1]):
            return [row for line in lines for row in self._prose(line)]
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style=DIM)
        for cell in cells[0]:
            table.add_column(_inline(cell.strip()), overflow="fold")
        for row in cells[2:]:
            table.add_row(*(_inline(cell.strip()) for cell in row))
        return [table]
