"""Turns what was asked into the agent's own form, from which every wire format can be written."""

import base64
import re
from typing import NamedTuple

import msgspec

from talos._protocol.messages import Call, Message, Picture, Reply, ToolMessage, ToolSpec, UserMessage
from talos._protocol.model import Request, as_effort
from talos_cloud._core.refusal import Refused
from talos_cloud._pool.asked import Asked, Said
from talos_cloud._pool.sealing import Seal

_PICTURE = re.compile(r"data:(image/(?:png|jpeg|webp|gif));base64,")


class Conversation(NamedTuple):
    request: Request
    text_bytes: int
    pictures: int


def conversation_of(asked: Asked, size: int, seal: Seal) -> Conversation:
    """`size` is the request's, in bytes."""
    for name in ("logprobs", "audio", "functions"):
        if getattr(asked, name):
            raise Refused(400, f"This server does not take `{name}`. Leave it out.")
    if asked.n not in (None, 1):
        raise Refused(400, "This server gives one reply to a request. Leave `n` out.")
    system: list[str] = []
    messages: list[Message] = []
    calls: dict[str, Call] = {}
    pictures: list[bytes] = []
    for said in asked.messages:
        text = _text(said)
        if said.role in ("system", "developer") and not messages:
            system.append(text)
        elif said.role == "assistant":
            if (reply := _reply(said, text if text.strip() else "", seal)).calls or reply.text:
                calls |= {call.id: call for call in reply.calls}
                messages.append(reply)
        elif said.role != "tool":
            messages.append(UserMessage(text, pictures=_pictures(said, pictures)))
        elif said.tool_call_id is not None and said.tool_call_id in calls:
            messages.append(ToolMessage(calls[said.tool_call_id], text, pictures=_pictures(said, pictures)))
        else:
            raise Refused(400, "A message of the role tool answers no earlier call. Check its tool_call_id.")
    tools = [
        ToolSpec(one.name, one.description or "", one.parameters or {"type": "object", "properties": {}})
        for one in (offered.function for offered in asked.tools or ())
    ]
    effort = as_effort(asked.reasoning_effort or "default")
    request = Request("\n\n".join(system), tools, messages, lambda blob: pictures[int(blob)], effort)
    return Conversation(request, max(0, size - sum(map(len, pictures)) * 4 // 3), len(pictures))


def _text(said: Said) -> str:
    if isinstance(said.content, list):
        return "\n\n".join(part.text or part.refusal for part in said.content if part.type != "image_url")
    return said.content or ""


def _reply(said: Said, text: str, seal: Seal) -> Reply:
    calls = tuple(Call(one.id, one.function.name, _object(one.function.arguments)) for one in said.tool_calls or ())
    origin, native = seal.open(said.reasoning_details or [], len(calls))
    return Reply(text, calls, said.reasoning_content or "", origin=origin, native=native)


def _object(arguments: str) -> str:
    """Some formats take them into the request as they are, so they must be one object and no more."""
    try:
        msgspec.json.decode(arguments, type=dict)
    except (ValueError, RecursionError):
        return "{}"
    return arguments


def _pictures(said: Said, kept: list[bytes]) -> tuple[Picture, ...]:
    found = []
    for part in said.content if isinstance(said.content, list) else ():
        if part.type == "image_url":
            url = part.image_url.url if part.image_url else ""
            try:
                if not (head := _PICTURE.match(url)):
                    raise ValueError
                kept.append(base64.b64decode(url[head.end() :], validate=True))
            except ValueError:
                raise Refused(
                    400, "This server fetches no picture. Send a PNG, JPEG, WebP or GIF as a data: URL."
                ) from None
            found.append(Picture(str(len(kept) - 1), head[1]))
    return tuple(found)
