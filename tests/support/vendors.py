"""Stand-ins for each vendor. Each signs its reasoning, and refuses what the real service is documented to refuse."""

import hashlib
import json
import re

from support import sdk_types
from support.chat import Chat, check_picture, chunk
from support.server import Provider, Raw, require

THOUGHT = "Let me think."


def _digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def _parts(reply):
    parts = reply if isinstance(reply, list) else [reply]
    return "".join(part for part in parts if isinstance(part, str)), [
        part for part in parts if not isinstance(part, str)
    ]


def _events(*events):
    return Raw([f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events])


def _uncached(value):
    if isinstance(value, dict):
        return {key: _uncached(item) for key, item in value.items() if key != "cache_control"}
    return [_uncached(item) for item in value] if isinstance(value, list) else value


class Anthropic(Provider):
    kind, path, base = "anthropic", "/v1/messages", ""
    _calls = 0

    def _signature(self, request, messages):
        return _digest(self.url, _uncached([request.get("system"), request.get("tools"), messages]))

    def validate(self, request, headers):
        sdk_types.check_messages(request)
        require(headers["anthropic-version"] in ("2026-10-21", "2023-06-01"), "anthropic-version is required")
        require(not {"temperature", "top_p", "top_k"} & request.keys(), "sampling is not supported")
        require(json.dumps(request).count('"cache_control"') <= 4, "too many cache marks")
        thinking, old = request.get("thinking", {}), "-4-5" in request["model"]
        require(thinking.get("type") in (None, "enabled" if old else "adaptive"), "this thinking type is not supported")
        require(not (old and "output_config" in request), "this model does not support the effort parameter")
        budget = thinking.get("budget_tokens")
        require(budget is None or 1024 <= budget < request["max_tokens"], "budget_tokens is out of range")
        waiting = []
        for index, message in enumerate(request["messages"]):
            require(message["role"] == ("user", "assistant")[index % 2], "roles must alternate")
            blocks = message["content"]
            require(blocks and all(block.get("text", "x").strip() for block in blocks), "text must not be blank")
            require(
                [block.get("tool_use_id") for block in blocks[: len(waiting)]] == waiting, "results must come first"
            )
            require(
                sum(block["type"] == "tool_result" for block in blocks) == len(waiting), "a result without its call"
            )
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            require(all(re.fullmatch(r"[A-Za-z0-9_-]+", one) for one in waiting), "bad tool_use id")
            for block in blocks:
                if block["type"] == "thinking":
                    fits = block["signature"] == self._signature(request, request["messages"][:index])
                    require(fits and block["thinking"] == THOUGHT, "thinking is bound to a different conversation")
                for part in block.get("content", ()):
                    if part["type"] == "image":
                        check_picture(part["source"]["data"])
        require(len(request["messages"]) % 2 == 1, "the last message must be the user's")

    def usage(self, request):
        return {"input_tokens": 100, "cache_read_input_tokens": 700, "cache_creation_input_tokens": 200}

    def encode(self, reply, request):
        text, calls = _parts(reply)
        signature = {"type": "signature_delta", "signature": self._signature(request, request["messages"])}
        blocks = [({"type": "thinking", "thinking": ""}, [{"type": "thinking_delta", "thinking": THOUGHT}, signature])]
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}]))
        for call in calls:
            self._calls += 1
            whole = json.dumps(call.arguments)
            start = {"type": "tool_use", "id": f"toolu_{self._calls}", "name": call.name, "input": {}}
            blocks.append(
                (start, [{"type": "input_json_delta", "partial_json": part} for part in (whole[:4], whole[4:])])
            )
        events = [
            {"type": "message_start", "message": {"usage": self.usage(request) | {"output_tokens": 1}}},
            {"type": "ping"},
        ]
        for index, (start, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        return _events(
            *events, {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 50}}, {"type": "message_stop"}
        )


class OpenAI(Provider):
    kind, path, base = "openai", "/v1/responses", "/v1"
    namespace = None

    def __init__(self, *script):
        self.issued = {}
        super().__init__(*script)

    def validate(self, request, headers):
        sdk_types.check_responses(request)
        require(request["store"] is False, "this stand-in stores nothing")
        waiting = set()
        for item, following in zip(request["input"], [*request["input"][1:], {}], strict=True):
            require("id" not in item or item == self.issued.get(item["id"]), "an item is unknown or was changed")
            if item.get("type") == "reasoning":
                require("id" in following, "reasoning was given without the item that followed it")
            elif item.get("type") == "function_call":
                require(len(item["call_id"]) <= 64 and item.get("namespace") == self.namespace, "bad function call")
                waiting.add(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, "no call was found for this output")
                waiting.remove(item["call_id"])
        require(not waiting, "no output was found for a call")

    def encode(self, reply, request):
        text, calls = _parts(reply)
        summary = [{"type": "summary_text", "text": THOUGHT}]
        items = [{"type": "reasoning", "summary": summary, "encrypted_content": _digest(self.url)}]
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            phase = "commentary" if calls else "final_answer"
            items.append(
                {"type": "message", "role": "assistant", "status": "completed", "phase": phase, "content": content}
            )
        for number, call in enumerate(calls):
            item = {
                "type": "function_call",
                "call_id": f"call_{self.server_port}_{len(self.issued)}_{number}_{'x' * 40}",
                "name": call.name,
            }
            items.append(
                item
                | {"arguments": json.dumps(call.arguments)}
                | ({"namespace": self.namespace} if self.namespace else {})
            )
        events = [{"type": "response.reasoning_summary_text.delta", "delta": THOUGHT}]
        for item in items:
            self.issued[item.setdefault("id", f"item_{len(self.issued)}")] = item
            events.append(
                {"type": "response.output_item.added", "item": {"type": item["type"], "encrypted_content": "part"}}
            )
            events += [{"type": "response.output_text.delta", "delta": text}] * (item["type"] == "message")
            events.append({"type": "response.output_item.done", "item": item})
        usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}}
        return _events(*events, {"type": "response.completed", "response": {"usage": usage | {"output_tokens": 50}}})


class ChatGPT(OpenAI):
    kind, namespace = "chatgpt", "talos"

    def validate(self, request, headers):
        super().validate(request, headers)
        banned = (
            "max_output_tokens temperature top_p metadata user truncation previous_response_id prompt_cache_retention"
        )
        require(request.keys().isdisjoint(banned.split()), "unsupported capability")
        require(all(item.get("role") != "system" for item in request["input"]), "system messages are not allowed")
        require(all(tool["type"] == "namespace" for tool in request.get("tools", ())), "functions need a namespace")

    def serve_other(self, exchange):
        exchange.answer(
            200, {"models": [{"slug": "m", "visibility": "list"}, {"slug": "secret", "visibility": "hide"}]}
        )


class _ChatVendor(Chat):
    base = "/v1"

    def replies_in(self, request):
        return [message for message in request["messages"] if message["role"] == "assistant"]

    def encode(self, reply, request):
        raw = super().encode(reply, request)
        raw.pieces[1:1] = self.thinking()
        return raw


class Compatible(_ChatVendor):
    """Like Kimi's: its ids do not fit other vendors, and it wants its own reasoning back."""

    kind = "openai-compatible"

    def validate(self, request, headers):
        super().validate(request, headers)
        sdk_types.check_chat(request, "reasoning_content")
        for message in self.replies_in(request):
            own = any(call["id"].startswith("functions.") for call in message.get("tool_calls", ()))
            require(not own or message.get("reasoning_content") == THOUGHT, "reasoning_content is missing")

    def thinking(self):
        return [chunk(reasoning_content=THOUGHT)]

    def encode(self, reply, request):
        raw = super().encode(reply, request)
        return Raw(
            [
                piece if isinstance(piece, bytes) else json.loads(json.dumps(piece).replace('"call_', '"functions.x:'))
                for piece in raw.pieces
            ]
        )


class DeepSeek(_ChatVendor):
    kind = "deepseek"

    def validate(self, request, headers):
        super().validate(request, headers)
        sdk_types.check_chat(request, "reasoning_content", "thinking")
        require(request.get("reasoning_effort") in (None, "low", "high", "max"), "unknown variant")
        echoed = all("reasoning_content" in message for message in self.replies_in(request))
        require(echoed or "tools" not in request, "The reasoning_content in the thinking mode must be passed back")

    def thinking(self):
        return [chunk(reasoning_content=THOUGHT)]

    def usage(self, request):
        return {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 900, "completion_tokens": 50}

    def serve_other(self, exchange):
        exchange.answer(200, {"balance_infos": [{"currency": "USD", "total_balance": "7.50"}]})


class Gemini(_ChatVendor):
    kind = "gemini"

    def validate(self, request, headers):
        super().validate(request, headers)
        sdk_types.check_chat(request, "extra_content")
        for calls in filter(None, (message.get("tool_calls") for message in self.replies_in(request))):
            signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
            require(signature in (_digest(self.url), "skip_thought_signature_validator"), "missing a thought_signature")

    def thinking(self):
        return []

    def usage(self, request):
        return {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1050}

    def encode(self, reply, request):
        raw = super().encode(reply, request)
        deltas = [piece["choices"][0]["delta"] for piece in raw.pieces[:-2]]
        for call in next((delta["tool_calls"] for delta in deltas if "tool_calls" in delta), ()):
            call["extra_content"] = {"google": {"thought_signature": _digest(self.url)}}
        return raw


class OpenRouter(_ChatVendor):
    kind = "openrouter"

    def detail(self, **fields):
        return {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1", **fields}

    def validate(self, request, headers):
        super().validate(request, headers)
        sdk_types.check_openrouter(request)
        for message in self.replies_in(request):
            whole = [self.detail(text=THOUGHT, signature=_digest(self.url))]
            require(message.get("reasoning_details", whole) == whole, "invalid signature in reasoning_details")

    def thinking(self):
        parts = [self.detail(text=THOUGHT[:4]), self.detail(text=THOUGHT[4:]), self.detail(signature=_digest(self.url))]
        return [
            b": OPENROUTER PROCESSING\n\n",
            *(chunk(reasoning=one.get("text"), reasoning_details=[one]) for one in parts),
        ]

    def usage(self, request):
        return {"prompt_tokens": 1000, "completion_tokens": 50, "cost": 0.0125}

    def serve_other(self, exchange):
        price = {"prompt": "0.000003", "completion": "0.000015"}
        models = [
            {"id": "m", "context_length": 200_000, "pricing": price, "supported_parameters": ["tools"]},
            {"id": "talker", "context_length": 200_000, "pricing": price, "supported_parameters": ["seed"]},
            {"id": "tiny", "context_length": 4096, "pricing": {"prompt": "-1", "completion": "-1"}},
        ]
        key = {"usage": 3, "limit": 10, "limit_remaining": 7}
        exchange.answer(200, {"data": key if exchange.path.endswith("/key") else models})


class Ollama(Provider):
    kind, path, base = "ollama", "/api/chat", ""

    def validate(self, request, headers):
        sdk_types.check_ollama(request)
        require(request["truncate"] is False and request["options"]["num_ctx"], "this would truncate silently")
        require(all("tool_name" in one for one in request["messages"] if one["role"] == "tool"), "tool_name is missing")

    def counted(self, request):
        return len(json.dumps(request)) // 4

    def encode(self, reply, request):
        text, calls = _parts(reply)
        uses = [{"function": {"name": call.name, "arguments": call.arguments}} for call in calls]
        lines = [{"message": {"thinking": THOUGHT}}, {"message": {"content": text, "tool_calls": uses}}]
        lines.append(
            {"done": True, "done_reason": "stop", "prompt_eval_count": self.counted(request), "eval_count": 50}
        )
        return Raw([json.dumps(line).encode() + b"\n" for line in lines], "application/x-ndjson")

    def serve_other(self, exchange):
        able = {"talker": ["completion"], "m": ["completion", "tools", "thinking", "vision"]}
        if exchange.path == "/api/show" and (name := json.loads(exchange.raw)["model"]):
            info = {"general.architecture": "x", "x.context_length": 131_072}
            if name not in able:
                return exchange.answer(404, {"error": f"model '{name}' not found"})
            return exchange.answer(200, {"capabilities": able[name], "model_info": info})
        known = {"/api/version": {"version": "0.24.0"}, "/api/tags": {"models": [{"name": name} for name in able]}}
        return exchange.answer(200 if exchange.path in known else 404, known.get(exchange.path, {}))


VENDORS = (Anthropic, OpenAI, OpenRouter, DeepSeek, Gemini, Compatible, Ollama)


def gateways(user, **servers):
    """Writes the settings. Each value is a server, alone or with more lines for its table. The first is used."""
    tables = [f'model = "{next(iter(servers))}/m"']
    for name, value in servers.items():
        server, more = value if isinstance(value, tuple) else (value, "")
        user.keep(server)
        kind, base = getattr(server, "kind", "openai-compatible"), getattr(server, "base", "/v1")
        tables.append(f'[gateways.{name}]\nkind = "{kind}"\nbase_url = "{server.url}{base}"\n{more}')
    user.settings("\n".join(tables))
