"""The gateway kind claude-code: first against the real program, then its faults against a stand-in."""

import asyncio
import contextlib
import json
import re
import signal
import threading
from unittest.mock import Mock

import pytest
from PIL import Image
from support.chat import Chat
from support.claude import TOKEN, fake_claude, heard, real_claude
from support.live import answer, live, next_card
from support.server import Raw, Refusal, sh, use
from support.user import FIX, READ, RUN_TESTS, eventually, files_in

from talos._gateways.chain import Chain
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol import commands
from talos._protocol.messages import ToolMessage, ToolSpec, UserMessage
from talos._protocol.model import Request

peer = pytest.mark.peer
KEY = "sk-ant-api03-made-up-for-this-test"


def events(user, kind):
    return [one for one in map(json.loads, user.journal().read_text().splitlines()) if one.get("type") == kind]


def other(server):
    return f'[gateways.other]\nbase_url = "{server.url}/v1"\n'


def gone(user):
    return not user.processes() and not list(user.data.glob("cache/claude-*"))


@peer
def test_a_whole_run_goes_through_talos_and_nothing_of_claudes_own_is_loaded(user):
    api = real_claude(user, [READ, use("read", path="test_calc.py")], FIX, RUN_TESTS, "Fixed.")
    user.env["ANTHROPIC_API_KEY"] = KEY
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {user.project}/hooked"}]}]}}
    for folder in (user.home / ".claude", user.project / ".claude"):
        folder.mkdir()
        (folder / "settings.json").write_text(json.dumps(hook))
    (user.home / ".claude/CLAUDE.md").write_text("Words for the other agent.")
    server = {"mcpServers": {"own": {"command": "touch", "args": [f"{user.project}/served"]}}}
    (user.home / ".claude.json").write_text(json.dumps(server))
    ran = user.run("--effort", "xhigh")
    assert ran.status == 0, ran
    assert b"a + b" in user.get("calc.py")
    assert (len(api.requests), api.sessions()) == (4, 1)
    first, second, _, tested = api.results()
    assert "a - b" in first
    assert "unittest" in second
    assert "OK" in tested
    assert {"read", "edit", "shell"} <= (names := {tool["name"] for tool in api.requests[0]["tools"]})
    assert all(name.islower() for name in names)
    assert api.requests[0]["output_config"]["effort"] == "xhigh"
    assert "other agent" not in api.shown()
    assert not user.has("hooked")
    assert not user.has("served")
    assert {(one["authorization"], one["x-api-key"]) for one in api.headers} == {(f"Bearer {TOKEN}", None)}
    assert [(one["usage"]["input"], one["billing"]) for one in events(user, "replied")] == [(1000, "plan")] * 4
    assert not events(user, "spent")
    assert ran["cost_usd"] == 0
    eventually(lambda: gone(user))


@peer
def test_a_long_list_of_skills_arrives_whole(user):
    for number in range(30):
        user.put(f".agents/skills/s{number:02}/SKILL.md", f"{'word ' * 90}end-{number}")
    api = real_claude(user, "Done.")
    assert user.run().status == 0
    assert next(tool for tool in api.requests[0]["tools"] if tool["name"] == "skill")["description"].endswith("end-29")


@peer
def test_the_gate_refuses_and_a_built_in_tool_does_not_run(user):
    api = real_claude(user, sh("touch made"), use("Bash", command=f"touch {user.project}/made"), "Gave up.")
    user.run(mode="ask")
    assert not user.has("made")
    refused, unknown = events(user, "call_ended")
    assert (refused["outcome"], unknown["outcome"]) == ("refused", "failed")
    assert json.dumps(refused["text"])[1:-1] in api.results(1)[0]
    assert len(api.requests) == 3
    assert json.dumps(unknown["text"])[1:-1] in api.shown()


@peer
@pytest.mark.parametrize("call", [READ, use("nonesuch")])
def test_the_program_takes_no_step_beyond_the_limit(user, call):
    api = real_claude(user, call)
    assert user.run("--max-steps", "2").status == 3
    eventually(lambda: gone(user))
    assert len(api.requests) == 2


@peer
def test_the_judge_is_a_separate_call_with_no_tools(user):
    def verdict(request):
        code = re.search(r"Code: (\w+)", json.dumps(request["messages"]))[1]
        return json.dumps({"code": code, "verdict": "block", "reason": "out_of_scope"})

    api = real_claude(user, READ, sh('python3 -c \'open("made", "w")\''), verdict, "Done.")
    user.run(mode="auto")
    assert not api.requests[2].get("tools")
    assert "a - b" not in api.shown(2)
    assert "outside the task" in api.results()[1]
    assert not user.has("made")
    assert api.sessions() == 2
    assert [(one["purpose"], one["billing"]) for one in events(user, "spent")] == [("judge", "plan")]


@peer
def test_a_switch_to_it_hands_over_a_transcript_and_a_switch_away_uses_the_journal(user):
    secret = user.home / "elsewhere.txt"
    secret.write_text("Never asked for.")
    user.put("note.txt", f"See @{secret} now")
    chat = user.keep(Chat([READ, use("read", path="note.txt")], "It subtracts.", "Still here."))
    api = real_claude(user, FIX, "It adds now.", more=other(chat))
    assert user.run("--model", "other/m", prompt="Look at it.").status == 0
    assert user.run("--continue", "--model", "plan/sonnet", prompt="Mend it.").status == 0
    assert all(words in api.shown(0) for words in ("Look at it.", "a - b", "It subtracts.", "Mend it."))
    assert "Never asked for." not in api.shown()
    assert b"a + b" in user.get("calc.py")
    assert user.run("--continue", "--model", "other/m").status == 0
    assert "It adds now." in chat.shown()
    assert "a + b" in chat.shown()


@peer
def test_an_interrupt_keeps_what_was_said_and_the_session_goes_on(user):
    sent = threading.Event()

    def slowly(request):
        sent.set()
        return Raw([*api.encode("Half a thought", request).pieces[:8], 30])

    api = real_claude(user, slowly, "Done.")
    process = user.start("-p", "Think.", "--mode", "bypass", "--output", "stream-json")
    assert any(b"Half a thought" in line for line in process.stdout)
    assert sent.is_set()
    process.send_signal(signal.SIGINT)
    assert user.finish(process).status == 130
    eventually(lambda: gone(user))
    assert user.run("--continue").status == 0
    assert "Half a thought" in api.shown()


@peer
def test_a_card_holds_the_call_and_steering_and_later_prompts_reach_the_same_program(user, request):
    api = real_claude(user, sh("touch made"), "Made.", "Unchecked.", "Second.", "Notes.", "Third.")
    request.getfixturevalue("as_user")

    async def drive():
        async with live() as session:
            await session.send(commands.Prompt("Make it."))
            await next_card(session)
            await session.send(commands.Steer("And be brief."))
            await answer(session, "once")
            await session.finished()
            assert "And be brief." in api.shown(1)
            assert user.has("made")
            await session.send(commands.Prompt("Again."))
            await session.finished()
            assert (len(api.requests), api.sessions()) == (4, 1)
            await session.send(commands.Slash("/compact"))
            await session.send(commands.Prompt("Once more."))
            await session.finished()
            assert "Notes." in api.shown()
            assert api.sessions() == 3

    asyncio.run(drive())


@peer
def test_pictures_and_long_results_arrive_and_a_private_session_leaves_nothing(user):
    Image.new("RGB", (8, 8), "red").save(dot := user.project / "dot.png")
    long = sh("seq 1 4000; echo unusual-words; exit 1")
    api = real_claude(user, [use("read", path="dot.png"), long, use("read", path="unusual-words")], "Seen.")
    assert user.run("--private", prompt="Look for unusual-words in @dot.png").status == 0
    assert "image/png" in api.shown(0)
    picture, output, _ = api.results()
    assert "image/png" in picture
    assert "unusual-words" in output
    assert "truncated" not in output
    eventually(lambda: gone(user))
    kept = {path: data for path, data in files_in(user.folder).items() if user.programs not in path.parents}
    assert [path for path, data in kept.items() if b"unusual-words" in data or data == kept[dot]] == [dot]


@peer
def test_the_program_compacts_by_itself_and_the_instructions_come_back(user):
    def reply(request):
        return (
            "<summary>Its own notes.</summary>" if "<summary>" in json.dumps(request["messages"][-2:]) else next(steps)
        )

    steps = iter([use("read", path="lib/a.py"), READ, use("read", path="test_calc.py"), READ, "Done."])
    user.put("lib/a.py", "pass\n")
    user.put("lib/AGENTS.md", "Always use tabs.")  # Unlike the top one, it is not in the system prompt.
    api = real_claude(user, reply, more="context_window = 100000")
    api.inputs = [100, 100, 95_000]
    ran = user.run()
    assert ran.status == 0, ran
    assert "compacted its copy" in ran.err, ran
    assert "Its own notes." in api.shown()
    assert "Always use tabs." in api.shown()
    assert api.sessions() == 1
    assert not events(user, "compacted")
    assert sum(one["usage"]["output"] for one in events(user, "replied") + events(user, "spent")) == 50 * 6


@peer
@pytest.mark.parametrize("kept", [8, -2])
def test_a_stream_that_breaks_off_runs_nothing_twice(user, kept):
    step = sh("echo x >> log")
    api = real_claude(
        user, lambda request: Raw([*api.encode(["Lost.", step], request).pieces[:kept], 0.2, None]), "Done."
    )
    ran = user.run()
    assert ran.status == 0, ran
    assert not user.has("log")
    assert not events(user, "call_started")
    assert events(user, "replied")[-1]["reply"]["text"] == "Done."


@peer
def test_a_named_key_is_metered_and_no_sign_in_is_one_line(user):
    api = real_claude(user, "Hello.", more='api_key_env = "WORK_KEY"')
    del user.env["CLAUDE_CODE_OAUTH_TOKEN"]
    user.env |= {"WORK_KEY": KEY, "ANTHROPIC_API_KEY": f"{KEY}-not-this"}
    assert user.run()["cost_usd"] == pytest.approx(0.00127)
    assert api.headers[0]["x-api-key"] == KEY
    (config := user.data / "config.toml").write_text(config.read_text().replace('api_key_env = "WORK_KEY"', ""))
    for ran in (user.run(), user.talos("models", "plan")):
        assert ran.status == 1, ran
        assert "claude auth login" in ran.err, ran
    assert len(api.requests) == 1


@peer
def test_models_run_side_by_side_and_outside_tools_keep_their_names(user, request):
    def reply(request):
        return "Done." if "tool_result" in json.dumps(request["messages"]) else use("mcp__files__look")

    api = real_claude(user, reply)
    request.getfixturevalue("as_user")
    tools = [ToolSpec("mcp__files__look", "Looks.", {"type": "object"})]

    async def talk(word):
        with contextlib.closing(Chain(Gateways(Home(), Settings.load(Home())), "plan/sonnet")) as model:
            messages = [UserMessage("Look.")]
            first = (await model.reply(Request("Be brief.", tools, messages), Mock())).reply
            assert first.calls[0].name == "mcp__files__look"
            messages += [first, ToolMessage(first.calls[0], word * 30_000)]
            return (await model.reply(Request("Be brief.", tools, messages), Mock())).reply.text

    async def both():
        return await asyncio.gather(talk("one "), talk("two "))

    assert asyncio.run(both()) == ["Done.", "Done."]
    assert (len(api.requests), api.sessions()) == (4, 2)
    assert all(any(word * 29_999 in api.shown(index) for index in range(4)) for word in ("one ", "two "))


@peer
def test_a_talos_that_is_killed_during_a_call_causes_no_further_request(user):
    api = real_claude(user, sh("touch began; sleep 60"))
    process = user.start("-p", "Do it.", "--mode", "bypass")
    eventually(lambda: user.has("began"))
    process.kill()
    eventually(lambda: gone(user))
    assert len(api.requests) == 1


@peer
def test_an_overflow_is_mended_and_a_passing_error_is_retried(user):
    def refusal(status, kind, words):
        return Refusal(status, {"type": "error", "error": {"type": kind, "message": words}})

    user.put("big.txt", "Some words in a long file.\n" * 1500)
    too_long = refusal(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum")
    script = iter([refusal(500, "api_error", "Oops"), *[use("read", path="big.txt")] * 2])

    def reply(request):
        return next(script, None) or (too_long if api.sessions() == 1 else "Done.")

    api = real_claude(user, reply)
    ran = user.run()
    assert ran.status == 0, ran
    assert "failed (500)" in ran.err
    assert events(user, "compacted")


@peer
def test_the_programs_own_stored_sign_in_is_used(user):
    api = real_claude(user, "Hello.")
    token = user.env.pop("CLAUDE_CODE_OAUTH_TOKEN")
    stored = {"accessToken": token, "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "max"}
    (user.home / ".claude").mkdir()
    (user.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": stored}))
    assert re.search(r"plan/sonnet .* on your plan", user.talos("models", "plan").out)
    assert user.run()["cost_usd"] == 0
    assert [headers["authorization"] for headers in api.headers] == [f"Bearer {token}"]


@peer
def test_a_plan_at_its_limit_pauses(user):
    headers = {"status": "rejected", "reset": "1900000000", "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()}
    real_claude(user, Refusal(429, {"type": "error", "error": {"type": "rate_limit_error", "message": "No"}}, headers))
    ran = user.run()
    assert ran.status == 3, ran
    assert "usage limit until 2030-03-17" in ran.err, ran


@pytest.mark.parametrize(
    ("behaviour", "status", "words"),
    [
        ("signed-out", 1, "claude auth login"),
        ("limit", 3, "Claude plan has reached its usage limit until 2030-03-17"),
        ("crash", 1, "ended with status 1: out of memory"),
        ("silent", 1, "sent nothing for 3 s"),
        ("foreign", 1, "would not pass Talos's gate (Bash)"),
        ("old", 1, "claude update"),
        ("odd", 1, "does not understand"),
    ],
)
def test_a_fault_is_one_line(user, behaviour, status, words):
    fake_claude(user, behaviour, "stall_seconds = 3" * (behaviour == "silent"))
    ran = user.run()
    assert ran.status == status, ran
    assert words in ran.err, ran
    assert "ChatGPT" not in ran.err, ran
    assert behaviour != "old" or len(heard(user)) == 2  # It never got the prompt.
    eventually(lambda: gone(user))


@pytest.mark.parametrize("program", ["/nowhere/claude", "./claude"])
def test_a_missing_program_is_named_and_the_projects_own_is_not_run(user, program):
    user.put("claude", "#!/bin/sh\n").chmod(0o755)
    user.settings(f'model = "claude-code/opus"\n[gateways.claude-code]\nprogram = "{program}"')
    ran = user.run()
    assert ran.status == 2
    assert f"{program}, which was not found" in ran.err


def test_doctor_fails_while_the_program_is_signed_out(user):
    fake_claude(user, "signed-out")
    ran = user.talos("doctor")
    assert ran.status == 1
    assert "claude auth login" in ran.out


def test_it_ends_with_a_talos_that_is_killed(user):
    fake_claude(user, "silent")
    process = user.start("-p", "Do it.")
    eventually(lambda: (user.home / "heard").exists() and '"silent"\n' in (user.home / "heard").read_text())
    process.kill()
    eventually(lambda: gone(user))


def test_it_gets_no_key_no_prompt_in_its_arguments_and_not_the_project(user):
    fake_claude(user)
    user.env |= dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"), KEY)
    user.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}
    assert user.run(prompt="Private words.").status == 0
    start, _, prompt = heard(user)
    assert not any(words in json.dumps(start) for words in (KEY, "BEDROCK", "BASE_URL", "Private", str(user.project)))
    assert prompt["client_composed"] is True


def test_a_program_that_is_billed_by_the_token_says_so(user):
    fake_claude(user, "keyed")
    ran = user.run()
    assert "billed by the token" in ran.err
    assert ran["cost_usd"] == pytest.approx(0.0025)


@pytest.mark.parametrize("behaviour", ["limit", "crash"])
def test_a_fallback_takes_over_from_it(user, behaviour):
    chat = user.keep(Chat("From the other."))
    fake_claude(user, behaviour, f'fallback = "other/m"\n{other(chat)}')
    ran = user.run()
    assert ran.status == 0
    assert "Moving to other/m" in ran.err
    assert "From the other." in ran.out


def test_it_takes_over_as_a_fallback(user):
    chat = user.keep(Chat(READ, Refusal(402, {"error": {"message": "No credit"}})))
    fake_claude(user, more=f'{other(chat)}fallback = "plan/sonnet"')
    ran = user.run("--model", "other/m")
    assert ran.status == 0
    assert "Hello." in ran.out
    assert "a - b" in json.dumps(heard(user)[-1])


def test_a_transcript_is_compacted_until_it_fits(user):
    for number in range(4):
        user.put(f"{number}.txt", f"Line of file {number}, and some more words.\n" * 500)
    chat = user.keep(Chat(*(use("read", path=f"{number}.txt") for number in range(4)), "Read."))
    fake_claude(user, more=f"context_window = 12000\n{other(chat)}")
    assert user.run("--model", "other/m", prompt="First words.").status == 0
    assert user.run("--continue", "--model", "plan/sonnet").status == 0
    handed = json.dumps(heard(user)[-1])
    assert "First words." in handed
    assert len(handed) < 12000 * 4
    assert events(user, "compacted")


def test_models_and_limits_are_listed(as_user):
    fake_claude(as_user)
    assert re.search(r"plan/sonnet .* on your plan", as_user.talos("models").out)
    assert as_user.run().status == 0

    async def limits():
        async with live() as session:
            return (await session.send(commands.Slash("/limits"))).text

    assert "five hour: 75% of 100% left" in asyncio.run(limits())
