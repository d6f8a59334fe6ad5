"""Discord's Markdown."""

import re
from collections.abc import Sequence

from talos._chat.seam import Block
from talos._chat.spans import Span, spans_of

FENCE = "```"
_MARKS = {"": "", "bold": "**", "italic": "*", "strike": "~~"}
_ADDRESS = r"(https?://[^\s<>`]*[^\s<>`.,;:!?)\]'\"])"


def rendered(blocks: Sequence[Block]) -> str:
    return "\n".join(_code(one) if one.kind == "code" else "".join(map(_span, spans_of(one))) for one in blocks)


def _code(block: Block) -> str:
    """Nothing can be escaped in a fence, so a fence inside is broken with a character of no width."""
    return f"{FENCE}{block.language}\n" + re.sub("`(?=``)|(?<=`)`(?=`)", "`\u200b", block.text) + f"\n{FENCE}"


def _span(span: Span) -> str:
    if span.style == "code":
        return _escaped(span.text) if "`" in span.text else f"`{span.text}`"
    before, words, after = re.fullmatch(r"(\s*)(.*?)(\s*)", span.text, re.DOTALL).groups()  # type: ignore[union-attr]
    mark = _MARKS[span.style] * bool(words)
    return f"{before}{mark}{_escaped(words)}{mark}{after}"


def _escaped(text: str) -> str:
    """An address stands in angle brackets, where a backslash would become part of it."""
    parts = re.split(_ADDRESS, text)
    return "".join(f"<{part}>" if at % 2 else _prose(part) for at, part in enumerate(parts))


def _prose(text: str) -> str:
    text = re.sub(r"[\\*_~`|<\[]|(?m:^ *)(?:[>#]|-(?=#))", lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)
    return re.sub("@(everyone|here)", "@\u200b\\1", text)
