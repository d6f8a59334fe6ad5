"""Talos as other programs start it: with their signals, pipes and variables."""

import fcntl
import os
import signal

import pytest
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually


@pytest.fixture(params=["off", "on"])
def user(user, request):
    user.env["TALOS_WARM"] = request.param
    if request.param == "on":
        user.model("Hello.")
        user.run()
        eventually(lambda: list(user.data.glob("run/warm-*.sock")))
    return user


def test_a_failing_check_fails_under_a_parent_that_ignores_its_children(user):
    model = user.model(use("search", pattern="add"), sh("exit 5"), "Done.")
    ran = user.run("--check", "exit 4", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert (ran.status, ran["verified"], [one["exit"] for one in ran["commands"]][:2]) == (3, "failed", [5, 4])
    assert "calc.py" in model.results()[0]


@pytest.mark.parametrize("how", ["blocked", "ignored"])
def test_talos_and_its_commands_can_be_stopped_under_a_parent_that_cannot(user, how):
    def deafen():
        if how == "blocked":
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        else:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)

    model = user.model(sh("sh -c 'kill $$; echo survived'; echo status $?"), sh("touch began; sleep 600"))
    running = user.start("-p", "Go", "--mode", "bypass", preexec_fn=deafen)
    eventually(lambda: user.has("began"))
    running.terminate()
    assert (user.finish(running).status, "status 143" in model.results()[0]) == (130, True)


def test_a_long_answer_is_whole_in_a_pipe_that_does_not_wait(user):
    def hurry():
        os.set_blocking(1, False)
        fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 4096)

    user.model(answer := "Words. " * 50_000 + "End.", gateway="context_window = 2000000")
    assert user.run(preexec_fn=hurry)["answer"] == answer


def test_a_shared_pipe_is_left_as_it_was(user):
    user.model("Done.")
    reading, writing = os.pipe2(os.O_NONBLOCK)
    with open(reading), open(writing, "w"):
        assert (user.run(stderr=writing).status, os.get_blocking(writing)) == (0, False)


def test_a_run_from_a_git_hook_is_reported_and_undone(user):
    user.env |= {"GIT_DIR": f"{user.project}/.git", "GIT_INDEX_FILE": ".git/index", "GIT_WORK_TREE": str(user.project)}
    user.model(READ, FIX, sh("echo new > made"), "Done.")
    assert user.run()["changed"] == ["calc.py", "made"]
    user.talos("undo")
    assert (user.get("calc.py").decode(), user.has("made")) == (BUGGY, False)
