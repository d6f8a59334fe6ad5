"""Unified diffs, of a size that a card or a model can take."""

import itertools
import re
from collections.abc import Iterator, Sequence

from talos._base import text as texts
from talos._base.paths import relative
from talos._base.words import count
from talos._protocol.events import Change
from talos._store.objects import Objects

_DIFF_FILES = 200
_DIFF_LINES = 2000
_PIECE_LINES = 1500


def diff(name: str, old: str, new: str, context: int = 3) -> str:
    before, after = (texts.split_lines(texts.readable(text)) for text in (old, new))
    lines = [f"--- {name}", f"+++ {name}", *itertools.islice(_hunks(before, after, context), 100_000)]
    cut = [f"[{len(lines) - _DIFF_LINES:,} more lines]"] if len(lines) > _DIFF_LINES else []
    return "\n".join(lines[:_DIFF_LINES] + cut)


def diffs(changes: Sequence[Change], objects: Objects, root: str) -> str:
    parts = []
    for change in changes[:_DIFF_FILES]:
        name = relative(change.path, root)
        contents = [objects.get(version.blob) if version else b"" for version in (change.before, change.after)]
        before, after = (None if data is None else texts.decode(data) for data in contents)
        parts.append(diff(name, before[0], after[0]) if before and after else f"--- {name}\n(not text)")
    return "\n".join(parts + [f"[and {count(len(changes) - _DIFF_FILES, 'more file')}]"] * (len(changes) > _DIFF_FILES))


def _hunks(before: list[str], after: list[str], context: int) -> Iterator[str]:
    """difflib's time grows with the square of the length, so it gets only the part that differs, in pieces."""
    import difflib

    same = next(
        (at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), min(len(before), len(after))
    )
    start, end = max(0, same - context), 0
    while end < min(len(before), len(after)) - same and before[-1 - end] == after[-1 - end]:
        end += 1
    end = max(0, end - context)
    before, after = before[: len(before) - end], after[: len(after) - end]
    for at in range(start, min(max(len(before), len(after)), start + 5 * _PIECE_LINES), _PIECE_LINES):
        piece = difflib.unified_diff(
            before[at : at + _PIECE_LINES], after[at : at + _PIECE_LINES], n=context, lineterm=""
        )
        for line in itertools.islice(piece, 2, None):
            yield _renumbered(line, at) if line.startswith("@@") else line
    if max(len(before), len(after)) > start + 5 * _PIECE_LINES:
        yield f"[The file also differs after line {start + 5 * _PIECE_LINES:,}.]"


def _renumbered(header: str, offset: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + offset), header)
