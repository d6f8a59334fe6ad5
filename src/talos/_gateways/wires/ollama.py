"""Ollama's own chat format. Its /v1 copy of OpenAI's cannot set the window, and drops old messages silently."""

from collections.abc import Callable

from talos._base import jsonl
from talos._gateways import faults
from talos._gateways.wires import base
from talos._gateways.wires.framing import Lines
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Reply, Stop, Usage, UserMessage
from talos._protocol.model import Request


class Encoder(base.Encoder):
    path = "/api/chat"
    optional = ("think",)

    def fields(self, request: Request) -> Json:
        fields: Json = {"model": self.model, "stream": True, "truncate": False, "shift": False}
        fields["options"] = {"num_ctx": self.facts.window}
        if request.tools:
            fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if self.facts.thinks is not False and (effort := self.effort(request)):
            # Only gpt-oss has levels. The others think or do not.
            fields["think"] = (effort["think"] or "low") if "gpt-oss" in self.model else bool(effort["think"])
        return fields

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def reply(self, reply: Reply) -> list[Json]:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.reasoning and reply.origin == self.origin:
            message["thinking"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [
                {"id": self.call_id(call), "function": {"name": call.name, "arguments": base.arguments(call)}}
                for call in reply.calls
            ]
        return [message]

    def inputs(self, messages: base.Inputs, request: Request) -> list[Json]:
        encoded: list[Json] = []
        for message in messages:
            pictures, text = self.pictures(message, request)
            one: Json = {"role": "user", "content": text}
            if not isinstance(message, UserMessage):
                one |= {"role": "tool", "tool_name": message.call.name, "tool_call_id": self.call_id(message.call)}
            encoded.append(one | {"images": [data for _, data in pictures]} if pictures else one)
        return encoded


class Decoder(base.Decoder):
    framing = Lines

    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        super().__init__(gateway, show)
        self._calls: list[Call] = []
        self._stop: Stop | None = None

    def take(self, event: bytes) -> None:
        data = base.parse(event)
        if data.get("error"):
            raise faults.from_stream(self.gateway, data["error"])
        message = data.get("message") or {}
        self.say("reasoning", message.get("thinking") or "")
        self.say("text", message.get("content") or "")
        for call in message.get("tool_calls") or ():
            given = call["function"].get("arguments") or {}
            arguments = given if isinstance(given, str) else jsonl.wire(given).decode()
            self._calls.append(Call(str(call.get("id") or ""), str(call["function"]["name"]), arguments))
        if data.get("done"):
            self.done, self._stop = True, "length" if data.get("done_reason") == "length" else "end"
            self.usage = Usage(base.tokens(data, "prompt_eval_count"), output=base.tokens(data, "eval_count"))

    def gathered(self) -> Reply:
        if self._stop is None:
            raise faults.cut_short(self.gateway)
        return self.finished(self._calls, self._stop)
