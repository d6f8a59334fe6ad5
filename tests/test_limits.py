"""docs/limits.md says what the code does, and input beyond a limit is refused in little memory."""

import ast
import asyncio
import contextlib
import http.client
import itertools
import json
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

import aiohttp
import pytest
from support.chat import DONE, chunk
from support.mcp_server import configure
from support.server import Raw, Server, sh, use
from support.user import eventually
from support.window import Window

ROOT = Path(__file__).parents[1]
CAP = 1 << 30
DEEP = "[" * 50_000 + "]" * 50_000
MEGABYTE = b"a" * 1_000_000
UNITS = {"": 1, "kB": 10**3, "MB": 10**6, "GB": 10**9}


def constant(module, name):
    """Read from the source, since importing it all takes seconds. `Class.field` is a field's default."""
    package = "" if module.startswith("talos_cloud") else "talos"
    body = ast.parse((ROOT / "src" / package / module).read_text()).body
    *classes, name = name.split(".")
    for outer in classes:
        (body,) = (node.body for node in body if getattr(node, "name", "") == outer)
    values = {}
    for node in body:
        match node:
            case ast.Assign([ast.Name(found)], value) | ast.AnnAssign(ast.Name(found), _, value):
                values[found] = value
            case ast.Assign([ast.Tuple(found)], ast.Tuple(several)):
                values |= zip(map(ast.unparse, found), several, strict=True)
    return eval(ast.unparse(values[name]), {}) * (10**6 if name.endswith("_mb") else 1)


def test_the_page_has_the_values_of_the_code():
    lines = (ROOT / "docs/limits.md").read_text().splitlines()
    rows = [line.split(" | ") for line in lines if line.count(" | ") == 3 and not line.startswith(("| What", "| -"))]
    assert len(rows) > 50
    for what, values, _, source in rows:
        module, *names = re.findall("`(.+?)`", source)
        found = re.findall(r"(\d+(?:,\d{3})*(?:\.\d+)?)(?: ([kMG]B))?", values)
        written = [float(number.replace(",", "")) * UNITS[unit] for number, unit in found]
        assert written == [constant(module, name) for name in names], what


@pytest.fixture
def capped(user, monkeypatch):
    """Each Talos of this user has 1 GB of address space, which is less than any file from `huge`."""
    user.env["MALLOC_ARENA_MAX"] = "2"  # glibc would set 64 MB aside for each thread.
    start = user.start

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    monkeypatch.setattr(user, "start", lambda *words, **how: start(*words, preexec_fn=cap, **how))
    return user


def huge(user, name, start=b""):
    """It takes no room on the disk."""
    os.truncate(path := user.put(name, start), 2 * CAP)
    return path


def endless(start=b""):
    return itertools.chain([start] * bool(start), itertools.repeat(MEGABYTE))


def test_stdin(capped):
    capped.model("Done.")
    with huge(capped, capped.folder / "input").open("rb") as file:
        ran = capped.finish(capped.start("-p", "Go", stdin=file))
        assert (ran.status, "Stdin holds more than 4 MB" in ran.err, file.tell() < 5_000_000) == (2, True, True)


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [("config.toml", "a = ", "-p Go"), ("keys.json", "", "-p Go"), ("mcp.json", "", "mcp list")],
)
def test_settings(capped, name, start, words):
    capped.model("Done.")
    path = huge(capped, capped.data / name)
    assert f"{path} is larger than 1 MB" in capped.talos(*words.split()).err
    path.write_text(start + DEEP)
    assert f"{path} is nested too deeply" in capped.talos(*words.split()).err


def test_files_that_tools_read(capped):
    starts = {"a.txt": b"line\n" * 20_000, "a.bin": b"", "a.pdf": b"%PDF-1.4\n", "a.webp": b"RIFF\0\0\0\0WEBPVP8 "}
    capped.put(".gitignore", "a.*")
    for name, start in starts.items():
        huge(capped, name, start)
    reads = [use("read", path=name, limit=2) for name in starts]
    told = capped.results_of(*reads, use("edit", path="a.txt", old_string="line", new_string="row"))
    assert told[0] == "1\tline\n2\tline\n[Lines 1-2. Go on with offset=3.]"
    assert "a binary file of 2.1 GB" in told[1]
    assert ["larger than 250 MB" in one for one in told[2:4]] == [True, True]
    assert "larger than 20 MB" in told[4]


def test_a_tools_arguments_and_a_deep_event_in_the_stream(capped):
    call = {"index": 0, "id": "c", "function": {"name": "read", "arguments": f'{{"path": {DEEP}}}'}}
    deep_event = Raw([f'data: {{"choices": {DEEP}}}\n\n'.encode()])
    deep_call = Raw([chunk(tool_calls=[call]), chunk("tool_calls"), DONE])
    model = capped.model(deep_event, deep_call, use("todo", items=DEEP), sh(":" * 100_001), "Done.")
    ran = capped.talos("-p", "Go", "--mode", "bypass")
    assert (ran.status, "not a model's reply" in ran.err) == (0, True)
    causes = ("not a valid JSON object", "Wrong arguments for todo", "longer than 100 kB")
    assert [cause in told for cause, told in zip(causes, model.results(), strict=True)] == [True] * 3


def test_a_stream_without_end(capped):
    capped.model(Raw(endless(b"data: ")))
    ran = capped.run()
    assert (ran.status, "an answer without end" in ran["error"]) == (1, True)


def test_an_mcp_message_without_end(capped):
    events = capped.keep(Server(lambda exchange: exchange.stream(Raw(endless(b"data: ")))))
    configure(capped, piped={"command": "cat", "args": [str(huge(capped, "a"))]}, streamed={"url": events.url})
    told = capped.talos("mcp", "list").out
    assert ("a message of more than 50 MB" in told, "50000000 byte limit" in told) == (True, True), told


def test_a_page_without_end(capped):
    site = capped.keep(Server(lambda exchange: exchange.stream(Raw(endless(), "text/plain"))))
    (told,) = capped.results_of(use("fetch", url=site.url))
    assert told.startswith("[This is only the start, since it is larger than 20 MB.]")


def test_an_editors_messages(capped):
    process = capped.start("acp", stdin=subprocess.PIPE)
    process.stdin.writelines([MEGABYTE] * 65)
    process.stdin.flush()
    assert "larger than 64 MB" in json.loads(process.stdout.readline())["error"]["message"]  # Before the line ends.
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    process.stdin.write(f"a\n{DEEP}\n\n7\n{json.dumps(hello)}\n".encode())
    process.stdin.flush()
    deep, odd, greeting = (json.loads(process.stdout.readline()) for _ in range(3))
    assert (deep["error"]["message"], odd["error"]["code"]) == ("The message is nested too deeply.", -32600)
    assert (greeting["result"]["protocolVersion"], capped.finish(process).status) == (1, 0)


def test_a_sessions_socket(capped, monkeypatch):
    capped.model(sh("touch made"), "Done.")
    session = capped.talos("--bg", "Go.").out.strip()
    eventually(lambda: b"card_raised" in capped.journal().read_bytes())
    living = capped.processes()
    monkeypatch.chdir(capped.data / "run")  # A socket's address is short.
    for pieces in ([DEEP.encode() + b"\n"], endless()):
        with socket.socket(socket.AF_UNIX) as screen:
            screen.settimeout(60)
            screen.connect(f"{session}.sock")
            heard = b""
            with contextlib.suppress(ConnectionError):
                for piece in pieces:
                    screen.sendall(piece)
            with contextlib.suppress(ConnectionError):
                while piece := screen.recv(1 << 16):
                    heard += piece
            assert b"card_raised" in heard
    assert set(living) & set(capped.processes())
    capped.talos("approve", session)
    eventually(lambda: capped.has("made"))


def test_the_windows_routes(capped):
    capped.model("Done.")
    window = Window(capped)
    draft = window.url("/api/drafts/new")
    with socket.create_connection(("127.0.0.1", window.port), 60) as page:
        page.sendall(f"PUT {draft} HTTP/1.1\r\nHost: {window.host}\r\nContent-Length: {2 * CAP}\r\n\r\n".encode())
        page.sendall(MEGABYTE * 5)
        (answer := http.client.HTTPResponse(page)).begin()
        assert (answer.status, "larger than 4 MB" in json.load(answer)["error"]) == (413, True)
    assert "nested too deeply" in json.load(window.raw("PUT", draft, DEEP))["error"]

    async def link():
        address = f"http://{window.host}{window.url('/api/link')}"
        async with aiohttp.ClientSession() as client, client.ws_connect(address) as page:
            await page.send_str(DEEP)
            assert "nested too deeply" in (await page.receive_json())["text"]
            with contextlib.suppress(ConnectionError):
                await page.send_bytes(MEGABYTE * 65)
            assert (await page.receive()).type != aiohttp.WSMsgType.TEXT
            assert page.closed

    asyncio.run(link())
    assert window.call("GET", "/api/sessions") == (200, [])
