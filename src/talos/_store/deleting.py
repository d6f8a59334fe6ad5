"""Deletes sessions for good, with all that only they needed."""

import contextlib
import glob
import os
import re
import zlib
from collections.abc import Iterator

from talos._base.errors import TalosError, describe
from talos._base.files import open_descriptor, remove_tree
from talos._base.locks import locked, try_lock
from talos._home.folder import Home
from talos._store import index, listing
from talos._store.contents import refuse_if_newer
from talos._store.objects import Objects
from talos._store.sessions import path_of

_OBJECT_ID = re.compile(rb'"([0-9a-f]{40})"')
_TREE_ENTRY = re.compile(rb"(\d+) [^\0]*\0(.{20})", re.DOTALL)
_INDEX_TREE = re.compile(rb"TREE.{4}\0\d+ \d+\n(.{20})", re.DOTALL)


def delete(home: Home, *sessions: str) -> None:
    """Deletes none if one of them is live."""
    try:
        for session in sessions:
            with _held(home, session):
                pass
        try:
            for session in sessions:
                with _held(home, session) as changed:
                    for store in _stores(home, session):
                        _sweep(home, store, session, changed)
                    for folder in ("blobs", "workflows"):
                        with contextlib.suppress(FileNotFoundError):
                            remove_tree(home.file(folder, session))
                    _remove(home.file("drafts", f"{session}.txt"))
                    os.unlink(path_of(home, session))  # Last, so that a delete that fails can be repeated.
        finally:
            index.forget_deleted(home)
    except OSError as error:
        raise TalosError(f"Cannot finish deleting ({describe(error)}). Mend that, then delete again.") from None


@contextlib.contextmanager
def _held(home: Home, session: str) -> Iterator[float]:
    """Keeps writers out, and gives the time of the session's last sign of life."""
    refuse_if_newer(path := path_of(home, session))  # It may need more than this release knows to delete.
    with open(path, "rb", opener=open_descriptor) as file:
        if not try_lock(file.fileno(), seconds=0.5):
            raise TalosError(f"Session {session} is in use. End it with `talos stop {session}`, then delete it.")
        yield os.fstat(file.fileno()).st_mtime


def _store_of(home: Home, session: str) -> str | None:
    header = listing.header(home, session)
    return Objects(home, header.root).folder if header else None


def _stores(home: Home, session: str) -> list[str]:
    if store := _store_of(home, session):
        return [store] if os.path.isdir(store) else []
    named = _named_by(home, session)  # Its first line is damaged, so its objects have to tell.
    stores = _matching(home.file("checkpoints"), "*")
    return [store for store in stores if any(os.path.exists(_path(store, one)) for one in named)]


def _sweep(home: Home, store: str, session: str, changed: float) -> None:
    with locked(os.path.join(store, "sweep")):
        aside = os.path.join(store, "deleting")
        os.makedirs(aside, mode=0o700, exist_ok=True)
        # The next run would start from this index, and trust that its objects are there.
        for name in ("index", "index.modes"):
            _remove(os.path.join(store, name))
        others = _others(home, store, session)
        live = [one for one in others if listing.is_live(home, one)]
        running = any(one.state in ("running", "waiting") for one in listing.rows_of(home, live))
        for path in _matching(store, "index-*"):
            with contextlib.suppress(FileNotFoundError):
                if not running and os.stat(path).st_ctime <= changed:  # A crash left it.
                    os.unlink(path)
        busy = running or bool(_matching(store, "index-*"))
        needed = _needed(home, store, others)
        for path in _matching(store, "objects/??/*") + _matching(store, "objects/??/.*"):
            name = "".join(path.split(os.sep)[-2:])
            with contextlib.suppress(FileNotFoundError):
                # A run stores an object first and names it afterwards.
                if name not in needed and not (busy and os.stat(path).st_mtime > changed):
                    os.replace(path, os.path.join(aside, name))
        # Runs do not wait for a sweep, and one may have come to rely on an old object meanwhile.
        for name in _needed(home, store, _others(home, store, session)).intersection(os.listdir(aside)):
            os.replace(os.path.join(aside, name), _path(store, name))
        remove_tree(aside)


def _others(home: Home, store: str, session: str) -> list[str]:
    """The sessions that use this store, or may."""
    return [one for one in listing.files(home) if one != session and _store_of(home, one) in (store, None)]


def _needed(home: Home, store: str, sessions: list[str]) -> set[str]:
    needed: set[str] = set()
    for path in _matching(store, "index-*"):
        needed.update(_in_index(path))
    for session in sessions:
        needed |= _named_by(home, session)
    left = list(needed)
    while left:
        for mode, raw in _TREE_ENTRY.findall(_tree(store, left.pop())):
            if (name := raw.hex()) not in needed:
                needed.add(name)
                if mode == b"40000":
                    left.append(name)
    return needed


def _named_by(home: Home, session: str) -> set[str]:
    """Goes by the look of an id, so that damaged lines and a later release's events keep their objects too."""
    named: set[bytes] = set()
    with contextlib.suppress(FileNotFoundError), open(path_of(home, session), "rb") as file:
        for line in file:
            if b'{"type":"file_seen"' not in line[:120]:  # That id is only ever compared.
                named.update(_OBJECT_ID.findall(line))
    return {one.decode() for one in named}


def _tree(store: str, name: str) -> bytes:
    """A tree's entries. Nothing for any other object, which is not read to its end."""
    for path in (_path(store, name), os.path.join(store, "deleting", name)):
        with contextlib.suppress(FileNotFoundError, zlib.error), open(path, "rb") as file:
            start = file.read(4096)
            if zlib.decompressobj().decompress(start, 5) != b"tree ":
                break
            return zlib.decompress(start + file.read()).partition(b"\0")[2]
    return b""


def _in_index(path: str) -> Iterator[str]:
    """The objects in a git index of version 2, which is what git writes when it has no settings."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        return
    at = 12
    for _ in range(int.from_bytes(data[8:12])):
        if (end := data.find(b"\0", at + 62)) < 0:
            return
        yield data[at + 40 : at + 60].hex()
        at += (end - at + 8) // 8 * 8
    if found := _INDEX_TREE.match(data, at):
        yield found[1].hex()


def _path(store: str, name: str) -> str:
    return os.path.join(store, "objects", name[:2], name[2:])


def _matching(folder: str, pattern: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), pattern))


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
