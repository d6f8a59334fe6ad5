"""A program that Talos relies on is killed or breaks. That must not pass for an answer."""

import os
import shutil

import pytest
from support.crew import Cast
from support.server import sh, use
from support.user import BUGGY, FIX, READ
from test_helper_worktrees import APART, apply, worktrees
from test_hooks import hook
from test_undo import tree

from talos._base.errors import TalosError
from talos._cli.hosted import applying


def before_git(user, line):
    (user.programs / "git").unlink()
    user.put(user.programs / "git", f'#!/bin/sh\n{line}\nexec {shutil.which("git")} "$@"\n').chmod(0o755)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("#!/bin/sh\nkill -9 $$\n", "rg ended early with status -9"),
        ("#!/bin/sh\nexit 101\n", "rg ended early with status 101"),
        ("#!/bin/sh\necho 'rg: unrecognized flag --crlf' >&2; exit 2\n", "status 2 (rg: unrecognized flag --crlf)"),
        ("Not a program.", "rg could not start"),
    ],
)
def test_a_search_that_fails_does_not_claim_that_nothing_matches(user, program, cause):
    user.put(user.programs / "rg", program).chmod(0o755)
    calls = [use("search"), use("search", pattern="add", path="calc.py")]
    assert [cause in one for one in user.results_of(*calls)] == [True, True]


@pytest.mark.peer
def test_a_file_that_ripgrep_cannot_read_costs_no_other_match(user):
    real = shutil.which("rg") or pytest.skip("needs ripgrep")
    user.put(user.programs / "rg", f'#!/bin/sh\nexec {real} "$@" {user.project}/gone\n').chmod(0o755)
    assert "def add" in user.results_of(use("search", pattern="add"))[0]


@pytest.mark.parametrize("ending", ["kill -9 $$", "exit 128"])
@pytest.mark.parametrize("listing", ["--stage", "--ignored"])
def test_undo_takes_no_old_file_for_new_after_one_failed_listing(user, listing, ending):
    user.put(".gitignore", "*.cfg\n")
    user.put("tracked.cfg", "Mine.")
    user.git("add", "-f", "tracked.cfg")
    user.put(".git/info/exclude", "private\n")
    user.put("private", "Mine.")
    user.put("node_modules/mine.js", "Mine.")
    once = user.folder / "once"
    before_git(user, f'case "$*" in --git-dir=.git*{listing}*) mkdir {once} 2>/dev/null && {ending};; esac')
    user.model(READ, FIX, sh("touch made"), "Done.")
    assert set(user.run()["changed"]) - {"made"} == {"calc.py"}
    user.talos("undo")
    assert (once.exists(), user.get("calc.py").decode()) == (True, BUGGY)
    assert [user.get(name) for name in ("tracked.cfg", "private", "node_modules/mine.js")] == [b"Mine."] * 3


@pytest.mark.peer
@pytest.mark.phone
@pytest.mark.parametrize(("program", "words"), [("find", "*-prune*"), ("stat", "*test_calc.py*")])
def test_undo_on_a_phone_takes_no_old_file_for_new_after_one_failed_listing(user, phone, program, words):
    user.work_on(phone)
    (phone.programs / program).unlink()
    dying = f'case "$*" in {words}) mkdir /data/local/tmp/once 2>/dev/null && kill -9 $$;; esac'
    user.put(phone.programs / program, f'#!/bin/sh\n{dying}\nexec /system/toybox {program} "$@"\n').chmod(0o755)
    user.model(sh("touch made"), "Done.")
    assert set(user.run()["changed"]) <= {"made"}
    user.talos("undo")
    assert ((phone.tmp / "once").exists(), user.get("calc.py").decode()) == (True, BUGGY)


@pytest.mark.parametrize("command", ["kill -9 $$", "sh -c 'kill -9 $$'; exit $?"])
def test_a_hook_that_is_killed_leaves_the_call_to_the_user(user, command):
    user.model(sh("touch made"), "Done.", gateway=hook("before_tool", command))
    assert ("was killed or crashed" in user.run()["refused"][0]["reason"], user.has("made")) == (True, False)


def test_a_merge_that_fails_is_no_conflict(user):
    before_git(user, '[ "$1" = merge-file ] && exit 1')
    lead = [APART, sh("echo '# mine' >> calc.py"), apply(markers=True), "Done."]
    cast = Cast(user, lead=lead, alpha=[sh("sed -i '1i # its' calc.py"), "A."])
    user.run()
    assert "git could not merge" in cast.results()[2]
    assert (user.get("calc.py").decode(), len(worktrees(user))) == (f"{BUGGY}# mine\n", 1)


def test_a_patch_that_git_cannot_finish_leaves_the_files_as_they_were(user, monkeypatch):
    for name in ("a-gone", "b-moved", "c-folder"):
        user.put(name, f"{name}\n" * 9)
    (user.project / "d-link").symlink_to("calc.py")
    user.put("z-large", "Words.\n" * 9000).chmod(0o755)
    user.commit()
    user.git("rm", "a-gone", "c-folder", "d-link")
    user.git("mv", "b-moved", "b-new")
    user.put("c-folder/deep/inner", "New.")
    user.put("z-large", "Words.\n" * 9000 + "More.\n")
    user.git("add", "-A")
    user.git("diff", "--cached", "-M", f"--output={user.folder / 'patch'}")
    user.git("reset", "--hard")
    before, patch = tree(user.project), (user.folder / "patch").read_bytes()
    before_git(user, "ulimit -c 0; ulimit -f 8")
    with monkeypatch.context() as limited, pytest.raises(TalosError, match="your files are as they were"):  # noqa: PT012
        limited.setenv("PATH", str(user.programs))
        applying.apply(patch, str(user.project))
    assert tree(user.project) == before
    assert "z-large" in applying.apply(patch, str(user.project))
    assert sorted(os.listdir(user.project)) == [".git", "b-new", "c-folder", "calc.py", "test_calc.py", "z-large"]
