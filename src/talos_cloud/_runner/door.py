"""The container's one open port. It joins the server to the app, or to the task's session."""

import asyncio
import contextlib
import hashlib
import hmac
import re
from collections.abc import Awaitable, Callable

from talos._base.streams import Pair, splice
from talos._base.waiting import within
from talos_cloud._core.orders import DOOR_HEADER, DOOR_PORT, door_token

_TOKEN = re.compile(rb"\r\n%s: (\w+)\r\n" % DOOR_HEADER.encode(), re.I)


async def open_door(key: str, purpose: str, connect: Callable[[], Awaitable[Pair]]) -> asyncio.Server:
    token = door_token(hashlib.sha256(key.encode()).hexdigest(), purpose).encode()

    async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ended = (OSError, TimeoutError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            head = await within(reader.readuntil(b"\r\n\r\n"), 10)
            if (shown := _TOKEN.search(head)) and hmac.compare_digest(shown[1], token):
                inner = await connect()
                if purpose == "app":
                    inner[1].write(_TOKEN.sub(b"\r\n", head))
                await splice((reader, writer), inner)

    return await asyncio.start_server(admit, "0.0.0.0", DOOR_PORT, limit=1 << 17, backlog=512)
