"""How `talos gui` gets onto the screen, and its desktop launcher."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from support.user import TALOS, eventually
from test_setup import Terminal

from talos._home import launcher
from talos._home.folder import Home
from talos._window.opening import snap_of

# It follows the page that it is given, as a browser would, and stays until the file `close` is there.
BROWSER = """\
import json, os, re, sys, time, urllib.request
from urllib.parse import unquote
path = unquote(next(word for word in sys.argv if "file://" in word).partition("file://")[2])
mode = os.stat(path).st_mode & 0o777
address = re.search('url=([^"]+)', open(path).read())[1]
with open(os.path.expanduser("~/seen"), "a") as seen:
    print(json.dumps({"words": sys.argv, "mode": mode, "path": path, "address": address}), file=seen)
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).close()
while len(sys.argv) > 2 and not os.path.exists(os.path.expanduser("~/close")):
    time.sleep(0.02)
"""
ODD = 'my "data" $HOME `id` 100%f \\ \'é'


def program(user, name, code=BROWSER):
    (path := user.programs / name).write_text(f"#!{sys.executable}\n{code}")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def desktop(user):
    """A display in name only, and none of this machine's browsers."""
    user.env |= {"DISPLAY": "none:", "PATH": str(user.programs), "PYTHONPATH": str(user.programs)}
    (user.programs / "webview.py").write_text("raise ImportError('There is no GTK.')")
    return user


def seen(user, times=1):
    path = user.home / "seen"
    eventually(lambda: path.exists() and path.read_text().count("\n") >= times, 60)
    return json.loads(path.read_text().splitlines()[-1])


def start(user):
    process = user.start("gui")
    return process, process.stdout.readline().decode().strip()


def test_with_no_display_it_only_serves(user):
    process, address = start(user)
    assert address.startswith("http://127.0.0.1:")
    assert b"no display" in process.stderr.readline()
    process.terminate()
    assert user.finish(process).status == 0


def test_app_mode_follows_a_web_view_that_fails_and_closing_it_ends_the_server(desktop):
    program(desktop, "chromium")
    process, address = start(desktop)
    browser = seen(desktop)
    assert (browser["address"], browser["mode"]) == (address, 0o600)
    assert "--class=Talos" in browser["words"]
    assert not desktop.running(address.partition("secret=")[2])
    eventually(lambda: not os.path.exists(browser["path"]))
    (desktop.home / "close").touch()
    assert desktop.finish(process).status == 0
    assert not list((desktop.data / "run").iterdir())


def test_each_own_window_has_its_server_and_what_a_killed_one_left_is_cleared(desktop):
    program(desktop, "chromium")
    first, one = start(desktop)
    left = Path(seen(desktop)["path"]).parent
    second, other = start(desktop)
    assert seen(desktop, 2)["address"] == other != one
    assert left.exists()
    first.kill()
    first.wait()
    start(desktop)
    seen(desktop, 3)
    assert (left.exists(), second.poll()) == (False, None)


def test_a_tab_is_the_last_resort_and_a_second_call_uses_its_server(desktop):
    program(desktop, "chromium", "raise SystemExit(1)")
    desktop.env["BROWSER"] = program(desktop, "browser")
    (desktop.home / "snap").mkdir()
    process, address = start(desktop)
    assert b"in a tab" in process.stderr.readline()
    assert "/." not in seen(desktop)["path"]
    again = desktop.talos("gui")
    assert (again.status, again.out, seen(desktop, 2)["address"]) == (0, f"{address}\n", address)
    eventually(lambda: not list(desktop.home.glob("talos-window-*")))
    assert process.poll() is None


def test_a_snap_gets_a_folder_that_it_can_read(desktop):
    (desktop.programs / "chromium").symlink_to(program(desktop, "snap"))
    start(desktop)
    assert seen(desktop)["path"].startswith(f"{desktop.home}/snap/chromium/common/")
    (script := desktop.programs / "chromium-browser").write_text('#!/bin/sh\nexec /snap/bin/chromium "$@"\n')
    assert snap_of(str(script)) == "chromium"


def test_with_the_surface_window_a_plain_talos_opens_it(desktop):
    program(desktop, "chromium")
    desktop.model(top='surface = "window"')
    terminal = Terminal(desktop, TALOS)
    seen(desktop)
    (desktop.home / "close").touch()
    assert terminal.end() == 0
    assert Terminal(desktop, TALOS, "--mode", "ask").answer("test/m", "\x04").end() == 0


def test_setup_adds_and_removes_only_its_own_launcher(user):
    entry = user.home / ".local/share/applications/talos.desktop"
    assert "launcher" in user.talos("setup", "--surface", "both").err
    fields = dict(line.split("=", 1) for line in entry.read_text().splitlines()[2:])
    assert Image.open(fields["Icon"]).size == (512, 512)
    user.talos("setup", "--surface", "terminal")
    assert not entry.exists()
    entry.write_text("Mine.")
    assert "stays" in user.talos("setup", "--surface", "window").err
    user.talos("setup", "--surface", "terminal")
    assert entry.read_text() == "Mine."


def test_the_macos_app_runs_for_any_path(desktop, as_user, monkeypatch):
    program(desktop, "chromium")
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "darwin")
        launcher.follow(Home(str(desktop.home / ODD)), "both")
    contents = desktop.home / "Applications/Talos.app/Contents"
    facts = plistlib.loads((contents / "Info.plist").read_bytes())
    assert Image.open(contents / "Resources" / facts["CFBundleIconFile"]).size == (512, 512)
    (desktop.home / "close").touch()
    subprocess.run([contents / "MacOS" / facts["CFBundleExecutable"]], env=desktop.env, check=True, timeout=60)
    assert seen(desktop)["path"].startswith(f"{desktop.home / ODD}/run/")


def peer(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.mark.peer
def test_glib_launches_the_desktop_entry_for_any_path(desktop):
    program(desktop, "chromium")
    desktop.env["TALOS_HOME"] = str(desktop.home / ODD)
    desktop.talos("setup", "--surface", "window")
    del desktop.env["TALOS_HOME"]
    entry = desktop.home / ".local/share/applications/talos.desktop"
    subprocess.run([peer("gio"), "launch", entry], env=desktop.env, stdout=subprocess.DEVNULL, check=True)
    assert seen(desktop)["path"].startswith(f"{desktop.home / ODD}/run/")


@pytest.mark.peer
def test_app_mode_in_real_chromium(user):
    def xdotool(*words):
        return subprocess.run([peer("xdotool"), *words], env=user.env, capture_output=True, text=True).stdout.strip()

    (user.programs / "chromium").symlink_to(peer("chromium"))
    screen = [peer("Xvfb"), "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=user.env) as display:
        try:
            user.env["DISPLAY"] = f":{display.stdout.readline().decode().strip()}"
            process, address = start(user)
            window = eventually(lambda: xdotool("search", "--onlyvisible", "--name", "^Welcome.*Talos$"), 90)
            assert window in xdotool("search", "--class", "^Talos$").split()
            assert not user.running(address.partition("secret=")[2])
            xdotool("windowfocus", "--sync", window, "key", "ctrl+w")
            assert user.finish(process).status == 0
            assert not list((user.data / "run").iterdir())
        finally:
            display.terminate()
