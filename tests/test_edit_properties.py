"""Seeded properties of edits: untouched bytes stay."""

import random

import pytest

from talos._base import text as texts
from talos._tools.matching import NoMatch, replace

WORDS = ["x", "if y:", "café", "“q”", "'s'", "\\n", "$1", "\x0c", "()", "é è", "# note ", ""]
FORMS = [
    ("utf-8", b""),
    ("utf-8", b"\xef\xbb\xbf"),
    ("utf-16-le", b"\xff\xfe"),
    ("utf-32-be", b"\0\0\xfe\xff"),
    ("cp1252", b""),
]


def edited(data, old, new):
    text, encoding = texts.decode(data)
    return encoding.encode(replace(text, old, new).text)


@pytest.mark.parametrize("seed", range(8))
def test_only_the_chosen_line_changes(seed):
    """Whatever the encoding and line ends, and however the model mistook the indentation around it."""
    rng = random.Random(seed)
    for _ in range(150):
        codec, mark = rng.choice(FORMS)
        unit, ends = rng.choice(["\t", "  ", "    "]), rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"], ["\r"]])
        rows = [(rng.randrange(3), f"<{n}> {rng.choice(WORDS)}.", rng.choice(ends)) for n in range(rng.randint(1, 12))]
        rows[-1] = (*rows[-1][:2], rng.choice([rows[-1][2], ""]))
        start = rng.randrange(len(rows))
        stop = rng.randint(start + 1, len(rows))
        chosen = rng.randrange(start, stop)
        changed = [(depth, f"{body} new" if n == chosen else body, end) for n, (depth, body, end) in enumerate(rows)]
        as_written = rng.choice([unit, "    ", "\t"])
        old, new = (
            "\n".join(as_written * depth + body for depth, body, _ in one[start:stop]) for one in (rows, changed)
        )
        before, after = (
            mark + "".join(unit * depth + body + end for depth, body, end in one).encode(codec)
            for one in (rows, changed)
        )
        assert edited(before, old, new) == after, (before, old, new)


@pytest.mark.parametrize("seed", range(4))
def test_any_bytes_around_an_edit_stay(seed):
    rng = random.Random(seed)
    for _ in range(100):
        head, tail = (bytes(rng.choices(range(1, 256), k=rng.randrange(40))) for _ in range(2))
        assert (
            edited(b"#" + head + b"\n  MARK=1\n" + tail, "MARK=1", "MARK=22") == b"#" + head + b"\n  MARK=22\n" + tail
        )


@pytest.mark.parametrize("seed", range(4))
def test_an_exact_edit_is_a_plain_replacement_and_no_input_crashes(seed):
    rng = random.Random(seed)
    for _ in range(2000):
        text, old, new = ("".join(rng.choices("ab \t\n'\"", k=rng.randrange(most))) for most in (30, 6, 6))
        try:
            result = replace(text, old, new)
        except NoMatch:
            assert not old or old == new or old not in text or text.find(old) != text.rfind(old)
        else:
            if old in text:
                assert result.text == text.replace(old, new)
            else:
                assert result.looseness
