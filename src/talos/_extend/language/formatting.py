"""Asks a formatter for a file's new content. The file itself is left as it was, for the caller to journal."""

import asyncio
import contextlib
import os
import re
import tomllib
from collections import Counter

from talos._base import text as texts
from talos._base.paths import inside
from talos._base.waiting import within
from talos._extend.language.choosing import Program
from talos._extend.language.starting import Child, Fault, Starter
from talos._machine.files import Files

SECONDS = 10
_MAX_OUTPUT_BYTES = 20_000_000
_READS_STDIN = re.compile(r"-|--?(stdin|assume-filename|filename)\b.*")


class Hung(Fault):
    pass


async def formatted(program: Program, starter: Starter, files: Files, path: str, data: bytes) -> bytes:
    """In the file's own encoding and line ends. Raises Fault or OSError."""
    text, encoding = texts.decode(data) or ("", texts.Encoding())
    ends = set(re.findall(r"\r\n|\r|\n", text))
    if len(ends) > 1 or texts.readable(text) != text:
        raise Fault("was not run, since it could damage the file's mixed line ends or stray bytes")
    if not text.strip():
        return data
    words = program.words
    in_place = any("{file}" in word for word in words) and not any(map(_READS_STDIN.fullmatch, words))
    edition = _rust_edition(path, starter.places.root) if "{edition}" in words else ""
    # The path is absolute, so it cannot be taken for an option.
    program = program._replace(words=tuple(edition if w == "{edition}" else w.replace("{file}", path) for w in words))
    if not in_place:
        # rustfmt is told no name, and looks for its settings from where it runs.
        cwd = os.path.dirname(path) if edition else None
        output = await _run(Child(starter, program, cwd), texts.with_line_feeds(text).encode(), program)
    elif data.removeprefix(b"\xef\xbb\xbf") == text.encode():
        output = await _in_place(program, starter, files, path, data)
    else:
        raise Fault(f"was not run, since it could damage a file in {encoding.name}")
    try:
        new = texts.with_line_feeds(output.decode("utf-8-sig"))
        if not new.strip():
            raise Fault("gave an empty result")
        if not _resembles(text, new):
            raise Fault("gave something other than the file's text")
        return encoding.encode(new.replace("\n", ends.pop() if ends else "\n"))
    except UnicodeError:
        raise Fault(f"gave a result that cannot be saved as {encoding.name}") from None


async def _run(child: Child, given: bytes, program: Program) -> bytes:
    seconds, output = program.timeout or SECONDS, bytearray()
    try:
        async with asyncio.timeout(seconds):
            await child.connect()
            child.write(given, last=True)
            while piece := await child.output.read(1 << 16):
                output += piece
                if len(output) > _MAX_OUTPUT_BYTES:
                    raise Fault("printed without end")
            if status := await child.wait():
                raise Fault(child.ending(status))
            return bytes(output)
    except TimeoutError:
        raise Hung(f"did not finish within {seconds:g} s") from None
    finally:
        child.kill()
        with contextlib.suppress(TimeoutError):
            await within(child.wait(), 1)


async def _in_place(program: Program, starter: Starter, files: Files, path: str, data: bytes) -> bytes:
    entry = files.entry(path)
    try:
        # Many replace the file, which takes its folder.
        await _run(Child(starter, program, writable=[os.path.dirname(path)]), b"", program)
        return content(files, path) or b""
    finally:
        now = files.entry(path)
        if now and now.kind != "file":
            files.remove(path)  # Writing would follow a link.
        if entry and (content(files, path) != data or (now and now.mode != entry.mode)):
            files.write(path, data, entry.mode)


def content(files: Files, path: str) -> bytes | None:
    """None unless it is an ordinary file of a sane size, with no link on the way to it."""
    with contextlib.suppress(OSError), files.open(path) as file:
        if files.real(path, "/") == path and len(data := file.read(_MAX_OUTPUT_BYTES)) < _MAX_OUTPUT_BYTES:
            return data
    return None


def _resembles(old: str, new: str) -> bool:
    """A command that prints a report, such as `1 file left unchanged`, must not replace the file with it."""
    before, after = (Counter(re.findall(r"\w+", text.lower())) for text in (old, new))
    shared = (before & after).total()
    damaged = "\0" in new or new.count("\ufffd") > old.count("\ufffd")
    return not damaged and 2 * shared >= max(before.total(), after.total() - 2)


def _rust_edition(path: str, root: str) -> str:
    """Unlike `cargo fmt`, rustfmt does not look it up."""
    while path != (path := os.path.dirname(path)) and inside(path, root):
        with contextlib.suppress(ValueError, AttributeError):
            manifest = tomllib.loads((content(Files(), f"{path}/Cargo.toml") or b"").decode())
            for table in (manifest, manifest.get("workspace", {})):
                if re.fullmatch(r"\d{4}", edition := str(table.get("package", {}).get("edition"))):
                    return edition
    return "2021"
