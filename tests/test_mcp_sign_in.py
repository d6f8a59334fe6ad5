"""OAuth for MCP servers."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from http.client import HTTPConnection
from pathlib import Path

import pytest
from support.mcp_server import bare, configure
from support.mcp_web import Guarded, free_port
from support.server import Server, use

from talos._extend.mcp.process import LONGEST_MESSAGE


@pytest.fixture
def guarded(user):
    configure(user, web=(server := user.keep(Guarded())))
    browser = user.programs / "browser"
    visit = f"open({str(user.folder / 'browsed')!r}, 'w'); urllib.request.urlopen(sys.argv[1])"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\n{visit}\n")
    browser.chmod(0o755)
    user.env["BROWSER"] = str(browser)
    return server


def stored(user):
    return list(user.data.glob("mcp-sign-ins/*.json"))


def test_a_session_says_to_sign_in_and_login_mends_it(user, guarded):
    assert "talos mcp login" in user.results_of(use("mcp__web__look"))[0]
    assert not (user.folder / "browsed").exists()
    assert "Signed in to web, which has 2 tools." in user.talos("mcp", "login", "web").out
    assert {path.stat().st_mode & 0o777 for path in stored(user)} == {0o600}
    assert bare(user.results_of(use("mcp__web__look"))) == ['look got {"token": "[masked key]"}']
    configure(user, web={"url": f"{guarded.url}/other"})  # It would take the token, if that were sent.
    assert "Run `talos mcp login web`" in user.talos("mcp", "list").out
    configure(user, web=guarded)
    assert user.talos("mcp", "logout", "web").out == "Signed out of web.\n"
    assert set(guarded.refresh) <= set(guarded.revoked)
    assert not any(token in path.read_text() for path in stored(user) for token in guarded.access)


@pytest.mark.parametrize("pasted", [False, True])
def test_login_with_no_browser(user, guarded, pasted):
    process = user.start("mcp", "login", "--no-browser", "web", stdin=subprocess.PIPE)
    address = next(line for line in process.stderr if line.startswith(b"http")).decode().strip()
    typed = b""
    if pasted:
        elsewhere = HTTPConnection("127.0.0.1", guarded.server_port)
        elsewhere.request("GET", address.removeprefix(guarded.url))
        typed = f"nonsense\n{elsewhere.getresponse().headers['location']}\n".encode()
    else:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).close()
    assert "Signed in" in user.finish(process, typed).out
    assert not (user.folder / "browsed").exists()


def test_five_processes_refresh_once(user, guarded):
    user.talos("mcp", "login", "web")
    guarded.access.clear()
    processes = [user.start("mcp", "list", "--json") for _ in range(5)]
    assert [json.loads(user.finish(one).out)[0]["state"] for one in processes] == ["ready"] * 5
    assert (guarded.refreshes, guarded.reuses) == (1, 0)
    assert any(token in path.read_text() for path in stored(user) for token in guarded.refresh)


def test_the_next_login_asks_for_the_missing_scope(user, guarded):
    user.talos("mcp", "login", "web")
    assert "needs more permissions" in user.results_of(use("mcp__web__post"))[0]
    user.talos("mcp", "login", "web")
    assert "post got" in user.results_of(use("mcp__web__post"))[0]
    assert guarded.calls == ["post"]


def test_a_header_instead_of_a_sign_in(user, guarded):
    guarded.access["made-up-0123456789"] = ""
    right, wrong = ({"headers": {"Authorization": f"Bearer {key}"}} for key in ("made-up-0123456789", "x"))
    configure(user, web=guarded.entry | right, wrong=guarded.entry | wrong, astray={"url": f"{guarded.url}/nothing"})
    assert bare(user.results_of(use("mcp__web__look"))) == ['look got {"token": "[masked key]"}']
    listed = user.talos("mcp", "list").out
    assert ("HTTP 401. Check its headers" in listed, "HTTP 404" in listed) == (True, True)


def test_a_sign_in_of_format_1_opens_and_a_newer_one_is_left_alone(user, guarded):
    user.talos("mcp", "login", "web")
    (path,) = (path for path in stored(user) if "access_token" in path.read_text())
    sample = (Path(__file__).with_name("formats") / "mcp-sign-in-1.json").read_text()
    path.write_text(sample := sample.replace("http://127.0.0.1:1111", guarded.url))
    guarded.access, guarded.refresh = {}, {"sample-refresh-token": "read"}
    assert "web: ready" in user.talos("mcp", "list").out
    path.write_text(newer := sample.replace('"format": 1', '"format": 2'))
    assert "newer Talos" in user.talos("mcp", "list").out
    assert user.talos("mcp", "login", "web").status != 0
    assert path.read_text() == newer


def test_a_server_that_is_down_or_sends_too_much_is_named(user):
    class Flooding(Server):
        def serve(self, exchange):
            with contextlib.suppress(OSError):
                exchange.answer(200, b" " * (LONGEST_MESSAGE + 1), {"content-type": "application/json"})

    configure(user, down={"url": f"http://127.0.0.1:{free_port()}"}, flood={"url": user.keep(Flooding()).url})
    assert "that the server is running" in user.talos("mcp", "login", "down").err
    assert "more than 50" in user.talos("mcp", "list").out
