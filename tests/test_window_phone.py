"""The window at phone size, in real Chromium against the real `talos gui` and a phone behind real adb."""

import contextlib
import http.server
import json
import re
import shutil
import socket
import threading
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support.crew import Cast
from support.server import Refusal, sh, use
from support.user import eventually, kill_all
from support.window import Window
from test_window import AXE, QUIET, click, idle, message, talk

SAMPLE = Path(__file__).with_name("formats") / "window-1.json"
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
PHONE["user_agent"] = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"
NOT_CONNECTED = "TALOS is not connected to this phone"
NO_TERMINAL = "Code couldn't start its terminal on this phone"
WRITE = use("write", path="note.txt", content="hello\n")


def on_a_phone(test):
    return pytest.mark.peer(pytest.mark.phone(test))


@pytest.fixture
def page(tmp_path):
    """With a profile on disk, since Chromium installs nothing from a private window."""
    program = shutil.which("chromium") or pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch_persistent_context
        with contextlib.closing(launch(tmp_path / "profile", executable_path=program, args=QUIET, **PHONE)) as context:
            errors = []
            context.on("weberror", lambda error: errors.append(error.error.stack))
            context.on("console", lambda line: re.search("Security Policy|Trusted", line.text) and errors.append(line))
            yield context.new_page()
    assert not errors


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).tap()


def send(page, text):
    message(page).fill(text)
    click(page, "Send")


def row(page, title):
    return page.get_by_role("main").get_by_role("listitem").filter(has_text=title)


def scan(page):
    """In both themes, nothing is wider than the phone or hard to make out."""
    page.evaluate(AXE.read_text() if AXE.exists() else pytest.skip("needs `npm ci` in web/"))
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
        assert not [(one["id"], one["nodes"]) for one in found if one["impact"] in ("serious", "critical")]
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def kill(window):
    window.process.kill()
    window.process.wait()


@on_a_phone
def test_the_list_has_only_phone_sessions_with_their_states_and_renames_and_deletes(user, phone, page):
    user.model("Here.", "Fine.", Refusal(400, {"error": {"message": "No."}}), WRITE, sh("sleep 600"))
    user.run(prompt="On the computer")
    user.run("--on", "phone", prompt="Finished")
    user.run("--on", "phone", prompt="Failed")
    window = Window(user)
    page.goto(window.address)
    click(page, "Sessions")
    follow(page, "Code")
    expect(row(page, "Failed")).to_contain_text("Concluded with an error")
    expect(row(page, "On the computer")).to_have_count(0)
    follow(page, "New session")
    send(page, "Asking")
    expect(page.locator(".card")).to_be_visible()
    click(page, "Back to the list")
    expect(row(page, "Asking")).to_contain_text("Waiting for approval")
    user.start("-p", "Sleeping", "--on", "phone", "--mode", "bypass")
    expect(row(page, "Sleeping")).to_contain_text("Running")
    eventually(lambda: "sleep 600" in phone.processes())
    scan(page)
    phone.disconnect()
    expect(row(page, "Sleeping")).to_contain_text("Interrupted")

    row(page, "Finished").get_by_role("button").tap()
    page.get_by_label("Title").fill("Renamed")
    click(page, "Rename")
    address = row(page, "Renamed").get_by_role("link").get_attribute("href")
    row(page, "Renamed").get_by_role("button").tap()
    click(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("goes for good")
    click(page, "Delete")
    expect(row(page, "Renamed")).to_have_count(0)
    assert {one["title"] for one in window.call("GET", "/api/sessions?on=phone")[1]} == {"Failed", "Asking", "Sleeping"}
    page.goto(window.address + address)
    expect(page.get_by_role("heading", name="Session not found")).to_be_visible()
    scan(page)
    click(page, "Back to the list")
    expect(row(page, "Failed")).to_be_visible()


@on_a_phone
def test_a_session_its_model_and_its_card_outlast_every_process(user, phone, page):
    model = user.model(WRITE, sh("cp note.txt copy.txt"), "Written.")
    window = Window(user, "--keep")
    page.goto(window.address)
    follow(page, "New session")
    expect(page.locator(".welcome")).to_have_text("What should Talos do?Working on the phone")
    chooser = page.get_by_role("button", name="Model: test/")
    chooser.tap()
    page.get_by_label("Model name").fill("test/another")
    click(page, "Use")
    send(page, "Write a note.")
    card = page.locator(".card")
    expect(card.locator(".added")).to_contain_text("hello")
    scan(page)
    events = map(json.loads, user.journal().read_text().splitlines())
    raised = next(one for one in events if one["type"] == "card_raised")
    status, said = window.call("GET", f"/api/sessions/{user.journal().stem}/cards/{raised['card']}/files")
    assert status == 400
    assert "on the phone" in said["error"]

    kill_all(user.processes())
    window.process.wait()
    away = page.get_by_text("Talos is not running. Start it with talos gui --keep")
    expect(away).to_be_visible()
    scan(page)
    assert Window(user, "--keep").port == window.port
    expect(away).to_have_count(0)
    expect(page.get_by_text("Reconnecting")).to_have_count(0)
    expect(chooser).to_have_text("test/another")
    click(page, "Allow once")
    expect(card).to_contain_text("cp note.txt copy.txt")
    click(page, "Allow once")
    expect(talk(page)).to_contain_text("Written.")
    assert (phone.workspace / "note.txt").read_text() == "hello\n"
    assert not user.has("note.txt")
    assert {one["model"] for one in model.requests} == {"another"}
    idle(page)
    page.get_by_role("button", name=re.compile("made 1 change", re.IGNORECASE)).tap()
    scan(page)
    click(page, "Undo")
    eventually(lambda: not (phone.workspace / "note.txt").exists())


@on_a_phone
def test_the_bridges_messages_lead_to_their_ways_out(user, phone, page):
    model = user.model(sh("touch began; sleep 600"), "Back again.")
    phone.disconnect()
    page.goto(Window(user).address + "#/code")
    alert = page.get_by_role("alert").first
    expect(alert).to_contain_text(NOT_CONNECTED)
    expect(alert).to_contain_text("wireless debugging")
    scan(page)
    follow(page, "New session")
    send(page, "Sleep.")
    expect(message(page)).to_have_value("Sleep.")
    assert not model.requests
    follow(page, "Open Phone control")
    page.set_viewport_size({"width": 390, "height": 380})  # Split screen.
    page.get_by_label("Pairing code").fill("12")
    click(page, "Pair")
    expect(page.locator("form .problem")).to_contain_text("digits")
    scan(page)
    page.set_viewport_size(PHONE["viewport"])
    phone.listen()
    page.get_by_role("textbox", name=re.compile("^Address")).fill(phone.address)
    click(page, "Reconnect")
    follow(page, "Open Code")
    follow(page, "New session")
    send(page, "Sleep.")
    click(page, "Allow once")
    eventually(lambda: "sleep 600" in phone.processes())
    phone.disconnect()
    expect(page.get_by_role("group", name="Report")).to_contain_text(re.compile(f"Interrupted.*{NOT_CONNECTED}"))
    expect(alert).to_contain_text(NOT_CONNECTED)
    scan(page)
    phone.break_shell()
    phone.reconnect()
    expect(alert).to_contain_text(NO_TERMINAL)
    expect(alert).to_contain_text("Close and reopen Talos")
    phone.mend_shell()
    expect(page.get_by_role("alert")).to_have_count(0)
    send(page, "Go on.")
    expect(talk(page)).to_contain_text("Back again.")


@on_a_phone
def test_helpers_and_compaction_show_at_this_size(user, phone, page):
    go = threading.Event()
    cast = Cast(
        user,
        top='mode = "accept-edits"',
        lead=[use("helper", task="WRITER, write the note"), "Over. " * 300],
        WRITER=[lambda _: (go.wait(60), WRITE)[1], "Written."],
    )
    page.goto(Window(user).address + "#/code/new")
    send(page, "Share it out.")
    click(page, "1 helper")
    expect(page.get_by_role("button", name="End helper 1")).to_be_in_viewport()
    scan(page)
    go.set()
    expect(page.get_by_role("group", name="Report")).to_contain_text("note.txt")
    assert (phone.workspace / "note.txt").exists()
    cast.scripts["lead"] = cast.scripts["judge"] = ["A helper wrote the note."]
    idle(page)
    send(page, "/compact")
    page.get_by_role("button", name="Compacted the conversation").tap()
    expect(talk(page).get_by_text("A helper wrote the note.")).to_be_visible()
    scan(page)


@contextlib.contextmanager
def in_its_place(port):
    """Some other program's server. Gives the paths that it is asked for."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"run": "1", "proof": "2"}')

    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield heard
        server.shutdown()


@pytest.mark.peer
def test_the_app_installs_opens_without_a_server_and_tells_a_stranger_nothing(user, page):
    user.model()
    window = Window(user, "--keep")
    page.goto(window.address)
    code = page.get_by_role("heading", name="Code")
    expect(code).to_be_visible()
    assert "secret" not in page.url
    assert page.context.new_cdp_session(page).send("Page.getInstallabilityErrors") == {"installabilityErrors": []}
    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    start = page.evaluate("document.querySelector('link[rel=manifest]').href").removesuffix("app.webmanifest")
    kill(window)
    page.goto(start)
    expect(page.get_by_text("Talos is not running")).to_be_visible()
    scan(page)
    with in_its_place(window.port) as heard:
        expect(page.get_by_text("is not the Talos that this app knows")).to_be_visible()
        refused = user.talos("gui", "--keep")
    assert all(path.startswith(("/hello?challenge=", "/worker.js")) for path in heard)
    assert refused.status == 2
    assert "could pose as Talos" in refused.err
    Window(user, "--keep")
    expect(code).to_be_visible()


def test_a_kept_window_has_one_port_and_a_secret_that_dies_with_each_server(user):
    first = Window(user, "--keep")
    file = user.data / "window.json"
    kept = json.loads(file.read_text())
    assert (file.stat().st_mode & 0o777, kept["format"], kept["port"]) == (0o600, 1, first.port)
    assert Window(user, "--keep").address == first.address
    kill(first)
    second = Window(user, "--keep")
    assert second.port == first.port
    assert second.call("GET", "/api/sessions") == (200, [])
    for path in ("/api/sessions", "/api/lasting", "/api/phone", first.url("/api/sessions")):
        assert second.raw("GET", path).status == 401
    for path in ("/", "/app.webmanifest", "/hello?challenge=x"):
        text = second.raw("GET", path).read().decode()
        assert kept["secret"] not in text
        assert second.query.partition("=")[2] not in text
    assert second.raw("GET", "/", Host="example.test").status == 403
    plain = Window(user)
    assert plain.raw("GET", "/").status == 401
    assert plain.raw("GET", plain.url("/api/lasting")).status == 404
    kill(second)
    kill(plain)
    assert Window(user, "--keep", "--port", str(plain.port)).port == plain.port
    assert json.loads(file.read_text())["secret"] != kept["secret"]


def test_on_android_the_browser_gets_an_address_without_the_secret(user):
    site = user.folder / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text("import sys\nsys.getandroidapilevel = lambda: 30\n")
    user.env["PYTHONPATH"] = str(site)
    opened, opener = user.folder / "opened", user.programs / "termux-open-url"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    window = Window(user, "--keep")
    assert user.talos("gui", "--keep").out.strip() == window.address
    eventually(opened.exists)
    given = opened.read_text().strip()
    assert window.query.partition("=")[2] not in given
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with fetch(given) as response:
        assert response.url == window.address
    with pytest.raises(OSError, match=r"404|refused|reset|closed"):
        fetch(given)


def test_the_kept_file_of_format_1_opens_and_others_are_refused_untouched(user):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    file = user.data / "window.json"
    for text, words in (('{"format": 2}', "newer Talos"), ("{", "damaged"), ('{"port": 1, "secret": ""}', "damaged")):
        file.write_text(text)
        assert words in user.talos("gui", "--keep").err
        assert file.read_text() == text
    file.write_text(SAMPLE.read_text().replace("24680", str(port)))
    window = Window(user, "--keep")
    assert (window.port, window.call("GET", "/api/lasting")[1]) == (port, {"secret": "0123456789abcdef" * 4})
