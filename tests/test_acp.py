"""`talos acp`, driven by the official SDK's client over stdio."""

import asyncio
import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import acp
import pytest
from acp import schema as s
from support import mcp_current
from support.chat import chunk
from support.crew import Cast
from support.live import until
from support.mcp_server import PIXEL, Mock, bare, configure
from support.mcp_web import free_port, listening
from support.server import Raw, Refusal, sh, use
from support.user import BUGGY, FIX, READ, TALOS

from talos._base.waiting import within
from talos._home.folder import Home
from talos._protocol import commands as c
from talos._session.client import tell

KEY = "made-up-key-0123456789abcdef"
FIXED = BUGGY.replace("a - b", "a + b")
MINE = "# Not saved yet.\n"
FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}


async def never(*_):
    await asyncio.Event().wait()


class Editor:
    """Like real ones, it shows text with line feeds and no byte order mark, and saves what it is given."""

    def __init__(self, user, choices):
        self.user, self.choices = user, list(choices)
        self.updates, self.cards, self.withdrawn, self.buffers, self.written = [], [], [], {}, []
        self.on_save, self.trouble = lambda text: text, None

    async def session_update(self, session_id, update, **_):
        self.updates.append(update.model_dump(by_alias=True, exclude_none=True))

    async def request_permission(self, tool_call, options, **_):
        self.cards.append((tool_call, options))
        choice = self.choices.pop(0) if self.choices else "once"
        try:
            choice = await choice() if callable(choice) else choice
        except asyncio.CancelledError:
            self.withdrawn.append(tool_call)
            raise
        outcome = {"outcome": "selected", "optionId": choice} if choice else {"outcome": "cancelled"}
        return s.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        self.cards.append((message, mode))
        return s.AcceptElicitationResponse(content={"choice": "blue"})

    async def read_text_file(self, path, **_):
        if self.trouble:
            await self.trouble()
        saved = Path(path).read_text("utf-8-sig", "replace")
        return s.ReadTextFileResponse(content=self.buffers.get(path, saved))

    async def write_text_file(self, path, content, **_):
        self.written.append(content)
        self.buffers[path] = self.on_save(content)
        Path(path).write_text(self.buffers[path])

    async def new(self, *servers, cwd=None):
        opened = await self.agent.new_session(cwd=str(cwd or self.user.project), mcp_servers=list(servers))
        self.session = opened.session_id
        return opened

    async def load(self, session):
        self.session = session
        return await self.agent.load_session(cwd=str(self.user.project), session_id=session, mcp_servers=[])

    async def say(self, *blocks):
        blocks = [s.TextContentBlock(text=one) if isinstance(one, str) else one for one in blocks]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    async def elsewhere(self, command):
        return await asyncio.to_thread(tell, Home(str(self.user.data)), self.session, command)

    def type(self, text, name="calc.py"):
        self.buffers[str(self.user.project / name)] = text

    def of(self, kind):
        return [one for one in self.updates if one["sessionUpdate"] == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(one["content"]["text"] for one in self.of(kind))

    def calls(self):
        """Each as it stands now. An update for a call that was never announced fails."""
        calls = {one["toolCallId"]: dict(one) for one in self.of("tool_call")}
        assert len(calls) == len(self.of("tool_call"))
        for update in self.of("tool_call_update"):
            calls[update["toolCallId"]] |= update
        return list(calls.values())


@contextlib.asynccontextmanager
async def editing(user, *choices, can=None, new=True):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(TALOS, "acp", cwd=user.folder, env=user.env, limit=1 << 24, **pipes)
    editor = Editor(user, choices)
    editor.agent = acp.connect_to_agent(editor, process.stdin, process.stdout, use_unstable_protocol=True)
    try:
        async with asyncio.timeout(90):
            capabilities = s.ClientCapabilities.model_validate(can or {})
            editor.hello = await editor.agent.initialize(protocol_version=1, client_capabilities=capabilities)
            if new:
                editor.opened = await editor.new()
            yield editor
    finally:
        process.stdin.close()
        errors = await within(process.stderr.read(), 30)
        await process.wait()
        await editor.agent.close()
    assert (process.returncode, errors.decode()) == (0, "")


def with_a_loop(test):
    def run(user):
        asyncio.run(test(user))

    run.__name__ = test.__name__
    return run


async def refused(request):
    with pytest.raises(acp.RequestError) as caught:
        await request
    return caught.value


def embedded(uri, text):
    return s.EmbeddedResourceContentBlock(resource=s.TextResourceContents(uri=uri, text=text))


def waiting_card(user):
    return [one for one in map(json.loads, user.journal().read_text().splitlines()) if "card" in one][-1]["card"]


@with_a_loop
async def test_a_whole_fix_and_its_replay(user):
    thought = Raw([chunk(reasoning_content="Hmm."), chunk(content="Fix"), chunk(content="ed."), chunk("stop")])
    user.model(use("todo", items=[{"text": "Mend add"}]), READ, FIX, sh("echo ran > made"), thought, "Not checked.")
    async with editing(user) as editor:
        assert await editor.say("Fix it.") == "end_turn"
        assert user.get("calc.py").decode() == FIXED
        assert user.has("made")
        (edit, _), (command, _) = editor.cards
        diff = edit.content[0]
        assert (diff.path, diff.old_text, diff.new_text) == (str(user.project / "calc.py"), BUGGY, FIXED)
        assert "echo ran > made" in command.content[0].content.text
        calls = [(one["kind"], one["status"]) for one in editor.calls()]
        assert calls == [("read", "completed"), ("edit", "completed"), ("execute", "completed")]
        assert editor.calls()[1]["locations"] == [{"path": diff.path, "line": 1}]
        assert editor.said("agent_thought_chunk") == "Hmm."
        assert editor.said().count("Fixed.") == 1
        assert "Changed" in editor.said()
        assert not editor.of("user_message_chunk")
        assert [one["entries"][0]["status"] for one in editor.of("plan")] == ["in_progress", "pending"]
        await editor.agent.close_session(session_id=editor.session)
        assert (await refused(editor.say("More."))).code == -32002
        [listed] = (await editor.agent.list_sessions(cwd=str(user.project))).sessions
        assert (listed.session_id, listed.title) == (editor.session, "Fix it.")
        assert not (await editor.agent.list_sessions(cwd=str(user.home))).sessions

        before, editor.updates = (editor.calls(), editor.said()), []
        await editor.load(editor.session)
        assert editor.said("user_message_chunk") == "Fix it."
        assert editor.said() == before[1]
        assert len(editor.cards) == 2
        assert [one["content"] for one in editor.calls()] == [one["content"] for one in before[0]]
        editor.updates = []
        await editor.agent.resume_session(session_id=editor.session, cwd=str(user.project))
        assert await editor.say("Again.") == "end_turn"
        assert not editor.calls()
    assert not user.processes()


@with_a_loop
async def test_a_load_replays_more_than_the_process_does(user):
    user.model("Yes.")
    async with editing(user) as editor:
        for number in range(23):
            await editor.say(f"{number},")
        editor.updates = []
        await editor.load(editor.session)
        assert editor.said("user_message_chunk") == "".join(f"{number}," for number in range(23))
        assert editor.said().count("Yes.") == 23


@with_a_loop
async def test_only_a_yes_is_a_yes(user):
    async def broken():
        raise acp.RequestError.internal_error()

    touches = [sh(f"touch {name}") for name in "abc"]
    user.model(*touches, use("write", path=".git/hooks/x", content="x"), sh("touch d"), sh("mkdir e"), "Done.")
    async with editing(user, "deny", broken, "no such option", "always", None, "always") as editor:
        assert await editor.say("Go.") == "cancelled"
        assert not any(map(user.has, [*"abcd", ".git/hooks/x"]))
        assert [one.kind for one in editor.cards[3][1]] == ["allow_once", "reject_once"]
        assert {one["status"] for one in editor.calls()} == {"failed"}
        assert await editor.say("Go on.") == "end_turn"
        assert user.has("e")
        assert "mkdir" in editor.cards[-1][1][1].name
    assert "mkdir" in user.talos("gate", "list").out


@with_a_loop
async def test_stop_reasons_and_errors(user):
    def ending(reason):
        return Raw([chunk(content="So"), chunk(reason)])

    bad = Refusal(400, {"error": {"message": "no way"}})
    user.model(sh("sleep 600"), ending("content_filter"), bad, ending("length"))
    async with editing(user) as editor:
        turn = asyncio.create_task(editor.say("Wait."))
        await until(lambda: any(one["status"] == "in_progress" for one in editor.calls()))
        await editor.agent.cancel(session_id=editor.session)
        assert await turn == "cancelled"
        assert await editor.say("Refuse.") == "refusal"
        assert "no way" in str(await refused(editor.say("Fail.")))
        assert await editor.say("Ramble.") == "max_tokens"
        assert "empty" in str(await refused(editor.say(" ")))
        assert "no sound" in str(await refused(editor.say(s.AudioContentBlock(data=PIXEL, mime_type="audio/wav"))))
        assert "no folder" in str(await refused(editor.new(cwd="nowhere")))
        agent, session = editor.agent, editor.session
        assert "No folder" in str(await refused(agent.resume_session(session_id=session, cwd="/a\0")))
        assert "No folder" in str(await refused(agent.list_sessions(cwd="/a\0")))
        assert "cursor" in str(await refused(agent.list_sessions(cursor="9" * 5000)))
        await agent._conn.send_request("session/set_model", {"sessionId": session, "modelId": "test/\ud800"})
        assert await editor.say("Ramble.") == "max_tokens"
        assert (await refused(editor.load("../nothing"))).code == -32002


@with_a_loop
async def test_stopping_drops_the_prompts_that_wait(user):
    model = user.model(sh("touch a"), sh("touch b"), "Done.")
    async with editing(user, never, never) as editor:
        for cards, stop in enumerate((editor.agent.cancel, editor.agent.close_session), 1):
            turns = asyncio.gather(editor.say("First."), editor.say("Behind."))
            await until(lambda cards=cards: len(editor.cards) == cards)
            await stop(session_id=editor.session)
            assert await turns == ["cancelled", "cancelled"]
        assert "Behind." not in model.shown()


@with_a_loop
async def test_with_no_model_it_says_how_to_get_one(user):
    async with editing(user, new=False, can={"auth": {"terminal": True}}) as editor:
        [method] = editor.hello.auth_methods
        assert (method.type, method.args) == ("terminal", ["--setup"])
        for error in (await refused(editor.new()), await refused(editor.agent.authenticate(method_id=method.id))):
            assert error.code == -32000
            assert "talos setup" in str(error)
        user.model("Hello.")
        await editor.agent.authenticate(method_id=method.id)
        await editor.new()
        assert await editor.say("Hi.") == "end_turn"


@with_a_loop
async def test_pickers_and_slash_commands(user):
    model = user.model("Done.")
    user.put(user.data / "commands/greet.md", "Greet $ARGUMENTS.")
    async with editing(user) as editor:
        agent, session = editor.agent, editor.session
        assert [one.current_value for one in editor.opened.config_options] == ["ask", "test/m", "default"]
        await agent.set_session_mode(session_id=session, mode_id="plan")
        await agent._conn.send_request("session/set_model", {"sessionId": session, "modelId": "test/other"})
        now = await agent.set_config_option(session_id=session, config_id="effort", value="high")
        assert [one.current_value for one in now.config_options] == ["plan", "test/other", "high"]
        assert "no mode" in str(await refused(agent.set_session_mode(session_id=session, mode_id="wild")))
        assert await editor.say("/mode auto") == "end_turn"
        assert "Mode: auto" in editor.said()
        assert editor.of("current_mode_update")[-1]["currentModeId"] == "auto"
        names = {one["name"] for one in editor.of("available_commands_update")[-1]["availableCommands"]}
        assert {"undo", "greet"} <= names
        assert "new" not in names
        assert await editor.say("/greet everyone") == "end_turn"
        assert "Greet everyone." in model.shown()
        assert model.requests[-1]["model"] == "other"
        assert "no command" in str(await refused(editor.say("/nonsense")))


@with_a_loop
async def test_selections_links_and_pictures(user):
    model = user.model("Seen.")
    linked, secret = user.put("my notes.txt", "Linked words."), user.put(".env", "A=hidden-value")
    selected = embedded(f"{(user.project / 'calc.py').as_uri()}#L2:3", "Selected. @test_calc.py")
    async with editing(user) as editor:
        links = [s.ResourceContentBlock(name=one.name, uri=one.as_uri()) for one in (linked, secret)]
        await editor.say("Look at", selected, *links, s.ImageContentBlock(data=PIXEL, mime_type="image/png"))
        assert all(one in model.shown() for one in ("Selected.", "(lines 2-3)", "Linked words.", "data:image/png"))
        assert "hidden-value" not in model.shown()
        assert "unittest" not in model.shown()
        [started] = [one for one in user.journal().read_text().splitlines() if '"run_started"' in one]
        assert "Selected." not in started
        assert '"tainted"' not in user.journal().read_text()
        await editor.say(embedded("https://example.com/", "A page."))
        assert '"tainted"' in user.journal().read_text()


@with_a_loop
async def test_questions(user):
    choose = use("more", tool="ask_user", arguments={"question": "Which?", "options": ["red", "blue"]})
    model = user.model(choose, use("more", tool="ask_user", arguments={"question": "Why?"}), "Done.", choose, "Done.")
    async with editing(user, "answer-1") as editor:
        assert await editor.say("Ask.") == "end_turn"
        assert "Why?" in editor.said()
        assert await editor.say("Because.") == "end_turn"
        assert "Done." in editor.said()
        assert model.results() == ["The user answered: red", "The user answered: Because."]
        assert {one["status"] for one in editor.calls()} == {"completed"}
    async with editing(user, can={"elicitation": {"form": {}}}) as editor:
        await editor.say("Ask.")
        assert editor.cards[0][0] == "Which?"
        assert model.results() == ["The user answered: blue"]


@with_a_loop
async def test_helpers_show_live(user):
    Cast(user, lead=[use("helper", task="alpha"), "Done."], alpha=[READ, FIX, "Mended."])
    async with editing(user) as editor:
        await editor.say("lead")
        assert editor.cards[0][0].title.count("Helper 1") == 1
        assert "Helper 1: Read calc.py" in [one["title"] for one in editor.calls()]
        assert [one["status"] for one in editor.calls()] == ["completed"] * 4
        assert "Mended." not in editor.said()


@with_a_loop
async def test_a_session_goes_between_screens(user):
    user.model(*(one for name in "abc" for one in (sh(f"touch {name}"), "Made.", f"Unchecked {name}.")))
    async with editing(user, never, "once", never) as editor:
        turn = asyncio.create_task(editor.say("One."))
        await until(lambda: editor.cards)
        await editor.elsewhere(c.Answer(waiting_card(user), "once"))
        assert await turn == "end_turn"
        assert user.has("a")
        await until(lambda: editor.withdrawn)
        await editor.elsewhere(c.Prompt("From the terminal."))
        await until(lambda: "Unchecked b." in editor.said())
        assert editor.said("user_message_chunk") == "From the terminal."
        assert user.has("b")
        await until(lambda: editor.said().count("Changed") == 2)
        await editor.elsewhere(c.Stop())
        await until(lambda: len(user.processes()) == 1)
        turn = asyncio.create_task(editor.say("Three."))
        await until(lambda: len(editor.cards) == 3)
    await asyncio.gather(turn, return_exceptions=True)
    assert not user.has("c")
    async with editing(user, new=False) as later:  # The card has outlasted the editor.
        await later.load(editor.session)
        await until(lambda: "Unchecked c." in later.said())
        assert user.has("c")


@with_a_loop
async def test_an_edit_keeps_unsaved_changes_and_undo_goes_back_to_them(user):
    def as_saved(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    user.put("calc.py", as_saved(BUGGY))
    model = user.model(sh("touch made"), READ, FIX, "Done.")
    async with editing(user, can=FILES) as editor:
        editor.type(MINE + BUGGY)
        await editor.say("Fix it.")
        assert MINE in model.results()[1]
        diff = editor.cards[1][0].content[0]
        assert (diff.old_text, diff.new_text) == (MINE + BUGGY, MINE + FIXED)
        assert editor.written == [MINE + FIXED]
        assert user.get("calc.py") == as_saved(MINE + FIXED)
        assert as_saved(BUGGY) in [one.read_bytes() for one in user.data.glob("blobs/*/*")]
        await editor.say("/undo")
        assert user.get("calc.py") == as_saved(MINE + BUGGY)
        assert not user.has("made")


@with_a_loop
async def test_typing_while_the_card_waits_and_formatting_on_save(user):
    async def after_typing():
        editor.type(MINE + BUGGY)
        return "once"

    model = user.model(READ, FIX, READ, FIX, "Done.")
    (link := user.folder / "link").symlink_to(user.project)
    async with editing(user, after_typing, can=FILES, new=False) as editor:
        await editor.new(cwd=link)
        editor.type = lambda text: editor.buffers.update({str(link / "calc.py"): text})
        editor.on_save = lambda text: text + "# Formatted.\n"
        await editor.say("Fix it.")
        assert "changed since you read it" in model.results()[1]
        assert user.get("calc.py").decode() == f"{MINE}{FIXED}# Formatted.\n"
        await editor.say("/undo")
        assert user.get("calc.py").decode() == MINE + BUGGY


@with_a_loop
async def test_new_files_long_diffs_and_deleting_what_is_unsaved(user):
    old = "".join(f"-- {number}\n" for number in range(40))
    user.put("long.sql", old)
    rewrite = use("write", path="long.sql", content=old.replace("-- 1\n", "one\n").replace("-- 30\n", ""))
    create = use("write", path="new.txt", content="New.\n")
    user.model(create, use("read", path="long.sql"), rewrite, READ, use("delete", path="calc.py"), "Done.")
    async with editing(user, can=FILES) as editor:
        editor.type(MINE + BUGGY)
        await editor.say("Go.")
        (created, _), (changed, _) = editor.cards
        assert (created.content[0].old_text, created.content[0].new_text) == (None, "New.\n")
        assert [one.type for one in changed.content] == ["diff", "diff", "content"]
        for part in changed.content[:2]:
            old = old.replace(part.old_text, part.new_text)
        assert user.get("long.sql").decode() == old
        assert user.has("calc.py")


@with_a_loop
async def test_what_only_looks_unsaved_is_not(user):
    files = {
        "a": "x\r\ny\r\n".encode("utf-8-sig"),
        "b": "x\ncafé au lait\n".encode("cp1252"),
        "c": "x\n".encode("utf-16"),
    }
    calls = []
    for name, data in files.items():
        user.put(name, data)
        calls += [use("read", path=name), use("edit", path=name, old_string="x", new_string="z")]
    model = user.model(*calls, READ, sh("echo '# More.' >> calc.py"), READ, FIX, "Done.")
    async with editing(user, can=FILES) as editor:
        editor.type(BUGGY)  # It never reloads this one.
        await editor.say("Go.")
        assert {name: user.get(name) for name in files} == {name: files[name].replace(b"x", b"z") for name in files}
        assert user.get("calc.py").decode() == f"{FIXED}# More.\n"
        assert not editor.written
        assert "unsaved changes" not in model.shown()


@with_a_loop
async def test_a_buffer_that_reloads_late_takes_no_edit_back(user):
    def one_edit_behind(_):
        editor.type("A b c\n", "list")
        return read

    user.put("list", "a b c\n")
    read = use("read", path="list")
    a, b, c = (use("edit", path="list", old_string=one, new_string=one.upper()) for one in "abc")
    user.model(read, a, b, one_edit_behind, c, "Done.")
    async with editing(user, can=FILES) as editor:
        editor.type("a b c\n", "list")
        await editor.say("Go.")
        assert user.get("list") == b"A B C\n"
        assert "unsaved" not in editor.said()


@with_a_loop
async def test_an_editor_in_trouble_loses_nothing(user):
    async def broken():
        raise acp.RequestError.internal_error()

    def refuse(_):
        raise acp.RequestError.internal_error()

    async def after_hanging():
        editor.trouble = never
        return "once"

    model = user.model(READ, "Done.", READ, FIX, READ, "Done.", "Done.", READ, FIX, READ, "Done.")
    async with editing(user, after_hanging, can=FILES) as editor:
        editor.type(MINE + BUGGY)
        editor.trouble = broken
        await editor.say("It fails.")
        assert "a - b" in model.results()[0]
        assert MINE not in model.results()[0]
        editor.trouble = None
        await editor.say("It hangs.")
        assert user.get("calc.py").decode() == BUGGY
        assert not editor.written
        assert "no answer" in editor.said()
        assert MINE not in model.results()[-1]
        editor.trouble, editor.on_save = None, refuse
        await editor.say("@calc.py")  # Its answer to this shows that it is back.
        await editor.say("Go on.")
        assert user.get("calc.py").decode() == MINE + FIXED
        assert "did not take" in editor.said()
        assert "a + b" in model.results()[-1]


@with_a_loop
async def test_the_editors_mcp_servers(user):
    own, passed = Mock(user, "own"), Mock(user, "passed")
    configure(user, t=own)
    listening(user, port := free_port(), sys.executable, mcp_current.__file__, str(port))
    variables = [s.EnvVariable(name="API_KEY", value=KEY), s.EnvVariable(name="PLAIN", value="${AS_IT_IS}")]
    header = s.HttpHeader(name="Authorization", value=f"Bearer web-{KEY}")
    servers = [
        s.McpServerStdio(name="t", env=variables, **passed.entry),
        s.HttpMcpServer(name="web", url=f"http://127.0.0.1:{port}/mcp", headers=[header]),
        s.SseMcpServer(name="odd", url="nowhere", headers=[]),
    ]
    model = user.model(use("mcp__editor-t__post"), use("mcp__editor-t__environment"), use("mcp__web__grow"), "Done.")
    async with editing(user, "deny", new=False) as editor:
        await editor.new(*servers)
        await editor.say("Go.")
        assert [one["name"] for one in passed.got()] == ["environment"]
        assert not own.got()
        assert len(editor.cards) == 3
        seen = json.loads(bare(model.results())[1])
        assert (seen["API_KEY"], seen["PLAIN"]) == ("[masked key]", "${AS_IT_IS}")
        assert editor.calls()[-1]["status"] == "completed"
        assert "odd was not started" in editor.said()
        commands = editor.of("available_commands_update")[-1]["availableCommands"]
        assert any("editor-t" in one["name"] for one in commands)
        assert not user.running(KEY)
        assert await editor.say("/mcp restart editor-t") == "end_turn"
    assert KEY.encode() not in user.stored()


@with_a_loop
async def test_steering_a_run_from_elsewhere_and_closing_a_thread(user):
    model = user.model(sh("until test -e ../go; do sleep 0.05; done"), "Steered.", sh("touch never"), "Done.")
    async with editing(user, "once", never) as editor:
        await editor.elsewhere(c.Prompt("From the terminal."))
        await until(lambda: any(one["status"] == "in_progress" for one in editor.calls()))
        turn = asyncio.create_task(editor.say("Also this."))
        await until(lambda: "Also this." in user.journal().read_text())
        user.put("../go", "")
        assert await turn == "end_turn"
        assert "Also this." in model.shown()
        turn = asyncio.create_task(editor.say("More."))
        await until(lambda: len(editor.cards) == 2)
        await editor.agent.close_session(session_id=editor.session)
        assert await turn == "cancelled"
        assert not user.has("never")


@with_a_loop
async def test_undo_keeps_what_was_typed_between_two_edits(user):
    def typing(_):
        editor.type(MINE + FIXED)
        return READ

    user.model(READ, FIX, typing, use("edit", path="calc.py", old_string="add", new_string="plus"), "Done.")
    async with editing(user, can=FILES) as editor:
        await editor.say("Fix it.")
        assert user.get("calc.py").decode() == MINE + FIXED.replace("add", "plus")
        await editor.say("/undo")
        assert MINE in user.get("calc.py").decode()
        assert b"plus" not in user.get("calc.py")


def test_stdout_has_only_the_protocol(user):
    process = user.start("acp", stdin=subprocess.PIPE)
    process.stdin.write(b'not json\n{"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": {}}\n')
    process.stdin.flush()
    assert [json.loads(process.stdout.readline())["error"]["code"] for _ in range(2)] == [-32700, -32602]
    ran = user.finish(process)
    assert (ran.status, ran.out) == (0, "")
    ran = user.talos("acp")
    assert (ran.status, ran.out) == (2, "")
    assert "for an editor" in ran.err


def peer(user, name):
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    if not (user.programs / "node").exists():
        (user.programs / "node").symlink_to(shutil.which("node"))
    return program


@pytest.mark.peer
@with_a_loop
async def test_a_real_sse_server_from_the_editor(user):
    listening(user, port := free_port(), peer(user, "mcp-server-everything"), "sse", PORT=str(port))
    model = user.model(use("mcp__all__echo", message="hello"), "Done.")
    async with editing(user, new=False) as editor:
        await editor.new(s.SseMcpServer(name="all", url=f"http://127.0.0.1:{port}/sse", headers=[]))
        await editor.say("Go.")
        assert bare(model.results()) == ["Echo: hello"]


@pytest.mark.peer
@pytest.mark.parametrize("allowed", [True, False])
def test_acpx_completes_a_turn_with_a_card(user, allowed):
    user.model(READ, FIX, "From Talos.")
    (user.programs / "talos").symlink_to(TALOS)
    flag = "--approve-all" if allowed else "--deny-all"
    words = [peer(user, "acpx"), "--agent", "talos acp", flag, "--format", "json", "exec", "Fix it."]
    ran = subprocess.run(words, cwd=user.project, env=user.env, capture_output=True, text=True, timeout=90)
    assert "session/request_permission" in ran.stdout, ran
    assert '"end_turn"' in ran.stdout
    assert user.get("calc.py").decode() == (FIXED if allowed else BUGGY)
    assert ran.returncode == 0 or not allowed
