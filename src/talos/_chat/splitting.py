"""From any text to messages that each fit."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from talos._chat.seam import Block

Fits = Callable[[Sequence[Block]], bool]
_MOST_CHARACTERS = 5000  # No app takes more, so no longer piece is tried.


def blocks_of(markdown: str) -> list[Block]:
    """Prose, with each fenced code block apart. So is each table, which no app can draw."""
    from markdown_it import MarkdownIt

    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    lines, blocks, done = markdown.split("\n"), list[Block](), 0
    for token in MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown):
        if token.type in ("fence", "table_open") and token.map:
            start, end = token.map
            code = token.content.removesuffix("\n") if token.type == "fence" else "\n".join(lines[start:end])
            language = token.info.strip().partition(" ")[0]
            blocks += [Block("markdown", "\n".join(lines[done:start]).strip("\n"))]
            blocks += [Block("code", code, language if re.fullmatch("[a-zA-Z0-9]{1,20}", language) else "")]
            done = end
    blocks.append(Block("markdown", "\n".join(lines[done:]).strip("\n")))
    return [block for block in blocks if block.text.strip()]


def split(blocks: Sequence[Block], fits: Fits, most: int = sys.maxsize) -> list[list[Block]]:
    """A block is cut only if it does not fit a message of its own. Code then goes on as a new code block.

    It stops at the first message beyond `most`, since nothing else is served meanwhile.
    """
    messages: list[list[Block]] = []
    for piece in (piece for block in blocks for piece in _pieces(block, fits) if piece.text.strip()):
        if messages and fits([*messages[-1], piece]):
            messages[-1].append(piece)
        else:
            messages.append([piece])
        if len(messages) > most:
            break
    return messages


def _pieces(block: Block, fits: Fits) -> Iterator[Block]:
    rest = block.text
    while len(rest) > _MOST_CHARACTERS or not fits([replace(block, text=rest)]):
        end, skip = _cut(rest, _most_that_fits(block, rest, fits), words=block.kind != "code")
        # Half of some markup can be longer than the whole of it was.
        while end > 1 and not fits([replace(block, text=rest[:end])]):
            end, skip = _cut(rest, end * 9 // 10, words=block.kind != "code")
        yield replace(block, text=rest[:end])
        rest = rest[end + skip :]
    yield replace(block, text=rest)


def _most_that_fits(block: Block, text: str, fits: Fits) -> int:
    low, high = 1, min(len(text), _MOST_CHARACTERS)
    while high - low > low // 20:  # Near enough, in half the tries.
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits([replace(block, text=text[:middle])]) else (low, middle - 1)
    return low


def _cut(text: str, room: int, words: bool) -> tuple[int, int]:
    """Where the piece ends, and how many characters the break itself takes."""
    for gap, least in (("\n\n", room // 2), ("\n", 1), (" ", 1)) if words else (("\n", 1),):
        if (at := text.rfind(gap, least, room + len(gap))) > 0:
            return at, len(gap)
    return next((at for at in range(room, max(room - 200, 0), -1) if _is_boundary(text, at)), max(room, 1)), 0


def _is_boundary(text: str, at: int) -> bool:
    """Not within an accented letter, a joined emoji or a flag."""
    before, after = text[at - 1], text[at : at + 1] or " "
    if "\u200d" in (before, after) or unicodedata.category(after) in ("Mn", "Mc", "Me"):
        return False
    if "\U0001f3fb" <= after <= "\U0001f3ff" or "\U000e0020" <= after <= "\U000e007f":
        return False
    letters = "".join(map(chr, range(0x1F1E6, 0x1F200)))  # Two of them make a flag.
    return after not in letters or (at - len(text[:at].rstrip(letters))) % 2 == 0
