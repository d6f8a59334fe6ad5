"""Times Talos's two decoding loops. Run by Talos's own interpreter: `journal ROUNDS FILE` or `stream ROUNDS`."""

import gc
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from model import chat_events

from talos._gateways.wires.chat import Decoder
from talos._store.journal import Journal

COUNT = 10_000
PIECE_BYTES = 16384
Work = Callable[[], object]


def journal(original: str) -> tuple[Work, Work]:
    """Repeats the second step of a real journal, with every event that it recorded."""
    events = [json.loads(line) for line in Path(original).read_bytes().splitlines()]
    _, start, stop, *_ = [index for index, event in enumerate(events) if event["type"] == "requested"]
    step = json.dumps(events[start:stop])
    events = events[:start]
    for number in range(2, COUNT // 2 + 1):  # A step is two messages: a reply and a result.
        events += json.loads(step.replace("call_2", f"call_{number}").replace("step 2", f"step {number}"))
    records = [msgspec.json.encode(event | {"seq": seq}) for seq, event in enumerate(events, 1)]
    path = Path("long.jsonl")
    path.write_bytes(b"\n".join(records) + b"\n")

    def talos() -> object:
        opened = Journal(str(path))
        opened.close()
        assert len(opened.events) == len(records), "the journal lost events"
        return opened

    return talos, lambda: [msgspec.json.decode(record) for record in records]


def stream() -> tuple[Work, Work]:
    texts = [f" word{number}" for number in range(COUNT)]
    events = chat_events(texts)
    body, whole = b"".join(events), "".join(texts)
    pieces = [body[start : start + PIECE_BYTES] for start in range(0, len(body), PIECE_BYTES)]
    records = [event.removeprefix(b"data: ").rstrip() for event in events[:-1]]

    def talos() -> None:
        decoder = Decoder("bench", lambda delta: None)
        framing = decoder.framing()
        for piece in pieces:
            for event in framing.feed(piece):
                decoder.feed(event)
        assert decoder.reply().text == whole, "the reply lost text"

    def bare() -> None:
        decode = msgspec.json.decode
        for record in records:
            decode(record)

    return talos, bare


def timed_ms(work: Work) -> float:
    gc.collect()
    began = time.perf_counter()
    kept = work()  # Freeing the result is no part of the work.
    ms = (time.perf_counter() - began) * 1000
    del kept
    return ms


if __name__ == "__main__":
    pair = journal(sys.argv[3]) if sys.argv[1] == "journal" else stream()
    print(json.dumps([[timed_ms(work) for work in pair] for _ in range(int(sys.argv[2]) + 1)][1:]))
