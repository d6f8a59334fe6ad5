"""The chat, as a person sees it."""

import io
import re
import threading
import time

import pytest
from PIL import Image
from support.chat import DONE, chunk
from support.screen import Screen
from support.server import Raw, sh, use
from support.user import FIX, READ, RUN_TESTS, eventually

pytestmark = pytest.mark.peer  # They need tmux.


def said(model, index=-1):
    return model.requests[index]["messages"][-1]["content"]


def held(reply):
    """A reply that waits until it is let go."""
    gate = threading.Event()
    return gate, lambda _: (gate.wait(60), reply)[1]


def test_a_whole_fix_with_cards(user):
    plan = use("todo", items=[{"text": "Mend the sum"}])
    user.model([plan, READ, use("read", path="test_calc.py")], FIX, RUN_TESTS, "It **adds** now.")
    screen = Screen(user, "Fix it.").shows("Read 2 files", "+    return a + b", "Always for writing in")
    screen.answer("y")
    screen.shows("$ python3 -m unittest", f"in {user.project}", "Always for `python3 -m unittest`")
    screen.answer("a")
    screen.shows("It adds now.", "Changed  calc.py", "passed", "price unknown", "○ 1. Mend the sum")
    eventually(lambda: b"\a" in screen.raw.read_bytes())
    screen.press("C-o", "C-o", "C-o")
    screen.shows("import unittest")
    screen.press("C-d")
    screen.shows("talos --resume", "exit 0")
    assert "python3 -m unittest" in user.talos("gate", "list").out


def test_typing_never_answers_a_card_and_a_denial_can_carry_words(user):
    go, reply = held(sh("touch made"))
    model = user.model(reply, "Understood.")
    screen = Screen(user, "Go.").shows("Thinking")
    screen.tmux("send-keys", "y")
    go.set()
    while "Allow once" not in screen.text():
        screen.tmux("send-keys", "y")
    time.sleep(1)
    screen.press(*"and", "BSpace", "BSpace")
    time.sleep(1)
    screen.press("y")
    time.sleep(1)
    assert (user.has("made"), len(model.requests)) == (False, 1)
    screen.shows("clear it with Ctrl+U").press("C-u")
    screen.answer("t")
    screen.shows("why not")
    screen.send("Use another name")
    screen.shows("Understood.")
    assert (user.has("made"), "Use another name" in model.results()[0]) == (False, True)


def test_a_draft_from_before_a_question_is_not_its_answer(user):
    go, reply = held(use("ask_user", question="Drop the table?", options=["Yes", "No"]))
    model = user.model(reply, "Understood.")
    screen = Screen(user, "Go.").shows("Thinking")
    screen.type("yes and see @calc.py too")
    go.set()
    screen.shows("Drop the table?").press("Enter")
    time.sleep(1)
    screen.press("2", "Enter")
    screen.shows("Understood.")
    assert (model.results(), "yes and see" in said(model), "a - b" in said(model)) == (
        ["The user answered: No"],
        True,
        True,
    )


def test_steering_a_follow_up_and_an_interrupt(user):
    go, reply = held(READ)
    model = user.model(reply, "First done.", Raw([chunk(content="Half a thought.\n"), 60]), "Third done.")
    screen = Screen(user, "Go.").shows("Thinking")
    screen.send("steer-words")
    screen.type("later-words")
    screen.press("Tab")
    screen.shows("queued: later-words")
    go.set()
    screen.shows("First done.", "Half a thought.")
    assert (said(model, 1), said(model, 2)) == ("steer-words", "later-words")
    screen.press("Escape")
    screen.shows("Interrupted").press("Enter")
    screen.send("again")
    screen.shows("Third done.")
    assert (len(model.requests), "Half a thought." in model.shown()) == (4, True)


def test_each_streamed_line_is_printed_once_without_flicker(user):
    user.model(
        Raw([*(piece for n in range(200) for piece in (chunk(content=f"line-{n}\n"), 0.005)), chunk("stop"), DONE])
    )
    screen = Screen(user, "Go.").shows("line-199", "Used")
    screen.press("C-d")
    eventually(lambda: b"exit 0" in screen.raw.read_bytes())  # The copy lags, and may end in mid-frame until then.
    raw = screen.raw.read_bytes()
    assert (
        re.findall(r"line-(\d+)", screen.text())
        == re.findall(r"line-(\d+)", raw.decode())
        == [str(n) for n in range(200)]
    )
    assert raw.count(b"\x1b[?2026h") == raw.count(b"\x1b[?2026l") > 0
    assert not re.search(rb"\x1b\[(2J|3J|\?1049h)", raw)


def test_resizing_during_a_stream_loses_and_doubles_nothing(user):
    lines = (chunk(content=f"line-{n} and some words after it\n") for n in range(100))
    user.model(Raw([*(piece for line in lines for piece in (line, 0.04)), chunk("stop"), DONE]))
    screen = Screen(user, "Go.").shows("line-1 ")
    for width in (50, 100, 45, 70, 120, 60):
        screen.resize(width)
        time.sleep(0.4)
    screen.shows("line-99", "Used")
    eventually(lambda: "interrupts" not in screen.text(), 10)  # The spinner goes a frame after the report.
    text = screen.text()
    assert re.findall(r"line-(\d+)", text) == [str(n) for n in range(100)]
    assert (text.count("% context"), text.count("interrupts")) == (1, 0)


@pytest.mark.parametrize("marked", [True, False])
def test_a_paste_is_one_draft(user, marked):
    model = user.model("Got it.")
    screen = Screen(user).ready()
    screen.paste("one\n\ttwo\nthree\n", marked)
    screen.shows("three")
    time.sleep(0.5)
    assert not model.requests
    screen.press("Enter")
    screen.shows("Got it.")
    assert said(model) == "one\n\ttwo\nthree"


def test_a_large_paste_and_wide_characters_in_five_columns(user):
    model = user.model("Got it.")
    screen = Screen(user).ready()
    screen.type("你好🙂")
    screen.resize(5)
    time.sleep(0.4)
    screen.resize(80)
    screen.paste(large := "".join(f"row {n}\n" for n in range(20_000)))
    screen.shows("[paste 1: 20,001 lines]").press("Enter")
    screen.shows("Got it.")
    assert said(model) == f"你好🙂{large}".strip()


def test_escape_sequences_are_shown_and_not_obeyed(user):
    user.put("evil.txt", "\x1b[2J\x1b]0;title\x07")
    evil = "\x1b[1A\x1b[2K"
    user.model(
        [f"[link](http://x.test) {evil}", use("read", path="evil.txt"), sh(f"touch made # {evil}\r\u202els")], "Done."
    )
    screen = Screen(user, "Go.").shows(r"touch made # \x1b[1A\x1b[2K\r\u202els", r"link (http://x.test) \x1b[1A")
    screen.press("C-o")
    screen.shows(r"\x1b[2J")
    assert not any(sequence in screen.raw.read_bytes() for sequence in (evil.encode(), b"\x1b[2J", b"\x1b]0;title"))


def test_markdown_is_rendered(user):
    user.model(
        "# Title\n- one *two*\n\n| a | b |\n|---|---|\n| 1 | `x` |\n\n```python\ndef f():\n\n    return 1\n```\nEnd."
    )
    screen = Screen(user, "Go.").shows("End.")
    assert all(part in screen.text() for part in ("\nTitle", "• one two", "  def f():", "      return 1"))
    assert not any(mark in screen.text() for mark in ("```", "|---", "*two*"))
    assert re.search(r"\x1b\[\d+mdef", screen.tmux("capture-pane", "-p", "-e"))


def test_modes_a_plan_and_accepting_it(user):
    user.model("Change the minus.", READ, FIX, "Done.")
    screen = Screen(user).ready()
    screen.press("BTab", "BTab", "BTab")
    screen.shows("  plan ·").send("Plan it")
    screen.shows("/accept carries out").send("/accept")
    screen.shows("Changed  calc.py", "accept-edits ·")


def test_completion_attachments_and_a_command_of_ones_own(user):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    user.put("my shot.png", picture.getvalue())
    user.put(user.programs / "wl-paste", f"#!/bin/sh\ncat '{user.project}/my shot.png'").chmod(0o755)
    model = user.model("Seen.")
    screen = Screen(user).ready()
    screen.send("!echo own-$((1 + 1))")
    screen.shows("own-2").type("/reca")
    screen.shows("The goal").press("Tab", "Enter")
    screen.shows("Nothing has been asked").type(r"my\ shot.png @test_c")
    screen.shows("test_calc.py").press("Tab", "Space", "C-v")
    screen.shows("[picture 1]").press("Enter")
    screen.shows("Seen.")
    assert [part["type"] for part in said(model)] == ["text", "image_url", "image_url"]
    assert all(words in said(model)[0]["text"] for words in ("own-2", "import unittest"))


def test_history_the_editor_and_new_lines(user):
    user.env["EDITOR"] = "sed -i s/zebra/quagga/"
    model = user.model("Noted.")
    user.run(prompt="about a zebra")
    screen = Screen(user).ready()
    screen.press("C-r")
    screen.type("zeb")
    screen.shows("about a zebra").press("Enter", "C-g")
    screen.shows("quagga").press("M-Enter")
    screen.send("second")
    screen.shows("Noted.")
    assert said(model) == "about a quagga\nsecond"


def test_two_viewers_detaching_and_the_first_answer_wins(user):
    user.model(sh("echo once >> count"), "All done.")
    first = Screen(user, "Count once.").shows("Allow once")
    second = Screen(user, "attach").shows("Count once.", "echo once >> count")
    first.close()  # As when a terminal's window is closed.
    third = Screen(user, "attach").shows("Allow once")
    second.answer("y")
    third.shows("Allowed once", "All done.").send("/detach")
    third.shows("exit 0")
    assert user.get("count") == b"once\n"


def test_new_fork_and_resume_move_the_screen(user):
    model = user.model("Noted.")
    old = user.run(prompt="old-words")["session"]
    screen = Screen(user, "fresh-words").shows("Noted.", "Used")
    for command, prompt in ((f"/resume {old}", "one"), ("/fork", "two"), ("/new", "three")):
        welcomes, requests = screen.text().count("Talos 0."), len(model.requests)
        screen.send(command)
        eventually(lambda welcomes=welcomes: screen.text().count("Talos 0.") > welcomes)
        screen.ready().send(prompt)
        eventually(lambda prompt=prompt: "Used" in screen.text().rpartition(f" {prompt}\n")[2])
        eventually(lambda requests=requests: len(model.requests) > requests and "interrupts" not in screen.text())
    assert ["old-words" in model.shown(index) for index in (-3, -2, -1)] == [True, True, False]
    assert len(list(user.data.glob("sessions/*"))) == 4


def test_a_private_chat_leaves_nothing(user):
    user.model(sh("echo quokka > made"), "Noted.")
    screen = Screen(user, "--private", "--mode", "bypass", "About my quokka.").shows("Noted.", "private", "Used")
    screen.send("/undo")
    screen.shows("Reverted made").press("C-d")
    screen.shows("exit 0")
    assert not [
        path for path in user.data.rglob("*") if path.is_file() and "cache" not in path.parts and path.suffix != ".toml"
    ]


def test_a_session_that_cannot_start_says_why(user):
    user.model("Hello.")
    Screen(user, "--model", "nowhere/m").shows("There is no gateway nowhere", "exit 2")
