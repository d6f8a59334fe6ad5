"""What users ask for. It only changes the database, and the reconciler makes it so."""

import os
import re
from urllib.parse import urlsplit

import sqlalchemy as sa
from msgspec.structs import replace
from sqlalchemy import Connection

from talos._base import jsonl
from talos._base.words import shorten
from talos._gateways.gateways import is_web_address
from talos._protocol.hosting import Kind, Wanted
from talos_cloud._accounts import people
from talos_cloud._accounts.keys import Caller
from talos_cloud._core.clock import now
from talos_cloud._core.config import Hosting
from talos_cloud._core.database import Row, lock
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import workloads
from talos_cloud._workloads import logs, rows, secrets

USUAL_MEMORY: dict[Kind, int] = {"task": 1024, "service": 256, "app": 256}
LEAST_MEMORY = 64


def usual_memory(hosting: Hosting) -> dict[Kind, int]:
    return {kind: min(mb, hosting.most_memory_mb) for kind, mb in USUAL_MEMORY.items()}


def create(db: Connection, hosting: Hosting, caller: Caller, wanted: Wanted) -> str:
    """A service or an app of the same name is replaced, and keeps its disk and its address."""
    lock(db, f"workloads of {caller.account}")
    wanted = _checked(db, hosting, caller.account, wanted)
    existing = rows.of(db, caller.account)
    old = next((one for one in existing if one.name == wanted.name and "task" not in (one.kind, wanted.kind)), None)
    if old and old.kind != wanted.kind:
        raise Refused(409, f"{wanted.name} is the name of your {old.kind}. Choose another, or delete that.")
    if not old and len(existing) >= hosting.kept:
        raise Refused(409, f"An account can keep {hosting.kept} tasks, services and apps. Delete some.")
    _require_room(db, hosting, caller, old.id if old else None)
    values = {"wanted": jsonl.wire(replace(wanted, archive=b"")).decode(), "memory_mb": wanted.memory_mb}
    if old:
        rows.change(db, workload := old.id, **values, version=rows.locked(db, old.id).version + 1)
    else:
        host = f"{wanted.name}-{os.urandom(4).hex()}" if wanted.kind == "app" else None
        facts = {"id": (workload := f"{wanted.kind}-{os.urandom(6).hex()}"), "account": caller.account, "host": host}
        db.execute(workloads.insert().values(**values, **facts, kind=wanted.kind, name=wanted.name, created=now()))
    rows.keep_file(db, workload, "upload", wanted.archive)
    _wish_to_run(db, rows.get(db, workload))
    return str(workload)


def start(db: Connection, hosting: Hosting, caller: Caller, name: str) -> str:
    lock(db, f"workloads of {caller.account}")
    row = rows.locked(db, rows.own(db, caller.account, name).id)
    if row.wish == "stop" and row.phase != "down":
        raise Refused(409, "It is still stopping. Try again in a moment.")
    if row.wish == "stop":
        _require_room(db, hosting, caller, row.id)
        _wish_to_run(db, row)
    return str(row.id)


def stop(db: Connection, account: str, name: str) -> str:
    row = rows.locked(db, rows.own(db, account, name).id)
    end(db, row, "stopped", "")
    return str(row.id)


def delete(db: Connection, account: str, name: str) -> str:
    lock(db, f"workloads of {account}")  # Or a new upload could bring it back, without its address.
    rows.change(db, workload := rows.own(db, account, name).id, wish="delete", host=None)
    return str(workload)


def end(db: Connection, row: Row, ending: str, why: str) -> None:
    """The row is locked. The first reason stands."""
    if row.wish == "run":
        rows.change(db, row.id, wish="stop", ending=ending, note=why)
        logs.say(db, row.id, why or f"{ending.title()}.")


def _wish_to_run(db: Connection, row: Row) -> None:
    fresh = {"note": "", "failures": 0, "not_before": 0, "visited": now(), "awake_before": row.awake_seconds}
    rows.change(db, row.id, wish="run", **fresh)


def _require_room(db: Connection, hosting: Hosting, caller: Caller, itself: str | None) -> None:
    if people.get(db, caller.payer).balance <= 0:
        raise Refused(402, "You have no credit. Top it up on your usage page.")
    others = (workloads.c.account == caller.account, workloads.c.wish == "run", workloads.c.id != (itself or ""))
    if (db.scalar(sa.select(sa.func.count()).where(*others)) or 0) >= hosting.running:
        raise Refused(409, f"An account can have {hosting.running} tasks, services and apps on at once. Stop one.")


def _checked(db: Connection, hosting: Hosting, account: str, wanted: Wanted) -> Wanted:
    memory = usual_memory(hosting)[wanted.kind] if wanted.memory_mb is None else wanted.memory_mb
    if not LEAST_MEMORY <= memory <= hosting.most_memory_mb:
        raise Refused(400, f"Memory is from {LEAST_MEMORY} to {hosting.most_memory_mb:,} MB here. Ask for that.")
    if len(wanted.archive) > hosting.upload_mb * 10**6:
        raise Refused(413, f"An upload is at most {hosting.upload_mb} MB, packed. Ignore large files in .gitignore.")
    if "\0" in f"{wanted.command}{wanted.setup}{wanted.check}":
        raise Refused(400, "A command cannot hold a NUL character.")
    if wanted.kind == "task":
        return replace(_checked_task(wanted), memory_mb=memory)
    if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", wanted.name):
        raise Refused(400, "A name has up to 40 small letters, digits and hyphens. Choose another.")
    if not wanted.command.strip() or wanted.repository:
        raise Refused(400, f"A {wanted.kind} needs a command, and runs from uploaded files.")
    if wanted.kind == "app" and not hosting.apps_url:
        raise Refused(404, "This server has no domain for apps. Ask its operator to set apps_url.")
    for name in set(wanted.secrets) - {one for one in secrets.names(db, account) if secrets.is_variable(one)}:
        raise Refused(400, f"You have no secret {shorten(name)}. Store it with: talos cloud secret set NAME")
    return replace(wanted, memory_mb=memory)


def _checked_task(wanted: Wanted) -> Wanted:
    if not wanted.prompt.strip():
        raise Refused(400, "A task needs a prompt. Say what to do.")
    if wanted.secrets:
        raise Refused(400, "A task gets no secrets, since its model could read them.")
    if wanted.repository and (wanted.archive or not _is_plain_https(wanted.repository)):
        raise Refused(400, "Give files or a repository. That is an https address, with no password or token in it.")
    if wanted.ref and not (wanted.repository and re.fullmatch(r"(?!.*\.\.)\w[\w./+@-]*", wanted.ref)):
        raise Refused(400, "ref names a branch or tag of the repository. Check it.")
    return replace(wanted, name=people.as_name(wanted.name or wanted.prompt.strip().partition("\n")[0], "A task"))


def _is_plain_https(address: str) -> bool:
    plain = address.startswith("https://") and address.isprintable() and not re.search(r"[\s?#\\]", address)
    return plain and is_web_address(address) and "@" not in urlsplit(address).netloc
