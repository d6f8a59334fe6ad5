"""Anthropic's Messages format."""

import re
from collections.abc import Callable

from talos._base import jsonl
from talos._gateways import faults
from talos._gateways.facts import ASSUMED_WINDOW
from talos._gateways.wires import base
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Reply, Stop, Usage, UserMessage
from talos._protocol.model import Request

_STOPS: dict[str, Stop] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}
_THOUGHTS = ("thinking", "redacted_thinking")
_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 30_000}
_BEFORE_ADAPTIVE = re.compile(r"claude-(3|\w+-4(-[015]\b|-\d{8}|$))")
_CACHED = {"type": "ephemeral"}


class Encoder(base.Encoder):
    path = "/v1/messages"
    optional = ("output_config.effort", "output_config", "thinking.display", "thinking", "cache_control")

    def fields(self, request: Request) -> Json:
        room = min(self.facts.max_output or 32_000, 64_000, (self.facts.window or ASSUMED_WINDOW) // 5)
        system: Json = {"type": "text", "text": request.system}
        fields: Json = {"model": self.model, "stream": True, "max_tokens": room}
        if request.system:
            fields["system"] = [system]
        if not request.aside and "cache_control" not in self.dropped:
            # One mark that other sessions share, and one that moves along with this one's history.
            system["cache_control"] = fields["cache_control"] = _CACHED
        if request.tools:
            fields["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if self.facts.adaptive or (self.facts.adaptive is None and not _BEFORE_ADAPTIVE.search(self.model)):
            return fields | {"thinking": {"type": "adaptive", "display": "summarized"}} | self.effort(request)
        if request.effort in _BUDGETS and self._may_think(request):
            budget = max(1024, min(_BUDGETS[request.effort], room // 2))
            fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
        return fields

    def _may_think(self, request: Request) -> bool:
        """An older model cannot start thinking in the middle of a turn that began without it."""
        first = None
        for message in reversed(request.messages):
            if isinstance(message, UserMessage):
                break
            first = message if isinstance(message, Reply) else first
        return first is None or self.reply(first)[0]["content"][0]["type"] in _THOUGHTS

    def reply(self, reply: Reply) -> list[Json]:
        uses = [
            {"type": "tool_use", "id": self.call_id(call), "name": call.name, "input": base.arguments(call)}
            for call in reply.calls
        ]
        blocks: list[Json] = []
        if not reply.moved and (native := self.native(reply, list)):
            waiting = iter(uses)
            blocks = [block | next(waiting) if block["type"] == "tool_use" else block for block in native]
        if all(block["type"] in _THOUGHTS for block in blocks):
            blocks += [{"type": "text", "text": reply.text}] * bool(reply.text) + uses
        return [{"role": "assistant", "content": blocks}]

    def inputs(self, messages: base.Inputs, request: Request) -> list[Json]:
        blocks: list[Json] = []
        for message in messages:
            pictures, text = self.pictures(message, request)
            sources = [{"type": "base64", "media_type": one.media_type, "data": data} for one, data in pictures]
            content: list[Json] = [
                *[{"type": "text", "text": text}] * bool(text.strip()),  # The API takes no blank text.
                *({"type": "image", "source": source} for source in sources),
            ]
            if isinstance(message, UserMessage):
                blocks += content
                continue
            result = {"type": "tool_result", "tool_use_id": self.call_id(message.call), "content": content}
            blocks.append(result | {"is_error": True} if message.failed else result)
        return [{"role": "user", "content": blocks}] if blocks else []


class Decoder(base.Decoder):
    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        super().__init__(gateway, show)
        self._blocks: dict[int, Json] = {}
        self._parts: dict[int, dict[str, list[str]]] = {}
        self._usage: Json = {}
        self._stop: str | None = None

    @property
    def has_stopped(self) -> bool:
        return self._stop is not None

    def take(self, event: bytes) -> None:
        data = base.parse(event)
        match data.get("type"):
            case "content_block_delta":
                self._add(data["index"], data["delta"])
            case "content_block_start":
                self._start(data["index"], data["content_block"])
            case "message_start":
                self._count(data["message"].get("usage"))
            case "message_delta":
                self._stop = data["delta"].get("stop_reason") or self._stop
                self._count(data.get("usage"))
            case "message_stop":
                self.done, self._stop = True, self._stop or "end_turn"
            case "error" | None if "error" in data:
                raise faults.from_stream(self.gateway, data["error"])

    def _start(self, index: int, block: Json) -> None:
        self._blocks[index], self._parts[index] = block, {}
        if block["type"] == "text":
            self.say("text", block.get("text", ""))
        elif block["type"] == "thinking":
            self.say("reasoning", "\n\n" * bool(self.said("reasoning")) + block.get("thinking", ""))

    def _add(self, index: int, delta: Json) -> None:
        for field in ("text", "thinking", "signature", "partial_json"):
            if field in delta:
                self._parts[index].setdefault(field, []).append(delta[field] + "")
        self.call_characters += len(delta.get("partial_json", ""))
        self.say("text", delta.get("text", ""))
        self.say("reasoning", delta.get("thinking", ""))

    def _count(self, usage: Json | None) -> None:
        self._usage |= {name: value for name, value in (usage or {}).items() if value is not None}
        if self._usage:
            # Here alone, the input count leaves the cache out.
            read, written = (base.tokens(self._usage, f"cache_{what}_input_tokens") for what in ("read", "creation"))
            fresh, output = base.tokens(self._usage, "input_tokens"), base.tokens(self._usage, "output_tokens")
            self.usage = Usage(fresh + read + written, read, output, written)

    def gathered(self) -> Reply:
        if self._stop is None:
            raise faults.cut_short(self.gateway)
        blocks, calls = [], []
        for index, block in self._blocks.items():
            parts = {field: "".join(pieces) for field, pieces in self._parts[index].items()}
            written = parts.pop("partial_json", "")
            block |= {field: block.get(field, "") + text for field, text in parts.items()}
            if block["type"] == "tool_use":
                given = block.pop("input", None)
                arguments = written or (jsonl.wire(given).decode() if given else "")
                calls.append(Call(str(block.get("id") or ""), str(block.get("name") or ""), arguments))
            # The API takes back neither blank text nor a thought that was cut off before its signature.
            blank = block["type"] == "text" and not block.get("text", "").strip()
            if not blank and (block["type"] != "thinking" or block.get("signature")):
                blocks.append(block)
        signed = any(block["type"] in _THOUGHTS for block in blocks)
        # A character may have come in two halves, which cannot be sent back beside a call's raw arguments.
        native = base.parse(jsonl.wire({"blocks": blocks}))["blocks"] if signed else None
        return self.finished(calls, _STOPS.get(self._stop, "end"), native)
