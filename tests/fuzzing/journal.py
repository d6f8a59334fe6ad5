"""A session's journal, and all that is worked out from it."""

from pathlib import Path

from fuzzing import ODD_JSON
from talos._agent.history import History
from talos._agent.report import render, report_of
from talos._base import jsonl
from talos._base.errors import UsageError
from talos._protocol import events as e
from talos._protocol.messages import Reply, ToolMessage, Usage
from talos._protocol.state import State, last_run
from talos._store.contents import Contents

NEXT = e.Titled("Next", seq=1)


def check(data, scratch):
    try:
        contents = Contents(data, "journal")
    except UsageError:
        return
    events = contents.events
    assert b"\n" not in data[contents.whole_bytes :], "a whole line would be cut off"
    assert stored(Contents(b"\n" + stored(events), "journal").events) == stored(events), "no round trip"
    lines = data[: contents.whole_bytes].splitlines()
    if contents.damaged or all(len(Contents(line + b"\n").events) == 1 for line in lines):  # One record a line.
        assert stored(Contents(b"damaged\n" + data, "journal").events) == stored(events), "damage costs other lines"
    grown = data[: contents.whole_bytes] + b"\n" * contents.lacks_newline + jsonl.line(NEXT)
    assert stored(Contents(grown, "journal").events) == stored([*events, NEXT]), "the next record changes the past"
    State().rebuild(events)
    history = History([*events, e.Requested()]).messages()
    for at, message in enumerate(history):
        if isinstance(message, Reply):
            results = history[at + 1 : at + 1 + len(message.calls)]
            assert tuple(one.call for one in results if isinstance(one, ToolMessage)) == message.calls
    if any(isinstance(event, e.RunEnded) for event in last_run(events)):
        assert render(report_of(last_run(events), "id", "/sample/project"))


def stored(events):
    return b"".join(map(jsonl.line, events))


def excerpts(path):
    """Eight records at a time, inside a run."""
    lines = path.read_bytes().splitlines(keepends=True)
    began, ended = (
        next(line for line in lines if b'{"type":"run_%s"' % one in line[:25]) for one in (b"started", b"ended")
    )
    return [b"".join([began, *lines[at : at + 8], ended]) for at in range(0, len(lines), 8)]


SAMPLES = sorted((Path(__file__).parent.parent / "formats").glob("session-*.jsonl"))
SEEDS = [b'{"type":"session_started","format":99}\n', stored([NEXT, NEXT])[:-9]]
SEEDS += [excerpt for path in SAMPLES for excerpt in excerpts(path)]
WORDS = [*ODD_JSON, "\n", "\r", " "]
BEGUN = stored([e.RunStarted("Hi"), e.Requested()])
FOUND = {
    "an endless time": b'{"type":"requested","at":1e999}\n',
    "too many tokens": BEGUN + stored([e.Replied("g/m", Reply("Hi"), Usage(input=10**400))]),
    "too much money": BEGUN
    + b'{"type":"paid","payment":"a","payee":"b","millionths":%d,"network":"c","state":"paid"}\n' % 10**400
    + b'{"type":"run_ended","status":"done","answer":"","net":{}}\n',
}
