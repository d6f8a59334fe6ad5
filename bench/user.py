"""A throwaway user who runs one agent, headless or on a pseudo-terminal."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import termios
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

import processes
from agents import Agent
from model import Model, Script

PATIENCE_SECONDS = 200
_KEY = "dummy-key-of-the-benchmark"
_ESCAPES = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b]*(\x07|\x1b\\)?|[()]?.)")
# A screen that asks about its terminal may wait for the answer.
_QUERIES = {
    b"\x1b[c": b"\x1b[?62c",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]10;?": b"\x1b]10;rgb:eeee/eeee/eeee\x07",
    b"\x1b]11;?": b"\x1b]11;rgb:1111/1111/1111\x07",
}


class Invalid(Exception):
    """The work that was to be timed did not happen."""


class Heavier(Exception):
    """The run was stopped, having passed the memory that it was weighed against."""


@dataclass
class Run:
    began: float
    ms: float
    peak_mb: float
    stdout: str


@dataclass
class Talk:
    first_request_ms: float
    steps_ms: list[float]
    run: Run


def echoes(count: int) -> list[str]:
    return [f"echo step {number}" for number in range(1, count + 1)]


class User:
    def __init__(self, agent: Agent, program: Path, home: Path) -> None:
        self.agent, self.program, self.home, self.project = agent, program, home, home / "project"
        self.model = Model(agent.tool, agent.argument)
        self.residents: set[int] = set()
        values = {"URL": self.model.url, "HOME": home, "KEY": _KEY}
        node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
        self.environment = {
            "HOME": str(home),
            "PATH": ":".join(dict.fromkeys([node, "/usr/bin", "/bin"])),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "BENCH_KEY": _KEY,
            **{name: Template(value).substitute(values) for name, value in agent.environment.items()},
        }
        (home / agent.settings_path).parent.mkdir(parents=True)
        (home / agent.settings_path).write_text(Template(agent.settings).substitute(values))
        self.enter(self.project)

    def enter(self, project: Path) -> None:
        self.project = project
        if not project.exists():
            project.mkdir()
            self.git("init")

    def git(self, *words: str) -> None:
        settings = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
        done = subprocess.run(["git", *settings, *words], cwd=self.project, env=self.environment, capture_output=True)
        if done.returncode:
            raise Invalid(f"git {words[0]}: {done.stderr.decode(errors='replace')}")

    def close(self) -> None:
        processes.end(self.residents)
        self.model.shutdown()
        self.model.server_close()

    def spawn(self, command: Sequence[str | Path], *streams: str | Path) -> int:
        """Opening a terminal in a new session makes it the controlling one, with no helper program to time."""
        os.chdir(self.project)
        flags = os.O_RDWR | os.O_CREAT | os.O_TRUNC
        opens = [(os.POSIX_SPAWN_OPEN, number, path, flags, 0o600) for number, path in enumerate(streams)]
        return os.posix_spawn(
            command[0], command, self.environment, file_actions=opens, setsid=True, setsigdef=[signal.SIGPIPE]
        )

    def run(self, *command: str | Path, weigh: float = 0) -> Run:
        """With `weigh`, samples memory, and goes on only up to that many MB."""
        others, peak = processes.everyone() - self.residents, 0.0
        stdout, stderr = self.home / "stdout", self.home / "stderr"
        for path in (stdout, stderr):
            path.unlink(missing_ok=True)
        began = time.perf_counter()
        pid = self.spawn(command, os.devnull, stdout, stderr)
        handle = os.pidfd_open(pid)
        while not select.select([handle], [], [], 0.025 if weigh else 1)[0]:
            if weigh:
                peak = max(peak, processes.resident_mb(processes.everyone() - others))
            if peak > weigh or time.perf_counter() - began > PATIENCE_SECONDS:
                os.kill(pid, signal.SIGKILL)
        ms = (time.perf_counter() - began) * 1000
        os.close(handle)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self._tidy(others)
        if peak > weigh:
            raise Heavier
        if status:
            said = stdout.read_text(errors="replace")[-300:] + stderr.read_text(errors="replace")[-600:]
            raise Invalid(f"{self.agent.name} ended with status {status}: {said}")
        return Run(began, ms, peak, stdout.read_text(errors="replace"))

    def call(self, *words: str) -> Run:
        return self.run(self.program, *words)

    def talk(self, commands: Sequence[str] = (), weigh: float = 0, prompt: str = "Do the steps.") -> Talk:
        script = self.model.script = Script(commands)
        run = self.run(self.program, *self.agent.headless, prompt, weigh=weigh)
        if script.fault or len(script.heard) != len(commands) + 1:
            raise Invalid(f"{self.agent.name} made {len(script.heard)} of {len(commands) + 1} requests. {script.fault}")
        return Talk((script.heard[0] - run.began) * 1000, script.steps_ms(), run)

    @contextlib.contextmanager
    def chat(self) -> Iterator["Terminal"]:
        before = processes.everyone()
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (40, 120))
        name = os.ttyname(theirs)
        try:
            terminal = Terminal(ours, theirs)
            self.spawn([self.program, *self.agent.chat], name, name, name)
            yield terminal
        finally:
            processes.end(processes.everyone() - before)
            os.close(ours)
            os.close(theirs)
            self._tidy(before - self.residents)

    def _tidy(self, others: set[int]) -> None:
        """Nothing may still be busy when the next measurement begins."""
        if not self.agent.resident:
            processes.end(processes.everyone() - others)
        used = processes.cpu_ms(processes.everyone() - others)
        for _ in range(200):
            time.sleep(0.05)  # After every run, so that none gains from a processor that is still awake.
            processes.reap()
            self.residents = processes.everyone() - others
            before, used = used, processes.cpu_ms(self.residents)
            if abs(used - before) < 0.5:
                break


class Terminal:
    def __init__(self, ours: int, theirs: int) -> None:
        self._ours, self._theirs, self._recent = ours, theirs, b""
        self.began = time.perf_counter()
        self.first_paint_ms = 0.0

    def type(self, text: str) -> None:
        os.write(self._ours, text.encode())

    def read(self, seconds: float) -> bool:
        if not select.select([self._ours], [], [], seconds)[0]:
            return False
        data, now = os.read(self._ours, 1 << 16), time.perf_counter()
        self._recent = self._recent[-8000:] + data
        if not self.first_paint_ms and self._text().strip():
            self.first_paint_ms = (now - self.began) * 1000
        for query, answer in _QUERIES.items():
            if query in data:
                os.write(self._ours, answer * data.count(query))
        return True

    def wait_for(self, text: str, meanwhile: Callable[[], None] = lambda: None) -> float:
        """Returns the time from the start."""
        deadline = time.perf_counter() + 30
        while not (self.read(0.001) and text.encode() in self._text()):
            if time.perf_counter() > deadline:
                raise Invalid(f"the screen never showed {text}: {self._text()[-600:].decode(errors='replace')}")
            meanwhile()
        return (time.perf_counter() - self.began) * 1000

    def wait_for_quiet(self) -> None:
        deadline = time.perf_counter() + 30
        while self.read(0.3):
            if time.perf_counter() > deadline:
                raise Invalid("the screen never came to rest")

    def key_shown_ms(self) -> float:
        key, due = "ǂ", 0.0  # No banner has this letter.

        def press() -> None:
            # The kernel's echo must not count. The key is repeated because a program may flush its input.
            nonlocal due
            if time.perf_counter() > due and not termios.tcgetattr(self._theirs)[3] & termios.ECHO:
                self.type(key)
                due = time.perf_counter() + 0.01

        return self.wait_for(key, press)

    def _text(self) -> bytes:
        return _ESCAPES.sub(b"", self._recent)
