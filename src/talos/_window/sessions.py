"""The routes for sessions."""

import asyncio
import os
import re
from typing import Literal

from aiohttp import web
from msgspec import Struct
from msgspec.structs import astuple

from talos._base.errors import UsageError
from talos._base.threads import in_thread
from talos._home.settings import Settings
from talos._protocol.effects import Mode, as_mode
from talos._protocol.link import MAX_LINE_BYTES
from talos._session import slash
from talos._session.renaming import rename
from talos._session.wishes import Wishes
from talos._store import deleting, index, listing, sessions
from talos._store.blobs import Blobs
from talos._tools.documents import is_picture
from talos._window import drafts
from talos._window.calls import FOLDER, HOME, answer, body, number
from talos._window.keeping import Keepers
from talos._window.past import Past
from talos._window.viewer import Viewer

routes = web.RouteTableDef()
VIEWERS = web.AppKey("viewers", set[Viewer])
KEEPERS = web.AppKey("keepers", Keepers)
_MOST_FOLDERS = 500


class Listed(listing.Row):
    group: str


class Renaming(Struct):
    title: str


class Folder(Struct):
    path: str
    folders: list[str]


class Start(Struct):
    """What a new session gets unless the user chooses otherwise."""

    cwd: str
    model: str
    mode: Mode
    commands: dict[str, str]


class Kept(Struct):
    text: str


def _session(request: web.Request) -> str:
    return sessions.named(request.app[HOME], request.match_info["id"])


def _machine(request: web.Request) -> Literal["", "phone"]:
    if (on := request.query.get("on", "")) not in ("", "phone"):
        raise UsageError("on must be phone, or be left out.")
    return "phone" if on else ""


@routes.get("/api/sessions")
async def listed(request: web.Request) -> web.Response:
    home, text, limit = request.app[HOME], request.query.get("search", "").strip(), number(request, "limit", 50)
    on = _machine(request)

    def find() -> list[listing.Row]:
        ids = index.search(home, text) if text else listing.newest_first(home)
        wanted = (one for one in ids if not on or ((header := listing.header(home, one)) and header.on == on))
        return listing.rows_of(home, wanted, limit)

    rows = await in_thread(find)
    return answer([Listed(*astuple(row), listing.group_of(row)) for row in rows])  # type: ignore[call-arg]


@routes.patch("/api/sessions/{id}")
async def renamed(request: web.Request) -> web.Response:
    session, title = _session(request), (await body(request, Renaming)).title.strip()
    if not title:
        raise UsageError("The title is empty. Give one.")
    return answer(Renaming(await in_thread(lambda: rename(request.app[HOME], session, title))))


@routes.delete("/api/sessions/{id}")
async def deleted(request: web.Request) -> web.Response:
    home, session = request.app[HOME], _session(request)
    if listing.is_live(home, session) and listing.row(home, session).state in ("running", "waiting"):
        raise UsageError("This session is at work. Stop it first.")
    await asyncio.gather(*(one.leave() for one in list(request.app[VIEWERS]) if one.wishes.session == session))
    request.app[KEEPERS].release(session)
    await in_thread(lambda: deleting.delete(home, session))
    return answer()


@routes.get("/api/start")
async def start(request: web.Request) -> web.Response:
    values = Settings.load(request.app[HOME]).values
    return answer(Start(request.app[FOLDER], values.model or "", as_mode(values.mode), slash.SUMMARIES))


@routes.get(r"/api/drafts/{id:[\w-]+}")
async def draft(request: web.Request) -> web.Response:
    return answer(Kept(drafts.read(request.app[HOME], request.match_info["id"])))


@routes.put(r"/api/drafts/{id:[\w-]+}")
async def keep_draft(request: web.Request) -> web.Response:
    drafts.write(request.app[HOME], request.match_info["id"], (await body(request, Kept)).text)
    return answer()


@routes.get("/api/sessions/{id}/page")
async def page(request: web.Request) -> web.Response:
    session, before = _session(request), number(request, "before")
    return answer(await in_thread(lambda: Past(request.app[HOME], session).before(before)))


@routes.get("/api/sessions/{id}/pictures/{blob}")
async def picture(request: web.Request) -> web.Response:
    name = request.match_info["blob"]
    data = Blobs(request.app[HOME], _session(request)).get(name) if re.fullmatch("[0-9a-f]{64}", name) else None
    if data is None or not is_picture(data):
        raise web.HTTPNotFound
    return web.Response(body=data, content_type="image/png" if data.startswith(b"\x89PNG") else "image/jpeg")


@routes.get("/api/folders")
async def folders(request: web.Request) -> web.Response:
    """For choosing where a new session works."""
    path = folder_named(request, request.query.get("path", ""))
    try:
        names = await in_thread(lambda: [one.name for one in os.scandir(path) if one.is_dir() and one.name[0] != "."])
    except OSError as error:
        raise UsageError(f"Cannot look into {path}: {error.strerror}. Choose another folder.") from None
    return answer(Folder(path, sorted(names, key=str.casefold)[:_MOST_FOLDERS]))


@routes.get("/api/link")
async def link(request: web.Request) -> web.WebSocketResponse:
    """`session` and `since`, or for a new one `cwd` or `on`, `model` and `mode`."""
    home, query = request.app[HOME], request.query
    if session := query.get("session"):
        wishes = Wishes(session if re.fullmatch(r"[\w-]+", session) else "-", attended=True)
    else:
        mode = as_mode(query["mode"]) if query.get("mode") else None
        # A page cannot read why a socket was refused, so a folder that is gone is named at the first command.
        cwd = None if (on := _machine(request)) else _path_of(request, query.get("cwd", ""))
        wishes = Wishes(None, query.get("model") or None, mode, attended=True, cwd=cwd, on=on)
    socket = web.WebSocketResponse(max_msg_size=MAX_LINE_BYTES, heartbeat=20, compress=False)
    viewer = Viewer(home, socket, wishes, number(request, "since"), request.app[KEEPERS])
    await socket.prepare(request)
    request.app[VIEWERS].add(viewer)
    try:
        await viewer.run()
    finally:
        request.app[VIEWERS].discard(viewer)
    return socket


def _path_of(request: web.Request, given: str) -> str:
    if "\0" in given:
        raise UsageError("A folder's name cannot hold a null character. Choose one that exists.")
    return os.path.realpath(os.path.join(request.app[FOLDER], os.path.expanduser(given)))


def folder_named(request: web.Request, given: str) -> str:
    if not os.path.isdir(path := _path_of(request, given)):
        raise UsageError(f"There is no folder {path}. Choose one that exists.")
    return path
