"""OpenAI's Responses format, with nothing stored on their side."""

import hashlib
from collections.abc import Callable

from talos._gateways import faults
from talos._gateways.wires import base
from talos._protocol.events import Delta
from talos._protocol.messages import Call, Json, Reply, Stop, Usage, UserMessage
from talos._protocol.model import Request

_NAMESPACE = "talos"


class Encoder(base.Encoder):
    path = "/responses"
    history_key = "input"
    optional = ("reasoning.summary", "reasoning.effort", "reasoning", "include", "prompt_cache_key")

    @property
    def _on_plan(self) -> bool:
        return self.gateway.kind.billing == "plan"

    def fields(self, request: Request) -> Json:
        fields: Json = {"model": self.model, "stream": True, "store": False, "instructions": request.system}
        fields["reasoning"] = {"summary": "auto", **self.effort(request).get("reasoning", {})}
        fields["include"] = ["reasoning.encrypted_content"]
        fields["prompt_cache_key"] = hashlib.sha256(request.system.encode(errors="replace")).hexdigest()[:32]
        # Left unsaid, `strict` would be on, and would make the model fill in every optional argument.
        tools: list[Json] = [
            {"type": "function", "name": one.name, "description": one.description, "parameters": one.parameters}
            | {"strict": False}
            for one in request.tools
        ]
        if tools and self._on_plan:
            tools = [{"type": "namespace", "name": _NAMESPACE, "description": "The agent's tools.", "tools": tools}]
        return fields | {"tools": tools} if tools else fields

    def reply(self, reply: Reply) -> list[Json]:
        calls: list[Json] = [
            {"type": "function_call", "call_id": self.call_id(call), "name": call.name, "arguments": call.arguments}
            for call in reply.calls
        ]
        if native := self.native(reply, list):
            waiting = iter(calls)
            return [item | next(waiting) if item["type"] == "function_call" else item for item in native]
        text: list[Json] = [{"role": "assistant", "content": reply.text}] * bool(reply.text)
        return text + [call | {"namespace": _NAMESPACE} if self._on_plan else call for call in calls]

    def inputs(self, messages: base.Inputs, request: Request) -> list[Json]:
        items: list[Json] = []
        for message in messages:
            pictures, text = self.pictures(message, request)
            images = [{"type": "input_image", "image_url": base.data_url(*one), "detail": "auto"} for one in pictures]
            output = [{"type": "input_text", "text": text}, *images] if images else text
            if isinstance(message, UserMessage):
                items.append({"role": "user", "content": output})
                continue
            items.append({"type": "function_call_output", "call_id": self.call_id(message.call), "output": output})
        return items


class Decoder(base.Decoder):
    def __init__(self, gateway: str, show: Callable[[Delta], None]) -> None:
        super().__init__(gateway, show)
        self._items: list[Json] = []
        self._stop: Stop | None = None

    def take(self, event: bytes) -> None:
        data = base.parse(event)
        match data.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self.say("text", data["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self.say("reasoning", data["delta"])
            case "function_call_arguments.delta":
                self.call_characters += len(data.get("delta", ""))
            case "reasoning_summary_part.added" if self.said("reasoning"):
                self.say("reasoning", "\n\n")
            case "output_item.added" if data["item"]["type"] == "message" and self.said("text"):
                self.say("text", "\n\n")
            case "output_item.done":  # The copy in `added` may be partial.
                self._items.append(data["item"] | {"type": data["item"]["type"]})
            case "completed" | "incomplete" | "failed" as ending:
                self._end(ending, data["response"])
            case "error" | "" if "error" in data or "message" in data:
                raise faults.from_stream(self.gateway, data.get("error") or data)

    def _end(self, ending: str, response: Json) -> None:
        if usage := response.get("usage"):
            cached, written = (
                base.tokens(usage, "input_tokens_details", f"{n}_tokens") for n in ("cached", "cache_write")
            )
            self.usage = Usage(base.tokens(usage, "input_tokens"), cached, base.tokens(usage, "output_tokens"), written)
        if ending == "failed":
            raise faults.from_stream(self.gateway, response.get("error") or "the response failed")
        self._items = self._items or [item for item in response.get("output") or () if item["type"]]
        filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        self.done, self._stop = True, "end" if ending == "completed" else "refusal" if filtered else "length"
        if not self.said("text"):
            parts = [part for item in self._items if item["type"] == "message" for part in item["content"]]
            self.say("text", "".join(part.get("text") or part.get("refusal") or "" for part in parts))

    def gathered(self) -> Reply:
        if self._stop is None:
            raise faults.cut_short(self.gateway)
        calls = [
            Call(*(str(item.get(field) or "") for field in ("call_id", "name", "arguments")))
            for item in self._items
            if item["type"] == "function_call"
        ]
        # Reasoning is only taken back with its content, and with the item that followed it.
        items = [item for item in self._items if item["type"] != "reasoning" or item.get("encrypted_content")]
        while items and items[-1]["type"] == "reasoning":
            items.pop()
        return self.finished(calls, self._stop, items or None)
