"""shell and jobs."""

import os
import pty
import re
import sys
import time

import pytest
from support.server import sh, use
from support.user import eventually

pytestmark = pytest.mark.usefixtures("machine")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")


def test_nothing_waits_for_a_terminal_even_when_talos_has_one(user, machine):
    user.env |= dict.fromkeys(("PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR"), "sleep 600; :")
    commands = ["cat", "git -p log", "git commit --allow-empty", "read x < /dev/tty"]
    if machine == "phone":  # It has no git, so these look at what git would be given.
        commands[1:3] = ["env | grep -x GIT_PAGER=cat", "env | grep 'EDITOR=.*sleep'"]
    model = user.model([sh(command) for command in commands], "Done.")
    screen, terminal = pty.openpty()
    user.run(stdin=None, preexec_fn=lambda: os.close(os.open(os.ttyname(terminal), os.O_RDWR)))
    os.close(screen), os.close(terminal)
    assert [result.rpartition("\n")[2] for result in model.results()] == ["[exit 0]"] * 2 + ["[exit 1]"] * 2


def test_output_is_merged_cleaned_and_ends_with_the_status(user):
    user.put("sub/x", "")
    results = user.results_of(
        sh(r"echo out; echo err >&2; printf '\033[1mbold\033[0m\n10%%\r100%%\n\0\377'; exit 7"),
        sh("basename $PWD; kill -9 $$", cwd="sub"),
    )
    assert results == ["out\nerr\nbold\n100%\n\ufffd\ufffd\n[exit 7]", "sub\n[exit 137]"]


def test_a_gateways_key_is_not_in_the_environment(user, machine):
    user.env |= {"WORK_KEY": "made-up-key", "OTHER": "kept"}
    model = user.model(sh("echo [$WORK_KEY] $OTHER"), "Done.", gateway='api_key_env = "WORK_KEY"')
    user.run()
    shown = {"computer": "[] kept", "phone": "[]"}[machine]
    assert (model.results()[0], model.headers[0]["authorization"]) == (f"{shown}\n[exit 0]", "Bearer made-up-key")


@linux_only
def test_endless_output_fits_under_a_memory_cap_and_a_disk_cap(user):
    import resource

    user.put("megabyte", b"\xff" * 1_000_000)
    flood = f"echo first; cat{' megabyte' * 600}; echo last"
    model = user.model(sh(flood), "Done.")
    assert user.run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)).status == 0
    (result,) = model.results()
    assert (result[:5], result[-13:], len(result) < 16_000) == ("first", "last\n[exit 0]", True)
    assert "Only the first 50 MB of 600 MB" in result
    assert [path.stat().st_size for path in user.data.glob("blobs/*/*")] == [50_000_000]


def test_cut_output_can_be_paged_and_searched_also_after_a_restart(user):
    def next_page(request):
        more = re.search(r'offset(?:": |=)(\d+)', request["messages"][-1]["content"])
        return (
            use("more", tool="jobs", arguments={"action": "output", "job": 1, "offset": int(more[1])})
            if more
            else "Done."
        )

    model = user.model(sh("seq 20000"), next_page)
    user.run()
    head, *pages = model.results()
    assert re.findall(r"(?m)^\d+$", "\n".join([head.partition("[…")[0], *pages])) == [str(n) for n in range(1, 20001)]
    model = user.model(use("jobs", action="output", job=1, find="12345"), "Done.")
    user.run("--continue")
    assert re.fullmatch(r"offset \d+: 12345", model.results()[-1])


def test_a_slow_command_goes_on_as_a_job(user):
    slow = sh("echo early; while [ ! -e go ]; do sleep 0.02; done; echo late; exit 3", timeout=0.5)

    def release(_):
        user.put("go", "")
        return use("jobs", action="wait", job=1)

    model = user.model(slow, use("jobs", action="list"), release, "Done.")
    ran = user.run()
    first, listing, waited = model.results()
    assert re.match(r"early\n\[Still running after 0.5 s. It goes on as job 1", first)
    assert listing.startswith("1\trunning")
    assert waited.startswith("late\n[Job 1: exit 3]")
    assert ran["commands"][0]["exit"] == 3


def test_the_model_hears_of_a_job_that_ended(user):
    results = user.results_of(sh("sleep 0.6; exit 4", background=True), sh("sleep 1.5"))
    assert "Job 1 (sleep 0.6; exit 4) ended with exit 4" in "".join(results)


@linux_only
def test_a_job_can_be_stopped_even_if_it_ignores_the_request(user):
    model = user.model(
        sh("trap '' TERM; sleep 600", background=True),
        use("jobs", action="stop", job=1),
        lambda _: f"{len(user.running('sleep'))} left",
    )
    assert user.run()["answer"] == "0 left"
    assert "stopped" in model.results()[1]


LINGERING = (
    "sleep 600 & (setsid sleep 600 >/dev/null 2>&1 &); env -i HOME=$HOME nohup sleep 600 >/dev/null 2>&1 & echo ok"
)


@linux_only
def test_children_are_tracked_and_end_with_the_session(user):
    (result,) = user.results_of(sh(LINGERING))
    assert result == "ok\n[exit 0. It left processes running, as job 1]"
    eventually(lambda: not user.processes(), 5)


@linux_only
def test_commands_end_even_if_talos_is_killed(user):
    user.model(sh(LINGERING), sh("touch began; sleep 600"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("began"))
    time.sleep(0.3)  # The child that cleared its environment is known only by its group, which is told a moment later.
    process.kill()
    eventually(lambda: not user.processes())
