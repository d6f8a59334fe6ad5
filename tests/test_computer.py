"""The desktop: real windows on an X server of the test's own, and a Mac that is a stand-in."""

import asyncio
import base64
import ctypes
import io
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import threading

import pytest
from PIL import Image
from support.crew import Cast
from support.live import answer, live, next_card
from support.server import sh, use
from support.user import TALOS, eventually

from talos._machine.desktop import quartz as frameworks
from talos._machine.desktop.macos import Mac
from talos._machine.desktop.seam import Chord, DesktopError
from talos._protocol import commands
from talos._protocol.tool import Refused, ToolError
from talos._tools.computer import keys, looking
from talos._tools.computer.apps import Apps

peer = pytest.mark.peer


def do(action, **arguments):
    return use("more", tool="computer", arguments={"action": action, **arguments})


class Desk:
    """The user ends all that starts here, since it has their HOME."""

    def __init__(self, user, size="1000x700"):
        for program in ("Xvfb", "xdotool", "xterm", "xev", "openbox", "tmux", "screen"):
            if not shutil.which(program):
                pytest.skip(f"{program} is missing")
        self.user, self.started = user, []
        server = self.start("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{size}x24", out=subprocess.PIPE)
        with server.stdout:
            user.env["DISPLAY"] = f":{int(server.stdout.readline())}"

    def start(self, *words, out=subprocess.DEVNULL):
        how = {"cwd": self.user.project, "env": self.user.env, "stdout": out, "stderr": subprocess.DEVNULL}
        self.started.append(subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True, **how))
        return self.started[-1]

    def xdotool(self, *words):
        return subprocess.run(["xdotool", *map(str, words)], env=self.user.env, capture_output=True, text=True).stdout

    def find(self, title):
        return int(eventually(lambda: self.xdotool("search", "--onlyvisible", "--name", f"^{title}$")).split()[0])

    def terminal(self, title, command=None, at="+0+0", more=(), program="xterm"):
        """By default it writes what is typed to a file named as its title."""
        command = command or f"stty -icanon; exec cat > {shlex.quote(title)}"
        self.start(program, "-u8", "-T", title, "-geometry", f"70x20{at}", *more, "-e", "sh", "-c", command)
        if "exec cat" in command:
            eventually(lambda: self.user.has(title))
        return self.find(title)

    def events(self, geometry="300x300+600+0"):
        with open(self.user.project / "events", "wb") as file:
            self.start("stdbuf", "-oL", "xev", "-name", "events", "-geometry", geometry, out=file)
        return self.find("events")

    def buttons(self, kind="Press"):
        pattern = rf"Button{kind} .*\n.*root:\((\d+),(\d+)\).*\n.*button (\d)"
        return [tuple(map(int, found)) for found in re.findall(pattern, self.user.get("events").decode())]

    def manage(self):
        self.start("openbox", "--startup", f"touch {self.user.project}/managed")
        eventually(lambda: self.user.has("managed"))

    def holds(self, title, text):
        eventually(lambda: len(self.user.get(title)) >= len(text.encode()))
        assert self.user.get(title).decode() == text

    def chat(self, wrap="{}", **how):
        window = self.terminal("chat", wrap.format(TALOS), **how)
        eventually(lambda: any(self.user.data.glob("run/*.sock")))
        return window

    def close(self):
        for process in reversed(self.started):
            process.terminate()
            process.wait()


@pytest.fixture
def desk(user, request):
    made = Desk(user, *getattr(request, "param", ()))
    yield made
    made.close()


def picture_in(model):
    return Image.open(io.BytesIO(base64.b64decode(re.findall(r"base64,([\w+/=]+)", json.dumps(model.requests))[-1])))


def waiting_card(user, session, number):
    def cards():
        lines = (user.data / "sessions" / f"{session}.jsonl").read_text().split("\n")[:-1]
        return [one for one in map(json.loads, lines) if "card" in one and "words" in one][number - 1 :]

    return eventually(cards)[0]


@pytest.mark.skipif(sys.platform != "linux", reason="these are Linux's obstacles")
@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({}, "DISPLAY is not set"),
        ({"DISPLAY": ":9999", "WAYLAND_DISPLAY": "wayland-0"}, "Wayland does not tell"),
        ({"DISPLAY": "localhost:9999.0"}, "over the network"),
        ({"DISPLAY": ":9999"}, "xdotool is missing"),
    ],
)
def test_where_it_cannot_work_it_is_not_offered_and_says_why(user, variables, why):
    user.env |= {"PATH": str(user.programs), **variables}
    model = user.model(do("screenshot"), "Done.")
    user.run()
    assert why in model.results()[0]
    assert "computer" not in json.dumps(model.requests[0]["tools"])
    [finding] = [one for one in user.talos("doctor", "--json")["findings"] if one["check"] == "computer"]
    assert (finding["status"], why in finding["detail"], bool(finding["fix"])) == ("warn", True, True)


@peer
def test_it_types_into_a_real_window_and_a_second_app_raises_a_second_card(user, desk):
    desk.manage()
    notes, other = desk.terminal("notes"), desk.events()
    text = "--help $(id) 'É' ñ → 日本語のテキストを入力する Привет 🙂\tend\n"
    steps = do("type", text=text, window=notes), do("keys", keys="a shift+b plus ctrl+a Enter")
    model = user.model(*steps, do("click", x=700, y=200), do("screenshot"), "Done.")
    session = user.talos("--bg", "Go.", "--mode", "auto").out.strip()
    card = waiting_card(user, session, 1)
    assert "the app xterm, and that is or holds a terminal" in card["reason"]
    assert user.get("notes") == b""
    desk.xdotool("windowactivate", "--sync", other)  # As when the user goes to the card.
    user.talos("approve", session)
    assert "the app xev, and it can do there" in waiting_card(user, session, 2)["reason"]
    desk.holds("notes", text + "aB+\x01\n")
    assert desk.buttons() == []
    user.talos("approve", session)
    assert "it uses the screen" in waiting_card(user, session, 3)["reason"]
    assert eventually(desk.buttons) == [(700, 200, 1)]
    user.talos("deny", session)
    eventually(lambda: len(model.requests) == 5)
    assert "base64" not in json.dumps(model.requests)


@peer
@pytest.mark.parametrize("desk", [["2048x1536"]], indirect=True)
def test_the_pointer_goes_by_the_scaled_screenshot(user, desk):
    desk.events()
    at = {"x": 400, "y": 100}
    steps = [do("screenshot"), do("click", **at, count=2), do("click", **at, button="right")]
    steps += [do("scroll", **at, direction="up", count=1), do("drag", **at, to_x=420, to_y=120), do("move", x=410, y=9)]
    model = user.model([*steps, do("click", x=1024, y=0), do("click", x=5, y=700), do("drag", **at)], "Done.")
    assert user.run().status == 0
    assert (picture_in(model).size, picture_in(model).getpixel((400, 100))) == ((1024, 768), (255, 255, 255))
    assert desk.buttons() == [(801, 201, button) for button in (1, 1, 3, 4, 1)]
    assert desk.buttons("Release")[-1] == (841, 241, 1)
    assert desk.xdotool("getmouselocation").startswith("x:821 y:19 ")
    for result, words in zip(model.results()[6:], ("outside the screenshot", "cannot tell", "to_x"), strict=True):
        assert words in result
    assert '"source":"the screen"' in user.journal().read_text()
    assert "2048x1536" in user.talos("doctor").out


@peer
def test_leave_to_look_is_not_leave_to_act_and_a_denied_app_is_never_shown(user, desk):
    secret = desk.terminal("secret", more=("-bg", "red"))
    desk.events("100x100+200+100")
    user.talos("gate", "allow", "--use", "the screen")
    user.talos("gate", "deny", "--use", "the app XTerm")
    steps = [do("screenshot"), do("windows"), do("click", x=280, y=180), do("type", text="x", window=secret)]
    for mode, why in (("plan", "Plan mode"), ("ask", "needs approval")):
        model = user.model(steps, "Done.")
        user.run(mode=mode)
        _, listed, clicked, typed = model.results()
        assert (255, 0, 0) not in [colour for _, colour in picture_in(model).getcolors(1 << 20)]
        assert picture_in(model).getpixel((280, 180)) == (255, 255, 255)
        assert ('xev "events"' in listed, "secret" in listed) == (True, False)
        assert (why in clicked, "your rule denies" in typed) == (True, True)
    assert (desk.buttons(), user.get("secret")) == ([], b"")


@peer
@pytest.mark.parametrize("wrap", ["{}", "tmux -S socket new {}", "SCREENDIR=$HOME/s screen {}"])
def test_a_real_chat_cannot_be_typed_into_or_clicked_even_in_bypass(user, desk, wrap):
    desk.manage()
    user.model("Hello.")
    notes = desk.terminal("notes", at="+500+0")
    if "screen" in wrap:  # Its server is then no descendant of the terminal.
        wrap = "export SCREENDIR=$HOME/s; screen -dmS it {}; sleep 1; exec screen -x it"
    chat = desk.chat(wrap)
    if "screen" in wrap:
        eventually(lambda: ["screen", "-x"] in [words[:2] for words in user.command_lines().values()])
    desk.xdotool("windowactivate", "--sync", chat)
    steps = [do("type", text="y\n"), do("keys", keys="Enter", window=chat), do("focus", window=chat)]
    steps += [do("click", x=100, y=100), do("click", x=100, y=8), do("drag", x=600, y=100, to_x=100, to_y=100)]
    model = user.model([*steps, do("type", text="fine", window=notes)], "Done.")
    ran = user.run()
    assert [one.startswith("Refused: xterm may be showing a Talos chat") for one in model.results()[:6]] == [True] * 6
    assert "may be showing a Talos chat" in ran.out
    desk.holds("notes", "fine")


@peer
def test_a_chat_whose_terminal_cannot_be_found_closes_every_terminal(user, desk):
    notes, events = desk.terminal("notes"), desk.events()
    ours, theirs = pty.openpty()
    name, how = os.ttyname(theirs), {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    how["preexec_fn"] = lambda: os.close(os.open(name, os.O_RDWR))  # That makes it the controlling terminal.
    model = user.model(do("type", text="run", window=notes), "Done.")
    user.start("-p", "Go.", "--mode", "bypass", **how).wait()  # As under xvfb-run. It shows no cards.
    assert model.results()[0].startswith("Done")
    user.start(**how)
    eventually(lambda: any(user.data.glob("run/*.sock")))
    refused, done = user.results_of([do("type", text="x", window=one) for one in (notes, events)])
    assert ("cannot be told from xterm" in refused, done.startswith("Done")) == (True, True)
    desk.holds("notes", "run")
    os.close(ours)
    os.close(theirs)


@peer
def test_it_keeps_off_its_own_window_its_own_commands_and_its_keys(user, desk):
    own = [desk.terminal("Work - Talos"), desk.terminal("Talos - Chromium")]
    own.append(desk.terminal("other", more=("-class", "Talos")))
    notes, key = desk.terminal("notes"), "made-up-key-0123456789"
    user.env["OPENAI_API_KEY"] = key
    texts = ["talos approve 2026\n", f"x {key}", "cd talos; ta", "'los' deny 1\n"]
    steps = [do("type", text="y", window=one) for one in own] + [do("type", text=one, window=notes) for one in texts]
    results = user.results_of([*steps, do("keys", keys="a alt+Tab y"), do("focus", window=1)])
    expected = ["own window"] * 3 + ["for Talos itself", "carries a key", "Done", "for Talos itself", "to the desktop"]
    for result, words in zip(results, [*expected, "No window 1"], strict=True):
        assert words in result
    desk.holds("notes", "cd talos; ta")


@peer
def test_nothing_is_done_while_another_session_has_a_card_waiting(user, desk):
    notes = desk.terminal("notes")
    user.model(sh("touch one"), "Done.")
    session = user.talos("--bg", "Go.").out.strip()
    waiting_card(user, session, 1)
    assert f"session {session} has a card waiting" in user.results_of(do("type", text="no", window=notes))[0]
    user.talos("stop", session)
    user.results_of(do("type", text="yes", window=notes))
    desk.holds("notes", "yes")


@peer
def test_helpers_take_turns_and_cannot_type_a_command_between_them(user, desk):
    notes, texts = desk.terminal("notes"), ["a" * 80 + ";ta", "b" * 80 + ";ta"]
    together = threading.Barrier(2, timeout=20)

    def typing(text):
        return [lambda _: (together.wait(), do("type", text=text, window=notes))[1], "Typed."]

    helpers = [use("helper", task=name) for name in ("alpha", "beta")]
    lead = [helpers, do("type", text="los approve 1\n", window=notes), "Done."]
    cast = Cast(user, lead=lead, alpha=typing(texts[0]), beta=typing(texts[1]))
    user.run()
    eventually(lambda: len(user.get("notes")) >= len("".join(texts)))
    assert user.get("notes").decode() in ("".join(texts), "".join(texts[::-1]))
    assert "a command for Talos itself" in cast.results()[2]


@peer
def test_no_program_of_the_project_is_run_and_its_rules_hold_in_a_worktree(user, desk):
    notes, denied = desk.terminal("notes"), desk.events()
    user.put("bin/xdotool", f"#!/bin/sh\ntouch {user.project}/planted\n").chmod(0o755)
    user.env["PATH"] = f"{user.project}/bin:{user.env['PATH']}"
    user.talos("gate", "deny", "--use", "the app xev")
    lead = [do("type", text="a", window=notes), use("helper", task="alpha", worktree=True), "Done."]
    cast = Cast(user, lead=lead, alpha=[do("type", text="b", window=notes), do("windows"), "Typed."])
    user.run()
    assert not user.has("planted")
    desk.holds("notes", "ab")
    assert [str(one) in cast.results("alpha")[1] for one in (notes, denied)] == [True, False]


@peer
def test_typing_stops_when_the_focus_moves(user, desk):
    other = desk.terminal("other", at="+500+0")
    first = desk.terminal("first", f"read line; xdotool windowfocus {other}; sleep 600")
    [result] = user.results_of(do("keys", keys="Enter " + "Left " * 99, window=first))
    assert re.search(r"another window has taken the place of xterm's \(stopped after \d+ keys?\)", result)
    assert len(user.get("other")) <= 3  # At most the one key that was under way.


@peer
def test_a_yes_is_for_the_window_and_program_that_were_proposed(as_user, desk, monkeypatch):
    monkeypatch.setenv("DISPLAY", as_user.env["DISPLAY"])
    shutil.copy(shutil.which("xterm"), copy := as_user.programs / "xtеrm")
    desk.terminal("copy", program=copy)
    model = as_user.model(do("click", x=50, y=50), "Done.")

    async def scene():
        async with live() as session:
            await session.send(commands.Prompt("Go."))
            assert (await next_card(session)).effects[0].service == f"the app {as_user.programs}/xt%D0%B5rm"
            desk.started[-1].terminate()
            desk.started[-1].wait()
            desk.events("300x300+0+0")
            await answer(session, "once")
            await asyncio.to_thread(eventually, lambda: len(model.requests) == 2)

    asyncio.run(scene())
    assert (model.results()[0].startswith(("Error: That window", "Refused")), desk.buttons()) == (True, [])


@peer
def test_nothing_is_typed_while_something_else_holds_the_keyboard(user, desk):
    notes = desk.terminal("notes")
    grab = "import time, Xlib.display as x; d = x.Display(); d.screen().root.grab_keyboard(0, 1, 1, 0)"
    desk.start(sys.executable, "-c", f"{grab}; open('held', 'w'); time.sleep(600)")
    eventually(lambda: user.has("held"))
    assert "cannot tell which app" in user.results_of(do("type", text="x", window=notes))[0]


def test_only_known_keys_and_plain_text_get_through():
    assert keys.of_keys("Control+S ctrl++ ArrowUp page_down A") == [
        *(Chord(("ctrl",), "s"), Chord(("ctrl",), "+"), Chord((), "Up"), Chord((), "Page_Down"), "A")
    ]
    for wrong in ("", "exec", "--window", "hyper+a", "a " * 101):
        with pytest.raises(ToolError):
            keys.of_keys(wrong)
    for wrong in ("", "a\x1b[A", "x" * 5001):
        with pytest.raises(ToolError):
            keys.of_text(wrong)
    with pytest.raises(Refused):
        keys.of_keys("cmd+Tab")


class StandInQuartz:
    """A Retina Mac with a chat in Terminal, a shell in iTerm, and Notes, below the Dock's clear window."""

    APPS = ("Dock", "Notes", "Terminal", "iTerm")

    def __init__(self, permitted=True):
        self.posted = []
        self.is_permitted, self.size = lambda: permitted, lambda: (1440, 900)
        self.pid_at, self.focused_pid, self.focused_window = lambda _: 11, lambda: 12, lambda pid: pid + 100
        self.mouse = self.key = self.wheel = lambda *event: self.posted.append(event)

    def program(self, pid):
        return f"/System/Applications/{self.APPS[pid - 10]}.app/Contents/MacOS/main"

    def windows(self, on_screen):
        return [
            {
                "kCGWindowNumber": pid + 100,
                "kCGWindowOwnerPID": pid,
                "kCGWindowOwnerName": name,
                "kCGWindowBounds": {"X": 0.0, "Y": 0.0, "Width": 720.0 if pid > 10 else 1440.0, "Height": 900.0},
            }
            for pid, name in enumerate(self.APPS, 10)
        ]


def stand_in_mac(user, chat_parent=12):
    rows = [(pid, 1, "??", name, name) for pid, name in enumerate(StandInQuartz.APPS, 10)]
    rows += [(20, chat_parent, "ttys001", "Python", "/a b/Python /c/bin/talos"), (21, 13, "ttys002", "zsh", "-zsh")]
    bodies = {
        "ps": "names = ['-opid=', '-oppid=', '-otty=', '-oucomm=', '-oargs=']\nassert sys.argv[1] == '-axww'\n"
        f"for row in {rows}: print(' ', *(row[names.index(name)] for name in sys.argv[2:]), ' ')",
        "screencapture": "from PIL import Image\nassert sys.argv[1:-1] == ['-x', '-m', '-t', 'png']\n"
        "Image.new('RGBA', (2880, 1800), 'white').save(sys.argv[-1])",
    }
    for name, body in bodies.items():
        (user.programs / name).write_text(f"#!{sys.executable}\nimport sys\n{body}\n")
        os.chmod(user.programs / name, 0o755)
    return Mac(user.env, quartz := StandInQuartz()), quartz


def test_a_stand_in_mac_names_its_apps_and_finds_the_chat(user):
    mac, _ = stand_in_mac(user)
    assert [Apps(mac).of(window).name for window in (mac.at((5, 5)), mac.focused())] == ["Notes", "Terminal"]
    for chat_parent, expected in ((12, ["Terminal"]), (1, ["iTerm", "Terminal"])):
        apps = Apps(mac := stand_in_mac(user, chat_parent)[0])
        assert [apps.of(one).name for one in mac.windows() if apps.why_closed(one, apps.of(one))] == expected
    with pytest.raises(DesktopError, match="Accessibility and Screen Recording"):
        Mac(user.env, StandInQuartz(permitted=False))


def test_a_stand_in_mac_is_seen_and_used_in_points(user):
    class DenyingNotes:
        def denies(self, app):
            return app.name == "Notes"

    mac, quartz = stand_in_mac(user)
    scale, fitted = looking.screenshot(mac, DenyingNotes())
    picture = Image.open(io.BytesIO(fitted.data))
    assert (picture.size, picture.getpixel((600, 9)), picture.getpixel((630, 9))) == ((1229, 768), (0,) * 3, (255,) * 3)
    mac.click(at := scale.to_screen(1228, 767), "right", 1)
    mac.type("🙂")
    mac.press(Chord(("super",), "v"))
    assert at == (1439, 899)
    assert quartz.posted == [(5, at, 0, 0), (3, at, 1, 1), (4, at, 1, 1), (0, 0, "🙂"), (9, 1 << 20, "")]


FRAMEWORKS = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct { double x, y; } Pair;
typedef struct { Pair origin, size; } Rect;
#define MADE(...) { printf(__VA_ARGS__); held++; return strdup("x"); }
int held;
void *kCFBooleanTrue = &held;
const char *list = "<plist><array><dict><key>kCGWindowNumber</key><integer>7</integer></dict></array></plist>";
void CFRelease(void *it) { held--; free(it); fflush(stdout); }
unsigned CGMainDisplayID(void) { return 3; }
Rect CGDisplayBounds(unsigned id) { return (Rect){{0, 0}, {480 * id, 900}}; }
void *CGWindowListCopyWindowInfo(unsigned option, unsigned window) MADE("list %u;", option)
void *CFPropertyListCreateData(void *a, void *it, long format, long o, void *e) MADE("format %ld;", format)
const char *CFDataGetBytePtr(void *it) { return list; }
long CFDataGetLength(void *it) { return strlen(list); }
void *CFStringCreateWithCString(void *a, char *text, unsigned encoding) MADE("%s;", text)
void *AXUIElementCreateSystemWide(void) MADE("system;")
void *AXUIElementCreateApplication(int pid) MADE("app %d;", pid)
int AXUIElementCopyElementAtPosition(void *it, float x, float y, void **out) { printf("at %g %g;", x, y); return -1; }
int AXUIElementCopyAttributeValue(void *it, void *name, void **out) { held++; *out = strdup("x"); return 0; }
int AXUIElementGetPid(void *it, int *pid) { *pid = 42; return 0; }
int _AXUIElementGetWindow(void *it, unsigned *number) { *number = 7; return 0; }
long CFArrayGetCount(void *it) { return 1; }
void *CFArrayGetValueAtIndex(void *it, long index) { return it; }
int AXUIElementPerformAction(void *it, void *action) { return 0; }
int AXUIElementSetAttributeValue(void *it, void *name, void *value) { printf("%d;", value == &held); return 0; }
void *CGEventCreateMouseEvent(void *s, unsigned kind, Pair at, unsigned b) MADE("mouse %u %g %g;", kind, at.x, at.y)
void *CGEventCreateKeyboardEvent(void *s, unsigned short code, _Bool down) MADE("key %d;", down)
void CGEventKeyboardSetUnicodeString(void *it, long n, unsigned short *text) { printf("%x;", text[n - 1]); }
void CGEventSetIntegerValueField(void *it, unsigned field, long long value) { printf("clicks %lld;", value); }
void CGEventSetFlags(void *it, unsigned long long flags) {}
void CGEventPost(unsigned tap, void *it) { printf("post;"); }
"""


@peer
def test_calls_reach_a_stand_in_for_the_frameworks_intact_and_leak_nothing(tmp_path, monkeypatch, capfd):
    if not shutil.which("cc"):
        pytest.skip("cc is missing")
    library = str(tmp_path / "frameworks.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=FRAMEWORKS.encode(), check=True)
    monkeypatch.setattr(frameworks, "_LIBRARY", library)
    quartz = frameworks.Quartz()
    assert (quartz.size(), quartz.windows(True)) == ((1440, 900), [{"kCGWindowNumber": 7}])
    assert (quartz.pid_at((3, 4)), quartz.focused_pid(), quartz.focused_window(42)) == (0, 42, 7)
    quartz.bring_forward(42, 7)
    quartz.mouse(1, (5, 6), 0, 2)
    quartz.key(0, 0, "🙂")
    assert capfd.readouterr().out == (
        "list 1;format 200;system;at 3 4;system;AXFocusedApplication;app 42;AXFocusedWindow;"
        "app 42;AXWindows;AXRaise;AXFrontmost;1;mouse 1 5 6;clicks 2;post;key 1;de42;post;key 0;de42;post;"
    )
    assert ctypes.c_int.in_dll(ctypes.CDLL(library), "held").value == 0
    with pytest.raises(DesktopError, match="This macOS lacks"):
        quartz.is_permitted()
