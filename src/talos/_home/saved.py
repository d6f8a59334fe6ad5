"""Reads the files that people write by hand, however their editor saved them."""

import json
import os
import re
import stat
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from talos._base import text as texts
from talos._base.errors import Disconnected, UsageError
from talos._base.words import size

MAX_BYTES = 1_000_000


class Saved(NamedTuple):
    text: str  # With LF line ends and no byte order mark.
    encoding: texts.Encoding = texts.Encoding()
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        """New text, saved in the way the old text was."""
        return self.encoding.encode(text.replace("\n", self.newline))


def read_saved(path: str, opener: Callable[[], BinaryIO] | None = None) -> Saved | None:
    """None if there is no such file. `opener` is for one that lies on another machine."""
    try:
        if not opener and not stat.S_ISREG(os.stat(path).st_mode):
            raise UsageError(f"{path} is not an ordinary file. Put a text file there, or remove it.")
        with opener() if opener else open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Disconnected:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Make it readable, or remove it.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {size(MAX_BYTES)}. Shorten it.")
    decoded = texts.decode(data)
    if decoded is None or data.startswith(b"{\\rtf"):
        line = data.count(b"\n", 0, max(data.find(b"\0"), 0)) + 1
        raise UsageError(f"{path}, line {line}: this is not plain text. Save it as plain text (UTF-8).")
    text, encoding = decoded
    newline = "\r\n" if "\r\n" in text else "\n"
    return Saved(texts.readable(texts.with_line_feeds(text)).lstrip("\ufeff").rstrip("\x1a"), encoding, newline)


def newer_format(value: Any, known: int) -> int | None:
    """The format that a stored file names, if it is above the known one."""
    named = value.get("format") if isinstance(value, dict) else None
    return named if isinstance(named, int) and named > known else None


def refuse_newer(value: Any, known: int, path: str) -> None:
    if newer := newer_format(value, known):
        raise UsageError(f"{path} has format {newer}, and this Talos reads {known}. Update Talos.")


def parse_json(text: str, source: str) -> Any:
    """JSON, also with comments and trailing commas."""
    try:
        return json.loads(text)
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply. Flatten it.") from None
    except ValueError as strict:
        import json5

        try:
            return json5.loads(text)
        except (ValueError, RecursionError) as lenient:
            found = re.match(r"<string>:(\d+)", str(lenient))
            line = found[1] if found else getattr(strict, "lineno", 1)
            # The parser's own message quotes the text, which may be a key.
            raise UsageError(f"{source}, line {line}: this is not valid JSON. Check its quotes and commas.") from None
