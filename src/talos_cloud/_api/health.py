"""For the operator's monitors."""

import prometheus_client
from aiohttp import web

from talos._base.waiting import within
from talos._protocol.messages import Json
from talos_cloud._core.database import fact
from talos_cloud._core.refusal import Refused
from talos_cloud._web.cloud import Cloud, same
from talos_cloud._web.visit import Route, Visit


async def _alive(visit: Visit) -> Json:
    return {"status": "ok"}


async def _ready(visit: Visit) -> Json:
    try:
        await within(visit.database.read(fact, "address"), 5)
    except TimeoutError:
        raise Refused(503, "The database gave no answer in 5 s.") from None
    return {"status": "ok"}


def routes(cloud: Cloud) -> list[Route]:
    variable = cloud.values.metrics_token_env
    token = variable and cloud.config.secret(variable, "metrics_token_env")

    async def metrics(visit: Visit) -> web.Response:
        # With a public address, a caller on this machine may be a proxy.
        local = visit.request.remote in ("127.0.0.1", "::1") and "x-forwarded-for" not in visit.request.headers
        if not (same(visit.bearer, token) if token else local and not cloud.values.public_url):
            raise Refused(403, "The metrics need the token that metrics_token_env names.")
        kind = {"content-type": prometheus_client.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus_client.generate_latest(), headers=kind)

    probes = {"/healthz": _alive, "/readyz": _ready, "/metrics": metrics}
    return [Route("GET", path, "probe", answer) for path, answer in probes.items()]
