"""The three ways to a server."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from talos import __version__
from talos._base.threads import in_thread
from talos._base.words import size
from talos._extend.mcp.entry import Entry
from talos._extend.mcp.process import LONGEST_MESSAGE, Process

_CONNECT_SECONDS = 15


@contextlib.asynccontextmanager
async def over_pipes(process: Process, lost: asyncio.Event) -> AsyncIterator[Any]:
    arriving, read = anyio.create_memory_object_stream[SessionMessage | Exception]()
    write, leaving = anyio.create_memory_object_stream[SessionMessage]()

    async def receive() -> None:
        with arriving, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for line in process.lines():
                if message := _parse(line):
                    await arriving.send(SessionMessage(message))
                await asyncio.sleep(0)  # A flood of lines must not keep the loop.
        lost.set()

    async def send() -> None:
        async for one in leaving:
            process.write(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def watch() -> None:
        """A child of the server may keep the pipes open."""
        await process.exited.wait()
        await process.ending()
        arriving.close()
        lost.set()

    tasks = [asyncio.create_task(work()) for work in (receive, send, watch)]
    try:
        with read, write:
            yield read, write
    finally:
        for task in tasks:
            task.cancel()
        leaving.close()


def _parse(line: bytes) -> types.JSONRPCMessage | None:
    """Many servers print other things too. Text that was cut inside a character is mended."""
    with contextlib.suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    with contextlib.suppress(ValueError, RecursionError):
        mended = json.dumps(json.loads(line.decode("utf-8-sig", "replace")), ensure_ascii=False).encode(
            errors="replace"
        )
        return types.jsonrpc_message_adapter.validate_json(mended, by_name=False)
    return None


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        left = LONGEST_MESSAGE
        async for piece in self._stream:
            if (left := left - len(piece)) < 0:
                raise httpx2.ReadError(f"it sent a message of more than {size(LONGEST_MESSAGE)}")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


class Web:
    """Remembers what the SDK's errors leave out."""

    def __init__(self, entry: Entry, auth: httpx2.Auth | None) -> None:
        self._entry, self._auth = entry, auth
        self.refusal = 0  # The status of the last POST, if it failed.
        self.forgotten = False  # The server no longer knows this session.

    @contextlib.asynccontextmanager
    async def open(self, old: bool) -> AsyncIterator[Any]:
        client, url = await in_thread(self._client), self._entry.url  # Loading certificates takes a while.
        if old:
            factory: Any = lambda **_: client  # noqa: E731
            async with sse_client(url, httpx_client_factory=factory, max_sse_event_size=LONGEST_MESSAGE) as streams:
                yield streams
        else:
            how: Any = {
                "http_client": client,
                "max_sse_event_size": LONGEST_MESSAGE,
                "keep_open_on_network_error": True,
            }
            async with client, streamable_http_client(url, **how) as streams:
                yield streams

    def _client(self) -> httpx2.AsyncClient:
        headers = httpx2.Headers({"user-agent": f"talos/{__version__}"})
        headers.update(self._entry.headers)
        return httpx2.AsyncClient(
            headers=headers,
            auth=self._auth,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            event_hooks={"response": [self._note]},
        )

    async def _note(self, response: httpx2.Response) -> None:
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            response.stream = _Limited(response.stream)  # The SDK limits only events.
        if response.request.method == "POST":
            self.refusal = response.status_code * response.is_error
            self.forgotten |= self.refusal in (400, 404) and "mcp-session-id" in response.request.headers
