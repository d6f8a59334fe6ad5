"""Tries an installed Talos as a throwaway user, on any system: the main job, a waiting card and the window.

It needs only Python 3.11 and git. The model is a script, served on loopback.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WINDOWS = sys.platform == "win32"
# What the system and uv need. No key is among them.
PASSED_ON = re.compile(
    r"PATH|PATHEXT|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PROGRAM.*|PROCESSOR_.*|OS|SSL_CERT_FILE|UV_.*|\w+_PROXY"
    r"|CI|TALOS_WARM|TALOS_UV_INSTALLER",
    re.IGNORECASE,
)
PYTHON = shlex.quote(Path(sys.executable).as_posix())
MAIN_JOB = [
    ("shell", {"command": f"{PYTHON} -B -m unittest"}),
    ("read", {"path": "calc.py"}),
    ("edit", {"path": "calc.py", "old_string": "a - b", "new_string": "a + b"}),
    ("shell", {"command": f"{PYTHON} -B -m unittest"}),
]
NOTE = [("write", {"path": "note.txt", "content": "Allowed."})]
TEST = """\
import unittest
from calc import add

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        script = NOTE if "Leave a note" in json.dumps(request["messages"]) else MAIN_JOB
        step = sum(message["role"] == "tool" for message in request["messages"])
        delta, reason = {"content": "Done."}, "stop"
        if request.get("tools") and request.get("tool_choice") != "none" and step < len(script):
            function = {"name": script[step][0], "arguments": json.dumps(script[step][1])}
            delta, reason = {"tool_calls": [{"index": 0, "id": f"call_{step}", "function": function}]}, "tool_calls"
        chunk = json.dumps({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        body = f"data: {chunk}\n\ndata: [DONE]\n\n".encode()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def require(condition, complaint):
    if not condition:
        raise SystemExit(f"FAILED: {complaint}")


def eventually(condition, complaint):
    deadline = time.monotonic() + 60
    while not condition():
        require(time.monotonic() < deadline, complaint)
        time.sleep(0.2)


class User:
    def __init__(self, folder, model):
        self.home, self.project, self.program = folder / "a home", folder / "project", None
        self.data, local = self.home / ".talos", self.home / "AppData/Local"
        for path in (self.data, self.project, local):
            path.mkdir(parents=True)
        self.env = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
        self.env |= dict.fromkeys(("HOME", "USERPROFILE"), str(self.home))
        self.env |= dict.fromkeys(("APPDATA", "LOCALAPPDATA"), str(local))
        self.env |= dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
        self.env |= {"OLLAMA_HOST": model, "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        self.installed = local / "talos-agent/bin/talos.exe" if WINDOWS else self.home / ".local/bin/talos"
        (self.data / "config.toml").write_text(f'model = "test/m"\n[gateways.test]\nbase_url = "http://{model}/v1"\n')
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        (self.project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
        (self.project / "test_calc.py").write_text(TEST)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            self.run("git", *words)

    def run(self, *words):
        done = subprocess.run(
            words, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=900,
            encoding="utf-8", errors="replace",
        )  # fmt: skip
        logs = "".join(path.read_text(errors="replace") for path in self.data.glob("logs/*"))
        require(done.returncode == 0, f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}{logs}")
        return done.stdout

    def talos(self, *words):
        return self.run(self.program, *words)

    def states(self):
        return {row["id"]: row["state"] for row in json.loads(self.talos("sessions", "list", "--json"))}


def install(user, source, python):
    if WINDOWS:
        words = ["powershell", "-NoProfile", "-ExecutionPolicy", "Bypass", "-File", ROOT / "install.ps1"]
    else:
        words = ["sh", ROOT / "install.sh"]
    source = source if "://" in source else os.path.abspath(source)
    user.run(*words, source, *(["-Python" if WINDOWS else "--python", python] if python else []))
    user.program = user.installed


def main_job(user):
    result = json.loads(user.talos("-p", "Make the test pass.", "--mode", "bypass", "--output", "json"))
    facts = result["status"], result["changed"], result["verified"], [one["exit"] for one in result["commands"]]
    require(facts == ("done", ["calc.py"], "passed", [1, 0]), result)
    user.talos("undo")
    require("a - b" in (user.project / "calc.py").read_text(), "undo left the change")


def card(user):
    session, note = user.talos("--bg", "Leave a note.").strip(), user.project / "note.txt"
    try:
        eventually(lambda: user.states()[session] == "waiting", "no card came")
        require(not note.exists(), "it wrote without leave")
        user.talos("approve", session)
        eventually(lambda: user.states()[session] == "idle", "the run did not end")
        require(note.read_text() == "Allowed.", "the note is wrong")
    finally:
        user.talos("stop", session)


def window(user):
    def get(address):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=30) as reply:
                return reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code

    words = [user.program, "gui", "--no-open"]
    with subprocess.Popen(words, cwd=user.project, env=user.env, stdout=subprocess.PIPE, text=True) as server:
        try:
            root, _, query = (address := server.stdout.readline().strip()).partition("/?")
            require(query, "`talos gui` printed no address")
            require("app.js" in str(get(address)), "the page is wrong")
            require(len(str(get(f"{root}/app.js?{query}"))) > 10_000, "the page's script is missing")
            listed = json.loads(get(f"{root}/api/sessions?{query}"))
            require({row["id"] for row in listed} == set(user.states()), listed)
            require(get(f"{root}/api/sessions") in (401, 403), "it answers without the secret")
        finally:
            if WINDOWS:  # There the program is a launcher with children.
                subprocess.call(["taskkill", "/T", "/F", "/PID", str(server.pid)], stdout=subprocess.DEVNULL)
            server.terminate()


def update(user):
    sessions = user.states()
    user.talos("update")
    require(user.states() == sessions, "the sessions changed")


def uninstall(user):
    user.talos("uninstall")
    eventually(lambda: not list(user.home.glob("*/*/talos-agent")), "the program's folder is still there")
    require(not os.path.lexists(user.program), "the program is still there")
    require(len(list(user.data.glob("sessions/*.jsonl"))) == 2, "a session is gone")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("--install", metavar="SOURCE", help="install this first, and also update and uninstall it")
    either.add_argument("--program", metavar="PATH", help="a `talos` that is installed already")
    parser.add_argument("--python", metavar="VERSION", help="for --install")
    options = parser.parse_args()
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="smoke", ignore_cleanup_errors=True) as folder:
        user = User(Path(folder).resolve(), f"127.0.0.1:{model.server_port}")
        if options.install:
            install(user, options.install, options.python)
        else:
            user.program = os.path.abspath(options.program)
        print(user.talos("--version"), end="", flush=True)
        for step in (main_job, card, window, *((update, uninstall) if options.install else ())):
            step(user)
            print(f"ok  {step.__name__.replace('_', ' ')}", flush=True)


if __name__ == "__main__":
    main()
