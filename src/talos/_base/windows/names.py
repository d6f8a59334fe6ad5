"""Paths and programs as Windows and Git Bash spell them. These work on text alone."""

import ntpath
import posixpath
import re
from collections.abc import Iterator, Sequence

_DRIVE = re.compile(r"/(?:(?:proc/)?cygdrive/)?([A-Za-z])(?=/|$)")
_SHARE = re.compile(r"[\\/]{2}[^\\/\s]+[\\/]+[^\\/]|[\\/]\?\?[\\/]")
_RUNS = (".exe", ".com", ".cmd", ".bat")
_SPECIAL_TO_CMD = re.compile(r'["%!&|<>^\r\n]')


def from_bash(path: str) -> str:
    """Git Bash calls C:\\work /c/work."""
    if re.match("/[^/]", path):
        path = posixpath.normpath(path)
    found = _DRIVE.match(path)
    return f"{found[1].upper()}:{path[found.end() :] or '/'}" if found else path


def is_alias(path: str, root: str) -> bool:
    """Whether it could be another name for any file: a stream, a device, or a share other than the project's.

    Even a look at a share would send the user's credentials to its host.
    """
    drive, own = (ntpath.splitdrive(one)[0].lower().replace("/", "\\") for one in (path, root))
    return (bool(_SHARE.match(path)) and drive != own) or without_stream(path) != path


def without_stream(path: str) -> str:
    """`.env::$DATA` is the file `.env`."""
    drive, rest = ntpath.splitdrive(path)
    return drive + re.sub(r":[^\\/]*", "", rest)


def without_urls(text: str) -> str:
    """The end of one looks like a share."""
    return re.sub(r"""(?<![\w+])(?!file:)[\w+]{2,20}://[^\s'"]*""", "", text)


def program(word: str) -> str:
    """`C:\\Git\\RM.EXE` is `rm`."""
    name, extension = ntpath.splitext(whole := ntpath.basename(word).lower())
    return name if extension in _RUNS else whole


def files_of(program: str) -> Iterator[str]:
    """The files that this name would start."""
    yield from [program] if program.lower().endswith(_RUNS) else (program + extension for extension in _RUNS)


def unsafe_for_batch(words: Sequence[str]) -> str | None:
    """An argument that cmd.exe, which runs every batch file, would take for more than text."""
    batch = words[0].lower().endswith((".cmd", ".bat"))
    return next((word for word in words if batch and _SPECIAL_TO_CMD.search(word)), None)
