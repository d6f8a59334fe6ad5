"""SQLite or PostgreSQL. Work on it is a plain function that gets one transaction."""

import asyncio
import contextlib
import functools
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._home.folder import Home
from talos_cloud._core.tables import facts

P = ParamSpec("P")
T = TypeVar("T")
Row = sa.Row[*tuple[Any, ...]]
# A power cut may undo a "fleeting" write. A "snapshot" sees one moment throughout.
Mode = Literal["read", "snapshot", "write", "fleeting"]
_THREADS = 8


class Database:
    def __init__(self, home: Home, address: str) -> None:
        url = _parsed(home, address.strip())
        self.embedded = url.get_backend_name() == "sqlite"
        self.file = url.database if self.embedded else None
        waits = {"timeout": 30} if self.embedded else {"connect_timeout": 10, "options": _LIMITS}
        self._engine = sa.create_engine(
            url, connect_args=waits, pool_size=_THREADS + 2, hide_parameters=True, pool_pre_ping=not self.embedded
        )
        self._readers = ThreadPoolExecutor(_THREADS)
        # SQLite has one writer at a time, and a queue is quicker than its own polling.
        self._writers = ThreadPoolExecutor(1) if self.embedded else self._readers
        if self.embedded:
            sa.event.listen(self._engine, "connect", _prepare_sqlite)

    @contextlib.contextmanager
    def transaction(self, mode: Mode = "write") -> Iterator[Connection]:
        with self._engine.connect() as db:
            if self.embedded:
                raw: Any = db.connection.driver_connection
                raw.execute(f"PRAGMA synchronous = {'NORMAL' if mode == 'fleeting' else 'FULL'}")
                raw.execute("BEGIN" if mode in ("read", "snapshot") else "BEGIN IMMEDIATE")
            elif mode == "snapshot":
                db.execution_options(isolation_level="REPEATABLE READ")
            with db.begin():
                if mode == "fleeting" and not self.embedded:
                    db.exec_driver_sql("SET LOCAL synchronous_commit = off")
                yield db

    async def read(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs) -> T:
        return await self.run("read", lambda db: work(db, *args, **named))

    async def write(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **named: P.kwargs) -> T:
        return await self.run("write", lambda db: work(db, *args, **named))

    async def run(self, mode: Mode, work: Callable[[Connection], T]) -> T:
        """The work is done even if whoever waits for it is cancelled."""
        threads = self._readers if mode in ("read", "snapshot") else self._writers
        job = functools.partial(self._run, mode, work)
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(threads, job))

    def _run(self, mode: Mode, work: Callable[[Connection], T]) -> T:
        with self.transaction(mode) as db:
            return work(db)

    def close(self) -> None:
        self._writers.shutdown()
        self._readers.shutdown()
        self._engine.dispose()


# A replica that freezes must not keep its locks from the others.
_LIMITS = "-c idle_in_transaction_session_timeout=30000"


def _parsed(home: Home, given: str) -> sa.URL:
    if not given:
        return sa.URL.create("sqlite", database=os.path.join(home.make(), "cloud.db"))
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise UsageError("DATABASE_URL must read postgresql://USER:PASSWORD@HOST/NAME. Correct or unset it.")


def _prepare_sqlite(raw: sqlite3.Connection, _: object) -> None:
    raw.isolation_level = None  # Otherwise the driver would begin transactions late, and without the write lock.
    raw.execute("PRAGMA foreign_keys = ON")
    for patience in range(100, -1, -1):  # SQLite does not wait by itself when two processes make a new file.
        try:
            raw.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not patience or "locked" not in str(error):
                raise
            time.sleep(0.05)


def unusable(error: sa.exc.DBAPIError) -> TalosError:
    cause = shorten(str(error.orig), 200).rstrip(".")
    return TalosError(f"The database cannot be used ({cause}). Check DATABASE_URL, or cloud.db in the data folder.")


def lock(db: Connection, name: str) -> None:
    """Until the transaction ends. On SQLite a writer is alone anyway."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def storable(text: str) -> str:
    """PostgreSQL takes neither a NUL nor half a character."""
    return jsonl.whole_characters(text).replace("\0", "")


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(12).hex()}"


def fact(db: Connection, name: str) -> str | None:
    value: str | None = db.scalar(sa.select(facts.c.value).where(facts.c.name == name))
    return value


def set_fact(db: Connection, name: str, value: str, replace: bool = True) -> str:
    """Gives the value that stands."""
    lock(db, f"fact {name}")
    if (old := fact(db, name)) is None:
        db.execute(facts.insert().values(name=name, value=value))
    elif not replace:
        return old
    else:
        db.execute(facts.update().where(facts.c.name == name).values(value=value))
    return value
