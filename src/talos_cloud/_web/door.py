"""Every request passes here: who it is from, its limits, its errors and its line in the log."""

import asyncio
import contextlib
import ipaddress
import time
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from msgspec import Struct
from sqlalchemy.exc import SQLAlchemyError

from talos_cloud._accounts import keys
from talos_cloud._core.log import log, log_failure
from talos_cloud._core.metrics import OPEN, REQUESTS, SECONDS
from talos_cloud._core.refusal import Refused
from talos_cloud._web.cloud import Cloud, same
from talos_cloud._web.limits import AtOnce, Rate
from talos_cloud._web.visit import Route, Visit, as_json

SESSION_COOKIE = "talos"
_HUNG_UP = 499


class _Form(Struct):
    token: str = ""


class Door:
    def __init__(self, cloud: Cloud, refusal_page: Callable[[Visit, Refused], web.Response]) -> None:
        self._cloud, self._refusal_page = cloud, refusal_page
        limits = cloud.values.limits
        self._accounts, self._strangers = Rate(limits.requests_a_minute), Rate(limits.strangers_a_minute)
        self._at_once = AtOnce(limits.at_once)
        self.under_way: set[asyncio.Task[Any]] = set()
        self.closing = False

    def handler(self, route: Route, inner: bool) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        """Containers reach the `inner` port, which takes their keys and no others. Those work nowhere else."""
        kinds = {"guest": "browser", "person": "browser", "runner": "runner" * inner}
        kind = kinds.get(route.who, "task" if inner else "api")

        async def handle(request: web.Request) -> web.StreamResponse:
            visit, began, status = Visit(self._cloud, request), time.monotonic(), _HUNG_UP
            self.under_way.add(task := asyncio.ensure_future(self._answer(route, kind, visit)))
            try:
                with OPEN.track_inprogress():
                    status = (response := await task).status
                return response
            finally:
                self.under_way.discard(task)
                seconds, name = time.monotonic() - began, f"{route.method} {route.path}"
                REQUESTS.labels(name, status).inc()
                SECONDS.labels(name).observe(seconds)
                # The route's pattern is logged, since a path may hold a secret.
                if route.who not in ("probe", "runner") or status != 200:
                    account = visit.known and visit.known.account
                    log("request", route=name, status=status, ms=round(seconds * 1000, 1), account=account)

        return handle

    async def _answer(self, route: Route, kind: str, visit: Visit) -> web.StreamResponse:
        try:
            if self.closing and route.path != "/healthz":
                raise Refused(503, "This server is shutting down. Try again.", wait=1)
            await self._admit(route, kind, visit)
            with self._at_once.counted(_counted_as(visit.known)) if visit.known else contextlib.nullcontext():
                value = await route.answer(visit)
            return value if isinstance(value, web.StreamResponse) else as_json(value)
        except Refused as refused:
            refusal = refused
        except ConnectionError:
            return web.Response(status=_HUNG_UP)
        except SQLAlchemyError as error:
            log_failure("database failed", error)
            refusal = Refused(503, "This server cannot reach its database. Try again later.", wait=2)
        except Exception as error:
            log_failure("bug", error)
            refusal = Refused(500, "This server met a fault of its own. Try again, or tell its operator.")
        if route.who in ("guest", "person"):
            return self._refusal_page(visit, refusal)
        return as_json(refusal.body(), refusal.status, {"retry-after": str(refusal.wait)} if refusal.wait else None)

    async def _admit(self, route: Route, kind: str, visit: Visit) -> None:
        if route.who == "probe":
            return
        in_browser = route.who in ("guest", "person")
        if secret := visit.cookie(SESSION_COOKIE) if in_browser else visit.bearer:
            found = await visit.database.read(keys.caller, secret)
            visit.known = found if found and found.kind == kind else None
        if visit.known:
            self._accounts.take(_counted_as(visit.known))
        else:
            self._strangers.take(self._address(visit.request))
        if route.who in ("key", "runner") and not visit.known:
            raise Refused(401, "That API key is wrong or revoked. Run `talos login`, or make one on your usage page.")
        if route.who == "person" and not visit.known:
            raise Refused(401, "Sign in first.")
        if in_browser and visit.request.method == "POST":
            elsewhere = visit.request.headers.get("sec-fetch-site") not in (None, "same-origin", "none")
            if elsewhere or (route.who == "person" and not same((await visit.form(_Form)).token, visit.form_token)):
                raise Refused(403, "That form is old, or from another site. Load the page again.")

    def _address(self, request: web.Request) -> str:
        """Only what the operator's own proxies added is believed. One IPv6 network counts as one address."""
        hops = [*",".join(request.headers.getall("x-forwarded-for", ())).split(","), request.remote or ""]
        address = hops[max(0, len(hops) - 1 - self._cloud.values.proxies)].strip()
        try:
            parsed = ipaddress.ip_address(address)
        except ValueError:
            return request.remote or ""
        if isinstance(parsed, ipaddress.IPv6Address):
            return str(parsed.ipv4_mapped or ipaddress.ip_network((int(parsed), 64), strict=False))
        return address


def _counted_as(caller: keys.Caller) -> str:
    """A runner's reports must not use up its account's requests."""
    return caller.key if caller.kind == "runner" else caller.account
