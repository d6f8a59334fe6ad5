"""One request, as a route sees it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web

from talos._base import jsonl
from talos._base.words import shorten, size
from talos_cloud._accounts.keys import Caller
from talos_cloud._core.database import storable
from talos_cloud._core.refusal import Refused
from talos_cloud._web.cloud import Cloud

T = TypeVar("T")
# "probe" is for machines that call often and prove themselves otherwise. "guest" and "person" get pages.
Who = Literal["probe", "anyone", "guest", "key", "person", "runner"]
SMALL_BODY = 100_000
_READING_SECONDS = 120


class Visit:
    def __init__(self, cloud: Cloud, request: web.Request) -> None:
        self.cloud, self.request, self.database = cloud, request, cloud.database
        self.known: Caller | None = None
        self._body: bytes | None = None

    @property
    def caller(self) -> Caller:
        assert self.known, "only a route for a key or a person has a caller"
        return self.known

    @property
    def workload(self) -> str:
        assert self.caller.workload, "only a route for runners has a workload"
        return self.caller.workload

    @property
    def bearer(self) -> str:
        scheme, _, token = self.request.headers.get("authorization", "").strip().partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    @property
    def hung_up(self) -> bool:
        return self.request.transport is None or self.request.transport.is_closing()

    @property
    def form_token(self) -> str:
        """Only a page that was served to this browser has it."""
        return self.cloud.sign("form", self.caller.key)

    def _cookie_name(self, name: str) -> str:
        """With the prefix, no neighbouring host can set it."""
        return f"__Host-{name}" if self.cloud.address.startswith("https:") else name

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: web.StreamResponse, name: str, value: str, seconds: int) -> None:
        secure = self.cloud.address.startswith("https:")
        response.set_cookie(
            self._cookie_name(name), value, max_age=seconds, httponly=True, samesite="Lax", secure=secure
        )

    def part(self, name: str) -> str:
        """Of the path."""
        return storable(self.request.match_info[name])

    async def body(self, most: int = SMALL_BODY) -> bytes:
        if self._body is None:
            self._body = b"".join([piece async for piece in self._pieces(most)])
        return self._body

    async def _pieces(self, most: int) -> AsyncIterator[bytes]:
        too_large = Refused(413, f"The request is over the limit of {size(most)}. Send less.")
        if (self.request.content_length or 0) > most:
            raise too_large
        total, deadline = 0, asyncio.get_running_loop().time() + _READING_SECONDS + most / 100_000
        while True:
            try:
                async with asyncio.timeout_at(deadline):
                    piece = await self.request.content.readany()
            except (TimeoutError, ConnectionError, web.RequestPayloadError):
                raise Refused(400, "The request's body did not arrive whole. Send it again.") from None
            if not piece:
                return
            if (total := total + len(piece)) > most:
                raise too_large
            yield piece

    async def json(self, shape: type[T], most: int = SMALL_BODY) -> T:
        try:
            return jsonl.Reader[T](shape).read(await self.body(most))
        except msgspec.ValidationError as error:
            raise _wrong(error) from None
        except ValueError:
            raise Refused(400, "The request's body is not JSON. Send a JSON object.") from None

    async def form(self, shape: type[T]) -> T:
        return converted(dict(parse_qsl((await self.body()).decode(errors="replace"))), shape)

    def query(self, shape: type[T]) -> T:
        return converted({name: value for name, value in self.request.query.items() if value}, shape)


class Route(NamedTuple):
    method: str
    path: str
    who: Who
    answer: Callable[[Visit], Awaitable[Any]]  # A response, or a value to send as JSON.


def converted(fields: Mapping[str, str], shape: type[T]) -> T:
    try:
        return msgspec.convert({name: storable(value) for name, value in fields.items()}, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _wrong(error) from None


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(body=jsonl.wire(value), status=status, headers=headers, content_type="application/json")


def _wrong(error: msgspec.ValidationError) -> Refused:
    return Refused(400, f"The request is not valid: {shorten(str(error), 300)}. Correct it.")
