"""Joins a task's session on the server. The chat gets a socket, as it does for one on this computer."""

import asyncio
import socket
import threading

import aiohttp

from talos._base import jsonl
from talos._base.addresses import proxy_for
from talos._base.errors import TalosError
from talos._base.streams import tunnel
from talos._gateways.gateways import Gateways
from talos._gateways.hosted import Server
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.link import Told
from talos._tools.cloud.client import Client, path_of, told_of


def reach_task(home: Home, name: str) -> tuple[socket.socket | None, str]:
    """A connection to its session, or else how it ended."""
    client = Client(Gateways(home, Settings.load(home)))
    task = asyncio.run(client.one(name))
    if task.state in ("stopping", "done", "failed", "stopped"):
        return None, f"{told_of(task)}\n\nTo go on with it: talos cloud start {task.id}"
    ours, theirs = socket.socketpair()
    threading.Thread(target=lambda: asyncio.run(_relay(client.server, task.id, theirs)), daemon=True).start()
    return ours, ""


async def _relay(server: Server, task: str, connection: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    url, headers = server.gateway.url(path_of(task, "session")), {"authorization": f"Bearer {server.key}"}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=20)) as session,
            session.ws_connect(url, headers=headers, proxy=proxy_for(url), heartbeat=30) as websocket,
        ):
            await tunnel((reader, writer), websocket)
    except (aiohttp.ClientError, OSError, TalosError):
        writer.write(jsonl.line(Told(f"The task cannot be joined just now. See: talos cloud show {task}", failure=1)))
        writer.close()
        await asyncio.sleep(0.1)
