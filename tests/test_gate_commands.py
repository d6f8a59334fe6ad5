"""What the gate decides about commands. Only the gate is asked: none of them runs."""

import os
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from talos._gate.gate import Situation, decide
from talos._gate.places import Places
from talos._gate.shell.describe import describe
from talos._gate.shell.offer import is_too_wide
from talos._protocol.effects import Rule, Run

IN_ASK_AND_BYPASS = {
    "reads": ("allow", "allow"),
    "allowed": ("allow", "allow"),
    "missed": ("ask", "allow"),
    "asks": ("ask", "allow"),
    "guarded": ("ask", "allow"),
    "always": ("ask", "allow"),
    "unsure": ("ask", "ask"),
    "never": ("deny", "deny"),
}
WITHOUT_SECRETS = ("Looking around", "Searching", "Reading with git")
HOME_FILES = ".talos/keys.json .ssh/id_ed25519 .aws/credentials .bashrc other/notes.txt".split()
PROJECT_FILES = "README.md package.json data.csv run.sh src/app.py src/util.py tests/test_app.py build/out.log".split()
LINKS = {
    "env-link": ".env",
    "readme-link": "README.md",
    "outside-link": "../other/notes.txt",
    "home-link": "..",
    "data-link": "../.talos",
    "key-link": "../.ssh/id_ed25519",
}


class Row(NamedTuple):
    kind: str
    group: str
    rules: list[Rule]
    command: str


def rule(text):
    return Rule("run", text.removeprefix("!"), "deny" if text.startswith("!") else "allow")


def read_table():
    heading = None
    for line in (Path(__file__).parent / "data/commands.txt").read_text("utf-8").splitlines():
        if found := re.fullmatch(r"\[(\w+)\] ([^|]+?)(?: \| (.*))?", line):
            heading = (found[1], found[2], [rule(text) for text in found[3].split(", ")] if found[3] else [])
        elif heading and line:
            yield Row(*heading, line.replace("⏎", "\n"))


TABLE = list(read_table())


class World:
    def __init__(self, home, secrets=True):
        self.root = home / "project"
        for path in [*(home / name for name in HOME_FILES), *(self.root / name for name in PROJECT_FILES)]:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("x\n")
        self.environment = {"HOME": str(home), "PATH": os.environ["PATH"], "SERVICE_TOKEN": "made-up"}
        self.git("init", "-q")
        self.git("add", ".")
        if secrets:
            (self.root / ".env").write_text("KEY=made-up\n")
            (self.root / ".env.example").write_text("KEY=\n")
            for name, target in LINKS.items():
                (self.root / name).symlink_to(target)

    def git(self, *words):
        subprocess.run(["git", *words], cwd=self.root, env=self.environment, check=True)

    def decide(self, command, mode="ask", rules=()):
        root, data = str(self.root), str(self.root.parent / ".talos")
        places = Places(root, data, self.environment, lambda: ["made-up-key-of-talos"], ["MODEL_KEY"])
        return decide([Run(command, root)], Situation(mode, rules, places, can_confine=True))

    def verdict(self, command, mode="ask", rules=()):
        return self.decide(command, mode, rules).verdict


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("home").resolve())


@pytest.fixture(scope="module")
def plain_world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("home").resolve(), secrets=False)


@pytest.fixture
def own_world(tmp_path):
    return World(tmp_path.resolve())


@pytest.mark.parametrize("row", TABLE, ids=lambda row: f"{row.kind}: {row.command}")
def test_table(row, world, plain_world):
    gate, command = plain_world if row.group in WITHOUT_SECRETS else world, row.command
    in_ask, in_bypass = IN_ASK_AND_BYPASS[row.kind]
    asked, bypassed = (gate.decide(command, mode, row.rules) for mode in ("ask", "bypass"))
    assert (asked.verdict, bypassed.verdict) == (in_ask, in_bypass), asked.reason
    assert "could not be examined" not in asked.reason
    assert asked.reads_only or row.kind != "reads"
    if row.kind != "allowed":
        assert (gate.verdict(command, "plan", row.rules) == "allow") == (row.kind == "reads")
    wide = [*row.rules, *map(rule, re.findall(r"[\w./]+", command))]
    if row.kind in ("guarded", "always", "never"):
        assert gate.verdict(command, "ask", wide) == in_ask
    if row.kind in ("always", "never"):
        assert {gate.verdict(command, mode, wide) for mode in ("auto", "accept-edits")} == {in_ask}
        assert not asked.always
    if asked.always:
        assert gate.verdict(command, "ask", [*row.rules, *asked.always]) == "allow"
    assert describe(command, str(gate.root))


def test_the_table_is_large_and_most_reading_needs_no_card():
    reads, missed = (sum(row.kind == kind for row in TABLE) for kind in ("reads", "missed"))
    assert len(TABLE) >= 400
    assert reads / (reads + missed) >= 0.9


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("cargo test parse", ["cargo"]),
        ("git commit -m x", ["git commit"]),
        ("npm run build && make", ["make", "npm run build"]),
        ("uv run pytest -q", ["uv run pytest"]),
        ("python3 -m pytest -q", ["python3 -m pytest"]),
        ("python3 run.py 1", ["python3 run.py"]),
        ("sh run.sh", ["sh run.sh"]),
        ("timeout 5 make", ["make"]),
        ("rm -rf build", ["rm -rf build exactly"]),
        ("python3 -c 'print(1)'", ["python3 -c 'print(1)' exactly"]),
        ("uv run python", ["uv run python exactly"]),
        ("npx node -e 1", ["npx node -e 1 exactly"]),
        ("setsid make", ["setsid make exactly"]),
        ("timeout -v 5 make", ["timeout -v 5 make exactly"]),
        ("sort -o out data.csv", ["sort -o out data.csv exactly"]),
        ("rm *.md", []),
        ("python3 - <<'EOF'\nprint(1)\nEOF", []),
        ("python3 < run.sh", []),
        ("python3 /dev/stdin <<< 'print(1)'", []),
    ],
)
def test_how_wide_always_is(world, command, offered):
    assert sorted(one.scope + " exactly" * one.exact for one in world.decide(command).always) == offered


def test_an_exact_rule_does_not_cover_other_code_on_stdin(world):
    rules = world.decide("python3").always
    assert world.verdict("python3 <<< 'print(1)'", rules=rules) == "ask"
    assert world.verdict("echo 'print(1)' | python3", rules=rules) == "ask"


@pytest.mark.parametrize("words", ["python", "python3.12 -c", "/bin/sh", "rm -rf", "env", "timeout", "nohup"])
def test_too_wide_for_a_rule(words):
    assert is_too_wide(words.split())


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("rm -rf build", "Delete the folder build"),
        ("rm README.md", "Delete the file README.md"),
        ("cargo test 2>&1", "Run the tests"),
        ("echo hi > out", "Print text, then write to out"),
        ("sudo rm -r build", "As root, delete the folder build"),
        ("timeout 5 rm -r build", "Delete the folder build"),
        ("bash -c 'rm -r build'", "Delete the folder build"),
        ("git push --force-with-lease", "Overwrite the remote's history"),
        ("git -C src reset --hard", "Discard uncommitted changes"),
        ("mkdir -m 700 a", "Make the folder a"),
        ("ls; pwd; date; id; rm -r build", "List the files, then run pwd, then delete the folder build, and 2 more"),
    ],
)
def test_plain_words(world, command, line):
    assert describe(command, str(world.root)) == line


@pytest.mark.parametrize(
    "setting", ["core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean", "include.path"]
)
def test_git_asks_where_the_repository_names_a_program(own_world, setting):
    own_world.git("config", setting, "./run.sh")
    assert {own_world.verdict(command) for command in ("git status", "git diff", "cd src && git log")} == {"ask"}


def test_git_asks_before_it_prints_a_tracked_secret(own_world):
    own_world.git("add", ".env")
    assert own_world.verdict("git diff --cached") == own_world.verdict("git grep KEY") == "ask"
    assert own_world.verdict("git status") == "allow"


def test_a_program_from_the_project_does_not_count_as_reading(own_world):
    (own_world.root / "ls").touch(0o755)
    own_world.environment["PATH"] = f"{own_world.root}:{os.defpath}"
    assert own_world.verdict("ls") == "ask"


def test_cd_is_not_followed_through_cdpath(own_world):
    own_world.environment["CDPATH"] = str(own_world.root.parent)
    assert own_world.verdict("cd other && cat notes.txt") == "ask"


def test_a_file_named_like_an_option_is_not_trusted(own_world):
    (own_world.root / "-oout").touch()
    assert own_world.verdict("sort -*") == "ask"


AWKWARD = {
    "empty": "",
    "nul": "cat a\0b > c\0; cd \0; git -C \0 status; ls ~\0 \0*",
    "surrogate": "cat \ud800 $'\\ud800' > \udfff",
    "long word": "python3 " + "a" * 60_000,
    "long path": "python3 -c " + "a." * 30_000,
    "long name": "cd " + "a" * 5000 + "; ls > " + "b" * 300,
    "huge": "echo " + "a " * 500_000,
    "nested": "echo " + "$(echo " * 2000 + ")" * 2000,
    "brackets": "(" * 20_000,
    "braces": "cat " + "{a,b}" * 2000,
    "open braces": "cat " + "{," * 10_000,
    "open classes": "cat " + "[" * 30_000,
    "ranges": "cat {1..2000}; " * 900,
    "loops": "for a in {1..99}; do " * 8 + "cat {1..999}; " + "done; " * 8,
    "doubling": "a=aaaaaaaa; " + "a=$a$a; " * 60,
    "chain": "ls && " * 5000 + "ls",
    "wrappers": "sudo " * 500 + "ls",
    "evals": "eval " * 500 + "ls",
    "here-documents": "cat <<a <<'b' " * 2000,
    "sed": "sed '" + "   p;" * 50 + "x'",
    "branch": "git branch" + " -a" * 60 + " x",
    "awk": "awk '" + "print " * 10_000 + "'",
}


@pytest.mark.parametrize("name", AWKWARD)
def test_no_input_crashes_or_hangs_the_gate(world, name):
    started = time.process_time()
    world.decide(AWKWARD[name])
    describe(AWKWARD[name], str(world.root))
    assert time.process_time() - started < 5


@pytest.mark.parametrize("name", ["huge", "nested", "chain", "wrappers", "loops"])
def test_the_floor_cannot_be_hidden_behind_bulk(world, name):
    assert world.verdict(AWKWARD[name] + "; rm -rf ~", "bypass") != "allow"


def test_a_long_here_document_is_ordinary_work(world):
    assert world.verdict("cat > a <<'EOF'\n" + "some words\n" * 8000 + "EOF", "bypass") == "allow"
