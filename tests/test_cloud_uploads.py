"""What `talos cloud` sends, and what it does with a patch."""

import io
import os
import tarfile

import pytest
from support.cluster import Cluster

pytestmark = pytest.mark.parametrize("database_url", [""])
BODY = "A" * 64
BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"


@pytest.fixture
def cluster(cloud, user):
    made = Cluster(cloud)
    cloud.add().uses(user)
    return made


def uploaded(cluster, ran):
    assert ran.status == 0, ran
    with tarfile.open(fileobj=io.BytesIO(cluster.runner(ran.out.strip()).http.get("/upload").content)) as archive:
        return sorted(archive.getnames())


def test_a_key_stays_behind_however_it_is_saved(cluster, user):
    keys = {
        "indented.yaml": f"key: |\n    {BEGIN}\n    {BODY}\n    {END}\n".encode(),
        "quoted.py": f'KEY = (\n    "{BEGIN}\\n"\n    "{BODY}\\n"\n    "{END}"\n)\n'.encode(),
        "one-line.ini": f"key = {BEGIN} {BODY} {END}\n".encode(),
        "wide.txt": f"ghp_{'a' * 36}\r\n".encode("utf-16"),
        "age.txt": b"AGE-SECRET-KEY-1" + b"Q" * 58,
        "ci/.docker/config.json": b"{}",
        ".kube/config": b"x",
    }
    for name, data in keys.items():
        user.put(name, data)
    user.put("parser.py", f"STARTS = ('{BEGIN}', '-----BEGIN PGP PRIVATE KEY BLOCK-----')\n")
    assert uploaded(cluster, user.talos("cloud", "Do it.")) == ["calc.py", "parser.py", "test_calc.py"]


def test_nothing_is_sent_unless_git_can_say_what_is_ignored(cluster, user):
    for name, text in {".gitignore": "dist/\nprivate\n", "dist/index.html": "x", "part/private": "x"}.items():
        user.put(name, text)
    assert "git ignores" in user.talos("cloud", "app", "true", "--folder", "dist").err
    assert "git's own" in user.talos("cloud", "Do it.", "--folder", ".git").err
    user.put(".git/config", "[core]\nrepositoryformatversion = 99\n")
    assert "git cannot list" in user.talos("cloud", "Do it.", "--folder", "part").err
    assert cluster.held["pods"] == {}


def test_a_repository_that_ignores_all_but_a_few_files_sends_those(cluster, user):
    user.put(".gitignore", "*\n!calc.py\n")
    assert uploaded(cluster, user.talos("cloud", "Do it.")) == ["calc.py"]


def test_gits_settings_are_followed_wherever_they_are_kept(cluster, user):
    user.put("private", "x")
    ignored = user.put(user.folder / "ignored", "private\n")
    user.env["GIT_CONFIG_GLOBAL"] = str(user.put(user.folder / "settings", f"[core]\nexcludesFile = {ignored}\n"))
    user.put(odd := os.fsdecode(b"caf\xe9\x1b[2J"), "x")
    ran = user.talos("cloud", "修复测试")
    assert (uploaded(cluster, ran), "\x1b" in ran.err) == ([odd, "calc.py", "test_calc.py"], False)


def test_only_remove_takes_a_secret_away_and_one_needs_a_name(cluster, user):
    assert user.talos("cloud", "secret", "set", "WORD", stdin=b"open sesame\n").status == 0
    for words in (("list", "WORD"), ("set", ""), ("remove", "")):
        ran = user.talos("cloud", "secret", *words, stdin=b"x\n")
        assert (ran.status, "talos cloud secret set NAME" in ran.err) == (2, True), words
    assert user.talos("cloud", "secret").out == "WORD\n"
    assert user.talos("cloud", "secret", "remove", "WORD").out == "Removed WORD.\n"


def test_a_patch_is_applied_as_it_is(cluster, user):
    task = user.talos("cloud", "Do it.").out.strip()
    patch = b"diff --git a/a b/a\nnew file mode 100644\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+break  \n"
    cluster.runner(task).finish(patch=patch)
    user.git("config", "apply.whitespace", "fix")
    assert (user.talos("cloud", "patch", task, "--apply").status, user.get("a")) == (0, b"break  \n")
