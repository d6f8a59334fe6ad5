"""The loop, and `talos -p` in each of its forms."""

import json
import os
import signal
import subprocess
import time

import pytest
from support.chat import DONE, chunk
from support.server import Raw, Refusal, sh, use
from support.user import BUGGY, FIX, READ, RUN_TESTS, eventually


def test_fixes_a_red_test(user):
    model = user.model(
        RUN_TESTS, READ, FIX, RUN_TESTS, "Fixed.", gateway="price = {input = 2, cached = 1, output = 10}"
    )
    ran = user.run()
    assert (ran.status, ran["status"], ran["answer"], ran["error"]) == (0, "done", "Fixed.", None)
    assert (ran["changed"], ran["verified"], ran["refused"]) == (["calc.py"], "passed", [])
    assert ran["commands"] == [{"command": "python3 -m unittest", "exit": status} for status in (1, 0)]
    assert ran["usage"] == {"input": 5000, "cached": 4500, "output": 250}
    assert ran["cost_usd"] == pytest.approx(5 * (100 * 2 + 900 * 1 + 50 * 10) / 1e6)
    assert "-1 != 5" in model.results()[0]


def test_text_form_keeps_the_answer_apart_from_the_report(user):
    user.model(["Looking.", READ], FIX, RUN_TESTS, "Fixed.")
    ran = user.talos("-p", "Go", "--mode", "bypass")
    assert ran.out == "Fixed.\n"
    for words in ("Looking.", "Edit calc.py", "+    return a + b", "Changed  calc.py", "passed", "price unknown"):
        assert words in ran.err


def test_stream_json_is_the_journal_with_deltas_and_then_the_result(user):
    user.model(READ, "One\u2028line.")
    lines = [json.loads(line) for line in user.talos("-p", "Go", "--output", "stream-json").out.splitlines()]
    assert (lines[-1]["type"], lines[-1]["answer"]) == ("result", "One\u2028line.")
    stored = [json.loads(line) for line in user.journal().read_text().splitlines()]
    assert [line for line in lines[:-1] if line["type"] != "delta"] == stored
    assert {"type": "delta", "kind": "text", "text": "One\u2028line."} in lines


def test_escape_sequences_never_reach_the_terminal(user):
    user.model(["\x1b[2Jlook", sh("printf '\\033]0;title\\007\\033[31mred'; : \x1b[1A")], "Done.")
    ran = user.talos("-p", "Go", "--mode", "bypass")
    assert "\x1b" not in ran.err
    assert "red" in ran.err


def test_first_request_leaves_room_and_later_ones_only_grow(user):
    model = user.model(READ, FIX, RUN_TESTS, "Done.")
    user.run()
    user.run("--continue", mode="plan")
    assert len(json.dumps(model.requests[0])) < 10_000
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert "Plan mode" in model.requests[-1]["messages"][-1]["content"]


def test_results_keep_their_order_and_changes_wait_their_turn(user):
    write = use("write", path="new.txt", content="fresh")
    results = user.results_of([READ, use("read", path="test_calc.py"), write, use("read", path="new.txt")])
    assert ["a - b" in results[0], "TestCase" in results[1], "fresh" in results[3]] == [True] * 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (use("raed", path="calc.py"), "Did you mean read?"),
        (use("no such/tool"), "There is no tool"),
        (use("read"), "missing required field `path`"),
        (use("read", path=["calc.py"]), "Expected `str`"),
        (use("read", path="calc.py", lines="1-2"), "no argument lines"),
        (use("read", path="clac.py"), "Did you mean calc.py?"),
        (use("read", path="a\0b"), "not a path"),
        (use("read", path="x" * 5000), "too long"),
        (use("write", path="calc.py/x", content=""), "calc.py"),
        (sh("true", cwd="nowhere"), "does not exist"),
    ],
)
def test_a_bad_call_goes_back_to_the_model(user, call, words):
    (result,) = user.results_of(call)
    assert result.startswith("Error: ")
    assert words in result


def test_plain_slips_in_arguments_are_forgiven(user):
    results = user.results_of(
        use("read", file_path="calc.py", offset="2", limit=None), use("todo", items='[{"text": "One", "done": true}]')
    )
    assert results == ["2\t    return a - b", "1 of 1 done."]


def test_the_same_failing_call_is_broken_off(user):
    model = user.model(*[use("read", path="missing"), READ] * 20)
    ran = user.run()
    assert (ran.status, ran["status"], len(model.requests)) == (1, "error", 9)
    assert "same failing call" in ran["error"]
    assert "keeps failing" in model.shown()


def test_a_test_that_keeps_failing_between_new_attempts_is_no_loop(user):
    attempts = [[use("write", path=f"try{number}.txt", content="x"), RUN_TESTS] for number in range(7)]
    model = user.model(*attempts, "I give up.")
    assert user.run()["answer"] == "I give up."
    assert "same call" not in model.shown()


def test_unchecked_changes_get_one_reminder(user):
    model = user.model(READ, FIX, "Done.", "Still done.")
    ran = user.run()
    assert (len(model.requests), ran["answer"], ran["verified"]) == (4, "Still done.", "none")
    assert "python3 -m unittest" in model.requests[-1]["messages"][-1]["content"]


def test_no_reminder_without_a_test_command_or_without_changes(user):
    model = user.model(READ, sh("ls"), "Done.")
    user.run()
    assert len(model.requests) == 3
    (user.project / "test_calc.py").unlink()
    model = user.model(READ, FIX, "Done.")
    user.run()
    assert len(model.requests) == 3


def test_check_hands_a_failure_back(user):
    model = user.model("Done.", READ, FIX, "Now done.")
    ran = user.run("--check", "python3 -m unittest", mode="accept-edits")
    assert (ran.status, ran["verified"], [one["exit"] for one in ran["commands"]]) == (0, "passed", [1, 0])
    assert "-1 != 5" in model.shown(1)


def test_check_gives_up_after_three_hand_backs(user):
    model = user.model("Done.")
    ran = user.run("--check", "test -e never")
    assert (ran.status, ran["status"], ran["verified"], len(model.requests)) == (3, "limit", "failed", 4)


def test_step_limit_then_continue(user):
    model = user.model(sh("echo 1"), sh("echo 2"), "Done.")
    ran = user.run("--max-steps", "2")
    assert (ran.status, ran["status"], len(model.requests)) == (3, "limit", 2)
    assert user.run("--continue", "--max-steps", "1")["status"] == "done"


SCHEMA = json.dumps({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})


def test_schema_answer_is_validated_and_corrected(user):
    model = user.model("Three.", '{"n": "3"}', 'Here:\n```json\n{"n": 3}\n```')
    ran = user.talos("-p", "Count", "--json-schema", str(user.put("schema.json", "\ufeff" + SCHEMA)))
    assert (ran.status, json.loads(ran.out)) == (0, {"n": 3})
    assert "'3' is not of type 'integer'" in model.shown()


def test_an_answer_that_never_fits_fails_and_is_not_printed(user):
    user.model("Three.")
    ran = user.talos("-p", "Count", "--json-schema", SCHEMA)
    assert (ran.status, ran.out) == (1, "")


def test_schema_references_are_never_fetched(user):
    model = user.model("{}")
    ran = user.run("--json-schema", json.dumps({"$ref": f"{model.url}/schema"}))
    assert ran.status != 0
    assert "$ref" in ran["error"]


def test_reply_cut_at_the_length_limit_is_continued(user):
    user.model(Raw([chunk(content="First ha"), chunk("length"), DONE]), "lf, second half.")
    assert user.run()["answer"] == "First half, second half."


def test_empty_replies_do_not_spin(user):
    model = user.model("")
    ran = user.run()
    assert (ran.status, len(model.requests)) == (1, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_stdin_is_attached(user, encoding):
    model = user.model("Seen.")
    assert user.talos("-p", "Look", stdin="café log".encode(encoding)).out == "Seen.\n"
    assert model.requests[0]["messages"][-1]["content"] == "Look\n\n<stdin>\ncafé log\n</stdin>"


def test_stdin_that_stays_open_is_not_waited_for(user):
    user.model("Hello.")
    reading, writing = os.pipe()
    ran = user.finish(user.start("-p", "Hi", stdin=reading))
    os.close(reading), os.close(writing)
    assert ran.out == "Hello.\n"
    assert "--wait-stdin" in ran.err


def test_slow_producer_is_waited_for_on_request(user):
    model = user.model("Hello.")
    process = user.start("-p", "--wait-stdin", stdin=subprocess.PIPE)
    time.sleep(3)
    user.finish(process, b"late words")
    assert model.requests[0]["messages"][-1]["content"] == "late words"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_stops_the_command_and_the_session_goes_on(user, number):
    model = user.model([sh("touch began; sleep 600"), sh("touch second")], "Back.")
    process = user.start("-p", "Go", "--mode", "bypass", "--output", "json")
    eventually(lambda: user.has("began"))
    process.send_signal(number)
    ran = user.finish(process)
    assert (ran.status, ran["status"], ran["changed"]) == (130, "interrupted", ["began"])
    assert [one["exit"] for one in ran["commands"]] == [None]
    assert not user.processes()
    assert user.run("--continue")["answer"] == "Back."
    assert "may have run" in model.results()[0]
    assert "did not run" in model.results()[1]


def test_failed_run_still_prints_its_result_and_can_go_on(user):
    user.model(READ, FIX, Refusal(400, {"error": {"message": "Out of sorts"}}), "Back.")
    ran = user.run()
    assert (ran.status, ran["status"], ran["changed"]) == (1, "error", ["calc.py"])
    assert "Out of sorts" in ran["error"]
    assert user.run("--continue")["answer"] == "Back."


@pytest.mark.parametrize(
    "words",
    [
        ["-p"],
        ["-p", "x", "--mode", "yolo"],
        ["-p", "x", "--max-steps", "0"],
        ["-p", "x", "--nonsense"],
        ["-p", "x", "--model", "m"],
        ["-p", "x", "--model", "tset/m"],
        ["-p", "x", "--continue"],
        ["-p", "x", "--resume", "../../etc/passwd"],
        ["-p", "x", "--json-schema", '{"type": 7}'],
        ["-p", "x", "--json-schema", "missing.json"],
        ["undo"],
        ["config", "set", "model"],
    ],
)
def test_a_wrong_call_gets_one_line_and_leaves_no_session(user, words):
    user.model("Hello.")
    ran = user.talos(*words)
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert not list(user.data.glob("sessions/*"))


def test_json_is_printed_for_an_early_failure_too(user):
    ran = user.run("--max-steps", "many")
    assert (ran.status, ran["status"], ran["session"]) == (2, "error", None)


def test_disabled_tools_are_neither_shown_nor_run(user):
    dispatched = use("more", tool="shell", arguments={"command": "touch made"})
    model = user.model(sh("touch made"), dispatched, READ, FIX, "Done.", top='tools.disabled = ["shell", "todo"]')
    user.run()
    assert model.tool_names() == "read search write edit delete memory fetch web_search helper more".split()
    assert not any(word in model.shown(0) for word in ("todo", "jobs", "ask_user"))
    assert (user.has("made"), len(model.requests)) == (False, 5)


def test_dispatcher_names_describes_and_calls(user):
    model = user.model(use("more", tool="jobs"), use("more", tool="jobs", arguments={}), use("jobs"), "Done.")
    user.run()
    assert "jobs" not in model.tool_names()
    assert "jobs (" in model.shown(0)
    assert "ask_user" not in model.shown(0)
    assert '"enum"' in model.results()[0]
    assert model.results()[1:] == ["No jobs."] * 2


def test_slash_commands_need_no_model_call(user):
    model = user.model(use("todo", items=[{"text": "Think"}]), "Done.")
    assert "Still open in the plan: Think." in user.run()["notes"]
    assert user.talos("-p", "/todo", "--continue").out == "1. [ ] Think\n"
    assert len(model.requests) == 2
    assert user.talos("-p", "/usr/bin is full").out == "Done.\n"


def test_version(user):
    assert user.talos("--version").out == "talos 0.1.0 (alpha)\n"


def test_demo_needs_nothing_and_leaves_nothing(user):
    user.data.rmdir()
    before = sorted(user.folder.iterdir())
    ran = user.talos("demo")
    assert ran.status == 0
    assert "scripted" in ran.out.splitlines()[0]
    assert all(words in ran.out for words in ("(exit 1)", "(exit 0)", "The gate asks", "passed", "talos setup"))
    assert (sorted(user.folder.iterdir()), user.data.exists(), user.get("calc.py").decode()) == (before, False, BUGGY)
