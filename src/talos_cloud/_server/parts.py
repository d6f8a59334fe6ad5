"""All of the server's routes, and the work that it does in between."""

import functools
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web

from talos._base.threads import in_thread
from talos_cloud._accounts import keys, plans
from talos_cloud._api import credit, health, oauth, team
from talos_cloud._core.refusal import Refused
from talos_cloud._hosting.apps import Apps
from talos_cloud._hosting.git import Git
from talos_cloud._hosting.host import Host
from talos_cloud._hosting.runners import Runners
from talos_cloud._hosting.users import Users
from talos_cloud._pool.chat import Chat
from talos_cloud._pool.media import Media
from talos_cloud._pool.search import Search
from talos_cloud._pool.studio import Studio
from talos_cloud._pool.upstreams import Upstreams
from talos_cloud._pool.video import Videos
from talos_cloud._site import forms, pages, usage
from talos_cloud._site.signing_in import SigningIn
from talos_cloud._web.cloud import Cloud
from talos_cloud._web.door import Door
from talos_cloud._web.visit import Route, Visit

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class Job(NamedTuple):
    """Every replica starts each one, so each is safe to do twice at once."""

    name: str
    seconds: float
    work: Callable[[], Awaitable[object]]


class Parts:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud, values = cloud, cloud.values
        self.door = Door(cloud, pages.refusal_page)
        self.upstreams, search, studio = Upstreams(cloud.config), Search(cloud.config), Studio(cloud.config)
        videos = Videos(cloud, studio)
        pool = [*Chat(self.upstreams).routes, *search.routes, *Media(studio, search.price).routes]
        self.host = Host(cloud, values.cloud) if values.cloud else None
        self.apps = Apps(self.host, cloud.database) if self.host else None
        self.inner_routes = [*pool, *Runners(self.host).routes, *Git(self.host).routes] if self.host else []
        self.routes = [
            *pool, *videos.routes, *Users(self.host, self._models).routes, *(self.apps.routes if self.apps else ()),
            *credit.ROUTES, *oauth.ROUTES, *team.ROUTES, *health.routes(cloud),
            *pages.ROUTES, *SigningIn(cloud).routes, *usage.ROUTES, *forms.ROUTES,
        ]  # fmt: skip
        self.jobs = [
            Job("heartbeat", values.lease_seconds / 4, cloud.meter.report_alive),
            Job("holds", min(5, values.lease_seconds / 3), cloud.meter.sweep),
            Job("prices", values.price_seconds, self.upstreams.refresh),
            Job("videos", 30, videos.follow_up),
            Job("plans", 60, self._renew_plans),
            Job("keys", 600, lambda: cloud.database.write(keys.drop_expired)),
        ]
        if self.host:
            self.jobs.append(Job("workloads", 0.01, self.host.reconciler.round))
            self.jobs.append(
                Job("storage", min(60, self.host.hosting.billing_seconds), self.host.reconciler.bill_storage)
            )
        if values.token:
            self._add_token(values.token.poll_seconds)

    def _add_token(self, seconds: float) -> None:
        from talos_cloud._api import token
        from talos_cloud._site import supply
        from talos_cloud._token.upkeep import Upkeep

        upkeep = Upkeep(self._cloud.config, self._cloud.database)
        self.routes += [*token.routes(upkeep.market), *supply.routes(upkeep.market)]
        for name in upkeep.rounds:
            self.jobs.append(Job(name, seconds, functools.partial(in_thread, functools.partial(upkeep.run, name))))

    def application(self, inner: bool = False) -> web.Application:
        app, routes = web.Application(), self.inner_routes if inner else self.routes

        async def no_route(visit: Visit) -> None:
            if methods := [one.method for one in routes if one.path == visit.request.path]:
                raise Refused(405, f"That route takes {' or '.join(methods)}.")
            raise Refused(404, f"There is no such route. The API is at {self._cloud.address}/v1.")

        for route in (*routes, Route("*", "/{other:.*}", "probe", no_route)):
            app.router.add_route(route.method, route.path, self.door.handler(route, inner))
        app.on_response_prepare.append(_add_headers)
        return app

    async def close(self) -> None:
        self.upstreams.close()
        if self.host and self.apps:
            await self.host.reconciler.close()
            await self.apps.close()

    async def _models(self) -> list[str]:
        return list(await self.upstreams.served())

    async def _renew_plans(self) -> None:
        for account in await self._cloud.database.read(plans.due):
            await self._cloud.database.write(plans.renew, self._cloud.values.plans, account)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
