"""A model's reply on each wire. The first byte chooses the wire, and the rest is the body."""

import json
import random
import zlib
from types import SimpleNamespace

import msgspec

from fuzzing import ODD_JSON
from talos._agent.history import History
from talos._agent.spending import Spending
from talos._base import jsonl
from talos._gateways.account import read_reply
from talos._gateways.gateways import Gateway
from talos._gateways.listing import Facts
from talos._gateways.wires import chat, in_text, messages, ollama, responses
from talos._home import settings
from talos._protocol import events as e
from talos._protocol.model import ModelError, Request
from talos._store.contents import Contents

WIRES = [(chat, "openai-compatible"), (messages, "anthropic"), (responses, "openai"), (ollama, "ollama")]
CHAT, MESSAGES, RESPONSES, OLLAMA = b"0", b"1", b"2", b"3"


def check(data, scratch):
    (wire, kind), body = WIRES[sum(data[:1]) % 4], data[1:]
    cuts = sorted(random.Random(zlib.crc32(body)).choices(range(len(body) + 1), k=6))
    pieces = [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    outcome = read(wire, [body])
    for cut in (pieces, body.splitlines(keepends=True)):
        assert repr(read(wire, cut)) == repr(outcome), "it matters how the stream is cut"
    if isinstance(outcome, e.Replied):
        stored = Contents(jsonl.line(outcome), "journal")
        assert not stored.damaged, "the journal cannot read the reply back"
        assert stored.events[0].reply.calls == outcome.reply.calls
        assert (stored.events[0].usage, stored.events[0].cost_usd) == (outcome.usage, outcome.cost_usd)
        assert (outcome.cost_usd or 0) >= 0
        str(Spending(stored.events))
        history = History([e.RunStarted("Hi"), e.Requested(), outcome, e.Requested()]).messages()
        encoder = wire.Encoder(Gateway("g", kind, settings.Gateway(), ""), "m", Facts())
        assert msgspec.json.decode(encoder.body(Request("", (), history)))[encoder.history_key]


def read(wire, pieces):
    """The reply, or the words of the error."""
    waiting, shown = filter(None, pieces), []

    async def next_piece():
        return next(waiting, b"")

    decoder = wire.Decoder("g", shown.append)
    try:
        next(read_reply(SimpleNamespace(status=200, read=next_piece, finish=next_piece), decoder, 1e6).__await__(), 0)
        reply = decoder.reply()
    except ModelError as error:
        return error.kind, str(error)
    assert jsonl.whole_characters("".join(one.text for one in shown if one.kind == "text")) == reply.text
    reply = in_text.recover(reply, ["read"]) if wire in (chat, ollama) else reply
    return e.Replied("g/m", msgspec.structs.replace(reply, origin="g/m"), decoder.usage, decoder.cost, "metered")


def stream(*events, end="\n\n"):
    return "".join(f"data: {one if isinstance(one, str) else json.dumps(one)}{end}" for one in events).encode()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def block(index, start, *deltas):
    added = [{"type": "content_block_delta", "index": index, "delta": one} for one in deltas]
    return [{"type": "content_block_start", "index": index, "content_block": start}, *added]


def lines(*events):
    return "".join(f"{json.dumps(one)}\n" for one in events).encode()


def item(**fields):
    return {"type": "response.output_item.done", "item": fields}


COUNTS = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 1}}
COSTS = {"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}
THOUGHT = {"type": "reasoning.text", "index": 0, "text": "Hm"}
STOP, COMPLETED = {"type": "message_stop"}, {"type": "response.completed", "response": {}}
SEEDS = [
    CHAT + stream(delta(content="Hé"), delta("stop", content="\ud83d"), {"usage": COUNTS | COSTS}, "[DONE]"),
    CHAT + stream(
        delta(tool_calls=[{"index": 0, "id": "a", "function": {"name": "read", "arguments": '{"a"'}}]),
        delta("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ":1}"}, "extra_content": {"a": 1}}]),
        end="\r\n\r\n",
    ),
    CHAT + stream(delta(reasoning="Hm", reasoning_details=[THOUGHT]), delta("stop", reasoning_details=[THOUGHT])),
    CHAT + b":\n" + stream(delta("length", content=[{"type": "text", "text": "a"}], reasoning_content="b"), end="\n"),
    CHAT + b'{"choices": [{\n"message": {"content": "Whole"}, "finish_reason": "stop"}]}',
    CHAT + stream(delta("stop", content='<think>a</think><tool_call>{"name":"read","arguments":{}}</tool_call>')),
    CHAT + stream(delta("stop", content="<tool_call><function=read><parameter=a>1</parameter></function></tool_call>")),
    CHAT + stream({"error": {"code": "400", "message": "The maximum context length is 4096"}}),
    MESSAGES + stream(
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 2}}},
        *block(0, {"type": "thinking", "thinking": ""}, {"thinking": "Hm"}, {"signature": "s"}),
        *block(1, {"type": "text", "text": ""}, {"text": "Hi"}),
        *block(2, {"type": "tool_use", "id": "a", "name": "read", "input": {}}, {"partial_json": '{"a":1}'}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 3}},
        STOP,
    ),
    MESSAGES + stream(*block(0, {"type": "text"}), *block(1, {"type": "tool_use", "input": {"a": 1}}), STOP),
    MESSAGES + b"event: error\n" + stream({"type": "error", "error": {"type": "rate_limit_error", "message": "No"}}),
    RESPONSES + stream(
        {"type": "response.reasoning_summary_text.delta", "delta": "Hm"},
        item(type="reasoning", encrypted_content="x"),
        {"type": "response.output_text.delta", "delta": "Hi"},
        item(type="function_call", call_id="a", name="read", arguments="{}"),
        {"type": "response.completed", "response": {"usage": {"input_tokens": 5, "output_tokens": 1}}},
    ),
    RESPONSES + stream({**COMPLETED, "response": {"output": [{"type": "message", "content": [{"text": "Hi"}]}]}}),
    RESPONSES + stream({"type": "response.failed", "response": {"error": {"code": "server_error"}}}),
    OLLAMA + lines(
        {"message": {"thinking": "Hm", "content": "Hi"}},
        {"message": {"tool_calls": [{"id": "a", "function": {"name": "read", "arguments": {"a": 1}}}]}},
        {"done": True, "done_reason": "stop", "prompt_eval_count": 5, "eval_count": 1},
    ),
    OLLAMA + lines({"error": "No such model"}),
]  # fmt: skip
WORDS = [*ODD_JSON, "[DONE]", "data:", "\n", "\r"]
SIGNED = block(0, {"type": "thinking", "thinking": ""}, {"thinking": "\ud83d"}, {"signature": "s"})
FOUND = {
    "text after the end": CHAT + stream(delta(content="a"), "[DONE]", "junk"),
    "an endless count": CHAT + stream('{"usage": {"prompt_tokens": 1e999}}'),
    "half a character in an id": OLLAMA
    + lines({"message": {"tool_calls": [{"id": "\ud83d", "function": {"name": "read"}}]}, "done": True}),
    "half a character in a thought": MESSAGES + stream(*SIGNED, *block(1, {"type": "tool_use", "id": "a"}), STOP),
    "a form feed after an event": CHAT + b"data: {}\x0c\n\n",
    "NaN in a part to send back": RESPONSES
    + stream('{"type": "response.completed", "response": {"output": [{"type": NaN, "a": "\\ud83d"}]}}'),
    "a list for a reason": MESSAGES + stream({"type": "message_delta", "delta": {"stop_reason": ["x"]}}),
}
