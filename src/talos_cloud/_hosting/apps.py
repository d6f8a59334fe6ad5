"""The proxy before apps, on a port of its own. A request wakes its app, and waits for it."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
import sqlalchemy as sa
from aiohttp import web
from multidict import CIMultiDict
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError
from yarl import URL

from talos._base.streams import until_one_ends
from talos_cloud._core.clock import now
from talos_cloud._core.database import Database, Row
from talos_cloud._core.log import log_failure
from talos_cloud._core.orders import DOOR_HEADER, DOOR_PORT, door_token
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import keys, workloads
from talos_cloud._hosting.host import Host
from talos_cloud._web.limits import AtOnce
from talos_cloud._web.visit import Route, Visit
from talos_cloud._workloads import rows

WAKING_SECONDS = 180
LONGEST_LINE = 1 << 16  # A header, or a path with its query.
_AT_ONCE = 512
_MOST_MESSAGE_BYTES = 16 << 20
_OWN_TO_EACH_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", DOOR_HEADER}
_APP = (
    sa.select(workloads, keys.c.digest)
    .outerjoin(keys, (keys.c.workload == workloads.c.id) & (keys.c.kind == "runner"))
    .where(workloads.c.host == sa.bindparam("host"))
)
_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class _Door(NamedTuple):
    url: URL
    headers: CIMultiDict[str]


class Apps:
    def __init__(self, host: Host, database: Database) -> None:
        self._host, self._database, self._at_once = host, database, AtOnce(_AT_ONCE)
        self._public = urlsplit(host.hosting.apps_url or "")
        self._beat = min(5, host.hosting.idle_seconds // 4)
        self._session: aiohttp.ClientSession | None = None
        self.routes = [Route("GET", "/apps/known", "probe", self._known)]

    @property
    def session(self) -> aiohttp.ClientSession:
        """Each request has a connection of its own, since the door looks only at the first."""
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True), cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=2), auto_decompress=False,
            skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"), middlewares=[_only_once],
            max_line_size=LONGEST_LINE, max_field_size=LONGEST_LINE,
        )  # fmt: skip
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _known(self, visit: Visit) -> dict[str, str]:
        """Caddy asks this before it gets a certificate."""
        await self._find(visit.request.query.get("domain", ""))
        return {}

    async def _find(self, domain: str) -> Row:
        label, _, rest = domain.lower().partition(":")[0].removesuffix(".").partition(".")
        if rest == self._public.hostname and label.isascii() and label.isprintable():
            row = await self._database.read(lambda db: db.execute(_APP, {"host": label}).first())
            if row:
                return row
        raise Refused(404, "There is no app at this address.")

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            row = await self._find(request.host)
            with self._at_once.counted(row.id):
                return await self._while_visited(request, row)
        except Refused as refused:
            refusal = refused
        except SQLAlchemyError as error:
            log_failure("database failed", error)
            refusal = Refused(503, "This server cannot reach its database. Try again later.")
        return web.Response(status=refusal.status, text=f"{refusal}\n", headers={"cache-control": "no-store"})

    async def _while_visited(self, request: web.BaseRequest, row: Row) -> web.StreamResponse:
        """A request keeps its app awake until it is answered, or its visitor has left."""
        answering = asyncio.create_task(self._answer(request, row))
        try:
            while not (await asyncio.wait([answering], timeout=max(1, self._beat)))[0]:
                if request.transport is None:
                    raise Refused(499, "The visitor has left.")
                with contextlib.suppress(SQLAlchemyError):
                    await self._database.run("fleeting", lambda db: _visit(db, row.id))
            return answering.result()
        finally:
            answering.cancel()

    async def _answer(self, request: web.BaseRequest, row: Row) -> web.StreamResponse:
        if row.wish == "run" and now() - row.visited >= self._beat:
            await self._database.run("fleeting", lambda db: _visit(db, row.id))
            row = await self._find(request.host)  # It may have been put to sleep just before.
        deadline, first_run, pause = time.monotonic() + WAKING_SECONDS, row.run + (row.phase != "up"), 0.02
        if row.phase != "up":
            self._host.reconciler.nudge()
        while True:
            if row.wish != "run":
                raise Refused(503, "This app is stopped.")
            if row.ready and row.address and row.running_version == row.version:
                with contextlib.suppress(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
                    return await self._forward(request, self._door(request, row))
            if row.failures and row.phase != "up" and (row.run > first_run or row.not_before > now() + 10):
                raise Refused(502, "This app fails to start. Its owner can see why in its log.")
            if time.monotonic() > deadline:
                raise Refused(504, "This app did not wake in time.")
            await asyncio.sleep(pause := min(pause * 1.02, 0.5))
            row = await self._find(request.host)

    def _door(self, request: web.BaseRequest, row: Row) -> _Door:
        headers = _end_to_end(request.headers)
        headers.setdefault("x-forwarded-for", request.remote or "")
        headers["x-forwarded-proto"], headers["x-forwarded-host"] = self._public.scheme, request.host
        headers[DOOR_HEADER] = door_token(row.digest or "", "app")
        path = request.rel_url.raw_path_qs
        if not path.startswith("/"):
            raise Refused(400, "That is not a path.")
        return _Door(URL(f"http://{row.address}:{DOOR_PORT}{path}", encoded=True), headers)

    async def _forward(self, request: web.BaseRequest, door: _Door) -> web.StreamResponse:
        if request.headers.get("upgrade", "").lower() == "websocket":
            return await self._join_sockets(request, door)
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body, response = request.content if request.body_exists else None, web.StreamResponse()
        try:
            async with self.session.request(
                request.method, door.url, headers=door.headers, data=body, allow_redirects=False
            ) as answer:
                response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
                await response.prepare(request)
                async for piece in answer.content.iter_any():
                    await response.write(piece)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise
        except (aiohttp.ClientError, ConnectionError):
            if not response.prepared:
                raise Refused(502, "This app gave no answer.") from None
            if request.transport:  # A clean end would pass half an answer off as a whole one.
                request.transport.abort()
        return response

    async def _join_sockets(self, request: web.BaseRequest, door: _Door) -> web.StreamResponse:
        offered = [one.strip() for one in request.headers.get("sec-websocket-protocol", "").split(",") if one.strip()]
        headers = CIMultiDict((name, value) for name, value in door.headers.items() if "websocket" not in name.lower())
        if not web.WebSocketResponse().can_prepare(request):
            raise Refused(400, "That is no valid opening of a WebSocket.")
        try:
            inner = await self.session.ws_connect(
                door.url, headers=headers, protocols=offered, max_msg_size=_MOST_MESSAGE_BYTES
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise
        except aiohttp.ClientError as error:
            status = getattr(error, "status", 0)
            raise Refused(status if 400 <= status < 500 else 502, "This app took no WebSocket here.") from None
        chosen = [inner.protocol] if inner.protocol else []
        outer = web.WebSocketResponse(protocols=chosen, max_msg_size=_MOST_MESSAGE_BYTES, heartbeat=60)
        async with inner:
            await outer.prepare(request)
            await until_one_ends(_pass_on(outer, inner), _pass_on(inner, outer))
        return outer


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp would repeat a request that got no answer, and follow a WebSocket's redirect to any address."""
    try:
        answer = await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionError from None
    if "upgrade" in request.headers and 300 <= answer.status < 400:
        answer.close()
        raise aiohttp.ClientConnectionError
    return answer


async def _pass_on(source: _Socket, target: _Socket) -> None:
    while (message := await source.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        data: Any = message.data
        await (target.send_str(data) if isinstance(data, str) else target.send_bytes(data))
    said = message.type == aiohttp.WSMsgType.CLOSE
    code, reason = (message.data or 1000, (message.extra or "").encode()) if said else (1011, b"")
    await asyncio.shield(target.close(code=code, message=reason))


def _end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    named = _OWN_TO_EACH_HOP | {one.strip().lower() for one in headers.get("connection", "").split(",")}
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in named)


def _visit(db: Connection, workload: str) -> None:
    rows.change(db, workload, visited=now())
