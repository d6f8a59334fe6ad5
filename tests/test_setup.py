"""`talos setup` on a real pseudo-terminal, `talos doctor`, and completions in real shells."""

import fcntl
import json
import os
import pty
import select
import subprocess
import termios
import tomllib

import pytest
from support.chat import Chat
from support.chatgpt_auth import approve, auth_server, visit
from support.claude import fake_claude
from support.hub import Hub, Storage, gguf
from support.server import Refusal
from support.user import TALOS, eventually
from support.vendors import Anthropic, ChatGPT, Ollama

from talos._cli.completions import SECOND_WORDS
from talos._cli.main import SUBCOMMANDS

KEY = "sk-made-up-for-this-test"
BAD_KEY = Refusal(401, {"error": {"message": "Incorrect API key"}})


class Listing(Chat):
    def serve_other(self, exchange):
        exchange.answer(200, {"data": [{"id": "m"}, {"id": "other"}]})


class Terminal:
    def __init__(self, user, *words):
        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        self.screen, self._seen = "", 0
        self.process = subprocess.Popen(
            words or (TALOS, "setup"), cwd=user.cwd, env=user.env, stdin=slave, stdout=slave, stderr=slave,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )  # fmt: skip
        self._slave = slave
        user.keep(self)
        self.failures = []

    def _read(self):
        while select.select([self._master], [], [], 0)[0]:
            self.screen += os.read(self._master, 65536).decode(errors="replace").replace("\r", "")
        return self.screen

    def answer(self, *steps):
        """Pairs of what to wait for and what to type."""
        for text, keys in zip(steps[::2], steps[1::2], strict=True):
            try:
                eventually(lambda text=text: text in self._read()[self._seen :], 40)
            except AssertionError:
                pytest.fail(f"{text!r} never came:\n{self.screen}")
            self._seen = self.screen.index(text, self._seen) + len(text)
            os.write(self._master, keys.encode())
        return self

    def end(self):
        status = self.process.wait(40)
        assert "Traceback" not in self._read()
        assert termios.tcgetattr(self._slave)[3] & termios.ECHO
        return status

    def close(self):
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)


def saved(user):
    return tomllib.loads((user.data / "config.toml").read_text())


def give_address(user, server):
    return Terminal(user).answer(
        "skip): ", "Ada\n", "Choose [1]: ", "4\n", "/v1: ", f"{server.url}/v1\n", "[custom]: ", "\n", "none): ", ""
    )


def test_a_new_user_gives_an_address_and_a_key_and_a_second_run_keeps_everything(user):
    server = user.keep(Listing("Hello."))
    terminal = give_address(user, server).answer("", f"{KEY}\n", "[m]: ", "2\n", "Choose [1]: ", "3\n")
    assert terminal.end() == 0
    assert "1  Download a model" in terminal.screen
    assert "price unknown" in terminal.screen
    assert KEY not in terminal.screen
    assert all(len(line) < 80 for line in terminal.screen.splitlines() if str(user.data) not in line)
    assert [headers["authorization"] for headers in server.headers] == [f"Bearer {KEY}"]
    first = saved(user)
    assert (first["model"], first["surface"]) == ("custom/other", "both")
    assert Terminal(user).answer("[Ada]: ", "\n", "Choose [1]: ", "\n", "Choose [3]: ", "\n").end() == 0
    assert saved(user) == first
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert (user.data / "USER.md").read_text() == "The user's name is Ada.\n"


def test_a_refused_key_is_explained_and_only_the_good_one_is_saved(user):
    user.env["ANTHROPIC_BASE_URL"] = user.keep(Anthropic(BAD_KEY, "Hello.")).url
    terminal = Terminal(user).answer("skip): ", "\n")
    for key in ("sk-wrong-wrong", KEY):
        terminal.answer("Choose [1]: ", "2\n", "Choose [1]: ", "\n", "shown): ", f"{key}\n", "]: ", "\n")
    assert terminal.answer("Choose [1]: ", "\n").end() == 0
    assert "That did not work." in terminal.screen
    assert json.loads((user.data / "keys.json").read_text()) == {"anthropic": KEY}
    assert not (user.data / "USER.md").exists()


@pytest.mark.parametrize("words", [("setup",), ("acp", "--setup")])
def test_a_running_ollama_is_the_default(user, words):
    user.env["OLLAMA_HOST"] = user.keep(Ollama("Hello.")).url
    terminal = Terminal(user, TALOS, *words)
    terminal.answer("skip): ", "\n", "Choose [1]: ", "\n", "[m]: ", "\n", "Choose [1]: ", "\n")
    assert terminal.end() == 0
    assert "free, local" in terminal.screen
    assert saved(user)["model"] == "ollama/m"


def test_continue_with_chatgpt(user):
    auth = auth_server(user)
    user.settings(f'[gateways.chatgpt]\nbase_url = "{user.keep(ChatGPT("Hello.")).url}/v1"\n')
    terminal = Terminal(user).answer("skip): ", "\n", "Choose [1]: ", "4\n", auth.url, "", "\n", "")
    visit(approve(next(line for line in terminal.screen.splitlines() if line.startswith(auth.url))))
    assert terminal.answer("[m]: ", "\n", "on your plan", "", "Choose [1]: ", "\n").end() == 0
    assert saved(user)["model"] == "chatgpt/m"


def test_the_claude_plan_is_offered_with_its_conditions_and_a_key_as_the_default(user):
    fake_claude(user)  # It is the first on PATH.
    user.settings("")
    terminal = Terminal(user).answer("skip): ", "\n", "Choose [1]: ", "5\n", "Commercial", "", "plain route", "")
    terminal.answer("1  Paste an API key", "", "Choose [1]: ", "2\n", "[sonnet]: ", "\n", "on your plan", "")
    assert terminal.answer("Choose [1]: ", "\n").end() == 0
    assert saved(user)["model"] == "claude-code/sonnet"
    assert "claude-code lists 2 models" in user.talos("doctor").out
    assert "Commercial" in user.talos("setup", "--model", "claude-code/opus").err


def test_a_downloaded_model_is_found_when_setup_asks_again(user):
    user.env["HF_ENDPOINT"] = user.keep(Hub(user.keep(Storage()), {"Tiny-Q4_K_M.gguf": gguf()})).url
    terminal = Terminal(user).answer("skip): ", "\n", "Choose [1]: ", "\n", "Another, by", "")
    number = next(line.split()[0] for line in terminal.screen.splitlines() if "Another, by" in line)
    terminal.answer("]: ", f"{number}\n", "QUANT: ", "acme/Tiny-GGUF:Q4_K_M\n", "[y]: ", "n\n")
    assert terminal.answer("did not work", "", "Use local", "\x04").end() == 1


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 1)])
@pytest.mark.parametrize("late", [False, True])
def test_leaving_saves_nothing(user, key, status, late):
    terminal = give_address(user, user.keep(Listing("Hello.")))
    if late:
        terminal.answer("", f"{KEY}\n", "[m]: ", "\n", "Choose [1]: ", "")
    assert terminal.answer("", key).end() == status
    assert {path.name for path in user.data.iterdir()} <= {"cache"}


def test_without_a_terminal_it_takes_options(user):
    user.model("Hello.", top="# mine", gateway="price = { input = 3.0, output = 15.0 }")
    (user.data / "USER.md").write_text("Likes tea.\nThe user's name is Bo.\nUses vim.\n")
    assert "--model" in user.talos("setup").err
    ran = user.talos("setup", "--name", r"Zoë \1", "--model", "test/new", "--surface", "window")
    assert (ran.status, saved(user)["model"]) == (0, "test/new")
    assert "$0.00" in ran.err
    assert "launcher" in ran.err
    assert "# mine" in (user.data / "config.toml").read_text()
    assert (user.data / "USER.md").read_text() == "Likes tea.\nThe user's name is Zoë \\1.\nUses vim.\n"
    assert user.talos("setup", "--name", "two\nlines").status == 2
    user.env["TALOS_JOB"] = "1"
    assert user.talos("setup", "--name", "Eve").status == 2


def test_a_model_that_fails_is_not_saved(user):
    user.model(BAD_KEY)
    assert user.talos("setup", "--name", "Ada", "--model", "test/new").status == 1
    assert saved(user)["model"] == "test/m"
    assert not (user.data / "USER.md").exists()


def failures(ran):
    assert all(one["fix"] for one in ran["findings"] if one["status"] != "ok")
    return [one["check"] for one in ran["findings"] if one["status"] == "fail"]


@pytest.mark.parametrize("kind", [Listing, Chat])  # The second lists no models, and works all the same.
def test_doctor_passes_with_warnings_and_shows_no_key(user, kind):
    server = user.model("Hello.", kind=kind)
    (user.data / "keys.json").write_text(json.dumps({"test": KEY}))
    user.env["PATH"] = str(user.programs)
    ran = user.talos("doctor")
    assert ran.status == 0, ran
    assert all(words in ran.out for words in ("ripgrep", "No telemetry", "keys.json", "test/m", "extensions 0 MCP"))
    assert KEY not in ran.out
    assert not server.requests


@pytest.mark.parametrize(
    ("file", "check"), [("config.toml", "settings"), ("rules.json", "rules"), ("keys.json", "keys")]
)
def test_a_broken_file_is_one_finding(user, file, check):
    user.model("Hello.", kind=Listing)
    (user.data / file).write_text("{{{")
    ran = user.talos("doctor", "--json")
    assert (ran.status, failures(ran)) == (1, [check])


@pytest.mark.parametrize("settings", ["", 'model = "ollama/m"', 'model = "local/m"', 'model = "nowhere/m"'])
def test_doctor_fails_without_a_model_that_can_answer(user, settings):
    user.settings(settings)
    ran = user.talos("doctor", "--json")
    assert (ran.status, failures(ran)) == (1, ["model"])


@pytest.mark.parametrize("shell", ["bash", *(pytest.param(name, marks=pytest.mark.peer) for name in ("zsh", "fish"))])
def test_tab_completes_in_a_real_shell(user, shell):
    script = user.put("script", user.talos("completions", shell).out)
    (user.programs / "talos").write_text('#!/bin/sh\necho "ran<$*>"\n')
    (user.programs / "talos").chmod(0o755)
    user.env["TERM"] = "dumb" if shell == "fish" else "xterm"
    start = {"bash": ["--norc"], "zsh": ["-f"], "fish": ["--no-config"]}[shell]
    prepare = "autoload compinit; compinit -u; " * (shell == "zsh")
    terminal = Terminal(user, shell, *start).answer("", f"{prepare}source {script}; talos ready\n", "ran<ready>", "")
    for typed, whole in {
        "doc": "doctor",
        "gate che": "gate check",
        "--max-s": "--max-steps",
        "--mode acc": "--mode accept-edits",
        "--mode=pl": "--mode=plan",
        "-p hi --effort xh": "-p hi --effort xhigh",
        "--output str": "--output stream-json",
    }.items():
        terminal.answer("", f"talos {typed}\t\n", f"ran<{whole}>", "")


@pytest.mark.parametrize("command", SECOND_WORDS)
def test_the_second_words_exist(user, command):
    assert command in SUBCOMMANDS
    shown = user.talos(command, "--help").out
    assert [word for word in SECOND_WORDS[command].split() if word not in shown] == []
