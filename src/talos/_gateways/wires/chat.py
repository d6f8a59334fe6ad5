"""OpenAI's Chat Completions format, as the many servers that copy it really speak it."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from talos._base import jsonl
from talos._gateways import faults
from talos._gateways.wires import base
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Reply, Stop, Usage, UserMessage
from talos._protocol.model import Request

_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}
_ECHO = "reasoning_content"
_MOST_DOLLARS = 1e9


class Encoder(base.Encoder):
    path = "/chat/completions"
    optional = ("stream_options", "reasoning_effort", "reasoning", "thinking", "chat_template_kwargs", "cache_control")
    _insists: bool | None = None
    _echoed = _omitted = False  # Whether any reply, or any reply with calls, went with and without its reasoning.

    def fields(self, request: Request) -> Json:
        fields: Json = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}}
        if request.tools:
            fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if (
            self.gateway.kind_name == "openrouter"
            and self.model.lstrip("~").startswith("anthropic/")
            and not request.aside
        ):
            fields["cache_control"] = {"type": "ephemeral"}  # Other vendors' models cache by themselves.
        return fields | self.effort(request)

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def drop(self, complaint: str, request: Request) -> str | None:
        """Some servers insist on getting reasoning back and others forbid it, so a complaint turns it round once."""
        if _ECHO in complaint and _ECHO not in self.dropped and self.gateway.config.echo_reasoning is None:
            self.dropped.add(_ECHO)
            self._insists = not self._echoed or (self._omitted and bool(re.search("missing|must|required", complaint)))
            self.forget()
            return _ECHO
        return super().drop(complaint, request)

    def reply(self, reply: Reply) -> list[Json]:
        native = self.native(reply, dict) or {}
        message: Json = {"role": "assistant", "content": reply.text}
        insists = self._insists if _ECHO in self.dropped else self.gateway.config.echo_reasoning
        if insists or (insists is None and (self.gateway.kind.needs_reasoning or native.get("echo"))):
            message[_ECHO] = reply.reasoning if reply.origin == self.origin else ""
        self._echoed |= _ECHO in message
        self._omitted |= _ECHO not in message and bool(reply.calls)
        # Behind a router, Anthropic's signatures are as strict as at home.
        strict = "anthropic" in self.model or self.gateway.kind_name == "talos"
        if native.get("details") and not (reply.moved and strict):
            message["reasoning_details"] = native["details"]
        for index, call in enumerate(reply.calls):
            function = {"name": call.name, "arguments": call.arguments}
            encoded: Json = {"id": self.call_id(call), "type": "function", "function": function}
            if extra := native["extras"][index] if "extras" in native else self.gateway.kind.foreign_call:
                encoded["extra_content"] = extra
            message.setdefault("tool_calls", []).append(encoded)
        return [message]

    def inputs(self, messages: base.Inputs, request: Request) -> list[Json]:
        """A tool's message holds only text here, so pictures go into a user's message after the results."""
        encoded: list[Json] = []
        parts: list[Json] = []
        for message in messages:
            pictures, text = self.pictures(message, request)
            if isinstance(message, UserMessage):
                parts += [{"type": "text", "text": text}] * bool(text or not pictures)
            else:
                encoded.append({"role": "tool", "tool_call_id": self.call_id(message.call), "content": text})
            parts += [{"type": "image_url", "image_url": {"url": base.data_url(*one)}} for one in pictures]
        if parts:
            plain = all(part["type"] == "text" for part in parts)
            encoded.append({"role": "user", "content": "\n\n".join(part["text"] for part in parts) if plain else parts})
        return encoded


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None


class _CallPart(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Delta(Struct, gc=False):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[Json] | None = None
    tool_calls: list[_CallPart] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    object: Any = None
    error: Any = None


_CHUNK = jsonl.Reader[_Chunk](_Chunk)


class _OpenCall(Struct):
    index: int | None
    id: str
    name: str
    arguments: list[str]
    extra: Json | None = None


class Decoder(base.Decoder):
    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        super().__init__(gateway, show)
        self._calls: list[_OpenCall] = []
        self._native: Json = {}
        self._finish: str | None = None

    def take(self, event: bytes) -> None:
        chunk = _CHUNK.read(event)
        if chunk.object == "error":
            raise faults.from_stream(self.gateway, base.parse(event))
        if chunk.usage:
            self._count(chunk.usage)
        if error := chunk.error or (chunk.choices and chunk.choices[0].error):
            raise faults.from_stream(self.gateway, error)
        if chunk.choices:
            choice = chunk.choices[0]
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta or choice.message:
                self._take(delta)

    def _count(self, usage: Json) -> None:
        prompt = base.tokens(usage, "prompt_tokens")
        cached = base.tokens(usage, "prompt_tokens_details", "cached_tokens") or base.tokens(
            usage, "prompt_cache_hit_tokens"
        )
        # Gemini counts thinking in the total only.
        output = max(base.tokens(usage, "completion_tokens"), base.tokens(usage, "total_tokens") - prompt)
        self.usage = Usage(prompt, cached, output, base.tokens(usage, "prompt_tokens_details", "cache_write_tokens"))
        if isinstance(cost := usage.get("cost"), int | float) and cost >= 0:
            upstream = usage.get("is_byok") and (usage.get("cost_details") or {}).get("upstream_inference_cost")
            if not 0 <= (total := float(cost + (upstream or 0))) <= _MOST_DOLLARS:
                raise ValueError("no price")
            self.cost = total

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams each block of reasoning in pieces, and wants it back whole."""
        details = self._native.setdefault("details", [])
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        last = details[-1] if details else {}
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")) and not last.get("signature"):
            joined = (last.get(field) or "") + (detail.get(field) or "")
            last |= {key: value for key, value in detail.items() if value} | {field: joined}
        else:
            details.append(detail)

    def _take(self, delta: _Delta) -> None:
        if (
            type(delta.content) is str
            and delta.content
            and not (delta.tool_calls or delta.reasoning_content or delta.reasoning or delta.reasoning_details)
        ):
            self.say("text", delta.content)  # Nearly every event is this.
            return
        if isinstance(thought := delta.reasoning_content or delta.reasoning, str):
            self.say("reasoning", thought)
        if delta.reasoning_content:
            self._native["echo"] = True
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        text = delta.content or delta.refusal or ""
        if isinstance(text, list):
            text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
        self.say("text", text)
        for part in delta.tool_calls or ():
            function = part.function or _Function()
            call = self._call_for(part, function)
            call.name, call.id = call.name or function.name or "", call.id or part.id or ""
            call.extra = part.extra_content or call.extra
            if function.arguments is not None:
                written = isinstance(function.arguments, str)
                call.arguments.append(function.arguments if written else jsonl.wire(function.arguments).decode())
                self.call_characters += len(call.arguments[-1])

    def _call_for(self, part: _CallPart, function: _Function) -> _OpenCall:
        """Servers repeat, share and omit both ids and indexes, so neither alone says which call a part is of."""
        for call in reversed(self._calls):
            same_index = part.index is None or call.index == part.index
            if same_index and (not part.id or call.id in ("", part.id)):
                if function.name and call.name and _is_complete(call) and (function.arguments or not part.id):
                    break
                return call
        if self._calls and not function.name and not part.id and not _is_complete(self._calls[-1]):
            return self._calls[-1]
        self._calls.append(_OpenCall(part.index, "", "", []))
        return self._calls[-1]

    def gathered(self) -> Reply:
        if self._finish == "error" or not (self._finish or (self.done and (self.said("text") or self._calls))):
            raise faults.cut_short(self.gateway)
        calls = [call for call in self._calls if call.name or any(call.arguments)]
        if any(call.extra for call in calls):
            self._native["extras"] = [call.extra for call in calls]
        whole = [Call(call.id, call.name, "".join(call.arguments)) for call in calls]
        return self.finished(whole, _STOPS.get(self._finish or "", "end"), self._native or None)


def _is_complete(call: _OpenCall) -> bool:
    try:
        msgspec.json.decode("".join(call.arguments))
    except (ValueError, RecursionError):
        return False
    return True
