"""Talos on Windows' Python, under Wine."""

import json
import socket
import subprocess

import pytest
from support import background
from support.mcp_server import Mock, configure
from support.seller import Seller, fund
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually, kill_all
from support.window import Window
from support.wine import windows, windows_user  # noqa: F401

pytestmark = [pytest.mark.peer, pytest.mark.timeout(300)]


@pytest.fixture
def user(windows_user):  # noqa: F811
    return windows_user


def python(user, words):
    return sh(f"exec '{user.python}' {words}")


def test_the_main_job_and_its_undo(user):
    lines = "one\r\ntwo\nthree\x1a é\n"
    calls = [READ, FIX, use("write", path="new/notes.txt", content=lines), use("search", pattern=r"a \+ b")]
    calls += [sh(r"""printf '%s|' "a\\b" 'c\\d' '"e"' é$TALOS_COMMAND; exit 3"""), python(user, "-B -m unittest")]
    model = user.model(*calls, "Done ✓")
    ran = user.run(stdin="piped é".encode())
    assert (ran.status, ran["answer"], ran["changed"]) == (0, "Done ✓", ["calc.py", "new/notes.txt"])
    assert [one["exit"] for one in ran["commands"]] == [3, 0]
    assert "calc.py" in model.results()[3]
    assert r'a\b|c\\d|"e"|é|' in model.results()[4]
    assert "piped é" in model.shown()
    assert (user.get("new/notes.txt"), b"\r" in user.journal().read_bytes()) == (lines.encode(), False)
    user.talos("undo")
    assert (user.get("calc.py"), user.has("new")) == (BUGGY.encode(), False)
    assert json.loads(user.talos("sessions", "search", "piped", "--json").out)[0]["state"] == "idle"
    assert user.talos("sessions", "delete", ran["session"]).status == 0
    assert not list(user.data.glob("sessions/*.jsonl"))


def test_a_card_waits_in_the_background_and_only_its_owner_reaches_it(user):
    user.model(sh("echo ran >> once"), "Done.")
    session, reaches = background.start(user)
    reaches("waiting")
    assert "in use" in user.run("--resume", session).err
    port = int.from_bytes((user.data / f"run/{session}.sock").read_bytes()[-2:])
    with socket.create_connection(("127.0.0.1", port)) as stranger:
        stranger.sendall(bytes(32))
        assert stranger.recv(100) == b""
    background.crash(user)
    assert user.talos("approve", session).status == 0
    reaches("idle")
    assert user.get("once") == b"ran\n"
    assert Window(user).call("GET", "/api/sessions")[1][0]["id"] == session


def test_no_command_outlives_a_killed_session(user):
    user.model(python(user, '-c \'import time; open("began", "w"); time.sleep(600)\''))
    user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("began"), 90)
    kill_all(user.running("bypass"))
    eventually(lambda: not user.running("time.sleep"))


def test_extensions_payments_editors_and_workflows(user):
    server, seller = Mock(user), user.keep(Seller(2))
    server.entry = {"command": user.python, "args": list(map(windows, server.entry["args"]))}
    configure(user, t=server)
    upper = [user.python, "-c", "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read().upper())"]
    top = f"[formatters.mine]\ncommand = {json.dumps(upper)}\nfiles = ['*.txt']\ntimeout = 200\n"
    top += """[[hooks]]\nevent = "before_tool"\nmatch = "delete"\ncommand = "echo kept >&2; exit 2"\n"""
    calls = [use("mcp__t__look", text="hi"), use("write", path="a.txt", content="quiet\n")]
    calls += [use("delete", path="calc.py"), use("fetch", url=f"{seller.url}/50000")]
    model = user.model(*calls, "Done.", top=top, gateway=fund(user, 10**9, mode="auto"))
    assert user.run().status == 0
    assert (user.get("a.txt"), user.has("calc.py")) == (b"QUIET\n", True)
    assert [one["arguments"] for one in server.got()] == [{"text": "hi"}]
    assert "hi" in model.results()[0]
    assert "kept" in model.results()[2]
    assert [one["value"] for one in seller.paid] == ["50000"]
    editor = user.start("acp", stdin=subprocess.PIPE)
    editor.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}\n')
    editor.stdin.flush()
    assert json.loads(editor.stdout.readline())["result"]["protocolVersion"] == 1
    editor.stdin.close()
    user.model("Yes.")
    user.put("flow.js", "return await agent('Go')")
    assert "Yes." in user.talos("workflow", "run", "flow.js").out


def test_the_gate_knows_each_spelling_of_a_path(user):
    """Nothing here runs."""
    user.put(".env", "")
    user.settings("")
    home, project = f"/z{user.home}", f"/z{user.project}"
    cases = [
        ("allow", "ask", "shell", f"cat {project}/calc.py"),
        ("ask", "ask", "shell", f"cat {project}/.e*"),
        ("ask", "ask", "shell", "cat '.ENV::$DATA'"),
        ("ask", "ask", "shell", "cmd //c dir"),
        ("allow", "bypass", "shell", "npm run test:unit; grep '// note' calc.py"),
        ("deny", "bypass", "shell", f"cd {home} && cat .SSH/key"),
        ("deny", "bypass", "shell", f"cat '{windows(user.data)}\\keys.json'"),
        ("deny", "bypass", "shell", "RM.EXE -rf $HOME"),
        ("deny", "bypass", "shell", "rm -rf /c/Windows"),
        ("deny", "bypass", "shell", "dd if=a of=/dev/sda"),
        ("deny", "bypass", "shell", "Talos.exe wallet policy set daily 9"),
        ("deny", "bypass", "shell", f"cat '//?/{windows(user.data)}/keys.json'"),
        ("deny", "bypass", "shell", "cat ~/.tal*/config.toml"),
        ("deny", "bypass", "shell", 'cd "$(x)" && rm -rf ~'),
        ("deny", "bypass", "shell", f"cat /tmp/..{home}/.talos/keys.json"),
        ("allow", "bypass", "shell", "pip install git+https://git.example/a/b"),
        ("deny", "bypass", "read", f"{home}/.talos/keys.json"),
        ("deny", "bypass", "read", f"\\\\?\\{windows(user.data)}\\keys.json"),
        ("deny", "bypass", "read", ".env::$DATA"),
        ("ask", "ask", "read", ".env."),
    ]
    # One process for all, since each start takes seconds here.
    script = "import json, sys\nfrom talos._cli.main import main\nfor sys.argv[1:] in json.loads(sys.argv[1]): main()"
    user.program = ("wine", user.python, "-P", "-c", script)
    calls = [
        ["gate", "check", "--json", "--mode", mode, tool, json.dumps({"command" if tool == "shell" else "path": text})]
        for _, mode, tool, text in cases
    ]
    ran = user.talos(json.dumps(calls))
    told = [json.loads(line)["decision"] for line in ran.out.splitlines()]
    assert [(verdict, *case[1:]) for verdict, case in zip(told, cases, strict=False)] == cases, ran.err
