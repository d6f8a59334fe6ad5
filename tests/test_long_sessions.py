"""The short form of bench/flat.py, and sessions whose earlier events have left memory."""

import contextlib
import json
import os
import random

import pytest
from support.crew import Cast
from support.live import joined
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually

from talos._agent.loose_ends import LooseEnds
from talos._base import jsonl
from talos._protocol import events as e
from talos._protocol.messages import Call, Reply
from talos._store import pages
from talos._store.contents import Contents
from talos._store.journal import Journal

ROOMY = "context_window = 2000000"
PAGES = [["Words. " * (pages.PAGE_BYTES // 7), sh("true")]] * 4


def spoil(user):
    with user.journal().open("r+b") as file:
        file.seek(file.read().index(b"Words."))
        file.write(b"Spoilt")


def test_steps_leave_no_descriptor_or_process_behind(user):
    def holdings():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # One has just ended.
            return [len(os.listdir(f"/proc/{pid}/fd")) for pid in user.processes()]

    def early(_):
        first.extend(eventually(holdings))
        return work

    def late(_):
        eventually(lambda: (now := holdings()) and len(now) <= len(first) and sum(now) <= sum(first))
        return "Done."

    first = []
    work = [
        sh("seq 9000 | tee numbers"),
        use("write", path="notes", content="Words."),
        use("search", pattern="add"),
        use("helper", task="Alpha"),
    ]
    Cast(user, lead=[work, work, early, *[work] * 15, late], Alpha=[[READ, sh("echo")], "Seen."])
    assert user.run()["answer"] == "Done."


def test_the_report_undo_and_a_helpers_memory_reach_back_to_the_start(user):
    first = [READ, FIX, sh("echo early > made"), use("helper", task="Alpha"), use("read", path="~/.talos/keys.json")]
    cast = Cast(
        user, ROOMY, lead=[*first, *PAGES, use("helper", task="More", resume=1), "Done."], Alpha=["One.", "Two."]
    )
    ran = user.run()
    assert [one["command"] for one in ran["commands"]] == ["echo early > made", *["true"] * 4]
    assert (ran["changed"], len(ran["refused"])) == (["calc.py", "made"], 1)
    assert ("One." in cast.shown("Alpha"), cast.results()[-1][:4]) == (True, "Two.")
    user.talos("undo")
    assert (user.get("calc.py").decode(), user.has("made")) == (BUGGY, False)


def test_a_late_viewer_gets_all_of_it_and_can_rewind(user):
    model = user.model(sh("until [ -e go ]; do sleep 0.02; done"), "First.", *PAGES, "Second.", gateway=ROOMY)
    session = user.talos("--bg", "first-words", "--mode", "bypass").out.strip()
    with joined(user, session) as until:
        user.put("go", "")
        until("reported")
        until("reported", type="queue", text="second-words")
        with joined(user, session) as later:
            stored = [json.loads(line) for line in user.journal().read_bytes().splitlines()]
            assert [one for one in later("glance") if "seq" in one] == stored
        until("rewound", type="slash", text="/rewind 2 conversation")
        until("reported", type="queue", text="third-words")
    assert [f"{word}-words" in model.shown() for word in ("first", "second", "third")] == [True, False, True]


def test_a_file_that_is_changed_under_a_long_session_is_named_and_undo_still_works(user):
    user.model(READ, FIX, *PAGES, lambda _: spoil(user) or "Done.", gateway=ROOMY)
    ran = user.run()
    assert (ran.status, f"{user.journal()} was changed" in ran["error"]) == (1, True)
    user.talos("undo")
    assert user.get("calc.py").decode() == BUGGY
    user.model("Again.", gateway=ROOMY)
    assert user.run("--continue")["answer"] == "Again."


@pytest.mark.parametrize("seed", range(8))
def test_paged_events_are_those_of_the_file(tmp_path, monkeypatch, seed):
    def event():
        text, helper = "é" * rng.choice([0, 5, 50, 900]), rng.randrange(1, 4)
        like_a_header = e.RunStarted(text, schema={"format": 99})
        return rng.choice([e.Replied("g/m", Reply(text)), like_a_header, e.Helped(e.Noted(text), helper=helper)])

    monkeypatch.setattr(pages, "PAGE_BYTES", 300)
    rng, path = random.Random(seed), tmp_path / "s.jsonl"
    path.write_bytes(jsonl.line(e.Titled("First", seq=1)))
    for ending in (b"", b"damaged\n" * 200, b'{"type":"tor', b"\r\n\n", jsonl.line(e.Requested(seq=900))[:-1]):
        path.write_bytes(path.read_bytes() + ending)
        with contextlib.closing(Journal(str(path))) as journal:
            for _ in range(60):
                journal.record(event())
            events, stored = journal.events, Contents(path.read_bytes()).events
            assert (list(events), list(reversed(events))) == (stored, stored[::-1])
            assert events.of_helper(2) == [one.event for one in stored if one.helper == 2]
            for _ in range(20):
                cut = slice(*(rng.randint(-len(stored), len(stored) + 9) for _ in "ab"), rng.choice([1, 1, -1, 3]))
                assert (list(events[cut]), list(events[cut][1:-1])) == (stored[cut], stored[cut][1:-1])
            whole = path.read_bytes()
            path.write_bytes(b"")
            with pytest.raises(pages.PageLost):
                list(events)
            path.write_bytes(whole)


def test_events_that_the_file_does_not_give_back_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 300)
    with contextlib.closing(Journal(str(path := tmp_path / "s.jsonl"), create=True)) as journal:
        recorded = [journal.record(e.Replied("g/m", Reply("Words."))) for _ in range(30)]
        with path.open("ab") as file:
            file.write(jsonl.line(e.Titled("Another program's line", seq=7)))
        recorded += [journal.record(e.Replied("g/m", Reply("Words."))) for _ in range(30)]
        assert list(journal.events) == recorded


def test_a_session_whose_file_was_changed_tells_a_late_viewer_and_still_ends(user):
    user.model(*PAGES, sh("touch waits; until [ -e go ]; do sleep 0.02; done"), "Done.", gateway=ROOMY)
    session = user.talos("--bg", "Work.", "--mode", "bypass").out.strip()
    eventually(lambda: user.has("waits"))
    spoil(user)
    with joined(user, session) as until:
        assert f"{user.journal()} was changed" in until("glance")[0]["text"]
    user.put("go", "")
    eventually(lambda: not user.processes())


def test_stopping_many_helpers_reads_the_journal_once(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 300)
    calls = tuple(Call(f"call{number}", "helper", "{}") for number in range(1, 21))
    with contextlib.closing(Journal(str(tmp_path / "s.jsonl"), create=True)) as journal:
        for reply in [*[Reply("Words. " * 50)] * 10, Reply("", calls)]:
            journal.record(e.Replied("g/m", reply))
        for number, call in enumerate(calls, 1):
            journal.record(e.CallStarted(call.id, "helper", "Start a helper", "", ()))
            journal.record(e.HelperStarted(number, call.id, "Alpha", "helper", ""))
        read = []
        monkeypatch.setattr(pages, "Contents", lambda data: read.append(data) or Contents(data))
        LooseEnds(journal).close("the user stopped the run")
        assert 0 < len(read) == len(set(read))
        assert journal.events[-1].text.endswith("kept. helper with resume=20 goes on.")
