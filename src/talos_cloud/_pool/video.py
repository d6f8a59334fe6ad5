"""Videos are jobs. The hold outlasts the request, and is settled by whichever replica sees the job end."""

import contextlib
import email
import email.policy
from decimal import Decimal
from typing import Annotated
from urllib.parse import quote

import sqlalchemy as sa
from aiohttp import web
from msgspec import Meta, Struct
from sqlalchemy import Connection

from talos._base.jsonl import dig
from talos._base.words import shorten
from talos._protocol.messages import Json
from talos._tools.media.maker import is_text
from talos._tools.media.video import FAILED, MOST_BYTES, as_form
from talos_cloud._books import holds
from talos_cloud._books.holds import Used
from talos_cloud._books.meter import Hold, record
from talos_cloud._core.clock import DAY, now
from talos_cloud._core.database import Row
from talos_cloud._core.money import DOLLAR
from talos_cloud._core.refusal import Refused
from talos_cloud._core.tables import videos
from talos_cloud._pool import buying
from talos_cloud._pool.studio import DEFAULT, Studio
from talos_cloud._web.cloud import Cloud
from talos_cloud._web.visit import Route, Visit, converted

_SMALL = 400_000
_SIZES = "^(720x1280|1280x720)$"  # One price must cover each second.


class _Asked(Struct):
    prompt: Annotated[str, Meta(min_length=1, max_length=32_000)]
    model: str = DEFAULT
    seconds: Annotated[int, Meta(ge=1, le=60)] = 4
    size: Annotated[str, Meta(pattern=_SIZES)] | None = None


class Videos:
    def __init__(self, cloud: Cloud, studio: Studio) -> None:
        self._cloud, self._database, self._studio = cloud, cloud.database, studio
        self.routes = [
            Route("POST", "/v1/videos", "key", self._begin),
            Route("GET", "/v1/videos/{id}", "key", self._status),
            Route("GET", "/v1/videos/{id}/content", "key", self._content),
        ]

    async def _begin(self, visit: Visit) -> Json:
        asked = converted(await _fields(visit), _Asked)
        maker = self._studio.named("video", asked.model)
        fields = {"model": maker.provider.model, "prompt": asked.prompt, "seconds": str(asked.seconds)}
        body, kind = as_form(fields | ({"size": asked.size} if asked.size else {}))
        async with buying.holding(visit, maker.cost(asked.seconds)) as hold:
            if not isinstance(job := (await maker.ask("/videos", body, _SMALL, kind)).json().get("id"), str):
                raise Refused(503, "The provider behind this server began no video. Nothing was charged.")
            row = await self._database.write(_keep, hold, maker.name, job, asked.seconds)
            self._cloud.meter.hand_over(hold)
        return _described(row, "queued")

    async def _status(self, visit: Visit) -> Json:
        return await self._look(await self._database.read(_own, visit.caller.account, visit.part("id")))

    async def _content(self, visit: Visit) -> web.Response:
        row = await self._database.read(_own, visit.caller.account, visit.part("id"))
        if (await self._look(row))["status"] != "completed":
            raise Refused(409, "The video is not ready. Ask after its status first.")
        maker = self._studio.named("video", row.model)
        if is_text(answer := await maker.ask(f"/videos/{quote(row.job, safe='')}/content", None, MOST_BYTES)):
            raise Refused(503, "The provider behind this server sent no video. Try again later.")
        return web.Response(body=answer.data, content_type="video/mp4")

    async def _look(self, row: Row) -> Json:
        if row.state == "completed":
            return _described(row, "completed")
        maker = self._studio.named("video", row.model)
        answer = await maker.ask(f"/videos/{quote(row.job, safe='')}", None, _SMALL)
        status = answer.json().get("status")
        if status == "completed" and row.state == "open":
            used = Used("video", maker.name, maker.cost(row.seconds, answer))
            row = await self._database.write(_end, row.id, used, self._cloud.meter.margin)
        elif status in FAILED:
            row = await self._database.write(_end, row.id, None, self._cloud.meter.margin)
        told = _described(row, "in_progress" if row.state == "open" else row.state)
        why = shorten(str(dig(answer.json(), "error", "message") or "It was not finished in time."), 300)
        return told | ({"error": {"code": "failed", "message": why}} if row.state == "failed" else {})

    async def follow_up(self) -> None:
        """For those that nobody asks after. One that has not ended within a day is not charged."""
        for row in await self._database.read(_open):
            with contextlib.suppress(Refused):
                await self._look(row)
            if now() - row.created > DAY:
                await self._database.write(_end, row.id, None, self._cloud.meter.margin)


async def _fields(visit: Visit) -> dict[str, str]:
    body, kind = await visit.body(_SMALL), visit.request.headers.get("content-type", "")
    if not kind.startswith("multipart/form-data"):
        return {name: str(value) for name, value in (await visit.json(Json)).items() if value is not None}
    message = email.message_from_bytes(
        f"Content-Type: {kind}\r\n\r\n".encode(errors="replace") + body, policy=email.policy.HTTP
    )
    parts = {
        str(one.get_param("name", header="content-disposition")): one.get_payload(decode=True)
        for one in message.iter_parts()
    }
    return {name: value.decode(errors="replace") for name, value in parts.items() if isinstance(value, bytes)}


def _described(row: Row, status: str) -> Json:
    told = {"id": row.id, "object": "video", "model": row.model, "created_at": row.created, "status": status}
    cost = {} if row.state == "open" else {"usage": {"cost": row.charged / DOLLAR}}
    return told | {"seconds": str(row.seconds), "progress": 100 * (status == "completed")} | cost


def _keep(db: Connection, hold: Hold, model: str, job: str, seconds: int) -> Row:
    holds.outlast_request(db, hold.name)
    row = {"id": hold.name, "account": hold.account, "payer": hold.payer, "model": model, "job": job}
    return db.execute(videos.insert().values(**row, seconds=seconds, created=now()).returning(videos)).one()


def _own(db: Connection, account: str, name: str) -> Row:
    if (row := db.execute(sa.select(videos).where(videos.c.id == name, videos.c.account == account)).first()) is None:
        raise Refused(404, "You have no video of that id. Check it.")
    return row


def _open(db: Connection) -> list[Row]:
    return list(db.execute(sa.select(videos).where(videos.c.state == "open")))


def _end(db: Connection, name: str, used: Used | None, margin: Decimal) -> Row:
    row = db.execute(sa.select(videos).where(videos.c.id == name).with_for_update()).one()
    if row.state != "open":
        return row
    if used:
        charge = holds.settle(db, name, row.payer, row.account, used, margin)
        record(Hold(name, row.payer, row.account), used, charge)
    else:
        holds.release(db, name)
    ended = {"state": "completed", "charged": charge} if used else {"state": "failed"}
    return db.execute(videos.update().where(videos.c.id == name).values(ended).returning(videos)).one()
