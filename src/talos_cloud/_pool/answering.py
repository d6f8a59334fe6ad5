"""Writes a reply as Chat Completions, whole or as a stream."""

import asyncio
import time

from aiohttp import web

from talos._base import jsonl
from talos._protocol.events import Delta
from talos._protocol.messages import Json, Reply, Usage
from talos_cloud._core.clock import now
from talos_cloud._core.database import new_id
from talos_cloud._core.money import DOLLAR, usd
from talos_cloud._core.refusal import Refused
from talos_cloud._pool.asked import Asked
from talos_cloud._web.visit import Visit, as_json

_FIELDS = {"text": "content", "reasoning": "reasoning_content"}
_QUIET_SECONDS = 15  # Proxies close a connection that says nothing for long.
_WRITING_SECONDS = 60
_LOOKING_SECONDS = 0.25


def usage_of(usage: Usage, charge: int) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
        "cost": charge / DOLLAR,
    }


class Answer:
    """The status waits for the first word, so that an early failure can still have its own."""

    def __init__(self, visit: Visit, asked: Asked) -> None:
        self._visit, self._asked = visit, asked
        kind = "chat.completion.chunk" if asked.stream else "chat.completion"
        self._head: Json = {"id": new_id("chatcmpl"), "object": kind, "created": now(), "model": asked.model}
        self._stream = web.StreamResponse(headers={"content-type": "text/event-stream", "x-accel-buffering": "no"})
        self._waiting: list[bytes] = []
        self._role: Json = {"role": "assistant"}
        self._news = asyncio.Event()
        self._wrote_at = time.monotonic()

    def show(self, delta: Delta) -> None:
        if self._asked.stream:
            self._add({_FIELDS[delta.kind]: delta.text})
            self._news.set()

    async def follow(self, work: asyncio.Task[Reply]) -> None:
        """Until the work ends. Raises ConnectionError if the caller leaves first."""
        work.add_done_callback(lambda _: self._news.set())
        while not work.done():
            if self._visit.hung_up:
                raise ConnectionResetError
            alarm = asyncio.get_running_loop().call_later(_LOOKING_SECONDS, self._news.set)
            await self._news.wait()
            self._news.clear()
            alarm.cancel()
            if self._asked.stream and time.monotonic() - self._wrote_at > _QUIET_SECONDS:
                self._waiting.append(b": working\n\n")
            if self._waiting:
                await self._flush()

    async def finish(self, reply: Reply, sealed: Json, usage: Usage, charge: int) -> web.StreamResponse:
        calls = [
            {"id": one.id or new_id("call"), "type": "function"}
            | {"function": {"name": one.name, "arguments": one.arguments or "{}"}}
            for one in reply.calls
        ]
        reasons = {"length": "length", "refusal": "content_filter"}
        reason, counted = reasons.get(reply.stop, "tool_calls" if calls else "stop"), usage_of(usage, charge)
        message: Json = {"reasoning_details": [sealed]} if reply.native else {}
        if not self._asked.stream:
            message |= {"role": "assistant", "content": reply.text or (None if calls else "")}
            message |= {"tool_calls": calls} if calls else {}
            message |= {"reasoning_content": reply.reasoning} if reply.reasoning else {}
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return as_json(self._head | {"choices": [choice], "usage": counted}, headers={"x-cost-usd": usd(charge)})
        if calls:
            message["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
        if message:
            self._add(message)
        # A client that has not asked for a chunk of usage may not expect one without a choice.
        apart = self._asked.stream_options and self._asked.stream_options.include_usage
        self._add({}, reason, {} if apart else {"usage": counted})
        if apart:
            self._event(self._head | {"choices": [], "usage": counted})
        self._waiting.append(b"data: [DONE]\n\n")
        await self._flush()
        return self._stream

    async def fail(self, refusal: Refused, usage: Json | None) -> web.StreamResponse:
        if not self._stream.prepared and not self._waiting:
            raise refusal
        self._event(refusal.body() | ({"usage": usage} if usage else {}))
        await self._flush()
        return self._stream

    def _add(self, delta: Json, reason: str | None = None, more: Json | None = None) -> None:
        choice, self._role = {"index": 0, "delta": self._role | delta, "finish_reason": reason}, {}
        self._event({**self._head, "choices": [choice], **(more or {})})

    def _event(self, value: Json) -> None:
        self._waiting.append(b"data: %s\n\n" % jsonl.wire(value))

    async def _flush(self) -> None:
        data, self._waiting, self._wrote_at = b"".join(self._waiting), [], time.monotonic()
        try:
            async with asyncio.timeout(_WRITING_SECONDS):
                if not self._stream.prepared:
                    await self._stream.prepare(self._visit.request)
                await self._stream.write(data)
        except TimeoutError:
            if transport := self._visit.request.transport:
                transport.abort()
            raise ConnectionResetError from None
