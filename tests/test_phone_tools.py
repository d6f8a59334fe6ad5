"""What is particular to the tools on a phone. Their own tests run there too, through the `machine` fixture."""

import json
import os
import random
import re
import shlex
import signal
import string

import pytest
from support.background import state_of
from support.crew import Cast
from support.phone import WORKSPACE
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually
from test_undo import tree

pytestmark = [pytest.mark.phone, pytest.mark.peer]

NOT_CONNECTED = "TALOS is not connected to this phone"
NAMES = [
    "new\nline",
    "ends in a newline\n",
    ' it\'s "quoted" ',
    "-rf",
    "-",
    "[a]*?{b,c}",
    "$(touch made) `touch made`; $HOME",
    "back\\slash\\n%s",
    "tab\tand\rreturn",
    "猫 🐈",
    "a -> b: 1",
    "n" * 255,
]
NOT_UTF_8 = os.fsdecode(b"caf\xe9\xff")
ANY_BYTES = bytes(range(256)) + b"\r\n\n~.\n\x04" + random.Random(0).randbytes(1_500_000)
# With env, since mksh has a sleep of its own, which would not be seen by that name.
LINGERING = "env sleep 601 & (setsid sleep 602 >/dev/null 2>&1 &); (trap '' HUP TERM; env sleep 603) &"


@pytest.fixture(autouse=True)
def _there(user, phone):
    user.work_on(phone)


def sleepers(phone):
    return [line for line in phone.processes() if re.fullmatch(r"(setsid |/system/bin/)?sleep 60\d", line)]


def diffs(user):
    return [line for line in user.journal().read_text().splitlines() if "@@" in line]


def test_the_test_phone_has_only_toybox_and_mksh_and_is_shut_in(phone):
    said = phone.adb("shell", "echo $PATH ${KSH_VERSION%% *}; ls /data/local/tmp/talos; ls /usr/bin 2>/dev/null")
    assert said.split() == ["/system/bin", "@(#)MIRBSD", "calc.py", "test_calc.py"]
    assert phone.adb("shell", "grep -o '^ *[a-z0-9]*:' /proc/net/dev").split() == ["lo:"]
    assert phone.adb("shell", "grep Seccomp: /proc/$PPID/status").split() == ["Seccomp:", "2"]
    assert phone.processes() == []
    phone.disconnect()
    assert "no devices" in phone.adb("shell", "true")
    phone.reconnect()
    phone.break_shell()
    assert "failed" in phone.adb("shell", "true")


def test_any_name_goes_through_every_file_tool_and_undo(user):
    for name in NAMES:
        user.put(f"old/{name}", "doomed\n")
    before = tree(user.project)
    results = user.results_of(
        [use("write", path=name, content=f"one {n}\n") for n, name in enumerate(NAMES)],
        [use("edit", path=name, old_string="one", new_string="two") for name in NAMES],
        [use("read", path=name) for name in NAMES],
        [use("delete", path=f"old/{name}") for name in NAMES],
        use("search", pattern="^two"),
    )
    count = len(NAMES)
    assert not [result for result in results if result.startswith("Error")]
    assert results[2 * count : 3 * count] == [f"1\ttwo {n}" for n in range(count)]
    assert results[-1].count("1\ttwo") == count
    assert [user.get(name) for name in NAMES] == [b"two %d\n" % n for n in range(count)]
    assert (os.listdir(user.project / "old"), user.has("made")) == ([], False)
    assert all(any(f"-one {n}\\n+two {n}" in diff for diff in diffs(user)) for n in range(count))
    assert user.talos("undo").status == 0
    assert tree(user.project) == before


@pytest.mark.parametrize("change", [use("delete", path="all"), sh('cd all; for f in ./*/*; do echo x > "$f"; done')])
def test_any_name_and_any_bytes_come_back(user, change):
    for name in (*NAMES, NOT_UTF_8):
        user.put(f"all/{name}/{name}", os.fsencode(name) + ANY_BYTES[:300])
    user.put("all/large/file", ANY_BYTES)
    for name in "ab":  # What `head` puts between files.
        user.put(f"all/large/{name}", "".join(f"\n==> {WORKSPACE}/all/large/{one} <==\n{name}" for one in "ab"))
    (user.project / "all/link").symlink_to(f"-{NOT_UTF_8}\n")
    before = tree(user.project)
    user.results_of(change)
    after = tree(user.project)
    assert after != before
    for wanted in (before, after):
        assert user.talos("undo").status == 0
        assert tree(user.project) == wanted


def test_a_name_that_is_not_utf_8_is_listed_searched_and_edited_through_a_link(user):
    user.put(NOT_UTF_8, b"needle \xff\r\n")
    (user.project / "link").symlink_to(NOT_UTF_8)
    listing, found, *_ = user.results_of(
        use("read", path="."),
        use("search", pattern="needle"),
        use("read", path="link"),
        use("edit", path="link", old_string="needle", new_string="pin"),
    )
    assert ("caf" in listing, found[:3], user.get(NOT_UTF_8)) == (True, "caf", b"pin \xff\r\n")


def test_a_command_arrives_whole_in_any_folder_with_its_exit_code(user):
    text = (string.ascii_letters + string.punctuation + " \t\n猫") * 100
    for name in NAMES:
        (user.project / name).mkdir()
    results = user.results_of(
        *[sh(f"exit {code}") for code in (0, 1, 126, 255)],
        sh("no-such-program"),
        sh(f"printf %s {shlex.quote(text)} > sent"),
        [sh("touch here", cwd=name) for name in NAMES],
    )
    assert [result.rpartition("\n")[2] for result in results[:5]] == [f"[exit {n}]" for n in (0, 1, 126, 255, 127)]
    assert user.get("sent") == text.encode()
    assert [name for name in NAMES if not user.has(f"{name}/here")] == []


def test_the_environment_is_clean(user):
    user.env |= {"OF_THIS_COMPUTER": "1", "OPENAI_API_KEY": "made-up-key"}
    variables, shell = user.results_of(sh("env"), sh('echo $KSH_VERSION; pwd; touch ~/a "$TMPDIR/b"'))
    for stranger in ("OF_THIS_COMPUTER", "made-up-key", "ADBD_", "LD_LIBRARY_PATH", str(user.folder)):
        assert stranger not in variables
    assert {"HOME=/data/local/tmp/talos/.home", "PATH=/system/bin"} <= set(variables.split("\n"))
    assert "MIRBSD" in shell
    assert shell.endswith("\n/data/local/tmp/talos\n[exit 0]")


def test_this_computers_files_are_out_of_reach(user):
    mine = user.cwd / "mine.txt"
    mine.write_text("private words")
    results = user.results_of(
        use("read", path=str(mine)),
        use("search", pattern="private", path=str(user.cwd)),
        use("delete", path=str(mine)),
        use("write", path=str(user.cwd / "new"), content="x"),
        use("write", path="~/note", content="x"),
    )
    assert [result[:5] for result in results[:4]] == ["Error"] * 4
    assert (os.listdir(user.cwd), user.get(".home/note"), (user.home / "note").exists()) == (["mine.txt"], b"x", False)


def test_a_write_that_the_phone_refuses_says_why_and_leaves_nothing(user):
    user.put("shut/f", "a\n")
    user.put("secret", "a\n").chmod(0)
    (user.project / "shut").chmod(0o500)
    results = user.results_of(
        use("read", path="secret"),
        use("write", path="shut/new", content="x"),
        use("delete", path="shut/f"),
        use("write", path="calc.py/below", content="x"),
    )
    assert [result[:5] for result in results] == ["Error"] * 4
    assert all("denied" in result or "read-only" in result for result in results[:3]), results
    assert (os.listdir(user.project / "shut"), user.get("calc.py").decode()) == (["f"], BUGGY)


def test_stopping_a_job_ends_all_of_it_and_no_other(user, phone):
    user.put("linger", LINGERING)

    def stop(_):
        eventually(lambda: len(sleepers(phone)) == 5)
        return use("jobs", action="stop", job=1)

    def count(_):
        eventually(lambda: len(sleepers(phone)) <= 1)
        return " ".join(sleepers(phone))

    user.model(sh("sh linger; env sleep 604", background=True), sh("env sleep 605", background=True), stop, count)
    assert user.run()["answer"] == "sleep 605"
    eventually(lambda: not phone.processes())


def test_a_child_that_clears_its_environment_is_a_job_too(user, phone):
    def stop(_):
        eventually(lambda: sleepers(phone))
        return use("jobs", action="stop", job=1)

    model = user.model(sh("env -i /system/bin/sleep 601 >/dev/null 2>&1 &"), stop, "Done.")
    user.run()
    assert model.results()[0] == "[exit 0. It left processes running, as job 1]"
    eventually(lambda: not phone.processes(), 5)


def test_a_child_without_the_mark_that_will_not_end_goes_with_a_dropped_bridge(user, phone):
    """Two jobs, so that in one the child's id sorts after its watcher's, even where ids gain a digit."""
    stubborn = sh("trap '' TERM; env -i /system/bin/sleep 601 >/dev/null 2>&1 &")
    user.model(stubborn, stubborn, sh("env sleep 602"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: len(sleepers(phone)) == 3)
    phone.drop()
    assert user.finish(process).status != 0
    eventually(lambda: not phone.processes())


def test_a_request_to_end_that_meets_the_search_for_leftovers_hides_none(user, phone):
    """Stopping a job sends one such signal to its group. This job sends them without pause, so one is sure to meet."""
    (told,) = user.results_of(
        sh("trap '' TERM; (>began; while kill 0; do :; done) >&- 2>&- & until [ -e began ]; do :; done")
    )
    assert told == "[exit 0. It left processes running, as job 1]"
    eventually(lambda: not phone.processes())


def test_a_thousand_files_are_searched_and_covered(user):
    for number in range(1200):
        user.put(f"{number % 20}/{'long name ' * 10}{number}", f"<{number}>")
    before = tree(user.project)
    found, _ = user.results_of(use("search", pattern="<1199>"), sh("rm 7/*1?07"))
    assert found.endswith("1199\n1\t<1199>")
    assert (tree(user.project) != before, user.talos("undo").status, tree(user.project) == before) == (True, 0, True)


@pytest.mark.parametrize("how", ["interrupt", "kill", "kill with adb", "drop", "disconnect"])
def test_nothing_is_left_running(user, phone, how):
    user.put("linger", LINGERING)
    user.model(sh("sh linger"), sh("env sleep 604", background=True), sh("sh linger; env sleep 605"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: len(sleepers(phone)) == 8)
    {
        "interrupt": lambda: process.send_signal(signal.SIGINT),
        "kill": process.kill,
        "kill with adb": lambda: os.killpg(process.pid, signal.SIGKILL),
        "drop": phone.drop,
        "disconnect": phone.disconnect,
    }[how]()
    assert user.finish(process).status != 0
    eventually(lambda: not user.processes())


def test_a_drop_in_mid_command_interrupts_the_session_and_it_goes_on_later(user, phone):
    model = user.model(READ, FIX, sh("echo once >> made; env sleep 600"), "Never said.")
    process = user.start("-p", "Go", "--mode", "bypass", "--output", "json")
    eventually(lambda: sleepers(phone))
    phone.disconnect()
    ran = user.finish(process)
    assert (ran.status, ran["status"], len(model.requests)) == (130, "interrupted", 3), ran
    assert NOT_CONNECTED in json.dumps(json.loads(ran.out))
    assert state_of(user, ran["session"]) == "interrupted"

    model = user.model(sh("cat made"), "Done.")
    for refused in (user.run("--resume", ran["session"]), user.talos("undo")):
        assert (refused.status, NOT_CONNECTED in refused.out + refused.err) == (1, True), refused
    assert (model.requests, os.listdir(user.cwd)) == ([], [])

    phone.reconnect()
    assert (user.talos("undo").status, user.get("calc.py").decode()) == (0, BUGGY)
    assert user.run("--resume", ran["session"])["answer"] == "Done."
    assert model.results()[-1] == "once\n[exit 0]"


@pytest.mark.parametrize("call", [FIX, use("search", pattern="add"), sh("touch made")])
def test_a_drop_between_calls_interrupts_too(user, phone, call):
    model = user.model(READ, lambda _: (phone.drop(), call)[1], "Never said.")
    ran = user.run()
    assert (ran["status"], len(model.requests)) == ("interrupted", 2), ran
    assert (user.get("calc.py").decode(), user.has("made"), os.listdir(user.cwd)) == (BUGGY, False, [])


def test_helpers_work_on_the_phone_under_its_instructions(user):
    user.put("AGENTS.md", "A rule of the phone.")
    user.put("sub/AGENTS.md", "A rule of the folder.")
    user.put("sub/a", "a")
    (user.cwd / "AGENTS.md").write_text("A rule of this computer.")
    cast = Cast(
        user,
        lead=[use("helper", task="alpha"), use("read", path="sub/a"), "Done."],
        alpha=[READ, FIX, sh("pwd > made"), "Mended."],
    )
    assert user.run()["changed"] == ["calc.py", "made"]
    for shown in (cast.shown("lead", 0), cast.shown("alpha", 0)):
        assert ("rule of the phone" in shown, "rule of this computer" in shown) == (True, False)
    assert ("rule of the folder" in cast.shown(), user.get("made")) == (True, b"/data/local/tmp/talos\n")
    assert (user.talos("undo").status, user.get("calc.py").decode(), user.has("made")) == (0, BUGGY, False)
