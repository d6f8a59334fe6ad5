"""JSON-RPC over a program's stdin and stdout, framed as the Language Server Protocol does it."""

import asyncio
import contextlib
import itertools
import json
import re
from collections.abc import Callable
from typing import Any

from talos._base.waiting import within
from talos._base.words import shorten, size
from talos._extend.language.starting import Child, Fault

_MAX_MESSAGE_BYTES = 30_000_000
_MAX_STRAY_LINES = 1000
_MAX_UNASKED = 20_000  # Messages since the last one of ours.
_LENGTH = re.compile(rb"content-length: *(\d{1,12})\s*$", re.IGNORECASE)
_NO_SUCH_METHOD = -32601


class Refusal(Fault):
    def __init__(self, error: Any) -> None:
        self.code = error.get("code")
        super().__init__(f"answered with an error ({shorten(str(error.get('message')))})")


class Connection:
    def __init__(self, child: Child, handle: Callable[[str, Any], Any]) -> None:
        """`handle` takes the server's notifications and requests, and raises NotImplementedError for unknown ones."""
        self._child, self._handle = child, handle
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Any] = {}
        self._unasked = self._stray = 0
        self._news = asyncio.Event()
        self.fault: str | None = None
        self._reading = asyncio.create_task(self._read())

    def notify(self, method: str, params: Any) -> None:
        self._unasked = self._stray = 0
        self._send(method=method, params=params)

    async def request(self, method: str, params: Any) -> Any:
        self._waiting[number := next(self._numbers)] = None
        self._send(id=number, method=method, params=params)
        try:
            await self.until(lambda: self._waiting[number] is not None)
            if error := self._waiting[number].get("error"):
                raise Refusal(error)
            return self._waiting[number].get("result")
        finally:
            del self._waiting[number]

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self.fault:
                raise Fault(self.fault)
            self._news.clear()
            await self._news.wait()

    def close(self, fault: str = "was stopped") -> None:
        self.fault = self.fault or fault
        self._news.set()
        self._reading.cancel()
        self._child.kill()

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._child.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        try:
            while True:
                self._take(json.loads((await self._body()).decode(errors="replace")))
                self._news.set()
                await asyncio.sleep(0)  # A flood must not hold up the session.
        except asyncio.IncompleteReadError:
            ending = "closed its output"
            with contextlib.suppress(TimeoutError):
                ending = self._child.ending(await within(self._child.wait(), 1))
            self.close(ending)
        except Fault as fault:
            self.close(str(fault))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, asyncio.LimitOverrunError):
            self.close("does not speak the Language Server Protocol")

    async def _body(self) -> bytes:
        """Lines that a wrapper script prints between messages are passed over."""
        length = None
        while (line := await self._child.output.readuntil()).strip() or length is None:
            if found := _LENGTH.search(line):
                length = int(found[1])
            elif not line.lower().startswith(b"content-type") or length is None:
                self._stray += 1
                if self._stray > _MAX_STRAY_LINES:
                    raise ValueError
        if length > _MAX_MESSAGE_BYTES:
            raise Fault(f"sent a message of more than {size(_MAX_MESSAGE_BYTES)}")
        return await self._child.output.readexactly(length)

    def _take(self, message: Any) -> None:
        self._unasked += 1
        if self._unasked > _MAX_UNASKED:
            raise Fault("sends messages without end")
        if "method" not in message:
            if message.get("id") in self._waiting:
                self._waiting[message["id"]] = message
            return
        try:
            answer = {"result": self._handle(message["method"], message.get("params"))}
        except NotImplementedError:
            answer = {"error": {"code": _NO_SUCH_METHOD, "message": "Talos does not offer this."}}
        if "id" in message:
            self._send(id=message["id"], **answer)
