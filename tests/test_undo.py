"""talos undo, and the list of changed files."""

import os
import shutil
import time

import pytest
from support.phone import not_on_the_phone
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually, files_in

pytestmark = pytest.mark.usefixtures("machine")


def tree(folder):
    """Everything about a folder that undo must bring back."""
    found = {}
    for path in folder.rglob("*"):
        if not {".git", "__pycache__", ".home"} & set(path.parts):
            content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(folder))] = (content, path.lstat().st_mode)
    return found


def git_files(user):
    return files_in(user.project / ".git")


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [READ, FIX, sh("rm notes.txt; mkdir -p new/deep; echo x > new/deep/a; echo y >> calc.py")],
        [sh("echo y >> calc.py"), READ, FIX, use("write", path="made/by/tool", content="x")],
        [use("delete", path="folder"), use("delete", path="link")],
        [sh("mv folder moved; chmod +x calc.py; ln -sf notes.txt link; rm private")],
        [sh("rm -r folder notes.txt; echo x > folder; mkdir notes.txt; echo y > notes.txt/a")],
        [sh("rm -r folder; mkdir other; echo z > other/a; ln -s other folder")],
        [sh("echo x > empty/a; echo > crlf.txt; touch -- '-odd name' $'new\\nline' $'\\377' '[a]*'")],
    ],
)
def test_undo_and_its_undo_are_exact(user, in_git, steps):
    user.put("notes.txt", "never committed\n")
    user.put("folder/a", "a")
    user.put("private", "p").chmod(0o600)
    user.put("crlf.txt", "a\r\n$Id$\r\n")
    user.put(".gitattributes", "* text=auto eol=lf ident\n")
    (user.project / "link").symlink_to("calc.py")
    (user.project / "empty").mkdir()
    if not in_git:
        shutil.rmtree(user.project / ".git")
    before, git_before = tree(user.project), git_files(user)
    user.results_of(*steps)
    after = tree(user.project)
    assert after != before
    for wanted in (before, after, before):
        assert user.talos("undo").status == 0
        assert tree(user.project) == wanted
    assert git_files(user) == git_before


@not_on_the_phone("a session there never starts in a folder below its root")
def test_changed_is_the_net_effect(user):
    user.put(".gitignore", "*.log\n")
    user.put("sub/a", "")
    user.cwd = user.project / "sub"
    steps = [
        sh("touch scratch by-command.log ../top"),
        use("delete", path="scratch"),
        use("write", path="by-tool.log", content=""),
        use("write", path="brief", content=""),
        sh("rm brief; touch a"),
    ]
    user.model(*steps, "Done.")
    assert user.run()["changed"] == ["sub/by-tool.log", "top"]
    user.talos("undo")
    assert sorted(path.name for path in user.cwd.iterdir()) == ["a", "by-command.log"]


def test_what_the_user_changed_since_is_left_alone(user):
    user.results_of(READ, FIX, sh("echo x > made; echo x > other; rm test_calc.py"))
    for name in ("calc.py", "made", "test_calc.py", "unrelated"):
        user.put(name, "mine")
    ran = user.talos("undo")
    assert [user.get(name) for name in ("calc.py", "made", "test_calc.py", "unrelated")] == [b"mine"] * 4
    assert not user.has("other")
    assert "Left alone, since changed after the run: calc.py, made, test_calc.py." in ran.out


def test_what_the_user_changes_during_a_run_is_not_the_runs(user):
    def meanwhile(_):
        time.sleep(0.1)
        user.put("mine.txt", "mine")
        user.put("calc.py", BUGGY + "# mine\n")
        time.sleep(0.1)
        return READ

    user.model(sh("touch first"), meanwhile, FIX, sh("touch second"), "Done.")
    ran = user.run()
    assert ran["changed"] == ["calc.py", "first", "second"]
    assert "mine.txt" in ran["notes"][0]
    user.talos("undo")
    assert (user.get("mine.txt"), user.get("calc.py").decode(), user.has("first")) == (
        b"mine",
        BUGGY + "# mine\n",
        False,
    )


def test_only_the_last_run_is_reverted_and_the_model_is_told(user):
    user.results_of(sh("touch first"))
    model = user.model(sh("touch second"), "Done.")
    session = user.run("--continue")["session"]
    user.cwd = user.home
    user.talos("undo", session)
    assert (user.has("first"), user.has("second")) == (True, False)
    user.run("--resume", session)
    assert "undid your last run's changes to second" in model.shown()
    assert "changed nothing" in user.talos("undo", session).out


def test_a_file_that_stops_being_ignored_is_not_taken_for_new(user):
    user.put(".gitignore", "local.cfg\nvendor/\n*.log\n")
    for name in ("local.cfg", "vendor/lib.c", "logs/a.log", "tracked.log", "soon-ignored"):
        user.put(name, "precious")
    user.git("add", "-f", "tracked.log")
    before = tree(user.project)
    written = ["logs/readme"] if user.phone else ["logs/readme", "tracked.log"]  # There, no git says what is tracked.
    user.model(sh("echo soon-ignored > .gitignore" + "".join(f"; echo x > {name}" for name in written)), "Done.")
    assert user.run()["changed"] == [".gitignore", *written]
    user.talos("undo")
    assert tree(user.project) == before


def test_repositories_inside_the_project_are_covered(user):
    user.put("module/a", "a")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Inner"]):
        user.git("-C", "module", *words)
    user.commit()
    user.put("nested/b", "b")
    user.git("-C", "nested", "init", "-q")
    user.model(sh("echo x > module/a; rm nested/b"), "Done.")
    assert user.run()["changed"] == ["module/a", "nested/b"]
    user.talos("undo")
    assert (user.get("module/a"), user.get("nested/b")) == (b"a", b"b")


@pytest.mark.parametrize("command", ["rm -rf nested/.git", "rm nested/.git/info/exclude"])
def test_a_file_that_an_inner_repository_stops_ignoring_is_not_taken_for_new(user, command):
    user.put("nested/mine", "Mine.")
    user.git("-C", "nested", "init", "-q")
    user.put("nested/.git/info/exclude", "mine\n")
    user.model(sh(f"{command}; touch nested/made"), "Done.")
    user.run()
    user.talos("undo")
    assert (user.get("nested/mine"), user.has("nested/made")) == (b"Mine.", False)


def test_checkpoints_run_none_of_the_projects_programs_and_outlive_its_history(user):
    user.put(".gitattributes", "* filter=x\n")
    for key in ("core.fsmonitor", "filter.x.clean"):
        user.git("config", key, f"touch {user.folder}/ran; cat")
    user.results_of(sh("rm -rf .git calc.py"))
    user.talos("undo")
    assert (user.get("calc.py").decode(), (user.folder / "ran").exists()) == (BUGGY, False)


def test_undo_after_a_crash_spares_later_work(user):
    user.model(READ, FIX, sh("echo x > made; sleep 600"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("made") and user.get("made"))
    time.sleep(0.3)
    process.kill()
    time.sleep(0.5)
    user.put("later", "mine")
    assert user.talos("undo").status == 0
    assert (user.get("calc.py").decode(), user.has("made"), user.has("later")) == (BUGGY, False, True)


def test_past_the_size_limit_it_says_so_and_still_covers_file_tools(user):
    each, limit = (19_000_000, "200 MB") if user.phone else (45_000_000, "more than 1 GB")
    for number in range(25):
        with open(user.project / f"sparse-{number}", "w") as file:
            file.truncate(each)
    if user.phone:
        (user.phone.programs / "python3").write_text("#!/bin/sh\ngrep -q 'a + b' calc.py\n")
        (user.phone.programs / "python3").chmod(0o755)
    user.model(READ, FIX, sh("python3 -m unittest"), sh("touch made"), "Done.")
    ran = user.run()
    assert (ran.status, ran["changed"], ran["verified"]) == (0, ["calc.py"], "stale")
    assert limit in ran["notes"][0]
    assert "do not cover what commands change" in user.talos("undo").out
    assert (user.get("calc.py").decode(), user.has("made")) == (BUGGY, True)


def test_a_file_too_large_to_keep_is_named(user):
    user.put("grows", "small")
    user.model(sh("truncate -s 60000000 grows big; touch small"), "Done.")
    ran = user.run()
    assert (ran["changed"], "does not cover big, grows" in ran["notes"][0]) == (["big", "grows", "small"], True)
    user.talos("undo")
    assert (user.has("big"), user.has("grows"), user.has("small")) == (True, True, False)


def test_without_git_the_file_tools_are_still_covered(user):
    (user.programs / "git").unlink()
    user.env["PATH"] = str(user.programs)
    user.model(READ, FIX, sh(": > made"), "Done.")
    assert "git is not installed" in user.run()["notes"][0]
    user.talos("undo")
    assert user.get("calc.py").decode() == BUGGY


def test_a_lost_store_is_named_and_the_next_run_mends_it(user):
    user.results_of(sh("echo x > calc.py"))
    shutil.rmtree(next(user.data.glob("checkpoints/*/objects")))
    ran = user.talos("undo")
    assert (ran.status, "missing" in ran.out, user.get("calc.py")) == (1, True, b"x\n")
    user.results_of(sh("rm test_calc.py"))
    assert (user.talos("undo").status, user.has("test_calc.py")) == (0, True)


@pytest.mark.parametrize("command", ["mv data dataset", "mv data/results.csv .", "mv ../elsewhere.csv results.csv"])
def test_the_only_copy_of_a_file_that_was_moved_into_view_is_kept(user, command):
    user.put(".gitignore", "data/\n")
    user.put("data/results.csv", "precious")
    user.put("../elsewhere.csv", "precious too")
    user.model(sh(f"{command}; touch made"), "Done.")
    assert "results.csv: too large, unreadable, or moved in" in user.run()["notes"][0]
    user.talos("undo")
    assert (len(list(user.project.rglob("results.csv"))), user.has("made")) == (1 + ("else" in command), False)


@pytest.mark.parametrize(
    "last", [use("edit", path="calc.py", old_string="add", new_string="plus"), sh("sed -i s/add/plus/ calc.py mine.py")]
)
@pytest.mark.parametrize("first", ["ls", "touch early"])
def test_the_users_work_between_two_of_the_runs_changes_is_kept(user, first, last):
    def meanwhile(_):
        time.sleep(0.1)
        user.put("calc.py", user.get("calc.py") + b"# mine\n")
        user.put("mine.py", "add")
        time.sleep(0.5)
        return READ

    user.model(sh(first), READ, FIX, meanwhile, last, "Done.")
    named = "calc.py" if first == "ls" else "calc.py, mine.py"  # A new file from before the checkpoint is no news.
    assert f"changed {named} meanwhile" in user.run()["notes"][0]
    user.talos("undo")
    assert (user.get("calc.py"), user.get("mine.py")) == (b"def add(a, b):\n    return a + b\n# mine\n", b"add")


def test_a_change_of_mode_alone_is_seen_and_undone(user):
    path = user.put("private", "p")
    path.chmod(0o600)
    user.model(sh("chmod 666 private"), "Done.")
    assert user.run()["changed"] == ["private"]
    user.talos("undo")
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_call_that_asks_nothing_does_not_hide_the_last_session(user):
    user.results_of(sh(r"printf '\0\1\2' > AGENTS.md"))
    assert (user.talos("-p", "/cost").status, user.run().status, user.talos("undo").status) == (0, 2, 0)
    assert not user.has("AGENTS.md")
