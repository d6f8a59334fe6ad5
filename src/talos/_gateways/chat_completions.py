"""OpenAI's Chat Completions format, as the many servers that copy it really speak it."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from talos._base import jsonl
from talos._gateways import faults
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Message, Picture, Reply, Stop, ToolMessage, Usage, UserMessage
from talos._protocol.model import ModelError, Request

_STOPS: dict[str, Stop] = {"length": "length", "content_filter": "refusal"}


class Encoder:
    """Encodes each message once, since a history only grows."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._messages: list[Message] = []
        self._encoded: list[bytes] = []

    def body(self, request: Request) -> bytes:
        messages = request.messages
        if list(messages[: len(self._messages)]) != self._messages:
            self._messages, self._encoded = [], []
        for index in range(len(self._messages), len(messages)):
            self._encoded.extend(map(jsonl.wire, self._encode(request, index)))
            self._messages.append(messages[index])
        history = b",".join([jsonl.wire({"role": "system", "content": request.system}), *self._encoded])
        body: Json = {"model": self._model, "stream": True, "stream_options": {"include_usage": True}}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        return jsonl.wire({**body, "messages": msgspec.Raw(b"[%s]" % history)})

    def _encode(self, request: Request, index: int) -> list[Json]:
        messages, message = request.messages, request.messages[index]
        if isinstance(message, UserMessage):
            return [{"role": "user", "content": message.text}]
        if isinstance(message, Reply):
            calls = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
            return [{"role": "assistant", "content": message.text, **({"tool_calls": calls} if calls else {})}]
        result: list[Json] = [{"role": "tool", "tool_call_id": message.call.id, "content": message.text}]
        if index + 1 < len(messages) and isinstance(messages[index + 1], ToolMessage):
            return result
        # A tool's message holds only text here, so pictures follow the last of a reply's results.
        pictures: list[Picture] = []
        while isinstance(earlier := messages[index], ToolMessage):
            pictures[:0], index = earlier.pictures, index - 1
        parts = [self._picture(picture, request) for picture in pictures]
        return [*result, {"role": "user", "content": parts}] if parts else result

    def _picture(self, picture: Picture, request: Request) -> Json:
        if (data := request.picture_bytes(picture.blob)) is None:
            return {"type": "text", "text": "[This picture is no longer stored.]"}
        url = f"data:{picture.media_type};base64,{base64.b64encode(data).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _CallPart(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[_CallPart] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _InputDetails(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_CHUNK = jsonl.Reader[_Chunk](_Chunk)


class _OpenCall(Struct):
    index: int | None
    id: str
    name: str
    arguments: list[str]


class Decoder:
    """Gathers one reply."""

    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        self._gateway, self._show = gateway, show
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_OpenCall] = []
        self._finish: str | None = None
        self.done = False
        self.usage: Usage | None = None

    def feed(self, event: bytes) -> None:
        if event == b"[DONE]":
            self.done = True
            return
        try:
            chunk = _CHUNK.read(event)
        except ValueError:
            problem = f"The gateway {self._gateway} sent something that is not a chat completion. Check its base_url."
            raise ModelError(problem, "final" if event.lstrip().startswith(b"<") else "passing") from None
        if error := chunk.error or (chunk.choices and chunk.choices[0].error):
            raise faults.from_stream(self._gateway, error)
        if usage := chunk.usage:
            cached = usage.prompt_tokens_details and usage.prompt_tokens_details.cached_tokens
            self.usage = Usage(usage.prompt_tokens or 0, cached or 0, usage.completion_tokens or 0)
        if chunk.choices:
            choice = chunk.choices[0]
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta or choice.message:
                self._take(delta)

    def _take(self, delta: _Delta) -> None:
        if isinstance(thought := delta.reasoning_content or delta.reasoning, str) and thought:
            self._reasoning.append(thought)
            self._show(Delta("reasoning", thought))
        text = delta.content or delta.refusal
        if isinstance(text, list):
            text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
        if text:
            self._text.append(text)
            self._show(Delta("text", text))
        for part in delta.tool_calls or ():
            function = part.function or _Function()
            call = self._call_for(part, function)
            call.name, call.id = call.name or function.name or "", call.id or part.id or ""
            if function.arguments is not None:
                written = isinstance(function.arguments, str)
                call.arguments.append(function.arguments if written else jsonl.wire(function.arguments).decode())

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

    def reply(self) -> Reply:
        if self._finish == "error" or not (self._finish or (self.done and (self._text or self._calls))):
            raise ModelError(f"The gateway {self._gateway} ended its reply early. Try again later.", "passing")
        whole = jsonl.whole_characters
        calls = [
            Call(call.id, call.name, whole("".join(call.arguments)))
            for call in self._calls
            if call.name or any(call.arguments)
        ]
        stop = _STOPS.get(self._finish or "", "end")
        return Reply(whole("".join(self._text)), tuple(calls), whole("".join(self._reasoning)), stop)


def _is_complete(call: _OpenCall) -> bool:
    try:
        msgspec.json.decode("".join(call.arguments))
    except (ValueError, RecursionError):
        return False
    return True
