"""A throwaway user with a home folder and a git project, who runs the real `talos` in a cleared environment."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.chat import Chat
from support.server import sh, use

TALOS = str(Path(sys.executable).with_name("talos"))
BUGGY = "def add(a, b):\n    return a - b\n"
TEST = """\
import unittest

from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
RUN_TESTS = sh("python3 -m unittest")
READ = use("read", path="calc.py")
FIX = use("edit", path="calc.py", old_string="a - b", new_string="a + b")


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def the_one(find):
    """Waits until `find` gives a single process. A child looks like its parent until it starts its own program."""
    return eventually(lambda: len(found := find()) == 1 and found[0])


def proc_files(name):
    """That file of each process, by id. `Path.glob` would fail on a process that ends while it looks."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            yield int(pid), Path("/proc", pid, name).read_bytes()


def kill_all(pids):
    """The end of one may have ended the next already."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def files_in(folder):
    """The bytes of every file below, by path. One that a running program removes meanwhile is left out."""
    found = {}
    for path in (Path(place, name) for place, _, names in os.walk(folder) for name in names):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file():
                found[path] = path.read_bytes()
    return found


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]


class User:
    program = (TALOS,)
    patience = 90  # Seconds after which a call of `talos` counts as hung.

    def __init__(self, folder):
        self.folder = folder.resolve()
        self.home, self.project, self.programs = (self.folder / name for name in ("home", "project", "bin"))
        self.data = self.home / ".talos"
        for path in (self.data, self.project, self.programs):
            path.mkdir(parents=True)
        (self.programs / "python3").symlink_to(os.path.realpath(sys.executable))
        (self.programs / "git").symlink_to(shutil.which("git"))
        self.cwd, self.phone = self.project, None
        self.env = {"PATH": f"{self.programs}:/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= {"TALOS_WARM": "off", "TMPDIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"}
        self.servers, self._started = [], []
        self.through = []  # The words of a program that starts `talos`.
        # A port of our own on which nothing listens, so that no test finds a real Ollama.
        self._closed_port = socket.socket()
        self._closed_port.bind(("127.0.0.1", 0))
        self.env["OLLAMA_HOST"] = f"127.0.0.1:{self._closed_port.getsockname()[1]}"
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.put("calc.py", BUGGY)
        self.put("test_calc.py", TEST)
        self.git("init", "-q", "-b", "main")
        self.commit()

    def work_on(self, phone):
        """From now on the project is the phone's workspace. Talos still starts here, in a folder that is empty."""
        for path in list(self.project.iterdir()):
            path.rename(phone.workspace / path.name)
        self.project, self.phone = phone.workspace, phone

    def put(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def get(self, name):
        return (self.project / name).read_bytes()

    def has(self, name):
        return os.path.lexists(self.project / name)

    def git(self, *words):
        done = subprocess.run(["git", *words], cwd=self.project, env=self.env, capture_output=True, check=True)
        return done.stdout.decode()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def keep(self, server):
        self.servers.append(server)
        return server

    def settings(self, text):
        (self.data / "config.toml").write_text(text)

    def model(self, *script, gateway="", top="", kind=Chat):
        """Starts a scripted model and makes it the default."""
        server = self.keep(kind(*script))
        self.settings(f'model = "test/m"\n{top}\n[gateways.test]\nbase_url = "{server.url}/v1"\n{gateway}\n')
        return server

    def start(self, *words, **how):
        how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how}
        if self.phone and "-p" in words:
            words = (*words, "--on", "phone")
        elif self.phone and words == ("undo",):  # Without an id, it looks among the sessions of this folder.
            words = ("undo", self.journal().stem)
        words = [*self.through, *self.program, *words]
        process = subprocess.Popen(words, cwd=self.cwd, env=self.env, start_new_session=True, **how)
        self._started.append(process)
        return process

    def finish(self, process, stdin=None):
        out, err = ((data or b"").decode(errors="replace") for data in process.communicate(stdin, self.patience))
        assert "Traceback" not in err, err
        assert "a bug of its own" not in err, "\n".join(path.read_text() for path in self.data.glob("logs/*"))
        return Ran(process.returncode, out, err)

    def talos(self, *words, stdin=None, **how):
        if stdin is not None:
            how["stdin"] = subprocess.PIPE
        return self.finish(self.start(*words, **how), stdin)

    def run(self, *flags, prompt="Do it.", mode="bypass", **how):
        return self.talos("-p", prompt, "--mode", mode, "--output", "json", *flags, **how)

    def results_of(self, *calls, mode="bypass"):
        """What the model is told for each of these calls."""
        model = self.model(*calls, "Done.")
        ran = self.run(mode=mode)
        assert ran.status == 0, ran
        return model.results()

    def journal(self):
        return max(self.data.glob("sessions/*.jsonl"), key=os.path.getmtime)

    def stored(self):
        """The bytes of all files in the data folder."""
        return b"\n".join(files_in(self.data).values())

    def processes(self):
        """Those started for this user, known by the HOME that nobody else has, and all on their phone."""
        found, home = list(self.phone.running()) if self.phone else [], f"HOME={self.home}".encode()
        return found + [pid for pid, environ in proc_files("environ") if home in environ.split(b"\0")]

    def command_lines(self):
        """The words of this user's processes, by id. One that ends meanwhile is left out."""
        found = {}
        for pid in self.processes():
            with contextlib.suppress(OSError):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
        return found

    def running(self, text):
        return [pid for pid, words in self.command_lines().items() if any(text in word for word in words)]

    def close(self):
        self._closed_port.close()
        for process in self._started:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        kill_all(self.processes())
        for server in self.servers:
            server.close()
        assert not [
            problem for server in self.servers for problem in (*server.failures, *getattr(server, "invalid", ()))
        ]
