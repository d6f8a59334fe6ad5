"""Finds the text that an edit means, and replaces it so that no other character changes."""

import difflib
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from talos._base.text import readable, split_lines
from talos._base.words import some

# One character for one, so that positions in folded text are positions in the file.
_LOOK_ALIKES = str.maketrans("‘’‚‛“”„‟\u00a0\u202f\u2009–—−", "''''\"\"\"\"   ---")
_ANY_QUOTE = str.maketrans("'", '"')
_BLANK = " \t"


class NoMatch(Exception):
    """The message tells the model what to do instead."""


class Edited(NamedTuple):
    text: str
    places: int
    looseness: str  # What had to be overlooked, if anything.


class _Span(NamedTuple):
    start: int
    end: int
    indents: dict[str, str] | None = None  # From the indentation as the model wrote it to the file's.


def replace(text: str, old: str, new: str, everywhere: bool = False) -> Edited:
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if old == new:
        raise NoMatch("old_string and new_string are the same, so nothing would change.")
    if not old:
        raise NoMatch("old_string is empty. Quote the text to replace, or the line next to which you want to add.")
    ending = r"\r\n|(?<!\r)\n" if "\n" in text else "\r"
    for looseness, spans in _attempts(text, old, ending):
        if len(spans) > 1 and (looseness or not everywhere):
            lines = some([str(len(re.findall(ending, text[: span.start])) + 1) for span in spans[:9]])
            way_out = "Quote it exactly" if looseness else "Add nearby lines to single one out, or set replace_all"
            found = f"apart from {looseness} " if looseness else ""
            raise NoMatch(f"old_string matches {found}in {len(spans)} places (lines {lines}). {way_out}.")
        if spans:
            return _splice(text, spans, old, new, ending, looseness)
    raise NoMatch(_nearest(text, old, new))


def _attempts(text: str, old: str, ending: str) -> Iterator[tuple[str, list[_Span]]]:
    """Ever looser searches. The first that finds anything decides."""
    text, old = readable(text), readable(old)
    yield "", _exact(text, old, ending)
    yield "indentation", _by_lines(text, old, ending)
    text, old = text.translate(_LOOK_ALIKES), old.translate(_LOOK_ALIKES)
    yield "look-alike characters", _exact(text, old, ending) or _by_lines(text, old, ending)
    # With half a pair of quotes, the replacement could end up between two different ones.
    if all(line.count('"') % 2 == 0 and line.count("'") % 2 == 0 for line in old.split("\n")):
        text, old = text.translate(_ANY_QUOTE), old.translate(_ANY_QUOTE)
        yield "the kind of quotes", _exact(text, old, ending) or _by_lines(text, old, ending)


def _exact(text: str, old: str, ending: str) -> list[_Span]:
    pattern = re.compile(f"(?:{ending})".join(map(re.escape, old.split("\n"))))
    spans, position = [], 0
    while found := pattern.search(text, position):  # Overlapping matches count, since each could be the one meant.
        spans.append(_Span(*found.span()))
        position = found.start() + 1
    return spans


def _by_lines(text: str, old: str, ending: str) -> list[_Span]:
    """Whole lines that differ only in the blanks at their ends, with the same nesting."""
    wanted = old.split("\n")
    first, last = int(not wanted[0]), len(wanted) - int(not wanted[-1])  # Line ends around the lines proper.
    lines = wanted[first:last]
    bare = [line.strip(_BLANK) for line in lines]
    if not any(bare):
        return []
    pieces = re.split(f"({ending})", text)
    stripped = [line.strip(_BLANK) for line in pieces[::2]]
    spans = []
    for at in range(first, len(stripped) - len(wanted) + first + 1):
        if stripped[at] == bare[0] and stripped[at : at + len(bare)] == bare:
            indents = _indent_map(lines, pieces[2 * at : 2 * (at + len(bare)) : 2])
            if indents is not None:
                begin, end = 2 * at - first, 2 * (at + len(bare)) - 1 + (len(wanted) - last)
                start = sum(map(len, pieces[:begin]))
                spans.append(_Span(start, start + sum(map(len, pieces[begin:end])), indents))
                if len(spans) > 9:
                    break
    return spans


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(_BLANK))]


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))


def _indent_map(written: list[str], actual: list[str]) -> dict[str, str] | None:
    indents: dict[str, str] = {}
    for theirs, ours in zip(written, actual, strict=True):
        if theirs.strip(_BLANK) and indents.setdefault(_indent(theirs), _indent(ours)) != _indent(ours):
            return None
    widths = [_width(indents[key]) for key in sorted(indents, key=_width)]
    return indents if widths == sorted(widths) else None


def _reindenter(indents: dict[str, str], new: list[str]) -> Callable[[str], str]:
    """Carries the file's way of indenting over to levels that the old text did not have."""
    known = sorted(indents, key=_width)
    low, high = known[0], known[-1]
    unit = "\t" if any("\t" in indent for indent in indents.values()) else " "
    if len(indents[high]) != len(indents[low]) and _width(high) != _width(low):
        scale = (len(indents[high]) - len(indents[low])) / (_width(high) - _width(low))
    elif unit == "\t":
        levels = sorted({_width(indent) for indent in (*indents, *map(_indent, filter(str.strip, new)))})
        scale = 1 / min((b - a for a, b in zip(levels, levels[1:], strict=False)), default=4)  # noqa: RUF007
    else:
        scale = 1

    def reindent(line: str) -> str:
        indent = _indent(line)
        if not line.strip() or indent in indents:
            return indents[indent] + line[len(indent) :] if line.strip() else line
        base = max((one for one in known if _width(one) <= _width(indent)), key=_width, default=low)
        more = round((_width(indent) - _width(base)) * scale)
        return (indents[base] + unit * more if more >= 0 else indents[base][:more]) + line[len(indent) :]

    return reindent


def _splice(text: str, spans: list[_Span], old: str, new: str, ending: str, looseness: str) -> Edited:
    pieces, position, places = [], 0, 0
    endings = re.compile(f"({ending})")
    for span in spans:
        if span.start >= position:
            nearby = endings.search(text, span.start) or endings.search(text)
            actual = endings.split(text[span.start : span.end])
            rewritten = _rewrite(actual, old, new, nearby[0] if nearby else "\n", span, looseness)
            pieces += [text[position : span.start], rewritten]
            position, places = span.end, places + 1
    return Edited("".join([*pieces, text[position:]]), places, looseness)


def _rewrite(actual: list[str], old: str, new: str, newline: str, span: _Span, looseness: str) -> str:
    """The new text, in which each line that the model kept stands as it does in the file, with its own line end."""
    lines, ends = actual[::2], [*actual[1::2], actual[-2] if len(actual) > 1 else newline]
    old_lines, new_lines = old.split("\n"), new.split("\n")
    reindent = _reindenter(span.indents, new_lines) if span.indents else str
    out: list[str] = []
    for kind, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        for step, line in enumerate(new_lines[new_from:new_to]):
            at = min(old_from + step, max(old_to - 1, old_from), len(lines) - 1)
            if kind == "equal":
                line = lines[at]
            else:
                line = reindent(line)
                if old_from + step < old_to and looseness != "the kind of quotes":
                    line = _with_kept_characters(line, reindent(old_lines[at]), lines[at])
            out += [line, ends[at]]
    return "".join(out[:-1])


def _with_kept_characters(new: str, old: str, actual: str) -> str:
    """Where the model typed a stand-in for a character and left it alone, the file's own character stays."""
    old, actual = old.rstrip(_BLANK), actual.rstrip(_BLANK)
    if old == actual or readable(old).translate(_LOOK_ALIKES) != readable(actual).translate(_LOOK_ALIKES):
        return new
    if len(old) > 2000:  # Too long to compare closely.
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        return actual[:head] + new[head : len(new) - tail] + actual[len(old) - tail :]
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return "".join(actual[a:b] if kind == "equal" else new[c:d] for kind, a, b, c, d in steps)


def _shared_start(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _nearest(text: str, old: str, new: str) -> str:
    lines, wanted = split_lines(readable(text)), old.strip("\n").split("\n")
    message = "old_string was not found."
    if all(re.match(r"\s*\d+\t", line) for line in wanted):
        return f"{message} Leave out the line numbers that read puts before each line."
    if len(new.strip()) > 12 and new in "\n".join(lines):
        message += " new_string is there already, so this edit may have been made."
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    bare = [line.strip()[:300] for line in lines[:50_000]]
    near = set(difflib.get_close_matches(wanted[anchor].strip()[:300], set(bare), n=5, cutoff=0.4))
    starts = [max(0, index - anchor) for index, line in enumerate(bare) if line in near][:50]
    if not starts:
        return f"{message} Nothing in the file is like it: read the file again."
    matcher = difflib.SequenceMatcher(None, b="".join(line.strip() for line in wanted)[:2000], autojunk=False)

    def likeness(start: int) -> float:
        matcher.set_seq1("".join(bare[start : start + len(wanted)])[:2000])
        return matcher.ratio()

    start = max(starts, key=likeness)
    shown = range(max(0, start - 1), min(len(lines), start + min(len(wanted), 30) + 1))
    listing = "\n".join(f"{index + 1}\t{_visible(lines[index][:300])}" for index in shown)
    marks = " (→ is a tab, · a space at a line's end)" if "→" in listing or "·" in listing else ""
    return f"{message} The nearest lines{marks}:\n{listing}"


def _visible(line: str) -> str:
    body = line.rstrip(" ")
    return body.replace("\t", "→") + "·" * (len(line) - len(body))
