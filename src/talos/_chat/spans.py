"""Blocks as runs of text with one style each, which every app can draw in its own way."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from talos._chat.seam import Block

Style = Literal["", "bold", "italic", "strike", "code"]
# Stricter than CommonMark, which would eat the marks in `2*3*4` and `__init__`.
# A style's reach is limited, or a long line of marks that never close would take seconds.
_MARKED = re.compile(
    r"(?<!`)(?P<ticks>`+)(?P<code>[^`](?:.*?[^`])??)(?P=ticks)(?!`)"
    r"|(?<![\w*])\*\*(?P<bold>[^\s*](?:.{0,300}?[^\s*])??)\*\*(?![\w*])"
    r"|(?<![\w*/])\*(?P<italic>\w(?:[^*]*?[^\s*/])??)\*(?![\w*])"
    r"|(?<![\w~])~~(?P<strike>\S(?:.{0,300}?\S)??)~~(?![\w~])"
    r"|\[(?P<label>[^\[\]]+)\]\((?P<address>https?://[^\s()]+)\)"
)
_STYLES: tuple[Style, ...] = ("bold", "italic", "strike")


class Span(NamedTuple):
    text: str
    style: Style = ""


def spans_of(block: Block) -> list[Span]:
    """For prose. A link is spelt out, so that its words cannot hide where it leads."""
    if block.kind != "markdown":
        return [Span(block.text)]
    merged: list[Span] = []
    for span in (span for line in block.text.splitlines(keepends=True) for span in _line(line) if span.text):
        if merged and merged[-1].style == span.style:
            merged[-1] = Span(merged[-1].text + span.text, span.style)
        else:
            merged.append(span)
    return merged


def _line(line: str) -> Iterator[Span]:
    if heading := re.fullmatch(r"#{1,6} +(\S.*)(\n?)", line):
        yield from _inline(heading[1], "bold")
        yield Span(heading[2])
    else:
        yield from _inline(re.sub(r"^( *)\* (?=\S)", r"\1• ", line), "")


def _inline(text: str, style: Style) -> Iterator[Span]:
    done = 0
    for found in _MARKED.finditer(text):
        yield Span(text[done : found.start()], style)
        if found["code"]:
            yield Span(found["code"], "code")
        elif found["address"]:
            yield Span(f"{found['label']} ( {found['address']} )", style)
        else:
            inner = next(one for one in _STYLES if found[one])
            yield from _inline(found[inner], inner)
        done = found.end()
    yield Span(text[done:], style)
