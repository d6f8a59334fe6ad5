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
_DOUBLE_THEM = "Write each backslash twice, or use / in a path."
_DRIVE_AND_ESCAPE = (":\b", ":\t", ":\n", ":\f", ":\r")


class Saved(NamedTuple):
    text: str  # With LF line ends and no byte order mark.
    encoding: texts.Encoding = texts.Encoding()
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        """New text, saved in the way the old text was."""
        data = self.encoding.encode(text := text.replace("\n", self.newline))
        # A legacy encoding is a guess, and the changed file may be guessed otherwise.
        if not self.encoding.name.startswith("utf") and (texts.decode(data) or [None])[0] != text:
            raise UnicodeEncodeError(self.encoding.name, text, 0, len(text), "it would not read back the same")
        return data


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
    if (at := _change_of_encoding(data)) is not None:
        line = data.count(b"\n", 0, at) + 1
        raise UsageError(
            f"{path}, line {line}: it is part UTF-16 and part not, as `>>` can leave a file. "
            "Type the added lines again, and save it as UTF-8."
        )
    if decoded is None or "\0" in decoded[0] or data.startswith(b"{\\rtf"):
        line = data.count(b"\n", 0, max(data.find(b"\0"), 0)) + 1
        raise UsageError(f"{path}, line {line}: this is not plain text. Save it as plain text (UTF-8).")
    text, encoding = decoded
    if encoding.name == "utf-8" and not text.isascii():  # Stray bytes are mostly a line that a Western editor added.
        text = re.sub("[\udc80-\udcff]", lambda stray: bytes([ord(stray[0]) & 255]).decode("cp1252", "replace"), text)
    plain = texts.readable(texts.with_line_feeds(text)).lstrip("\ufeff").rstrip("\x1a")
    return Saved(plain, encoding, texts.usual_newline(text))


def _change_of_encoding(data: bytes) -> int | None:
    """Windows PowerShell appends UTF-16 to any file, and other shells append UTF-8. Either would read as Chinese."""
    if b"\0" not in data:
        return None
    if data.startswith(b"\xff\xfe"):
        return data.rfind(b"\0") if re.fullmatch(rb"[ -~]{2}[ -~\r]\n", data[-4:]) else None
    at = data.find(b"\0")
    return at if at > 2 and data[:2] != b"\xfe\xff" and data.endswith(b"\r\0\n\0") else None


def has_eaten_backslash(value: object) -> bool:
    r"""Whether it was typed as a Windows path, such as "C:\tools", in quotes that made a tab of its \t."""
    return isinstance(value, str) and value[1:3] in _DRIVE_AND_ESCAPE and value[0].isalpha()


def refuse_txt_twin(path: str) -> None:
    """For a file that is missing. Notepad and TextEdit add .txt, and then the file manager hides it."""
    if os.path.exists(f"{path}.txt"):
        raise UsageError(f"{path}.txt is not read, since its name ends in .txt. Rename it to {os.path.basename(path)}.")


def pasting_advice(line: str) -> str:
    """What a web page, a chat or a word processor has left in a line that cannot be read."""
    if line.lstrip().startswith("```"):
        return "Remove the lines of ``` around it."
    if re.search("[“”‘’„]", line):
        return 'Use straight quotes (") there.'
    if re.search("[\u00a0\u200b\u2009\u202f\u3000\ufeff]", line):
        return "It holds an unusual space: type the line again."
    return ""


def newer_format(value: Any, known: int) -> int | None:
    """The format that a stored file names, if it is above the known one."""
    named = value.get("format") if isinstance(value, dict) else None
    return named if isinstance(named, int) and named > known else None


def refuse_newer(value: Any, known: int, path: str) -> None:
    if newer := newer_format(value, known):
        raise UsageError(f"{path} has format {newer}, and this Talos reads {known}. Update Talos.")


def parse_json(text: str, source: str, as_object: Callable[[Any], Any] | None = None) -> Any:
    """JSON, also with comments and trailing commas."""
    try:
        return json.loads(text, object_pairs_hook=as_object)
    except RecursionError:
        raise UsageError(f"{source} is nested too deeply. Flatten it.") from None
    except ValueError as strict:
        import json5

        try:
            value = json5.loads(text, object_pairs_hook=as_object)
        except (ValueError, RecursionError) as lenient:
            found = re.match(r"<string>:(\d+)", str(lenient))
            line = int(found[1]) if found else getattr(strict, "lineno", 1)
            # The parser's own message quotes the text, which may be a key.
            written = "".join(text.split("\n")[line - 1 : line])
            advice = pasting_advice(written) or (_DOUBLE_THEM if "\\" in written else "Check its quotes and commas.")
            raise UsageError(f"{source}, line {line}: this is not valid JSON. {advice}") from None
    _refuse_lone_backslashes(text, source)
    return value


def _refuse_lone_backslashes(text: str, source: str) -> None:
    r"""JSON5 would read "C:\Users" as "C:Users"."""
    for found in re.finditer(r"""//[^\n]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""", text, re.DOTALL):
        if set(re.findall(r"\\(.)", found[1] or "")) - set("\"'\\/bfnrtu"):
            line = text.count("\n", 0, found.start()) + 1
            raise UsageError(f"{source}, line {line}: a backslash there would be lost. {_DOUBLE_THEM}")
