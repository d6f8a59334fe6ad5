"""Finds session files. It reads no more of one than its first line."""

import contextlib
import os
import re
import time
from collections.abc import Iterator

from talos._base import jsonl
from talos._base.errors import UsageError
from talos._base.words import shorten, some
from talos._home.folder import Home
from talos._protocol.events import SessionStarted

_HEADER = jsonl.Reader[SessionStarted](SessionStarted)
_HEADER_BYTES = 65536


def new_id() -> str:
    return f"{time.strftime('%Y%m%d')}-{os.urandom(4).hex()}"


def path_of(home: Home, session: str) -> str:
    return home.file("sessions", f"{session}.jsonl")


def named(home: Home, text: str) -> str:
    """The session with this id, or the only one whose id starts so."""
    if re.fullmatch(r"[\w-]+", text):
        if os.path.isfile(path_of(home, text)):
            return text
        matches = [session for session in _newest_first(home) if session.startswith(text)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UsageError(f"Several sessions start with {text}: {some(matches, 3)}. Give more of the id.")
    raise UsageError(f"Session not found: {shorten(text)}. A run's report ends with its id.")


def newest(home: Home, cwd: str, root: str, on: str = "") -> str:
    """This folder's newest session, else the newest from elsewhere in the same project."""
    nearby = None
    for session, header in _headers(home):
        if header.on != on:
            continue
        if header.cwd == cwd:
            return session
        if header.root == root:
            nearby = nearby or session
    if nearby is None:
        raise UsageError(f'No session has run in {cwd}. Start one with: talos -p "PROMPT"')
    return nearby


def _headers(home: Home) -> Iterator[tuple[str, SessionStarted]]:
    for session in _newest_first(home):
        try:
            with open(path_of(home, session), "rb") as file:
                header = _HEADER.read(file.readline(_HEADER_BYTES))
        except (OSError, ValueError):
            continue
        yield session, header


def _newest_first(home: Home) -> list[str]:
    found = []
    with contextlib.suppress(FileNotFoundError), os.scandir(home.file("sessions")) as entries:
        for entry in entries:
            if entry.name.endswith(".jsonl"):
                with contextlib.suppress(FileNotFoundError):
                    found.append((entry.stat().st_mtime_ns, entry.name.removesuffix(".jsonl")))
    return [session for _, session in sorted(found, reverse=True)]
