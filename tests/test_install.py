"""install.sh, `talos update` and `talos uninstall`, with the real uv and package index, outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from support.background import start
from support.server import Server, use
from support.user import FIX, READ, RUN_TESTS, TALOS, Ran, User, eventually, files_in
from support.window import Window
from test_harbor import harbor_folder
from test_setup import Terminal

from talos._base import installed
from talos._base.errors import UsageError
from talos._cli.installing.libraries import EXTRAS

pytestmark = pytest.mark.timeout(600)

ROOT = Path(__file__).parents[1]
SCRIPT = str(ROOT / "install.sh")
# It starts and stops what the unit names, and only notes other calls.
SYSTEMCTL = """\
#!/bin/sh
echo "$@" >>"$HOME/calls"
case $2 in
enable)
    eval "exec $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/$4")" >/dev/null 2>&1 &
    echo $! >"$HOME/service" ;;
disable) [ ! -e "$HOME/service" ] || kill "$(cat "$HOME/service")" ;;
esac
"""


@pytest.fixture
def newcomer(tmp_path):
    """Has spaces in their home's path, no uv yet, and runs the `talos` that gets installed."""
    person = User(tmp_path / "a b")
    person.env |= {name: os.environ[name] for name in ("SSL_CERT_FILE", "UV_DEFAULT_INDEX") if name in os.environ}
    person.env |= {"UV_CACHE_DIR": str(harbor_folder() / "install-cache"), "UV_PYTHON_DOWNLOADS": "never"}
    person.link, person.place = person.home / ".local/bin/talos", person.home / ".local/share/talos-agent"
    person.program = (person.link,)
    yield person
    person.close()


def run(user, *words, **how):
    done = subprocess.run(words, cwd=user.folder, env=user.env, capture_output=True, text=True, **{"input": "", **how})
    assert "Traceback" not in done.stderr or done.returncode, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def succeeds(user, *words):
    ran = run(user, *words)
    assert ran.status == 0, ran
    return ran.out


def clone(user):
    """A repository with what a wheel is built from, as it is in this checkout."""
    folder = user.folder / "the source"
    for name in ("bin", "src"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in filter(Path.is_file, ROOT.glob("[!.]*")):
        shutil.copy(path, folder)
    user.git("init", "-q", "-b", "main", folder)
    release(user, folder, "1.0")
    return folder


def release(user, folder, version):
    (folder / "src/talos/__init__.py").write_text(f'__version__ = "{version}"\n')
    user.git("-C", folder, "add", "-A")
    user.git("-C", folder, "commit", "-qm", version)


def copies(user):
    return set(user.place.glob("copies/*"))


def version(user):
    return user.talos("--version").out.split()[1]


def does_the_main_job_and_serves_the_window(user):
    user.model(RUN_TESTS, READ, FIX, RUN_TESTS, "Fixed.")
    ran = user.run()
    assert (ran.status, "calc.py" in ran["changed"], ran["verified"]) == (0, True, "passed"), ran
    window = Window(user)
    assert window.call("GET", "/api/sessions")[1][0]["id"] == ran["session"]
    script = window.raw("GET", window.url("/app.js")).read()
    assert script == (ROOT / "src/talos/_window/static/app.js").read_bytes()
    window.process.terminate()
    window.process.wait()


@pytest.mark.peer
def test_a_wheel_on_python_3_11_gets_an_extra_and_is_removed(newcomer):
    user, uv = newcomer, harbor_folder() / "bin/uv"
    (user.programs / "uv").symlink_to(uv)
    succeeds(user, uv, "build", "--wheel", "-o", "built", ROOT)
    (wheel,) = user.folder.glob("built/*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    files = {str(path.relative_to(ROOT / "src")) for path in ROOT.glob("src/talos*/**/*") if path.is_file()}
    assert {name for name in files - packed if "__pycache__" not in name} == set()
    for part in ("_window/static/index.html", "_site/templates/", "_core/migrations/"):
        assert [name for name in packed if part in name]

    arguments = (SCRIPT, f"built/{wheel.name}", "--python", "/usr/bin/python3.11")
    user.link.parent.mkdir(parents=True)
    user.link.write_text("Someone else's.")
    assert ("another install or program" in run(user, "sh", *arguments).err, copies(user)) == (True, set())
    user.link.unlink()
    user.cwd = user.folder
    terminal = Terminal(user, "sh", *arguments)
    eventually(lambda: user.link.exists() or terminal.process.poll() is not None, 500)
    terminal.answer("What should Talos call you?", "\x03", "is not on your PATH", "", ".profile", "")
    assert terminal.end() == 130  # The install stands.
    succeeds(user, "sh", "-c", re.search(r"echo .*\.profile", terminal.screen)[0])
    assert succeeds(user, "sh", "-c", ". ~/.profile; command -v talos") == f"{user.link}\n"
    user.cwd = user.project
    does_the_main_job_and_serves_the_window(user)

    user.env |= {"PATH": f"{user.link.parent}:{user.env['PATH']}", "TALOS_WALLET_PASSPHRASE": "made up for this"}
    assert run(user, "talos-cloud", "serve").err.endswith("Add it with: talos update --add cloud\n")
    command = user.talos("wallet", "create").err.partition("Add it with: ")[2]
    wheel.rename(moved := user.folder / wheel.name)  # An extra needs no source.
    succeeds(user, "sh", "-c", command)
    assert user.talos("wallet", "import", stdin=b"abandon " * 11 + b"about").status == 0
    assert f"There is no {wheel}" in user.talos("update").err
    assert "with wallet" in succeeds(user, "talos", "update", moved)
    assert "with wallet" in succeeds(user, "sh", SCRIPT, moved, "--python=/usr/bin/python3.11")
    (copy,) = copies(user)
    assert (copy / "lib/python3.11/site-packages/x402").is_dir()

    data = files_in(user.data)
    assert Terminal(user, user.link, "uninstall").answer("Remove Talos?", "\n").end() == 1
    assert f"Your data stays in {user.data}" in succeeds(user, "talos", "uninstall")
    assert (list(user.link.parent.iterdir()), user.place.exists()) == ([], False)
    assert {path: path.read_bytes() for path in data} == data


@pytest.mark.peer
def test_a_git_url_on_python_3_13_is_updated_under_a_live_session_and_a_service(newcomer):
    user, source = newcomer, clone(newcomer)
    stand_in = f'mkdir -p "$UV_UNMANAGED_INSTALL" && ln -s {harbor_folder()}/bin/uv "$UV_UNMANAGED_INSTALL"'
    user.env["TALOS_UV_INSTALLER"] = user.keep(Server(lambda exchange: exchange.answer(200, stand_in.encode()))).url
    arguments = (f"{source.as_uri()}@main", "--python", harbor_folder() / "bin/python3.13")
    ran = run(user, "sh", "-s", *arguments, input=Path(SCRIPT).read_text())
    assert (ran.status, shlex.join([str(user.link), "setup"]) in ran.out) == (0, True), ran
    (first,) = copies(user)
    assert (version(user), (first / "lib/python3.13").is_dir()) == ("1.0", True)
    user.env["TALOS_WARM"] = "on"
    does_the_main_job_and_serves_the_window(user)

    user.put(user.programs / "systemctl", SYSTEMCTL).chmod(0o755)
    assert "It is running" in user.talos("serve", "install").out
    assert user.talos("setup", "--surface", "both").status == 0
    entry = user.home / ".local/share/applications/talos.desktop"
    unit = user.home / ".config/systemd/user/talos.service"
    assert all(str(user.link) in path.read_text() for path in (entry, unit))
    (foreign := unit.with_name("talos-1234.service")).write_text(unit.read_text().replace(str(user.link), "/other"))
    user.model(use("write", path="note.txt", content="Allowed."), "Done.")
    session, reaches = start(user)
    reaches("waiting")

    (run_py := source / "src/talos/_cli/run.py").write_text("import absent\n" + (good := run_py.read_text()))
    release(user, source, "2.0")
    ran = run(user, user.link, "update")
    assert (ran.status, "does not start" in ran.err, version(user), copies(user)) == (1, True, "1.0", {first})
    ran = run(user, "sh", SCRIPT, f"{source.as_uri()}@absent", *arguments[1:])
    assert (ran.status, "was not installed" in ran.err, version(user), copies(user)) == (1, True, "1.0", {first})

    run_py.write_text(good)
    release(user, source, "3.0")
    assert f"keep the earlier version until they end: {session}" in succeeds(user, user.link, "update")
    assert (version(user), first.exists()) == ("3.0", True)
    assert (user.home / "calls").read_text().endswith("--user try-restart talos.service\n")
    ran = user.talos("uninstall")
    assert (ran.status, session in ran.err, unit.exists()) == (1, True, True)
    assert user.talos("approve", session).status == 0
    reaches("idle")
    assert user.get("note.txt") == b"Allowed."

    assert user.talos("stop", session).status == 0
    eventually(lambda: user.talos("uninstall").status == 0)  # The session's process ends a moment after its link.
    assert [path.exists() for path in (entry, unit, user.place, foreign, user.journal())] == [0, 0, 0, 1, 1]
    eventually(lambda: not user.processes(), 60)  # The warm starter too.


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("talos", "talos is not a clone of Talos"),
        ("talos_agent-1-py3-none-any.whl", "There is no file"),
        ("http://127.0.0.1/talos-1-py3-none-any.whl", "is not a wheel of Talos"),
        ("one two", "Give one source"),
        ("--extras", "--extras needs a value"),
        ("--force", "There is no option"),
    ],
)
def test_a_wrong_call_installs_nothing(user, words, cause):
    ran = run(user, "sh", SCRIPT, *words.split())
    assert (ran.status, cause in ran.err, (user.home / ".local").exists()) == (2, True, False), ran


def test_it_says_so_if_uv_cannot_be_fetched(user):
    for path in filter(None, map(shutil.which, ("sh", "uname", "dirname", "grep", "mkdir", "curl"))):
        (user.programs / os.path.basename(path)).symlink_to(path)
    user.env["PATH"] = str(user.programs)
    user.env["TALOS_UV_INSTALLER"] = user.keep(Server(lambda exchange: exchange.answer(503, b"touch ran"))).url
    ran = run(user, "sh", SCRIPT)
    assert (ran.status, "uv" in ran.err.splitlines()[-1], (user.folder / "ran").exists()) == (1, True, False), ran


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        ("update", "Run `git pull` there"),
        ("uninstall", "Delete the clone's .venv"),
        ("update --add wallet", "[wallet]"),
        ("update --add walet", "Choose from window, wallet"),
    ],
)
def test_a_clone_is_told_what_to_do_instead(user, words, way_out):
    ran = user.talos(*words.split())
    assert (ran.status, way_out in ran.err) == (2, True), ran


def bare_copy(folder, finished=True):
    """An environment that borrows this one's packages. Gives its Python."""
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(sys.path))
    if finished:
        record = {"format": 1, "source": "", "extras": [], "python": "", "uv": "", "program": str(folder / "talos")}
        (folder / "install.json").write_text(json.dumps(record))
    return folder / "bin/python"


@pytest.mark.parametrize("words", ["talos uninstall --yes", "talos update", "talos._cli.installing.finish --uv=false"])
def test_a_copy_that_was_moved_deletes_nothing_around_it(user, words):
    own = [user.put(user.home / name / "mine", "Mine.") for name in ("bin", "uv", "environments/other")]
    ran = run(user, bare_copy(user.home / "environments/talos"), "-m", *words.split())
    assert (ran.status, "Run the installer again" in ran.err, all(map(Path.exists, own))) == (2, True, True), ran


def test_an_install_spares_the_copy_that_another_is_filling(user):
    folder = user.home / "talos-agent/copies"
    for name in ("abandoned", "filling", "earlier"):
        bare_copy(folder / name, finished=name == "earlier")
    os.utime(folder / "abandoned", (0, 0))
    python = bare_copy(folder / "new")
    os.utime(folder / "new/install.json", (0, 0))  # The clock was set back.
    succeeds(user, python, "-c", "from talos._cli.installing import copies; copies.prune()")
    assert sorted(os.listdir(folder)) == ["filling", "new"]


def test_the_installer_knows_every_extra():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert extras["all"] == [f"talos-agent[{','.join(EXTRAS)}]"]


def test_the_record_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    values = json.loads((ROOT / "tests/formats/install-1.json").read_text())
    (tmp_path / "install.json").write_text(json.dumps(values))
    assert {"format": 1, **installed.record(str(tmp_path))._asdict()} == values
    (tmp_path / "install.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="newer Talos"):
        installed.record(str(tmp_path))


@pytest.mark.peer
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", SCRIPT, ROOT / "desktop/talos", ROOT / "desktop/talos-window"], check=True)


def test_the_smoke_script_passes(user):
    out = succeeds(user, sys.executable, ROOT / "scripts/smoke.py", "--program", TALOS)
    assert out.splitlines()[1:] == ["ok  main job", "ok  card", "ok  window"]
