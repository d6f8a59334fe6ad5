"""Hooks: what they are given, and what their answers can and cannot do."""

import asyncio
import json
import signal

import pytest
from support.live import answer, live
from support.server import sh, use
from support.user import FIX, READ, eventually

from talos._extend.hooks.claude import from_claude
from talos._home.settings import Hook
from talos._protocol import commands


def hook(event, command, **more):
    fields = {"event": event, "command": command, **more}
    return "[[hooks]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


def saying(**answer):
    return f"echo '{json.dumps(answer)}'"


def deciding(decision, **more):
    return saying(hookSpecificOutput={"hookEventName": "PreToolUse", "permissionDecision": decision, **more})


def heard(user):
    return [json.loads(line) for line in (user.home / "heard").read_text().splitlines()]


def test_every_event_gets_claude_codes_json(user):
    events = ("session_start", "prompt", "before_tool", "after_tool", "stop")
    user.model(READ, "Done.", gateway="".join(hook(event, "cat >> ~/heard") for event in events))
    ran = user.run(mode="accept-edits")
    start, prompt, before, after, stop = given = heard(user)
    names = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]
    assert [one["hook_event_name"] for one in given] == names
    common = {(one["session_id"], one["cwd"], one["transcript_path"], one["permission_mode"]) for one in given}
    assert common == {(ran["session"], str(user.project), str(user.journal()), "acceptEdits")}
    assert (start["source"], prompt["prompt"], before["tool_name"]) == ("startup", "Do it.", "read")
    assert before["tool_input"] == after["tool_input"] == {"path": "calc.py", "file_path": f"{user.project}/calc.py"}
    assert "a - b" in after["tool_response"]["output"]
    assert (stop["stop_hook_active"], stop["last_assistant_message"]) == (False, "Done.")
    user.run("--continue")
    assert heard(user)[5]["source"] == "resume"


@pytest.mark.parametrize(
    ("event", "match", "names"),
    [
        ("before_tool", "shell", ["shell"]),
        ("before_tool", "Bash|Edit", ["Edit", "Bash"]),
        ("PreToolUse", "", ["Read", "Edit", "Bash"]),
        ("PreToolUse", "MultiEdit", ["Edit"]),
        ("PreToolUse", "Edit, Bash|Rea", ["Edit", "Bash"]),
        ("PreToolUse", "^Ba|di.", ["Edit", "Bash"]),
        ("before_tool", "*", ["read", "edit", "shell"]),
        ("before_tool", "ead|.*ll", ["shell"]),
    ],
)
def test_a_hook_gets_the_names_that_it_was_written_for(user, event, match, names):
    user.model(READ, FIX, sh("python3 -m unittest"), "Done.", gateway=hook(event, "cat >> ~/heard", match=match))
    user.run()
    assert [one["tool_name"] for one in heard(user)] == names


@pytest.mark.parametrize(
    "command",
    [
        "echo not-today >&2; exit 2",
        deciding("deny", permissionDecisionReason="not-today"),
        saying(decision="block", reason="not-today"),
    ],
)
def test_a_block_holds_in_bypass_and_against_another_hooks_yes(user, command):
    hooks = hook("before_tool", deciding("allow")) + hook("before_tool", command, match="shell")
    disguised = use("more", tool="shell", arguments={"cmd": "touch b"})
    model = user.model(sh("touch a"), disguised, "Done.", gateway=hooks)
    ran = user.run()
    assert ran["refused"] == [{"tool": "shell", "reason": "a hook blocked it: not-today"}] * 2
    assert (user.has("a"), user.has("b"), "not-today" in model.results()[0]) == (False, False, True)


def test_a_hooks_yes_goes_no_further_than_a_rule(user):
    user.put(".env", "A=1")
    user.talos("gate", "deny", "touch denied")
    calls = [sh("touch made"), sh("touch denied"), use("read", path=".env"), use("read", path="~/.talos/config.toml")]
    user.model(*calls, "Done.", gateway=hook("before_tool", deciding("allow")))
    assert [one["tool"] for one in user.run(mode="ask")["refused"]] == ["shell", "read", "read"]
    assert (user.has("made"), user.has("denied")) == (True, False)
    user.model(sh("touch planned"), "Done.", gateway=hook("before_tool", deciding("allow")))
    assert (len(user.run(mode="plan")["refused"]), user.has("planned")) == (1, False)


def test_a_hook_can_raise_a_card(as_user):
    as_user.model(READ, "Done.", gateway=hook("before_tool", deciding("ask", permissionDecisionReason="it is Friday")))

    async def drive():
        async with live(mode="bypass") as session:
            await session.send(commands.Prompt("Do it."))
            return await answer(session, "once"), await session.finished()

    card, report = asyncio.run(drive())
    assert (card.reason, card.always, report.refused) == ("a hook leaves it to you (it is Friday)", (), ())


def test_changed_arguments_are_what_the_gate_judges_and_what_runs(user):
    def changing(**given):
        return hook("before_tool", saying(hookSpecificOutput={"updatedInput": given}))

    user.model(sh("touch old"), "Done.", gateway=changing(command="touch new"))
    assert user.run()["changed"] == ["new"]
    user.model(READ, "Done.", gateway=changing(path="calc.py", file_path=str(user.data / "config.toml")))
    assert "data folder" in user.run()["refused"][0]["reason"]


def test_a_failing_hook_is_named_and_a_silent_one_leaves_the_call_to_the_user(user):
    user.model(sh("touch a"), "Done.", gateway=hook("before_tool", "echo broken >&2; exit 1"))
    assert "failed with exit 1 (broken)" in user.run()["notes"][0]
    assert user.has("a")
    user.model(sh("touch b"), "Done.", gateway=hook("before_tool", "sleep 600 & sleep 600", timeout=0.3))
    assert "gave no answer in 0.3 s" in user.run()["refused"][0]["reason"]
    assert not user.has("b")
    eventually(lambda: not user.processes())


def test_context_reaches_the_model_and_is_bounded(user):
    hooks = hook("session_start", "echo from-the-start") + hook("prompt", "yes from-the-prompt | head -c 30000000")
    hooks += hook("after_tool", saying(hookSpecificOutput={"additionalContext": "after"}, systemMessage="for-you"))
    model = user.model(READ, "Done.", gateway=hooks + hook("after_tool", "echo lint-failed >&2; exit 2"))
    ran = user.run()
    first = json.dumps(model.requests[0])
    assert ("from-the-start" in first, "from-the-prompt" in first, len(first) < 20_000) == (True, True, True)
    assert all(word in model.results()[0] for word in ("a - b", "after", "lint-failed"))
    assert "for-you" in ran.err


def test_a_blocked_prompt_reaches_neither_the_model_nor_the_disk(user):
    model = user.model("Done.", gateway=hook("prompt", "echo no-secrets >&2; exit 2"))
    ran = user.run()
    assert (ran.status, ran["error"], model.requests) == (1, "Your hook blocked this prompt: no-secrets", [])
    assert not list(user.data.glob("sessions/*.jsonl"))


def test_a_stop_hook_sends_the_model_back_but_not_for_ever(user):
    once = "grep -q 'stop_hook_active\":true' || { echo go-on >&2; exit 2; }"
    model = user.model("First.", "Second.", gateway=hook("stop", once))
    assert (user.run()["answer"], "go-on" in json.dumps(model.requests[1])) == ("Second.", True)
    model = user.model("No.", gateway=hook("stop", "echo never >&2; exit 2"))
    assert (user.run()["notes"], len(model.requests)) == (["Your stop hook still objects after 8 tries: never"], 9)


def test_a_hook_can_end_the_run(user):
    user.model(sh("touch a"), "Done.", gateway=hook("before_tool", saying(**{"continue": False}, stopReason="enough")))
    ran = user.run()
    assert (ran.status, ran["error"], user.has("a")) == (3, "Stopped by your hook: enough", False)


def test_a_hook_that_formats_makes_no_edit_stale_and_is_undone_with_it(user):
    before = user.get("calc.py")
    again = use("edit", path="calc.py", old_string="a + b", new_string="b + a")
    model = user.model(READ, FIX, again, "Done.", gateway=hook("after_tool", "echo '# tidy' >> calc.py", match="edit"))
    assert user.run()["changed"] == ["calc.py"]
    assert ("+# tidy" in model.results()[1], user.get("calc.py").count(b"# tidy")) == (True, 2)
    assert (user.talos("undo").status, user.get("calc.py")) == (0, before)


def test_a_hook_gets_no_key_and_need_not_read_its_input(user):
    user.env["WORK_KEY"] = key = "made-up-key-0123456789"
    hooks = hook("prompt", "{ cat; env; } > ~/seen") + hook("before_tool", "true")
    user.model(use("write", path="big", content="x" * 500_000), "Done.", gateway=f'api_key_env = "WORK_KEY"\n{hooks}')
    assert user.run(prompt=f"Use {key}")["changed"] == ["big"]
    seen = (user.home / "seen").read_text()
    assert (key in seen, f"CLAUDE_PROJECT_DIR={user.project}\n" in seen) == (False, True)


@pytest.mark.parametrize(("event", "number"), [("prompt", signal.SIGINT), ("before_tool", signal.SIGINT), ("stop", 9)])
def test_a_slow_hook_ends_with_an_interrupt_or_a_kill(user, event, number):
    user.model(READ, "Done.", gateway=hook(event, "touch ~/began; sleep 600"))
    process = user.start("-p", "Do it.")
    eventually((user.home / "began").exists)
    process.send_signal(number)
    assert user.finish(process).status == (-9 if number == 9 else 130)
    eventually(lambda: not user.processes())


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (hook("before_call", "true"), "line 8: hook 2 is wrong: there is no event before_call"),
        (hook("stop", "true", match="("), "not a regular expression"),
        (hook("stop", "true", match="[[:alpha:]]+"), "not a regular expression (Possible nested set"),
        (hook("stop", "true", matcher="x"), "line 11: there is no setting hooks.2.matcher. Did you mean match?"),
        ('[[hooks]]\nevent = "stop"', "it needs command"),
    ],
)
def test_a_wrong_hook_stops_talos_and_is_named(user, second, words):
    user.model("Done.", gateway=hook("stop", "true") + second)
    ran = user.run()
    assert (ran.status, words in ran.err) == (2, True), ran.err


def test_claude_codes_form_is_read_and_what_is_left_out_is_named():
    entries = [{"type": "command", "command": "check", "timeout": 5}, {"type": "prompt"}, {"command": 3}]
    hooks, remarks = from_claude({"PreToolUse": [{"matcher": "Bash", "hooks": entries}, 7], "Notification": [{}]})
    assert (hooks, len(remarks)) == ([Hook("PreToolUse", "check", "Bash", 5)], 4)


def test_a_projects_own_programs_are_not_loaded_and_that_is_said_once(user):
    user.put(".mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}))
    user.put(".talos/config.toml", hook("session_start", "touch ran"))
    user.put(".claude/settings.json", '{"hooks": {}}')
    user.put(".claude/settings.local.json", '{"theme": "dark"}')
    user.model("Hello.")
    assert "not loaded (.mcp.json, .talos/config.toml, .claude/settings.json):" in user.run().err
    assert (user.run(mode="ask").err, user.has("ran")) == ("", False)


def test_a_stop_hooks_reason_to_end_is_shown(user):
    user.model("Done.", gateway=hook("stop", saying(decision="block", stopReason="Enough.", **{"continue": False})))
    assert user.run()["notes"] == ["Your stop hook says: Enough."]
