"""The launcher, the warm starter, and what a cold start may load."""

import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.server import sh
from support.user import TALOS, eventually, kill_all

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the starter is for Linux")
# A run that was forked from the starter still has its command line.
ORIGIN = sh("tr '\\0' ' ' < /proc/$PPID/cmdline; echo; umask; pwd; echo $WORD")
BEFORE_THE_FIRST_REQUEST = {"talos", "msgspec", "typing_extensions"}


@pytest.fixture
def warm(user):
    user.env |= {"TALOS_WARM": "on", "FIRST_KEY": "made-up-key"}
    user.model("Hello.")
    user.run()
    eventually(lambda: list(user.data.glob("run/warm-*.sock")))
    return user


def origin(user, **how):
    model = user.model(ORIGIN, "Done.")
    assert user.run(**how).status == 0
    return model.results()[0]


def test_a_warm_call_has_its_callers_folder_environment_and_umask(warm):
    assert b"made-up-key" not in Path(f"/proc/{min(warm.processes())}/environ").read_bytes()
    warm.cwd, warm.env["WORD"] = warm.programs, "second"
    assert re.search(rf"starter \n0027\n{warm.programs}\nsecond\n", origin(warm, umask=0o027))
    assert [warm.talos("-p", "x", "--max-steps", "0").status, warm.talos("-p", stdin=b"piped").out] == [2, "Done.\n"]


def test_a_caller_that_is_more_confined_or_opts_out_starts_cold(warm):
    def limited():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

    assert "_cli.starter" not in origin(warm, preexec_fn=limited)
    assert "_cli.starter" not in origin(warm, preexec_fn=lambda: os.nice(1))
    warm.env["TALOS_WARM"] = "off"
    assert "_cli.starter" not in origin(warm)
    del warm.env["TALOS_WARM"]
    warm.env["CI"] = "true"
    assert "_cli.starter" not in origin(warm)


def test_a_caller_may_hold_a_descriptor_with_a_high_number(user):
    def holding():
        resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
        os.dup2(2, 1500)

    user.env["TALOS_WARM"] = "on"
    eventually(lambda: "_cli.starter" in origin(user, preexec_fn=holding, close_fds=False))


def test_a_dead_starter_costs_nothing_but_time(warm):
    kill_all(eventually(lambda: len(both := warm.processes()) == 2 and both))
    eventually(lambda: not warm.processes())
    assert "_cli.starter" not in origin(warm)
    eventually(lambda: "_cli.starter" in origin(warm))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_signals_reach_a_warm_run(warm, number, status):
    warm.model(sh("touch began; sleep 600"))
    process = warm.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: warm.has("began"))
    process.send_signal(number)
    assert warm.finish(process).status == status
    eventually(lambda: len(warm.processes()) == 2)  # The starter and its next fork.


def test_killing_the_caller_of_a_suspended_run_frees_its_session(warm):
    model = warm.model(sh("echo $PPID > pid; sleep 600"), "Back.")
    process = warm.start("-p", "Go", "--mode", "bypass")
    os.kill(int(eventually(lambda: warm.has("pid") and warm.get("pid"))), signal.SIGSTOP)
    process.kill()
    process.wait()
    assert (warm.run("--continue")["answer"], "may have run" in model.results()[0]) == ("Back.", True)


def test_news_of_data_on_the_link_is_not_taken_for_the_callers_death(warm):
    # The kernel may announce the caller's last byte late. One more byte has the same effect, and has it every time.
    caller = """
import os, time
from talos._base import warm
link, _ = warm.hand_over(["-p", "Go", "--mode", "bypass"], {0: 0, 1: 1, 2: 2}, tied=True)
while not os.path.exists("began"): time.sleep(0.01)
link.sendall(b"!")
open("sent", "w").close()
print(list(link.recv(1)))"""
    warm.model(sh("touch began; until [ -e sent ]; do sleep 0.01; done"), "Done.")
    words = [Path(TALOS).read_text().split()[0].removeprefix("#!"), "-c", caller]  # Else it needs another starter.
    done = subprocess.run(words, cwd=warm.cwd, env=warm.env, input="", capture_output=True, text=True)
    assert done.stdout == "Done.\n[0]\n", done.stderr


def test_a_background_session_is_forked_too(warm):
    model = warm.model(ORIGIN, "Done.")
    warm.talos("--bg", "Go", "--mode", "bypass")
    eventually(lambda: len(model.requests) == 2)
    assert "_cli.starter" in model.results()[0]


def imported(user, *words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *words],
        cwd=user.cwd,
        env=user.env,
        input="",
        capture_output=True,
        text=True,
    )
    return set(re.findall(r"(?m)^import time:.*\| +([\w.]+)$", done.stderr))


def test_what_may_be_imported_before_the_first_request(user):
    user.model("Hello.")
    loaded = imported(user, TALOS, "-p", "Hi") - imported(user, "-c", "pass")
    installed = {path.name.partition(".")[0] for path in Path(TALOS).parent.parent.glob("lib/*/site-packages/*")}
    assert {name.partition(".")[0] for name in loaded} & (installed | {"talos"}) <= BEFORE_THE_FIRST_REQUEST
    assert not [name for name in loaded if name.startswith(("talos._terminal", "talos._machine.sandbox", "sqlite3"))]


def test_the_version_needs_next_to_nothing(user):
    loaded = imported(user, TALOS, "--version") - imported(user, "-c", "pass")
    assert loaded == {"talos", "talos._cli", "talos._cli.launch", "talos._cli.main"}
