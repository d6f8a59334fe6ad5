"""Phrasing for people and for the model."""

from collections.abc import Mapping, Sequence

from talos._base import patterns

_ESCAPES = patterns.pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B]|[@-_])")
_CONTROLS = patterns.pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]+")
_TICKS = patterns.pattern("`{3,}")
_UNSEEN = patterns.pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if number >= scale:
            return f"{number / scale:.1f}".removesuffix(".0") + f" {unit}"
    return count(int(number), "byte")


def duration(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min " * bool(minutes) + f"{seconds % 60} s"


def shorten(text: str, width: int = 100) -> str:
    """One line of at most this many characters."""
    flat = " ".join(text[: width * 8].split())
    return flat if len(flat) <= width else flat[: width - 1] + "…"


def some(names: Sequence[str], most: int = 8) -> str:
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def labelled(rows: Mapping[str, Sequence[str]]) -> str:
    """Two columns. A label stands beside the first of its lines."""
    return "\n".join(
        f"{'' if index else label:9}{line}" for label, lines in rows.items() for index, line in enumerate(lines)
    )


def suggestion(word: str, known: Sequence[str], likeness: float = 0.6) -> str:
    """A sentence that names the nearest known word, or nothing."""
    import difflib

    near = difflib.get_close_matches(word, known, n=1, cutoff=likeness)
    return f" Did you mean {near[0]}?" if near else ""


def fence_for(text: str) -> str:
    """A Markdown fence that nothing in the text can close."""
    return "`" * max([3, *(len(run) + 1 for run in _TICKS.findall(text))])


def plain(output: str) -> str:
    """A program's output as a terminal would leave it: no colours, redrawn lines or control bytes."""
    text = _ESCAPES.sub("", output)
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return _CONTROLS.sub("\ufffd", text)


def harmless(text: str) -> str:
    """Spells out whatever could move a terminal's cursor or disguise the text."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)
