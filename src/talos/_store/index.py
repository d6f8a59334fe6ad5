"""Full-text search over the journals. The index is a cache, which each search first brings up to date."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.locks import locked, open_folder, try_lock
from talos._home.cache import make_way
from talos._home.folder import Home
from talos._protocol import events as e
from talos._store import listing
from talos._store.sessions import path_of

_NAME = "search.sqlite"
_VERSION = 2
_PIECE_CHARACTERS = 32_000
_COMMIT_BYTES = 20_000_000  # An interrupted first search keeps most of its work.
_CLOCK_TICK_NS = 50_000_000
_MOST_TRIGRAMS = 40
_READER = jsonl.Reader[e.Event](e.Event)
_ANY_JSON = jsonl.Reader[object](object)
# Trigrams find text in any script and inside words. They only narrow the search, so they need no positions.
_SCHEMA = f"""
BEGIN;
CREATE TABLE sessions (name TEXT PRIMARY KEY, inode TEXT, taken INTEGER) WITHOUT ROWID;
CREATE TABLE pieces (id INTEGER PRIMARY KEY, session TEXT, text TEXT);
CREATE TABLE checked (folder_time INTEGER);
CREATE INDEX by_session ON pieces (session);
CREATE VIRTUAL TABLE trigrams USING fts5 (
    text, content=pieces, content_rowid=id, tokenize='trigram case_sensitive 1', detail=none, columnsize=0
);
PRAGMA user_version = {_VERSION};
COMMIT;
"""


def search(home: Home, text: str) -> list[str]:
    """The sessions that hold this text, whatever its case and spacing, newest first."""
    if not (wanted := _folded(text)):
        raise UsageError("There is no text to search for. Give some, as in: talos sessions search parser")
    with locked(path := _place(home)):
        with contextlib.suppress(sqlite3.Error, UnicodeDecodeError):
            return _search(home, path, wanted)
        _discard(path)
        try:
            return _search(home, path, wanted)
        except sqlite3.Error as error:
            raise TalosError(
                f"Cannot build the search index {path} ({error}). It needs free space, and SQLite 3.34 with FTS5."
            ) from None


def forget_deleted(home: Home) -> None:
    """Leaves no byte in the index of any session whose journal is gone."""
    if not os.path.isdir(home.file("cache")):
        return
    with locked(path := _place(home)):
        if os.path.exists(path):
            with contextlib.suppress(sqlite3.Error, UnicodeDecodeError), _opened(path) as database:
                _purge(database, _known(database).keys() - listing.files(home).keys())
                return
        _discard(path)


def _place(home: Home) -> str:
    folder = home.make("cache")
    make_way(*(os.path.join(folder, name) for name in (_NAME, f"{_NAME}-journal", f".{_NAME}.lock")))
    return os.path.join(folder, _NAME)


def _search(home: Home, path: str, wanted: str) -> list[str]:
    with _opened(path) as database:
        _bring_up_to_date(database, home)
        trigrams = list(dict.fromkeys(wanted[at : at + 3] for at in range(len(wanted) - 2)))[:_MOST_TRIGRAMS]
        if trigrams:
            found = database.execute(
                "SELECT DISTINCT session FROM pieces "
                "WHERE id IN (SELECT rowid FROM trigrams WHERE trigrams MATCH ?) AND instr(text, ?)",
                (" ".join('"' + one.replace('"', '""') + '"' for one in trigrams), wanted),
            )
        else:
            found = database.execute(
                "SELECT name FROM sessions WHERE EXISTS (SELECT 1 FROM pieces WHERE session = name AND instr(text, ?))",
                (wanted,),
            )
        times = {}
        for (session,) in found:
            with contextlib.suppress(OSError):
                times[session] = os.stat(path_of(home, session)).st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


def _bring_up_to_date(database: sqlite3.Connection, home: Home) -> None:
    """A writer moves the folder's time on when it opens a journal. If it has not, all is known."""
    try:
        folder_time = os.stat(home.file("sessions")).st_mtime_ns
    except FileNotFoundError:
        folder_time = 0
    if database.execute("SELECT * FROM checked").fetchone() == (folder_time,):
        return
    # Both are settled before the files are looked at, so that no write can fall in between.
    quiet = time.time_ns() - folder_time > _CLOCK_TICK_NS and _no_writer(home)
    _update(database, home, {name: found for name, found in listing.files(home).items() if name.isprintable()})
    database.execute("DELETE FROM checked")
    if quiet:
        database.execute("INSERT INTO checked VALUES (?)", (folder_time,))
    database.commit()


def _no_writer(home: Home) -> bool:
    """Each writer holds a shared lock on the folder."""
    folder = open_folder(home.make("sessions"))
    try:
        return try_lock(folder)
    finally:
        os.close(folder)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
    with contextlib.closing(sqlite3.connect(path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(_SCHEMA)
        elif version != _VERSION:
            raise sqlite3.DatabaseError("another release made it")
        yield database


def _discard(path: str) -> None:
    for name in (path + "-journal", path):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name)


def _known(database: sqlite3.Connection) -> dict[str, tuple[str, int]]:
    return {name: (inode, taken) for name, inode, taken in database.execute("SELECT * FROM sessions")}


def _update(database: sqlite3.Connection, home: Home, files: dict[str, os.stat_result]) -> None:
    known = _known(database)
    stale = {
        session
        for session, (inode, taken) in known.items()
        if not (found := files.get(session)) or str(found.st_ino) != inode or found.st_size < taken
    }
    _purge(database, stale)
    unsaved = 0
    for session, found in files.items():
        taken = known[session][1] if session in known and session not in stale else 0
        if found.st_size > taken:
            reached = _take(database, session, path_of(home, session), taken)
            if reached > taken:
                database.execute("REPLACE INTO sessions VALUES (?, ?, ?)", (session, str(found.st_ino), reached))
            if (unsaved := unsaved + reached - taken) > _COMMIT_BYTES:
                database.commit()
                unsaved = 0
    database.commit()


def _take(database: sqlite3.Connection, session: str, path: str, offset: int) -> int:
    """Indexes the records from this offset on, and returns the offset after them."""
    texts: list[str] = []
    waiting = 0
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(offset)
        for line in file:
            try:
                new = [folded for text in _texts(_READER.read(line)) if (folded := _folded(text))]
            except ValueError:
                if not line.endswith(b"\n"):  # Still being written, or torn and yet to be replaced.
                    break
                new = []
            offset += len(line)
            texts += new
            if (waiting := waiting + sum(map(len, new))) > _PIECE_CHARACTERS:
                _insert(database, session, texts)
                texts, waiting = [], 0
    if texts:
        _insert(database, session, texts)
    return offset


def _insert(database: sqlite3.Connection, session: str, texts: list[str]) -> None:
    text = "\n".join(texts)  # Folded text has no line ends, so nothing matches across two texts.
    piece = database.execute("INSERT INTO pieces (session, text) VALUES (?, ?)", (session, text)).lastrowid
    database.execute("INSERT INTO trigrams (rowid, text) VALUES (?, ?)", (piece, text))


def _purge(database: sqlite3.Connection, sessions: set[str]) -> None:
    if not sessions:
        return
    database.execute("PRAGMA secure_delete = ON")
    for statement in (
        "INSERT INTO trigrams (trigrams, rowid, text) SELECT 'delete', id, text FROM pieces WHERE session = ?",
        "DELETE FROM pieces WHERE session = ?",
        "DELETE FROM sessions WHERE name = ?",
    ):
        database.executemany(statement, [(session,) for session in sessions])
    # FTS5 only marks an entry as deleted until it merges, and pages freed earlier may hold old copies.
    database.execute("INSERT INTO trigrams (trigrams) VALUES ('optimize')")
    database.commit()
    database.execute("VACUUM")


def _texts(event: e.Event) -> list[str]:
    match event:
        case e.RunStarted():
            return [event.prompt]
        case e.Steered() | e.CallEnded() | e.CardAnswered():
            return [event.text]
        case e.Titled():
            return [event.title]
        case e.UserRan():
            return [event.command, event.output]
        case e.Replied():
            calls = event.reply.calls
            return [event.reply.text, *(text for call in calls for text in (call.name, *_values(call.arguments)))]
    return []


def _values(arguments: str) -> Iterator[str]:
    """Without JSON's escapes, so that a command is found as it was run."""
    try:
        left = [_ANY_JSON.read(arguments)]
    except ValueError:
        left = [arguments]
    while left:
        value = left.pop()
        if isinstance(value, dict | list):
            left.extend(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, str):
            yield value


def _folded(text: str) -> str:
    return " ".join(jsonl.whole_characters(text).replace("\0", " ").casefold().split())
