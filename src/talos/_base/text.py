"""Bytes to text and back, with no byte changed on the way."""

import codecs
import re
from typing import NamedTuple

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SNIFF_BYTES = 8192
_ASCII = bytes(range(128))


class Encoding(NamedTuple):
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def _errors(self) -> str:
        # Either way, what cannot be decoded is carried along as a lone surrogate.
        return "surrogatepass" if self.name.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.mark) :].decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.name, self._errors)


def decode(data: bytes) -> tuple[str, Encoding] | None:
    """The text and the encoding that gives exactly these bytes back, or None if they are not text."""
    marked = next((Encoding(name, mark) for mark, name in _MARKS if data.startswith(mark)), None)
    if marked is None and b"\0" not in data[:_SNIFF_BYTES]:
        try:
            return data.decode(), (data.isascii() and _declared(data)) or Encoding()
        except UnicodeDecodeError:
            candidates = [_legacy(data), Encoding()]
    else:
        candidates = [marked] if marked else _wide(data[:_SNIFF_BYTES])
    for encoding in candidates:
        try:
            text = encoding.decode(data)
            if encoding.encode(text) == data and "\0" not in text[:_SNIFF_BYTES]:
                return text, encoding
        except (UnicodeError, LookupError):
            continue
    return None


def _wide(head: bytes) -> list[Encoding]:
    """UTF-16 without a mark shows as a zero beside most characters."""
    halves = (("utf-16-le", head[1::2]), ("utf-16-be", head[::2]))
    return [Encoding(name) for name, high in halves if high.count(0) > 0.6 * len(high)]


def _declared(data: bytes) -> Encoding | None:
    """What a comment at the top, or an XML declaration, says."""
    found = re.search(
        rb"""(?:#.*coding[:=]\s*|<\?xml.*encoding=["'])([-\w.]+)""", b"\n".join(data[:200].split(b"\n")[:2])
    )
    try:
        name = codecs.lookup(found[1].decode()).name if found else "utf-8"
        if name.startswith(("utf", "ascii")):
            return None
        keeps_ascii = Encoding(name).encode(_ASCII.decode()) == _ASCII
        return Encoding(name) if keeps_ascii else None
    except (LookupError, ValueError):
        return None


def _legacy(data: bytes) -> Encoding:
    if declared := _declared(data):
        return declared
    runs = re.findall(rb"[\x80-\xff]+", data)[:2000]
    if sum(run.decode("utf-8", "ignore").encode() == run for run in runs) * 2 >= len(runs):
        return Encoding()  # UTF-8 with a few stray bytes.
    # Detection misreads short Western text, which is told by accents that stand alone among ASCII letters.
    if sum(map(len, runs)) < 1.6 * len(runs):
        return Encoding("cp1252")
    import charset_normalizer

    guess = charset_normalizer.from_bytes(data).best()
    usable = guess is not None and not guess.encoding.startswith("utf") and "a\n".encode(guess.encoding) == b"a\n"
    return Encoding(guess.encoding if guess and usable else "cp1252")


def readable(text: str) -> str:
    """Puts U+FFFD in the place of each byte that could not be decoded."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def with_line_feeds(text: str) -> str:
    """CRLF becomes LF, and so does a bare CR in a text that has no other line ends."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines as an editor numbers them. `str.splitlines` also breaks at form feeds and U+2028."""
    lines = with_line_feeds(text).split("\n")
    return lines if lines[-1] else lines[:-1]


def usual_newline(text: str) -> str:
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
