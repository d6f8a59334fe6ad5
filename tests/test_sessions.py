"""talos sessions."""

import contextlib
import json
import os
import pty
import shutil
import sqlite3
import time
import unicodedata

import pytest
from support.server import use
from support.user import BUGGY, FIX, READ, files_in

from talos._home.folder import Home
from talos._protocol import events as e
from talos._protocol.events import Titled
from talos._protocol.messages import Call, Reply
from talos._session.export import markdown
from talos._store import deleting, index, listing
from talos._store.checkpoints import Checkpoints
from talos._store.journal import Journal
from talos._store.objects import Objects, blob_id


@pytest.fixture
def home(user):
    return Home(str(user.data))


def opened(user, name, *events):
    path = user.data / "sessions" / f"{name}.jsonl"
    path.parent.mkdir(exist_ok=True)
    journal = Journal(str(path), create=not path.exists())
    if not journal.events:
        journal.record(e.SessionStarted(e.FORMAT, name, str(user.project), str(user.project)))
        journal.record(e.ModelChosen("test/m"))
    for event in events:
        journal.record(event)
    return contextlib.closing(journal)


def write(user, name, *events, days=0):
    with opened(user, name, *events):
        path = user.data / "sessions" / f"{name}.jsonl"
    if days:
        noon = time.mktime((*time.localtime()[:3], 12, 0, 0, 0, 0, -1)) - days * 86400
        os.utime(path, (noon, noon))
    return path


def turn(prompt, reply="Noted."):
    return e.RunStarted(prompt), e.Replied("test/m", Reply(reply)), e.RunEnded("done")


def holding(user, text):
    return [path for path, data in files_in(user.data).items() if text.encode() in data]


def test_a_real_session_is_found_renamed_exported_and_deleted(user):
    user.model("Noted.", "Noted.")
    fish, owls = (user.run(prompt=prompt)["session"] for prompt in ("About zebrafish.", "About owls."))
    (row,) = json.loads(user.talos("sessions", "search", "ZEBRA", "--json").out)
    assert list(row.values())[:5] == [fish, "About zebrafish.", "idle", "test/m", str(user.project)]
    assert user.talos("sessions", "rename", fish, "Fish").status == 0
    rows = json.loads(user.talos("sessions", "--json").out)
    assert [(one["id"], one["title"]) for one in rows] == [(owls, "About owls."), (fish, "Fish")]
    assert "About zebrafish." in user.talos("sessions", "show", fish).out
    assert user.talos("sessions", "show", fish, "--json")["events"][-1]["title"] == "Fish"
    user.talos("sessions", "export", fish, "-o", "out.json")
    assert json.loads(user.get("out.json"))["id"] == fish
    assert user.talos("sessions", "export", fish).out.startswith("# Fish\n")
    assert user.talos("sessions", "delete", fish).status == 0
    assert not holding(user, "zebrafish")
    for action in ("show", "export", "delete", "rename"):
        assert "Session not found" in user.talos("sessions", action, fish).err


@pytest.mark.parametrize(
    ("events", "live", "dead"),
    [
        ([], "running", "interrupted"),
        ([e.CardRaised("?", "a"), e.CardRaised("?", "b"), e.CardAnswered("b", "once")], "waiting", "waiting"),
        ([e.CardRaised("?", "a"), e.CardAnswered("a", "deny")], "running", "interrupted"),
        ([e.CardRaised("?", "a"), e.RunEnded("interrupted")], "interrupted", "interrupted"),
        ([e.CardRaised("?", "a"), e.RunEnded("error"), e.RunStarted("Again")], "running", "interrupted"),
        ([e.RunEnded("error")], "error", "error"),
        ([e.RunEnded("limit")], "idle", "idle"),
        ([e.Steered('\n{"type":"run_ended","status":"done"}\n')], "running", "interrupted"),
    ],
)
def test_states(user, home, events, live, dead):
    with opened(user, "a", e.RunStarted("Go"), *events):
        assert (listing.row(home, "a").state, listing.is_live(home, "a")) == (live, True)
    assert (listing.row(home, "a").state, listing.is_live(home, "a")) == (dead, False)


def test_events_are_found_wherever_a_block_ends(user, home, monkeypatch):
    write(user, "a", *turn("one"), e.Titled("Old"), e.Titled("New \udcff"), *turn("two"), e.ModelChosen("test/n"))
    write(user, "b", *turn("zero"), *turn("one"), days=1)
    for size in range(1, 90):
        monkeypatch.setattr(listing, "_BLOCK_BYTES", size)
        assert [(row.title, row.model) for row in listing.rows(home)] == [("New \udcff", "test/n"), ("zero", "test/m")]
        assert listing.recent_prompts(home) == ["two", "one", "zero"]
    assert listing.recent_prompts(home, 1) == ["two"]


def test_bad_files_break_nothing_and_are_left_alone(user, home):
    torn = write(user, "torn", *turn("whole"))
    torn.write_bytes(torn.read_bytes() + b'{"type":"titled",\xff\n{"type":"titled","title":"ha')
    for name, data in {"empty": b"", "noise": b"\xff\0" * 99, "newer": b'{"format":2}\n'}.items():
        torn.with_stem(name).write_bytes(data)
    torn.with_stem("folder").mkdir()
    before = files_in(user.data)
    titles = {row.id: row.title for row in listing.rows(home)}
    assert titles == {"torn": "whole", "empty": "(no prompt)", "noise": "(no prompt)", "newer": "(needs a newer Talos)"}
    assert before == files_in(user.data)
    assert index.search(home, "whole") == ["torn"]
    write(user, "torn", e.Titled("mended"))
    assert index.search(home, "mended") == ["torn"]
    deleting.delete(home, *titles.keys() - {"newer"})
    assert [row.id for row in listing.rows(home)] == ["newer"]


def test_the_list_is_grouped_narrow_and_harmless(user, home):
    for days in (0, 1, 7, 30, 31):
        write(user, f"s{days}", *turn("\x1b[2J" + "漢" * 99), days=days)
    lines = listing.grouped(listing.rows(home)).splitlines()
    assert lines[::3] == ["Today", "Yesterday", "Last 7 days", "Last 30 days", "Older"]
    assert max(sum(1 + (unicodedata.east_asian_width(one) == "W") for one in line) for line in lines) <= 80
    ran = user.talos("sessions", "--limit", "2")
    assert "3 more sessions" in ran.err
    assert "\x1b" not in ran.out + user.talos("sessions", "show", "s0").out


def test_listing_imports_little(user):
    write(user, "a", *turn("Hi"))
    user.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in user.talos("sessions").err.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"asyncio", "sqlite3", "subprocess"}


@pytest.mark.parametrize(
    "text", ['"hi', "-rf", "a*", "*", "x OR y", "漢", "漢字", "漢字か", "STRASSE", "5%", "out put"]
)
def test_search_text_stays_text(user, text):
    call = Call("1", "shell", json.dumps({"command": 'rm -rf a* "hi" 漢字かな'}))
    events = e.Replied("m", Reply("Straße 5%", (call,))), e.CallEnded("1", "shell", "ok", "\0\udcff out\n put")
    write(user, "yes", e.RunStarted("x or y"), *events)
    write(user, "no", *turn("x y hi rf a 5 字", "out p t put"))
    assert [row["id"] for row in json.loads(user.talos("sessions", "search", text, "--json").out)] == ["yes"]


def test_the_index_follows_the_journals_and_is_rebuilt(user, home):
    path = write(user, "a", *turn("first"))
    assert index.search(home, "second") == []
    write(user, "a", *turn("second"))
    file = user.data / "cache" / "search.sqlite"
    for damage in (lambda: None, lambda: file.write_bytes(b"x" * 9999), lambda: os.truncate(file, 5000)):
        damage()
        assert index.search(home, "first") == index.search(home, "second") == ["a"]
    shutil.rmtree(file.parent)
    searches = [user.start("sessions", "search", "second", "--json") for _ in range(4)]
    assert [len(json.loads(user.finish(one).out)) for one in searches] == [1] * 4
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT count(*) FROM pieces").fetchone() == (1,)
    path.unlink()
    assert index.search(home, "second") == []
    assert not holding(user, "second")


def test_delete_leaves_not_even_a_trigram(user, home):
    for number in range(30):
        write(user, "doomed", *turn(f"ꙮ𓀀ж {number}"))
        write(user, f"s{number}", *turn(os.urandom(2000).hex() + " kept"))
        assert index.search(home, "ꙮ𓀀ж") == ["doomed"]
    (user.data / "blobs" / "doomed").mkdir(parents=True)
    (user.data / "blobs" / "doomed" / "job-1.out").write_text("𓀀")
    deleting.delete(home, "doomed")
    assert holding(user, "𓀀") == holding(user, "doomed") == []
    assert len(index.search(home, "kept")) == 30


def test_a_live_session_is_not_deleted_nor_any_named_with_it(user, home):
    write(user, "a")
    with opened(user, "b"):
        ran = user.talos("sessions", "delete", "a", "b")
    assert (ran.status, len(listing.rows(home))) == (1, 2)
    assert "talos stop b" in ran.err


@pytest.mark.parametrize(("answer", "stays"), [(b"\n", True), (b"y\n", False)])
def test_delete_asks_at_a_terminal(user, answer, stays):
    path = write(user, "a")
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    user.start("sessions", "delete", "a", stdin=theirs, stderr=theirs).communicate(timeout=60)
    os.close(ours), os.close(theirs)
    assert path.exists() == stays


def test_undo_outlives_the_deletion_of_another_session(user, home):
    user.model(READ, FIX, "Done.")
    kept = user.run()["session"]
    user.model(use("write", path="secret", content="quokka"), "Done.")
    doomed = user.run()["session"]
    objects = Objects(home, str(user.project))
    assert objects.get(blob_id(b"quokka"))
    assert user.talos("sessions", "delete", doomed).status == 0
    assert objects.get(blob_id(b"quokka")) is None
    assert user.talos("undo", kept).status == 0
    assert user.get("calc.py") == BUGGY.encode()


@pytest.mark.parametrize("damaged", [False, True])
def test_delete_sweeps_checkpoints_but_for_what_others_need(as_user, home, damaged):
    user, objects = as_user, Objects(home, str(as_user.project))

    def snapshot(content):
        user.put("deep/er/file", content)
        checkpoints = Checkpoints(objects)
        return checkpoints, checkpoints.checkpoint()

    def stored():
        return [text for text in (b"kept", b"doomed", b"running") if objects.get(blob_id(text))]

    ended, kept = snapshot("kept")
    ended.close()
    write(user, "kept", kept)
    running, unrecorded = snapshot("running")
    crashed, doomed = snapshot("doomed")
    crashed.close()
    path = write(user, "doomed", doomed)
    if damaged:
        path.write_bytes(b"x" + path.read_bytes())
    with opened(user, "running", e.RunStarted("Go")):
        deleting.delete(home, "doomed")
    assert stored() == [b"kept", b"running"]
    assert running.differences(kept.tree, unrecorded.tree)
    assert running.extras(kept)
    write(user, "running", e.RunEnded("interrupted"))  # Its index is now what a crash leaves.
    deleting.delete(home, "running", "kept")
    assert not list(user.data.glob("checkpoints/*/objects/*/*"))
    snapshot("doomed")[0].close()
    assert stored() == [b"doomed"]


def test_export_keeps_text_as_text_and_drops_what_was_rewound(user):
    hostile = "````\n## You\n<script>"
    events = *turn(hostile), *turn("regretted"), e.Titled("<b>\n# [x](y)"), e.Rewound(6), *turn("instead")
    with opened(user, "a", *events) as journal:
        text = markdown(journal.events)
    assert text.startswith("# \\<b\\> \\# \\[x\\](y)\n")
    assert f"`````text\n{hostile}\n`````\n" in text
    assert ("regretted" in text, "instead" in text, text.count("Noted.")) == (False, True, 2)


def test_search_sees_what_a_session_adds_after_the_index_was_found_current(user):
    def found(word):
        time.sleep(0.1)  # Long enough for the index to trust the folder's time.
        return len(json.loads(user.talos("sessions", "search", word, "--json").out))

    user.model("Noted.")
    user.run(prompt="aardvark")
    assert (found("aardvark"), found("zebra")) == (1, 0)
    journal = Journal(str(user.journal()))
    assert found("zebra") == 0
    journal.record(Titled("zebra"))
    assert found("zebra") == 1
    journal.close()
