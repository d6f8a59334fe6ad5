"""Reads git's settings without running git, which is slower and would obey them."""

import os
import re
import stat
from collections.abc import Iterator

from talos._base.files import open_without_waiting

_SECTION = re.compile(r'\s*\[\s*([\w-]+)(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]')
_SETTING = re.compile(r'\s*([\w-]+)\s*(?:=((?:[^"#;\\]|\\.|"(?:[^"\\]|\\.)*")*))?')
# What git itself writes in everyday use. None of it names a program.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|worktree|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)"
    r"|user\.(name|email)|remote\.(url|fetch)|branch\.(remote|merge|rebase)|submodule\.(url|active)"
)


def read(path: str) -> bytes:
    """Nothing unless it is a plain file: a command may have left a pipe there."""
    try:
        with open(path, "rb", opener=lambda name, _: open_without_waiting(name, follow=True)) as file:
            return file.read(1 << 28) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
    except (OSError, ValueError):
        return b""


def settings(content: bytes) -> Iterator[tuple[str, str]]:
    """Each `section.key`, without its subsection, and the value."""
    section = ""
    for line in os.fsdecode(content).removeprefix("\ufeff").replace("\\\n", "").split("\n"):
        if header := _SECTION.match(line):
            section, line = header[1], line[header.end() :]
        if found := _SETTING.match(line):
            yield f"{section}.{found[1]}".lower(), re.sub(r'\\(.)|"', r"\1", (found[2] or "").strip())


def split(content: bytes) -> tuple[bytes, list[tuple[str, str]]]:
    """The lines that are plainly harmless, and the others, each with its section's header."""
    kept, others, header, section = [], [], "", ""
    for line in os.fsdecode(content).split("\n"):
        if found := re.fullmatch(r'\[([a-zA-Z]+)(?: "[^"\\]*")?\]', line):
            header, section = line, found[1]
            kept.append(line)
        elif (found := re.fullmatch(r"\s*(\w+) = [^\\\r]*", line)) and _HARMLESS.fullmatch(
            f"{section}.{found[1]}".lower()
        ):
            kept.append(line)
        elif line.strip():
            if "[" in line.partition("=")[0]:  # What follows may be in a section that was not understood.
                header, section = line, ""
            others.append((header, line))
    return os.fsencode("\n".join(kept) + "\n"), others
