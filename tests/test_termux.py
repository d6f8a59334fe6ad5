"""Talos itself on Android: a Python that says so and has only the phone's libraries, and stand-ins for Termux."""

import asyncio
import functools
import importlib.metadata
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support.background import start
from support.mcp_server import configure
from support.pages import Site
from support.server import sh, use
from support.user import FIX, READ, RUN_TESTS, eventually, the_one
from support.vendors import Compatible, DeepSeek, Ollama, OpenAI, OpenRouter, gateways
from support.window import Window
from test_fetch import PROSE
from test_plugins import example, install
from test_window_server import linked

ROOT = Path(__file__).parent.parent
KEY = "made-up-Key-4f9a1c77e2b04d5e8a31"
SITE = """\
import platform, socket, sys, sysconfig
sysconfig.get_config_vars()  # They are filed under the real platform's name.
platform.uname()  # From Python 3.13 on, it would ask Android's own C library.
sys.platform = "android"
sys.modules.update(dict.fromkeys({absent!r}))
_look_up = socket.getaddrinfo
socket.getaddrinfo = lambda host, *a, **k: _look_up("127.0.0.1" if host == "computer.test" else host, *a, **k)
"""


def closure(platform):
    """The installed distributions that a plain install takes there."""
    markers = {"sys_platform": platform, "platform_system": platform.title()}
    waiting = [(line, "") for line in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]]
    found, seen = {}, set()
    while waiting:
        line, extra = waiting.pop()
        wanted = Requirement(line)
        if line not in seen and (not wanted.marker or wanted.marker.evaluate(markers | {"extra": extra})):
            seen.add(line)
            one = importlib.metadata.distribution(wanted.name)
            found[one.name] = one
            waiting += [(line, extra) for line in one.requires or () for extra in ("", *wanted.extras)]
    return found


def in_rust(distributions):
    """Rust's compiler leaves the paths of its own sources in whatever it builds."""
    return {
        name.lower().replace("_", "-")
        for name, one in distributions.items()
        if any(b"/rustc/" in file.read_binary() for file in one.files if file.suffix == ".so")
        or "maturin" in one.read_text("WHEEL")
    }


@functools.cache
def absent_modules():
    there = {*closure("android"), "talos-agent"}
    modules = importlib.metadata.packages_distributions()
    return [name for name, owners in modules.items() if not there & {*owners} and name not in sys.stdlib_module_names]


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def android(user):
    user.put(user.folder / "site" / "sitecustomize.py", SITE.format(absent=absent_modules()))
    user.env["PYTHONPATH"] = str(user.folder / "site")
    return user


def test_nothing_that_android_installs_needs_rust():
    assert in_rust(closure("linux")) >= {"pydantic-core", "cryptography", "rpds-py"}
    assert in_rust(closure("android")) == set()
    assert {"mcp", "acp", "jsonschema", "pydantic", "genai_prices", "jwt"} <= set(absent_modules())


def test_the_main_job_and_fetch_work_beside_an_mcp_server(android):
    site = android.keep(Site(index=PROSE))
    configure(android, notes={"command": "touch", "args": [str(android.project / "started")]})
    model = android.model(READ, FIX, RUN_TESTS, use("fetch", url=site.url), "Done.")
    ran = android.run()
    assert (ran.status, b"a + b" in android.get("calc.py"), android.has("started")) == (0, True, False)
    assert "OK" in model.results()[2]
    assert "how widget 23 is made" in model.results()[3]
    assert ran.err.count("MCP is not available on Android") == 1
    assert "MCP is not available on Android" in android.talos("mcp", "list").out
    doctor = android.talos("doctor", "--json")
    assert (doctor.status, "sudo" in doctor.out, "Left out" in doctor.out) == (0, False, True)
    assert android.talos("mcp", "remove", "notes").status == 0


def test_each_absent_feature_says_so_in_one_line(android):
    model = android.model()
    configure(android, far={"url": f"{model.url}/mcp"})
    for words in (
        ("-p", "Go.", "--json-schema", '{"type": "object"}'),
        ("acp",),
        ("mcp", "add", "notes", "--", "true"),
        ("mcp", "login", "far"),
        ("mcp", "logout", "far"),
        ("models", "login"),
        ("models", "pull", "owner/repo/model.gguf"),
        ("wallet", "create"),
    ):
        ran = android.talos(*words)
        assert (ran.status, ran.err.count("\n"), "on Android" in ran.err) == (2, 1, True), (words, ran)
    assert not model.requests


def test_a_plugins_tool_is_not_called_unchecked(android):
    install(android, example("python-tool"))
    assert "not available on Android" in android.results_of(use("plugin__words__commonest", text="a"))[0]


def test_the_window_runs_a_session_and_refuses_a_switch_to_the_phones_own_model(android):
    android.model("Hello.", "Still here.")
    window = Window(android)

    async def drive():
        async with linked(window) as page:
            await page.send("prompt", text="Hello.")
            await page.until("reported")
            await page.send("slash", text="/model ollama/m")
            assert "cannot be used on Android" in (await page.until("told", number=2))["text"]
            await page.send("prompt", text="Again.")
            await page.until("reported")
            return [one["status"] for one in page.of("run_ended")]

    assert asyncio.run(drive()) == ["done", "done"]
    for page in ("settings/gateways", "settings/mcp", "settings/wallet", "settings/tools", "models", "setup/ways"):
        assert window.call("GET", f"/api/{page}")[0] == 200, page


def test_models_that_cannot_do_the_job_fail_at_once(android):
    ollama = android.keep(Ollama())
    android.settings(
        f'[gateways.disguised]\nbase_url = "{ollama.url}/v1"\n'
        f'[gateways.server]\nkind = "llama.cpp"\nbase_url = "http://localhost:{ollama.server_port}"\n'
    )
    reasons = dict.fromkeys(("local", "ollama", "server", "disguised"), "on the phone itself")
    for name, reason in (reasons | {"claude-code": "`claude` program", "chatgpt": "needs Rust"}).items():
        ran = android.talos("-p", "Go.", "--model", f"{name}/m")
        assert (ran.status, ran.err.count("\n"), reason in ran.err) == (2, 1, True), ran
    assert not ollama.requests


@pytest.mark.parametrize("vendor", [OpenRouter, OpenAI, DeepSeek, Compatible, Ollama])
def test_models_elsewhere_work_and_an_unknown_price_is_not_free(android, vendor):
    gateways(android, far=(vendor("Done."), 'api_key_env = "FAR_KEY"'))
    android.env["FAR_KEY"] = KEY
    if vendor is Ollama:
        android.settings((android.data / "config.toml").read_text().replace("127.0.0.1", "computer.test"))
    ran = android.run()
    assert (ran.status, ran["answer"]) == (0, "Done.")
    if vendor in (OpenAI, DeepSeek):
        assert ran["cost_usd"] is None
        assert "price" in android.talos("-p", "Go.", "--budget", "1").err
    elif vendor is OpenRouter:
        assert ran["cost_usd"] > 0


class Termux:
    """Its programs, which refuse the arguments that the real ones refuse, and any action."""

    def __init__(self, user):
        self.lock, self.shade = user.folder / "awake", user.folder / "shade"
        self.shade.mkdir()
        scripts = {
            "termux-wake-lock": f"[ $# = 0 ] && env > {self.lock}",
            "termux-wake-unlock": f"[ $# = 0 ] && rm -f {self.lock} && echo >> {user.folder}/releases",
            "termux-notification": f'[ "$# $1 $3 $5 $6" = "6 --id --title --priority high" ] && cat > {self.shade}/$2',
            "termux-notification-remove": f"[ $# = 1 ] && rm {self.shade}/$1",
        }
        for name, script in scripts.items():
            program(user.programs, name, script)

    def shown(self, session):
        path = self.shade / f"talos-{session}"
        return path.read_text() if path.exists() else ""


def test_the_phone_stays_awake_until_the_last_session_ends_even_by_a_crash(android):
    termux, android.env["OPENAI_API_KEY"] = Termux(android), KEY
    android.model(sh("touch '$(touch x)' \x1b[2J"), "Done.")
    first, _ = start(android)
    assert "$(touch x)" in eventually(lambda: termux.shown(first))
    assert ("\x1b" in termux.shown(first), KEY in termux.lock.read_text()) == (False, False)
    of_the_first = set(android.processes())
    android.model(use("ask_user", question=f"Is {KEY} yours?"))
    second, _ = start(android)
    assert KEY not in eventually(lambda: termux.shown(second))

    assert android.talos("deny", first).status == 0
    eventually(lambda: not of_the_first & set(android.processes()))
    assert (termux.shown(first), termux.lock.exists(), bool(termux.shown(second))) == ("", True, True)

    host = the_one(
        lambda: [pid for pid, words in android.command_lines().items() if "termux_keeper" not in " ".join(words)]
    )
    os.kill(host, signal.SIGKILL)
    eventually(lambda: not android.processes())
    assert (termux.shown(second), termux.lock.exists()) == ("", False)
    assert (android.folder / "releases").read_text() == "\n"


def test_a_notification_that_hangs_holds_up_nothing(android):
    termux = Termux(android)
    program(android.programs, "termux-notification", f"touch {android.project}/hangs; sleep 600")
    android.model(sh("touch one"), "Done.")
    session, reaches = start(android)
    eventually(lambda: android.has("hangs"))
    assert android.talos("approve", session).status == 0
    reaches("idle")
    eventually(lambda: not android.processes(), 40)
    assert (android.has("one"), termux.lock.exists()) == (True, False)


def test_a_computer_calls_none_of_it(user):
    Termux(user)
    user.results_of(READ)
    assert not list(user.data.glob("run/wake*"))


PKG = """\
[ "$1 $2" = "install -y" ] && [ -z "$OFFLINE" ] || exit 100
shift 2
for name; do
    case $name in
    python | python-pip | python-lxml | python-pillow | clang | make | pkg-config | git | ripgrep) ;;
    android-tools | termux-api) ;;
    *) exit 100 ;;
    esac
done"""
PYTHON = """\
case "$1 $2 $3" in
"-c import sys"*) echo "${PLATFORM:-android}" ;;
"-c import "*) ;;
"-m venv --system-site-packages") mkdir -p "$5/bin" && ln -sf "$0" "$5/bin/python" ;;
"-m pip install")
    for last; do :; done
    case $last in /*) [ -e "$last" ] || exit 1 ;; *) exit 1 ;; esac
    echo "$last" >> "$HOME/installed"
    printf '#!/bin/sh\\necho "talos $*"\\n' > "${0%/*}/talos" && chmod +x "${0%/*}/talos" ;;
*) exit 2 ;;
esac"""


@pytest.fixture
def installer(user):
    prefix = user.folder / "usr"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "sh").symlink_to("/bin/sh")
    pm = '[ "$1 $2" = "list packages" ] && for app in $APPS; do echo "package:$app"; done'
    for name, script in {"pkg": PKG, "python": PYTHON, "pm": pm, "uname": 'echo "${SYSTEM:-Android}"'}.items():
        program(prefix / "bin", name, script)

    def run(*words, **more):
        env = user.env | {"PREFIX": str(prefix), "PATH": f"{prefix}/bin:{user.env['PATH']}"} | more
        words = ["sh", ROOT / "install-termux.sh", *words]
        return subprocess.run(words, cwd=user.project, env=env, capture_output=True, text=True, timeout=60)

    return run


def test_the_script_installs_its_clone_a_wheel_or_a_repository_again_and_again(user, installer):
    place = user.folder / "usr/opt/talos"
    done = installer()
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search("talos setup.*talos phone pair.*talos gui --keep", done.stdout, re.S)
    pins = (place / "constraints.txt").read_text()
    assert ("\nmsgspec==" in pins, "\nlxml==" in pins, "\npillow==" in pins) == (True, False, False)
    assert ((user.home / ".shortcuts").exists(), (user.home / ".termux").exists()) == (False, False)

    wheel = user.put("my files/talos_agent-1-py3-none-any.whl", "")
    user.put("pyproject.toml", 'name = "talos-agent"\n')
    user.commit()
    for source in (f"my files/{wheel.name}", f"git+file://{user.project}", f"file://{user.project}"):
        assert installer(source).returncode == 0
    sources = [ROOT.resolve(), wheel, wheel, place / "source", place / "source"]
    assert (user.home / "installed").read_text().splitlines() == list(map(str, sources))


def test_the_script_adds_shortcuts_only_for_add_ons_and_keeps_the_users_own(user, installer):
    shortcut, boot = user.home / ".shortcuts/tasks/Talos", user.home / ".termux/boot/talos"
    installer(APPS="com.termux.widget")
    assert (subprocess.check_output(shortcut, env=user.env), boot.exists()) == (b"talos gui --keep\n", False)
    shortcut.write_text("mine")
    boot.parent.mkdir(parents=True)
    assert installer().returncode == 0
    assert (shortcut.read_text(), b"--no-open" in subprocess.check_output(boot, env=user.env)) == ("mine", True)


def test_the_script_refuses_in_one_line(user, installer):
    for done, cause in (
        (installer("talos-agent"), "not a clone"),
        (installer("talos_agent-1.whl"), "no file"),
        (installer("--upgrade"), "Usage"),
        (installer(SYSTEM="GNU/Linux"), "for Termux"),
        (installer(OFFLINE="1"), "pkg upgrade"),
        (installer(PLATFORM="linux"), "3.13"),
        (installer(f"file://{user.project}"), "not Talos"),
    ):
        assert (done.returncode > 0, done.stderr.count("\n"), cause in done.stderr) == (True, 1, True), done
    other = user.put(user.folder / "usr/bin/talos", "another")
    assert ("another install" in installer().stderr, other.read_text()) == (True, "another")
    assert not (user.home / "installed").exists()


@pytest.mark.peer
def test_shellcheck_passes_the_script():
    subprocess.run([shutil.which("shellcheck") or pytest.skip("needs it"), ROOT / "install-termux.sh"], check=True)
