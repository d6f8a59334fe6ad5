"""What the wire formats share."""

import base64
import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import msgspec

from talos._base import jsonl
from talos._gateways import faults
from talos._gateways.gateways import Gateway
from talos._gateways.listing import Facts
from talos._gateways.wires.framing import Events, Lines
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Message, Picture, Reply, Stop, ToolMessage, Usage, UserMessage
from talos._protocol.model import Request

Inputs = Sequence[UserMessage | ToolMessage]
_ANY_JSON = jsonl.Reader[Json](Json)
_FITS_EVERYWHERE = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
_MOST_TOKENS = 10**12


class Encoder:
    """Encodes each message once, since a history only grows."""

    path: ClassVar[str]
    history_key: ClassVar[str] = "messages"
    optional: ClassVar[tuple[str, ...]] = ()  # Fields that can be left out if a server turns them down.

    def __init__(self, gateway: Gateway, model: str, facts: Facts) -> None:
        self.gateway, self.model, self.facts = gateway, model, facts
        self.origin = f"{gateway.name}/{model}"
        self.dropped: set[str] = set()
        self.extra: Json = {}  # Further fields. A table is merged into the one that is there.
        self._ids: dict[str, str] = {}  # For those of another provider that this one might refuse.
        self._known: list[Message] = []
        self._encoded: list[bytes] = []

    def fields(self, request: Request) -> Json:
        """The whole request but its history."""
        raise NotImplementedError

    def opening(self, request: Request) -> list[Json]:
        return []

    def reply(self, reply: Reply) -> list[Json]:
        raise NotImplementedError

    def inputs(self, messages: Inputs, request: Request) -> list[Json]:
        """All that stands between two replies."""
        raise NotImplementedError

    def body(self, request: Request) -> bytes:
        messages = list(request.messages)
        known, encoded = self._known, self._encoded
        if messages[: len(known)] != known:
            known, encoded = [], []
        if not request.aside:
            self._known, self._encoded = known, encoded
        waiting: list[UserMessage | ToolMessage] = []
        for message in messages[len(known) :]:
            if isinstance(message, Reply):
                encoded.extend(map(jsonl.wire, self.inputs(waiting, request)))
                self._fit_ids(message)
                encoded.extend(map(jsonl.wire, self.reply(message)))
                known.extend([*waiting, message])
                waiting = []
            else:
                waiting.append(message)
        # What follows the last reply may still grow, so it is not kept.
        parts = [*map(jsonl.wire, self.opening(request)), *encoded, *map(jsonl.wire, self.inputs(waiting, request))]
        return jsonl.wire({**self._fields_sent(request), self.history_key: msgspec.Raw(b"[%s]" % b",".join(parts))})

    def drop(self, complaint: str, request: Request) -> str | None:
        """Leaves out from now on an optional field that the server complains of, and returns its name."""
        sent = self._fields_sent(request)
        for name in self.optional:
            outer, _, inner = name.partition(".")
            present = outer in sent and (not inner or inner in sent[outer])
            if present and re.search(rf"\b{inner or outer}(ing)?\b", complaint):
                self.dropped.add(name)
                return name
        return None

    def forget(self) -> None:
        self._known, self._encoded = [], []

    def _fields_sent(self, request: Request) -> Json:
        fields = self.fields(request)
        for name, value in self.extra.items():
            fields[name] = fields.get(name, {}) | value if isinstance(value, dict) else value
        for name in self.dropped:
            outer, _, inner = name.partition(".")
            if inner and outer in fields:
                fields[outer] = {key: value for key, value in fields[outer].items() if key != inner}
            if not inner or not fields.get(outer):
                fields.pop(outer, None)
        return fields

    def effort(self, request: Request) -> Json:
        return self.gateway.kind.efforts.get(request.effort, {})

    def native(self, reply: Reply, shape: type) -> Any:
        """The provider's own parts, if this is where they came from."""
        return reply.native if reply.origin == self.origin and isinstance(reply.native, shape) else None

    def call_id(self, call: Call) -> str:
        return self._ids.get(call.id, call.id)

    def _fit_ids(self, reply: Reply) -> None:
        for call in reply.calls:
            if reply.origin == self.origin or _FITS_EVERYWHERE.fullmatch(call.id):
                self._ids.pop(call.id, None)
            else:
                self._ids[call.id] = f"call_{hashlib.sha256(call.id.encode(errors='replace')).hexdigest()[:24]}"

    def pictures(self, message: ToolMessage | UserMessage, request: Request) -> tuple[list[tuple[Picture, str]], str]:
        """Each picture in base64, and the result's text with a word on any that is left out."""
        if message.pictures and self.facts.pictures is False:
            return [], f"{message.content}\n[The picture was left out: this model cannot see pictures.]"
        found = [(one, data) for one in message.pictures if (data := request.picture_bytes(one.blob)) is not None]
        lost = "\n[The picture is no longer stored.]" * (len(found) < len(message.pictures))
        return [(one, base64.b64encode(data).decode()) for one, data in found], message.content + lost


def arguments(call: Call) -> msgspec.Raw:
    """For a format that wants them as an object. The history has made sure that they are one."""
    return msgspec.Raw(call.arguments.encode())


def data_url(picture: Picture, encoded: str) -> str:
    return f"data:{picture.media_type};base64,{encoded}"


class Decoder:
    """Gathers one reply."""

    framing: ClassVar[type[Events] | type[Lines]] = Events

    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        self.gateway, self._show = gateway, show
        self._said: dict[str, list[str]] = {"text": [], "reasoning": []}
        self.done = False
        self.call_characters = 0  # Of the calls' arguments so far.
        self.usage: Usage | None = None
        self.cost: float | None = None  # The provider's own figure.

    def feed(self, event: bytes) -> None:
        if event == b"[DONE]":
            self.done = True
            return
        try:
            self.take(event)
        except _MISSHAPEN:
            raise faults.garbled(self.gateway, event) from None

    def take(self, event: bytes) -> None:
        raise NotImplementedError

    def reply(self) -> Reply:
        """Raises ModelError if the reply is not whole."""
        try:
            return self.gathered()
        except _MISSHAPEN:
            raise faults.garbled(self.gateway, b"") from None

    def gathered(self) -> Reply:
        raise NotImplementedError

    def say(self, kind: Literal["text", "reasoning"], text: str) -> None:
        if text:
            self._said[kind].append(text + "")  # Fails now, and not later, for what is not text.
            self._show(Delta(kind, text))

    def said(self, kind: Literal["text", "reasoning"]) -> str:
        return jsonl.whole_characters("".join(self._said[kind]))

    def finished(self, calls: Sequence[Call], stop: Stop, native: Any = None) -> Reply:
        whole = tuple(Call(*map(jsonl.whole_characters, (call.id, call.name, call.arguments))) for call in calls)
        return Reply(self.said("text"), whole, self.said("reasoning"), stop, native=native)


def parse(event: bytes) -> Json:
    return _ANY_JSON.read(event)


def tokens(usage: Json, *path: str) -> int:
    value: Any = usage
    for key in path:
        value = (value or {}).get(key)
    return min(max(0, int(value or 0)), _MOST_TOKENS)  # A reply is not thrown away for its count.
