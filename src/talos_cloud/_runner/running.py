"""One start of a container, from top to bottom."""

import asyncio
import os
import resource
import signal

import msgspec

from talos._base.errors import TalosError, describe
from talos._base.threads import in_thread
from talos_cloud._core.orders import NOT_ISOLATED, OUT_OF_MEMORY, Orders, Outcome
from talos_cloud._runner import disk
from talos_cloud._runner.disk import Memo
from talos_cloud._runner.reporting import Reporter
from talos_cloud._runner.server import Server


async def run(url: str, key: str) -> int:
    server, stop = Server(url, key), asyncio.Event()
    orders = msgspec.json.decode(await server.call("/orders"), type=Orders)
    if not await server.is_walled_off(orders.canary_port):
        return NOT_ISOLATED
    # Each workload has a user of its own, so this counts its processes alone, on any engine.
    resource.setrlimit(resource.RLIMIT_NPROC, (orders.processes, orders.processes))
    os.environ |= {"HOME": disk.HOME, "USER": "talos", "PATH": f"{disk.HOME}/.local/bin:/usr/local/bin:/usr/bin:/bin"}
    os.environ |= {"PIP_BREAK_SYSTEM_PACKAGES": "1"}  # pip then installs into the home folder.
    reporter = Reporter(server, orders)
    try:
        memo = await _fetch(orders, server)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        if orders.wanted.kind == "task":
            from talos_cloud._runner.task import Task

            status = await Task(orders, reporter, server, stop).run(memo)
        else:
            from talos_cloud._runner.program import Program

            status = await Program(orders, reporter, key, stop).run(memo)
    except (TalosError, OSError) as error:
        status, problem = 1, describe(error) if isinstance(error, OSError) else str(error)
        reporter.say(problem)
        if orders.wanted.kind == "task":
            await server.call("/outcome", Outcome("error", problem))
    if status == OUT_OF_MEMORY:
        reporter.say("It ran out of memory, and was killed.")
    await reporter.finish(5)
    return status


async def _fetch(orders: Orders, server: Server) -> Memo:
    memo = Memo.load()
    if memo.version != orders.version:
        if orders.wanted.repository:
            await in_thread(lambda: disk.clone(orders, server))
        else:
            archive = await server.call("/upload")
            if orders.wanted.kind == "task":
                disk.empty(disk.WORK)
            memo.names = await in_thread(lambda: disk.unpack(archive, memo.names)) if archive else []
        if orders.wanted.kind == "task":
            from talos_cloud._runner.changes import mark_base

            await in_thread(lambda: mark_base(memo))
        memo.version = orders.version
        memo.save()
    os.chdir(disk.WORK)
    return memo
