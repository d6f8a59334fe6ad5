"""Joining two connections."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse, web

Pair = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_PIECE = 1 << 16


async def splice(first: Pair, second: Pair) -> None:
    """Until either side ends."""

    async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while piece := await reader.read(_PIECE):
            writer.write(piece)
            await writer.drain()

    with contextlib.closing(first[1]), contextlib.closing(second[1]):
        await until_one_ends(pump(first[0], second[1]), pump(second[0], first[1]))


async def tunnel(pair: Pair, socket: "web.WebSocketResponse | ClientWebSocketResponse") -> None:
    """The connection's bytes go as binary messages, until either side ends."""
    reader, writer = pair

    async def outward() -> None:
        while piece := await reader.read(_PIECE):
            await socket.send_bytes(piece)

    async def inward() -> None:
        async for message in socket:
            if isinstance(message.data, bytes):
                writer.write(message.data)
                await writer.drain()

    with contextlib.closing(writer):
        await until_one_ends(outward(), inward())
    await socket.close()


async def until_one_ends(*works: Coroutine[Any, Any, object]) -> None:
    """The others are cancelled. A connection that breaks has ended."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception) and not isinstance(outcome, OSError):
            raise outcome
