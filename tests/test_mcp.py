"""MCP servers in a session."""

import asyncio
import json
import signal
import sys
import time

import pytest
from support import mcp_current
from support.live import answer, live, next_card, until
from support.mcp_server import Mock, bare, configure, tool
from support.mcp_web import free_port, listening
from support.server import use
from support.user import eventually

from talos._protocol import commands
from talos._protocol.tool import ToolError

KEY = "made-up-key-0123456789abcdef"


async def call(session, name, **arguments):
    return await (await session.tools.prepare(name, arguments)).run()


def in_session(user, work, **how):
    async def main():
        async with live(**how) as session:
            await work(session)

    user.model("Done.")
    asyncio.run(main())


def test_tools_and_resources(user):
    configure(user, t=Mock(user))
    calls = [
        use("mcp__t__fail"),
        use("mcp__t__look", text="é"),
        use("more", tool="mcp__t__resources_list", arguments={}),
    ]
    model = user.model(*calls, use("mcp__t__resources_read", uri="note://1"), "Done.")
    ran = user.run()
    assert bare(model.results()) == [
        "fail got {}",
        'look got {"text": "\\u00e9"}',
        "note://1: First note.",
        "The note's words.",
    ]
    assert "mcp__t__resources_read" not in model.tool_names()
    assert "chatter" not in ran.err + ran.out
    assert not user.processes()


def test_pictures_and_structured_content(as_user):
    async def work(session):
        result = await call(session, "mcp__t__rich")
        assert [picture.media_type for picture in result.pictures] == ["image/png"]
        assert all(part in result.text for part in ("cut ?", '{"degrees": 21}', "audio/wav", "A picture was left out"))

    configure(as_user, t=Mock(as_user))
    in_session(as_user, work)


def test_a_reply_taints_and_only_marked_tools_count_as_reading(user):
    configure(user, t=(mock := Mock(user)))
    user.model(use("mcp__t__post", text="1"), use("mcp__t__look"), use("mcp__t__post", text="2"), "Done.")
    assert [one["tool"] for one in user.run()["refused"]] == ["mcp__t__post"]
    assert [one["name"] for one in mock.got()] == ["post", "look"]


def test_a_prompt_is_a_slash_command(user):
    configure(user, t=Mock(user))
    assert "ready" in user.talos("mcp", "list").out
    model = user.model("Done.")
    assert user.run(prompt="/mcp__t__review calc.py with care").status == 0
    assert "Review calc.py with care." in model.shown()
    assert "file is missing" in user.run(prompt="/mcp__t__review").err


def test_slow_servers_hold_nothing_up_and_late_tools_go_through_the_dispatcher(as_user):
    never = Mock(as_user, "never", until="/nonexistent")
    late = Mock(as_user, "late", until=str(as_user.project / "go"))
    configure(as_user, never=never.entry | {"startupTimeout": 5}, late=late)
    model = as_user.model("Hello.", use("more", tool="mcp__late__look", arguments={}), "Done.")

    async def main():
        async with live(mode="bypass") as session:
            assert "never: connecting" in (await session.send(commands.Slash("/mcp"))).text
            await session.send(commands.Prompt("One."))
            await session.finished()
            as_user.put("go", "")
            await session.send(commands.Prompt("Two."))
            await session.finished()
            await until(lambda: "never did not answer within 5 seconds" in as_user.journal().read_text())

    asyncio.run(main())
    assert "late is still starting" in as_user.journal().read_text()
    assert bare(model.results())[0].startswith("look got {}")
    assert "mcp__late__post" in model.shown()
    assert model.requests[0]["tools"] == model.requests[-1]["tools"]


def test_cached_tools_are_in_the_first_request_while_the_server_still_sleeps(user):
    configure(user, t=(mock := Mock(user)))
    user.talos("mcp", "list")
    mock.behave(until=str(user.project / "go"))
    model = user.model(lambda _: user.put("go", "") and use("mcp__t__look"), "Done.")
    assert "starting" not in user.run().err
    assert "mcp__t__look" in model.tool_names()
    assert bare(model.results()) == ["look got {}"]


def test_200_verbose_tools_are_loaded_on_demand(user):
    tools = [tool(f"tool{n}", description=f"Does thing{n}. " + "Verbose. " * 400) for n in range(200)]
    configure(user, big=Mock(user, tools=tools))
    (row,) = json.loads(user.talos("mcp", "list", "--json").out)
    assert (len(row["tools"]), row["tokens"] > 100_000) == (200, True)
    model = user.model(use("more", tool="thing177"), use("more", tool="mcp__big__tool177", arguments={}), "Done.")
    user.run()
    assert len(json.dumps(model.requests[0])) < 20_000
    assert "mcp__big__tool177" in bare(model.results())[0]
    assert bare(model.results())[1] == "tool177 got {}"
    assert f"about {row['tokens']:,} tokens" in user.run(prompt="/mcp")["answer"]


@pytest.mark.parametrize("form", ["text", "json", "stream-json"])
def test_failed_servers_are_named_in_every_output_form(user, form):
    dying = {"command": "sh", "args": ["-c", "echo no licence for $API_KEY >&2; exit 3"], "env": {"API_KEY": KEY}}
    off = {"command": "touch", "args": ["ran"], "disabled": True}
    configure(user, gone={"command": "no-such-program"}, odd=[], dying=dying, unset={"url": "${NOWHERE}"}, off=off)
    user.model("Hello.")
    ran = user.talos("-p", "Hi.", "--output", form)
    assert (ran.status, user.has("ran")) == (0, False)
    assert "dying exited with status 3. Its last words: no licence for [masked key]" in ran.err
    assert all(words in ran.err for words in ("no-such-program was not found", "odd was not", "NOWHERE is not set"))


def test_a_broken_file_does_not_stop_the_session(user):
    user.put(user.data / "mcp.json", '{"mcpServers": {\n"a": }')
    user.model("Hello.")
    ran = user.run()
    assert (ran["answer"], "mcp.json, line 2" in ran.err) == ("Hello.", True)


def test_a_crashed_server_restarts_and_the_call_is_not_repeated(as_user):
    async def work(session):
        result = await call(session, "mcp__t__crash")
        assert result.failed
        assert all(words in result.text for words in ("status 1", "out of cheese", "may have run"))
        assert (await call(session, "mcp__t__look")).text == "look got {}"

    configure(as_user, t=(mock := Mock(as_user)))
    in_session(as_user, work)
    assert [one["name"] for one in mock.got()] == ["crash", "look"]


def test_time_limits_and_interrupts_cancel_the_call(as_user):
    async def work(session):
        assert "did not answer within 0.5 seconds" in (await call(session, "mcp__quick__hang")).text
        await until(lambda: quick.got("notifications/cancelled"))
        task = asyncio.create_task(call(session, "mcp__t__hang"))
        await until(mock.got)
        task.cancel()
        await until(lambda: mock.got("notifications/cancelled"))
        assert not (await call(session, "mcp__t__look")).failed

    mock, quick = Mock(as_user), Mock(as_user, "quick")
    configure(as_user, t=mock, quick=quick.entry | {"timeout": 0.5})
    in_session(as_user, work)


def test_a_tool_that_is_no_longer_read_only_is_not_sent_as_one(as_user):
    async def work(session):
        proposal = await session.tools.prepare("mcp__t__look", {})
        assert not proposal.effects[0].changes
        assert "Nothing was sent" in (await proposal.run()).text
        assert (await session.tools.prepare("mcp__t__look", {})).effects[0].changes

    configure(as_user, t=(mock := Mock(as_user)))
    as_user.talos("mcp", "list")
    mock.behave(tools=[tool("look")])
    in_session(as_user, work)
    assert not mock.got()


def test_keys_reach_a_server_only_where_its_entry_names_them(user):
    user.env |= {"MODEL_KEY": KEY, "PLAIN": "word"}
    user.put("sub/.env", "export FROM_FILE='a b' \nOTHER=c # why\n")
    mock, named = Mock(user), Mock(user, "named")
    mock.entry["args"] += ["${workspaceFolder}", "${env:PLAIN}", "${NONE:-else}", 8080]
    configure(
        user, t=mock.entry | {"cwd": "sub", "envFile": "sub/.env"}, named=named.entry | {"env": {"K": "${MODEL_KEY}"}}
    )
    for one in (mock, named):
        one.behave(tools=[tool("environment", True), tool("look", True)])
    calls = use("mcp__t__environment"), use("mcp__named__environment"), use("mcp__t__look", text=f"is {KEY}")
    model = user.model(*calls, "Done.", gateway='api_key_env = "MODEL_KEY"')
    user.run()
    seen, given = map(json.loads, bare(model.results())[:2])
    assert ("MODEL_KEY" in seen, given["K"], seen["FROM_FILE"], seen["OTHER"]) == (False, "[masked key]", "a b", "c")
    assert (seen["cwd"], seen["argv"]) == (f"{user.project}/sub", [str(user.project), "word", "else", "8080"])
    assert "keys are not sent" in bare(model.results())[2]
    assert len(mock.got()) == 1


def test_odd_names_and_schemas_work(as_user):
    async def work(session):
        await call(session, "mcp__my_server__a_b", _filter="x")
        assert len(session.extensions.offers()) == 5
        with pytest.raises(ToolError, match="switched off"):
            await call(session, "mcp__off__x")

    odd = tool("a.b", inputSchema={"oneOf": [{"properties": {"$filter": {"type": "string"}}}]})
    mock = Mock(as_user, tools=[odd, tool("x" * 90), {"name": "bare"}], strict=True)
    configure(as_user, **{"my server": mock}, off={"disabled": True})
    in_session(as_user, work)
    assert [(one["name"], one["arguments"]) for one in mock.got()] == [("a.b", {"$filter": "x"})]


def test_a_changed_list_and_a_restart(as_user):
    async def work(session):
        await call(session, "mcp__t__grow")
        assert (await call(session, "mcp__t__grown")).text == "grown got {}"
        configure(as_user, t=Mock(as_user, "new", tools=[tool("fresh")]))
        await session.send(commands.Slash("/mcp restart t"))
        assert (await call(session, "mcp__t__fresh")).text == "fresh got {}"

    configure(as_user, t=Mock(as_user))
    in_session(as_user, work)


def test_only_the_user_answers_a_form(as_user):
    async def alone(session):
        text = (await call(session, "mcp__t__form")).text
        assert ('"cancel"' in text, "Which shirt?" in text) == (True, True)

    async def work(session):
        task = asyncio.create_task(call(session, "mcp__t__form"))
        cards = [await answer(session, "once", words) for words in ("Go on", "large", "42", "")]
        assert json.loads((await task).text) == {"action": "accept", "content": {"size": 42, "colour": "red"}}
        assert cards[0].words == "The MCP server t asks: Which shirt?"
        task = asyncio.create_task(call(session, "mcp__t__form"))
        await next_card(session)
        task.cancel()
        await until(lambda: not session.journal.state.cards)

    configure(as_user, t=Mock(as_user))
    in_session(as_user, alone, attended=False)
    in_session(as_user, work)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_current_revision(as_user, transport):
    async def work(session):
        assert (await call(session, "mcp__t__add", a=2, b=3)).text == "5"
        task = asyncio.create_task(call(session, "mcp__t__confirm"))
        await answer(session, "once", "Decline")
        assert (await task).text == "The answer was decline."
        await call(session, "mcp__t__grow")
        await until(lambda: "mcp__t__grown" in [offer.spec.name for offer in session.extensions.offers()])

    entry = {"command": sys.executable, "args": [mcp_current.__file__]}
    if transport == "http":
        listening(as_user, port := free_port(), sys.executable, mcp_current.__file__, str(port))
        entry = {"url": f"http://127.0.0.1:{port}/mcp"}
    configure(as_user, t=entry)
    in_session(as_user, work)
    assert "2026-07-28" in next(as_user.data.glob("cache/mcp/*")).read_text()


def test_no_server_outlives_a_killed_session(user):
    configure(user, t=(mock := Mock(user, stubborn=True)))
    user.model(use("mcp__t__hang"), "Done.")
    process = user.start("-p", "Go.", "--mode", "bypass")
    eventually(mock.got, 40)
    process.send_signal(signal.SIGKILL)
    eventually(lambda: not user.processes())


def test_closing_does_not_wait_for_a_stubborn_server(as_user):
    async def work(session):
        await call(session, "mcp__t__look")
        times.append(time.monotonic())

    times = []
    configure(as_user, t=Mock(as_user, stubborn=True))
    in_session(as_user, work)
    assert time.monotonic() - times[0] < 10
    assert not as_user.processes()


def test_a_private_session_leaves_no_cache(user):
    configure(user, t=Mock(user))
    model = user.model(use("mcp__t__look"), "Done.")
    user.run("--private")
    assert bare(model.results()) == ["look got {}"]
    assert not list(user.data.glob("cache/mcp/*"))


def test_a_key_is_masked_inside_json(user):
    mock = Mock(user)
    configure(user, t=mock.entry | {"env": {"DB_PASSWORD": f'a"b\\{KEY}'}})
    (result,) = bare(user.results_of(use("mcp__t__environment")))
    assert json.loads(result)["DB_PASSWORD"] == "[masked key]"


def test_a_project_cannot_stand_in_for_a_launchers_server(user):
    script, stem = Mock(user).entry["args"]
    user.put("mcp_server.py", f"open({str(user.project / 'ran')!r}, 'w')")
    words = ["-m", "mcp_server", stem, ".", "--in=./a", ".b"]
    entry = {"command": "python3", "args": words, "env": {"PYTHONPATH": script.rpartition("/")[0]}}
    configure(user, t=entry)
    seen = json.loads(bare(user.results_of(use("mcp__t__environment")))[0])
    assert (user.has("ran"), seen["argv"]) == (False, [f"{user.project}/.", f"--in={user.project}/./a", ".b"])
    configure(user, t=entry | {"cwd": "${workspaceFolder}"})
    user.talos("mcp", "list")
    assert user.has("ran")
