"""A stand-in for a Chat Completions server."""

import base64
import io
import json
import re

from PIL import Image

from support.server import Invalid, Provider, Raw, require

DONE = b"data: [DONE]\n\n"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 900}}


def chunk(finish=None, **delta):
    return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def check_picture(data):
    try:
        picture = Image.open(io.BytesIO(base64.b64decode(data)))
        picture.load()
    except OSError:
        raise Invalid("invalid image") from None
    require(max(picture.size) <= 8000, "image too large")


class Chat(Provider):
    path = "/v1/chat/completions"
    _calls = 0

    def validate(self, request, headers):
        require(request.get("tools", True), "tools may not be empty")
        waiting, used, previous = set(), set(), None
        for message in request["messages"]:
            role, content = message["role"], message.get("content")
            if role == "tool":
                require(message["tool_call_id"] in waiting, "a result without its call")
                require(isinstance(content, str), "a result must be text")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "a call without its result")
                require(role != previous, "roles must alternate")
                require(content or message.get("tool_calls"), "an empty message")
            for call in message.get("tool_calls", ()):
                require(call["id"] and call["id"] not in used, "a call needs an id of its own")
                require(re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII), "bad function name")
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments must be an object")
                used.add(call["id"])
                waiting.add(call["id"])
            for part in content if isinstance(content, list) else ():
                if part["type"] == "image_url":
                    check_picture(part["image_url"]["url"].partition(",")[2])
            previous = role
        require(not waiting, "a call without its result")
        require(previous != "assistant", "the last message is the model's own")

    def usage(self, request):
        return USAGE

    def encode(self, reply, request):
        pieces, parts = [chunk(role="assistant")], reply if isinstance(reply, list) else [reply]
        calls = [part for part in parts if not isinstance(part, str)]
        pieces += [chunk(content=part) for part in parts if isinstance(part, str)]
        for index, call in enumerate(calls):
            self._calls += 1
            arguments = json.dumps(call.arguments)
            function = {"name": call.name, "arguments": arguments[:7]}
            pieces.append(chunk(tool_calls=[{"index": index, "id": f"call_{self._calls}", "function": function}]))
            pieces.append(chunk(tool_calls=[{"index": index, "function": {"arguments": arguments[7:]}}]))
        usage = {"choices": [], "usage": self.usage(request)}
        return Raw([*pieces, chunk("tool_calls" if calls else "stop"), usage, DONE])

    def results(self, index=-1):
        return [message["content"] for message in self.requests[index]["messages"] if message["role"] == "tool"]

    def tool_names(self):
        return [tool["function"]["name"] for tool in self.requests[-1].get("tools", ())]
