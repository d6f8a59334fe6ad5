"""One replica, from its start to a graceful end."""

import asyncio
import contextlib
import gc
import os
import resource
import signal
import socket
import sys
from typing import Any

from aiohttp import web

from talos._base.errors import TalosError, describe
from talos._base.locks import try_lock
from talos_cloud._core.config import Config
from talos_cloud._core.database import Database
from talos_cloud._core.log import log, log_failure, take_over_logging
from talos_cloud._core.metrics import UPKEEP_FAULTS
from talos_cloud._hosting.apps import LONGEST_LINE
from talos_cloud._server.parts import Job, Parts
from talos_cloud._web.cloud import Cloud

_BACKLOG = 1024
_IP_FREEBIND = 15


async def serve(config: Config, database: Database, host: str, port: int) -> None:
    take_over_logging()
    _allow_many_connections()
    with contextlib.ExitStack() as stack:
        if database.file:
            stack.callback(os.close, _only_server(database.file))
        listener = stack.enter_context(_listen(host, port))
        shown = "127.0.0.1" if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        cloud = Cloud(config, database, local := f"http://{shown}:{listener.getsockname()[1]}")
        parts = Parts(cloud)
        await cloud.meter.sweep(alone=bool(database.file))
        await cloud.meter.report_alive()
        runners = await _runners(parts, listener, host, stack)
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        jobs = [asyncio.create_task(_repeat(job)) for job in parts.jobs]
        gc.freeze()  # A full collection over all that is loaded would hold a stream up.
        for site in (sites := [web.SockSite(runner, one, backlog=_BACKLOG) for one, runner in runners.items()]):
            await site.start()
        log("listening", address=local, public=cloud.address, replica=cloud.meter.replica)
        await stop.wait()
        for site in sites:
            await site.stop()
        await _drain(parts, config.values.shutdown_seconds)
        for job in jobs:
            job.cancel()
        await asyncio.wait(jobs)
        await asyncio.gather(*(runner.cleanup() for runner in runners.values()))
        await parts.close()
        await cloud.meter.leave()
        log("stopped")


async def _runners(
    parts: Parts, listener: socket.socket, host: str, stack: contextlib.ExitStack
) -> dict[socket.socket, web.BaseRunner]:
    """Containers and the visitors of apps have ports of their own, so that neither can reach the dashboard."""
    how: dict[str, Any] = {"access_log": None, "auto_decompress": False}
    runners: dict[socket.socket, web.BaseRunner] = {
        listener: web.AppRunner(parts.application(), shutdown_timeout=1, **how)
    }
    if parts.host and parts.apps:
        wish, inner_host = parts.host.hosting, parts.host.engine.inner_host
        inner = stack.enter_context(_listen(inner_host, wish.inner_port, before_it_exists=True))
        runners[inner] = web.AppRunner(parts.application(inner=True), shutdown_timeout=1, **how)
        canary = stack.enter_context(_listen(inner_host, wish.canary_port, before_it_exists=True))
        runners[canary] = web.AppRunner(web.Application(), shutdown_timeout=0.1, **how)
        if wish.apps_url:
            apps = stack.enter_context(_listen(host, wish.apps_port))
            proxy = web.Server(parts.apps.handle, max_line_size=LONGEST_LINE, max_field_size=LONGEST_LINE, **how)
            runners[apps] = web.ServerRunner(proxy, shutdown_timeout=5)
    for runner in runners.values():
        await runner.setup()
    return runners


async def _drain(parts: Parts, seconds: float) -> None:
    """What has not ended in that time is cut off, and charged for as far as it got."""
    parts.door.closing = True
    log("stopping", under_way=len(parts.door.under_way))
    if parts.door.under_way:
        _, late = await asyncio.wait(parts.door.under_way, timeout=seconds)
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)


async def _repeat(job: Job) -> None:
    while True:
        try:
            await job.work()
        except Exception as error:
            UPKEEP_FAULTS.labels(job.name).inc()
            log_failure("upkeep failed", error, job=job.name)
        await asyncio.sleep(job.seconds)


def _only_server(database_file: str) -> int:
    descriptor = os.open(f"{database_file}.lock", os.O_CREAT | os.O_RDWR, 0o600)
    if not try_lock(descriptor, 1):
        os.close(descriptor)
        raise TalosError(f"Another talos-cloud serves {database_file}. Stop it, or use PostgreSQL for several.")
    return descriptor


def _listen(host: str, port: int, before_it_exists: bool = False) -> socket.socket:
    """The containers' bridge is there only while one of them runs."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if before_it_exists and sys.platform == "linux":
            listener.setsockopt(socket.SOL_IP, _IP_FREEBIND, 1)
        listener.bind((host, port))
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        raise TalosError(f"Cannot listen on {host}:{port} ({describe(error)}). Choose another host or port.") from None
    return listener


def _allow_many_connections() -> None:
    """Each stream takes two, and the usual limit is 1,024."""
    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, 65_536 if most < 0 else min(most, 65_536)), most))
