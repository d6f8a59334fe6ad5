"""An edit: the file's bytes, the old text and the new, with ␞ between them."""

import re

from talos._base import text as texts
from talos._tools.matching import NoMatch, replace

LONGEST = 200
APART = "␞".encode()
FOLDED = str.maketrans("‘’‚‛“”„‟'–—−", '"""""""""---')


def check(data, scratch):
    content, *quoted = [*data.split(APART), b"", b""][:3]
    old, new = (one.decode(errors="replace").replace("\r\n", "\n") for one in quoted)
    if (decoded := texts.decode(content)) is None:
        return
    text, encoding = decoded
    assert encoding.encode(text) == content, "reading and writing changes bytes"
    result = edited(text, old, new)
    if "\r" not in text + old + new:
        if old and old != new and old in text and texts.readable(text) == text:
            assert result == (text.replace(old, new) if text.find(old) == text.rfind(old) else None)
        if "\n" in text:
            twin = edited(text.replace("\n", "\r\n"), old, new)
            assert twin == (result and result.replace("\n", "\r\n")), "CRLF gives another edit"
    if result is not None:
        before, after, gone, come = map(gist, (text, result, old, new))
        places = (at for at in range(len(before) + 1) if before.startswith(gone, at))
        assert any(before[:at] + come + before[at + len(gone) :] == after for at in places), "other text changed"


def edited(text, old, new):
    try:
        return replace(text, old, new).text
    except NoMatch:
        return None


def gist(text):
    """Without all that a loose match may overlook."""
    return re.sub(r"\s", "", texts.readable(text)).translate(FOLDED)


SEEDS = [
    *(
        one.encode()
        for one in (
            "a = 1\nb = 2\n␞b = 2␞b = 3\nc = 4",
            "if a:\n\tif b:\n\t\tc\n␞if b:\n    c␞if b:\n    if d:\n        c",
            "  a\r\n    b  \r\n\r\n  c␞\na\n  b\n␞\n  a\nb\n",
            'say “a” – b\u00a0c\n␞"a" - b c␞"a" - d c',
            'x(\'a\')\ry\r␞x("a")\ny␞x("b")\ny',
            "one two\n\tthree \n␞one too␞one three four five",
            "a\na\n␞1\ta␞b",
        )
    ),
    "é\nb".encode("utf-16") + "␞é␞è".encode(),
    b"# coding: latin-1\ncaf\xe9\n" + "␞café␞tea".encode(),
    b"\xc3\xa9 a\xff b\n" + "␞a\ufffd b␞a\ufffd c".encode(),
]
WORDS = ["", " ", "    ", "\t", "\n", "\r", "\r\n", "\f", "\u00a0", "“", "’", "'", '"', "—", "a", "idna", "utf-7", "hz"]
FOUND = {
    "indented with a no-break space": "#     ␞\u00a0#    ␞\u00a0".encode(),
    "a no-break space at either end": "#\u00a0 ␞\u00a0#␞\u00a0".encode(),
    "a declared codec that is not for files": "# coding: idna\n␞a␞b".encode(),
}
