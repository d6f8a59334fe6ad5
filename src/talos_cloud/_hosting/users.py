"""The routes behind `talos cloud` and `talos attach`."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct
from msgspec.structs import replace

from talos._base.streams import tunnel
from talos._base.words import shorten, some
from talos._protocol.hosting import Terms, Wanted, Workload
from talos._protocol.messages import Json
from talos_cloud._core.database import Row
from talos_cloud._core.money import DOLLAR, GB_HOUR
from talos_cloud._core.orders import DOOR_HEADER, DOOR_PORT, door_token
from talos_cloud._core.refusal import Refused
from talos_cloud._hosting.host import Host
from talos_cloud._web.visit import Route, Visit
from talos_cloud._workloads import logs, rows, secrets, wishes

_STARTING_SECONDS = 120


class _After(Struct):
    after: Annotated[int, Meta(ge=0, lt=2**62)] = 0


class _Secret(Struct):
    value: str


class Users:
    def __init__(self, host: Host | None, models: Callable[[], Awaitable[list[str]]]) -> None:
        self._host, self._models = host, models
        self.routes = [
            Route("GET", "/v1/cloud", "key", self._terms),
            Route("GET", "/v1/workloads", "key", self._list),
            Route("POST", "/v1/workloads", "key", self._create),
            Route("GET", "/v1/workloads/{name}", "key", self._show),
            Route("GET", "/v1/workloads/{name}/logs", "key", self._logs),
            Route("GET", "/v1/workloads/{name}/patch", "key", self._patch),
            Route("GET", "/v1/workloads/{name}/session", "key", self._session),
            Route("POST", "/v1/workloads/{name}/start", "key", self._start),
            Route("POST", "/v1/workloads/{name}/stop", "key", self._stop),
            Route("POST", "/v1/workloads/{name}/delete", "key", self._delete),
            Route("GET", "/v1/secrets", "key", self._secrets),
            Route("POST", "/v1/secrets/{name}", "key", self._set_secret),
            Route("POST", "/v1/secrets/{name}/remove", "key", self._remove_secret),
        ]

    @property
    def host(self) -> Host:
        if self._host is None:
            raise Refused(404, "This server runs no tasks, services or apps. Ask its operator to set [cloud] up.")
        return self._host

    def _require_cloud(self, visit: Visit) -> None:
        if not self.host.rules.plans.has_cloud(visit.caller.plan):
            raise Refused(402, f"Your plan has no Cloud. Choose one that does at {visit.cloud.address}/")
        if self.host.reconciler.problem:
            raise Refused(503, "This server's container engine is not answering. Try later, or tell its operator.")

    async def _own(self, visit: Visit) -> Row:
        return await visit.database.read(rows.own, visit.caller.account, visit.part("name"))

    async def _changed(self, visit: Visit, workload: str) -> Workload:
        self.host.reconciler.nudge()
        return await visit.database.read(lambda db: rows.described(db, rows.get(db, workload), self.host.hosting))

    async def _terms(self, visit: Visit) -> Terms:
        self._require_cloud(visit)
        hosting, stored = self.host.hosting, await visit.database.read(secrets.names, visit.caller.account)
        forges = [host for host in hosting.forges if secrets.TOKEN + host in stored]
        minutes = self.host.rules.plans.of(visit.caller.plan).task_minutes
        usual, most = wishes.usual_memory(hosting), hosting.most_memory_mb
        return Terms(GB_HOUR / DOLLAR, usual, most, hosting.upload_mb, minutes, await self._models(), forges)

    async def _list(self, visit: Visit) -> Json:
        hosting, account = self.host.hosting, visit.caller.account
        found = await visit.database.read(lambda db: [rows.described(db, one, hosting) for one in rows.of(db, account)])
        return {"data": found}

    async def _create(self, visit: Visit) -> Workload:
        self._require_cloud(visit)
        wanted = await visit.json(Wanted, self.host.hosting.upload_mb * 1_340_000 + 1_000_000)
        if wanted.kind == "task":
            models = await self._models()
            if (model := wanted.model or next(iter(models), "")) not in models:
                raise Refused(404, f"This server has no model {shorten(model)}. It has: {some(models) or 'none'}.")
            wanted = replace(wanted, model=model)
        workload = await visit.database.write(wishes.create, self.host.hosting, visit.caller, wanted)
        return await self._changed(visit, workload)

    async def _show(self, visit: Visit) -> Workload:
        return await visit.database.read(rows.described, await self._own(visit), self.host.hosting)

    async def _logs(self, visit: Visit) -> Json:
        state = rows.state_of(row := await self._own(visit), self.host.hosting)
        text, end = await visit.database.read(logs.read, row.id, visit.query(_After).after)
        return {"text": text, "after": end, "state": state}

    async def _patch(self, visit: Visit) -> web.Response:
        patch = await visit.database.read(rows.file, (await self._own(visit)).id, "patch")
        return web.Response(body=patch, content_type="application/octet-stream")

    async def _start(self, visit: Visit) -> Workload:
        self._require_cloud(visit)
        workload = await visit.database.write(wishes.start, self.host.hosting, visit.caller, visit.part("name"))
        return await self._changed(visit, workload)

    async def _stop(self, visit: Visit) -> Workload:
        workload = await visit.database.write(wishes.stop, visit.caller.account, visit.part("name"))
        return await self._changed(visit, workload)

    async def _delete(self, visit: Visit) -> Workload:
        workload = await visit.database.write(wishes.delete, visit.caller.account, visit.part("name"))
        return await self._changed(visit, workload)

    async def _session(self, visit: Visit) -> web.WebSocketResponse:
        """Binary messages, which carry the bytes of the session's own socket."""
        with contextlib.suppress(TimeoutError, OSError):
            async with asyncio.timeout(_STARTING_SECONDS):
                while (row := await self._own(visit)).kind == "task" and row.wish == "run" and not visit.hung_up:
                    if row.ready and row.address:
                        break
                    await asyncio.sleep(0.1)
                else:
                    raise Refused(409, f"That is no running task. See: talos cloud show {row.id}")
                token = door_token(await visit.database.read(rows.runner_digest, row.id), "session")
                reader, writer = await asyncio.open_connection(row.address, DOOR_PORT)
            with contextlib.closing(writer):
                writer.write(f"ATTACH\r\n{DOOR_HEADER}: {token}\r\n\r\n".encode())
                if not (socket := web.WebSocketResponse(heartbeat=30)).can_prepare(visit.request):
                    raise Refused(400, "That route is a WebSocket. Use: talos attach ID")
                await socket.prepare(visit.request)
                await tunnel((reader, writer), socket)
                return socket
        raise Refused(503, "The task does not answer yet. Try again.")

    async def _secrets(self, visit: Visit) -> Json:
        return {"names": await visit.database.read(secrets.names, visit.caller.account)}

    async def _set_secret(self, visit: Visit) -> Json:
        name, value, forges = visit.part("name"), (await visit.json(_Secret, 200_000)).value, self.host.hosting.forges
        if not name.startswith(secrets.TOKEN):
            if not secrets.is_variable(name):
                raise Refused(
                    400, "A secret's name is that of a variable, such as API_KEY, other than PATH, HOME, PORT and DATA."
                )
        elif name.removeprefix(secrets.TOKEN) not in forges:
            raise Refused(400, f"This server opens pull requests only at: {some(list(forges)) or 'no host'}.")
        elif not (value.isascii() and value.isprintable()):
            raise Refused(400, "That token holds a line break or an odd character. Copy it again.")
        await visit.database.write(self.host.safe.put, visit.caller.account, name, value)
        return await self._secrets(visit)

    async def _remove_secret(self, visit: Visit) -> Json:
        if not await visit.database.write(secrets.remove, visit.caller.account, visit.part("name")):
            raise Refused(404, "You have no secret of that name. `talos cloud secret` lists them.")
        return await self._secrets(visit)
