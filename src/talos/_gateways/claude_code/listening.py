"""Gathers one reply from what the program prints."""

import time
from collections.abc import Callable

from msgspec.structs import astuple, replace

from talos._base import jsonl
from talos._base.jsonl import dig
from talos._base.words import shorten
from talos._gateways import faults
from talos._gateways.claude_code import USAGE_PAGE
from talos._gateways.wires.base import tokens
from talos._gateways.wires.messages import Decoder
from talos._protocol.events import Delta
from talos._protocol.messages import Json, Reply, Usage
from talos._protocol.model import ModelError


class BrokenOff(ModelError):
    """The program would go on from half a reply, which the journal does not have."""


class Listener:
    def __init__(self, gateway: str, show: Callable[[Delta], None], say: Callable[[str], object]) -> None:
        self._gateway, self._show, self._say = gateway, show, say
        self._decoder: Decoder | None = None
        self._reply = Reply()  # The program may ask the model to go on, so there can be several parts.
        self.earlier = Usage()  # Of the parts and attempts before the newest.
        self.usage = Usage()
        self._fault = ""
        self.model = ""  # Its full name.
        self.limit: Json = {}
        self.totals: Json = {}  # For each model, since the program started. They come when a turn ends.

    @property
    def text(self) -> str:
        return self._reply.text + (self._decoder.said("text") if self._decoder else "")

    def take(self, message: Json) -> Reply | None:
        """Returns the reply once it has calls to make, or ends the turn."""
        match message:
            case {"type": "stream_event", "event": event}:
                self._stream(event)
                return self._reply if self._reply.calls else None
            case {"type": "assistant", "error": str(fault)}:
                self._fault = fault
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self.limit = limit
            case {"type": "system", "subtype": "api_retry"}:
                cause = shorten(str(message.get("error_status") or "no whole answer"))
                self._say(f"The claude program's request failed ({cause}), and it is trying again.")
            case {"type": "system", "subtype": "compact_boundary"}:
                self._say("The claude program compacted its copy of the conversation.")
            case {"type": "result"}:
                self.totals = message.get("modelUsage") or {}
                if message.get("is_error") and self._reply.stop == "end":
                    raise self._error(message)
                if self._decoder or not self.model:
                    raise faults.cut_short(self._gateway)
                return self._reply
        return None

    def void(self) -> None:
        """Takes back what was shown."""
        if self.text or (self._decoder and self._decoder.said("reasoning")):
            self._show(Delta("restart"))

    def unseen(self, counted: Usage) -> Usage:
        """What the program has used beyond the replies that it streamed."""
        names = ("inputTokens", "cacheReadInputTokens", "outputTokens", "cacheCreationInputTokens")
        fresh, read, output, written = (sum(tokens(one, name) for one in self.totals.values()) for name in names)
        total = (fresh + read + written, read, output, written)
        return Usage(*(max(0, whole - seen) for whole, seen in zip(total, astuple(counted), strict=True)))

    def _stream(self, event: Json) -> None:
        if event["type"] == "message_start":
            if self._decoder:  # The attempt before this one broke off.
                self.void()
                self._reply = Reply()
            self.earlier, self.usage = self.earlier + self.usage, Usage()
            self._decoder = Decoder(self._gateway, self._show)
            self.model = str(dig(event, "message", "model"))
        if not self._decoder:
            return
        # The program closes a stream that broke off with a stop of its own, but gives no reason for it.
        if event["type"] == "message_stop" and not self._decoder.has_stopped:
            raise BrokenOff(str(faults.cut_short(self._gateway)), "passing")
        self._decoder.feed(jsonl.wire(event))
        self.usage = self._decoder.usage or Usage()
        if self._decoder.done:
            part = self._decoder.reply()
            self._reply = replace(part, text=self.text, reasoning=self._reply.reasoning + part.reasoning, native=None)
            self._decoder = None

    def _error(self, result: Json) -> ModelError:
        words = str(result.get("result") or " ".join(map(str, result.get("errors") or ())) or result.get("subtype"))
        said = shorten(words, 200).rstrip(".")
        if self._fault == "authentication_failed":
            return ModelError(f"The claude program is not signed in ({said}). Run `claude auth login`.", "key")
        if self._fault == "rate_limit" and self.limit.get("status") == "rejected":
            until = f" until {when}" if (when := reset_time(self.limit)) else ""
            problem = f"The Claude plan has reached its usage limit{until} ({USAGE_PAGE}). Go on later."
            return ModelError(problem, "spent")
        usual = {"billing_error": 402, "rate_limit": 429, "invalid_request": 400}.get(self._fault)
        if status := result.get("api_error_status") or usual:
            return faults.from_response(self._gateway, int(status), {}, jsonl.wire({"message": words}))
        return ModelError(f"The claude program failed: {said}. Try again later.", "passing")


def reset_time(limit: Json) -> str:
    at = limit.get("resetsAt")
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) if isinstance(at, int) and 0 < at < 1e10 else ""
