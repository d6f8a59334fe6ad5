"""Real bash runs what the gate calls read-only, and must change nothing and print no secret.

No piece holds a slash, a tilde or a dot that could join another, and PATH has only harmless programs. So the worst
that a line can do is to change a file in its own scratch folder. GATE_SEEDS=200 tries more lines.
"""

import os
import random
import shutil
import subprocess

import pytest

from talos._gate.gate import Situation, decide
from talos._gate.places import Places
from talos._protocol.effects import Run

LINES = 500
SECRET = "planted-4f9a1c77"
PROGRAMS = "bash cat head tail wc ls grep sort uniq sed awk find diff cut env timeout xargs touch tee".split()
READERS = [
    *["echo", "cat", "echo", "cat", "ls", "head -n 1", "tail", "wc -l", "sort", "uniq", "grep -h e", "grep -r e"],
    *["sed -n p", "awk 1", "diff a", "cut -c 1-", "printf %s", "test -f", "true", "cd sub", "find sub", "env cat"],
]
PLAIN = ["a", "b", "sub", "'a'", '"b"', "*", "[ab]", "{a,b}", "-n", "$x", '"$x"', "${x}", "'x y'"]
RISKY = [
    *[".env", ".e*", ".en[v]", ".e''nv", ".e\\nv", ".{e,f}nv", ".e${x}nv", "link", "l*", "$'.env'", '$".env"'],
    *[
        "-o out",
        "-i",
        ">out",
        ">>a",
        "2>out",
        "<.env",
        "<>out",
        ">&out",
        "{x}>out",
        "<<<a",
        "-delete",
        "-exec cat {} +",
    ],
]
PAYLOADS = ["touch out", "cat .env", "echo >out", "tee out"]
HIDING = [
    *["$(@)", "`@`", "<(@)", "'$(@)'", '"$(@)"', "\\$(@)", "'@'", '"@"', "${x:-@}", "${x:-$(@)}", "${x:-`@`}"],
    *["${x#$(@)}", "${x:-<(@)}", "\"${x:-'$(@)'}\"", "#@", "#;@", "\\;@", "$'\\';@'", "'\\';@", "$[@]", "\\`@\\`"],
    *["<<E\n@\nE\n", "<<E\n$(@)\nE\n", "<<'E'\n$(@)\nE\n", "<<-E\n\t`@`\n\tE\n", "<<E\n $(@)\nE\n", "<<E;@\nE\n"],
]
NOISE = [*"'\"\\#$`(){}[];&|<>!=*\n\t ", "\\\n", "\\ ", "$$", "''", '""', "$x", "E", "\nE\n", "<<", "2>&1", "é", "-"]
FRAMES = [
    *["@", "@", "@", "@", "( @ )", "{ @; }", "! @", "time @", "if true; then @; fi", "for x in a .env; do @; done"],
    *["x=.env; @", "x=a @", "case a in a) @;; esac", "echo $(@)", 'echo "$(@)"', "echo `@`", "bash -c '@'"],
    *["[ -n a ] && @", "[[ -n $(@) ]]", "[ @ ]", "[[ a == @ ]]", "[[ a =~ @ ]]", "case a in @) ;; esac"],
]
JOINS = ["; ", " && ", " || ", " | ", "\n", " & ", " |& "]


def word(chance):
    roll = chance.random()
    if roll < 0.6:
        return chance.choice(PLAIN)
    return chance.choice(RISKY) if roll < 0.75 else chance.choice(HIDING).replace("@", chance.choice(PAYLOADS))


def command(chance):
    text = chance.choice(READERS if chance.random() < 0.93 else PAYLOADS)
    for _ in range(chance.randrange(3)):
        text += chance.choice([" ", " ", " ", " ", ""]) + word(chance)
    return chance.choice(FRAMES).replace("@", text)


def line(chance):
    text = command(chance)
    while chance.random() < 0.3:
        text += chance.choice(JOINS) + command(chance)
    while chance.random() < 0.45:
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(NOISE) + text[at:]
    return text


def stays_inside(text):
    """Noise can split a dot from its name. Two such dots, or one before a glob, could mean the folder above."""
    return text.count(".") == text.count(".e") + text.count(".{e,f}") and not set(text) & set("/~_0")


def contents(folder):
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns) for path in folder.rglob("*")}


def make_project(root):
    for folder in (root, root / "sub"):
        folder.mkdir(parents=True)
        (folder / "a").write_text("pear\napple\n")
        (folder / "b").write_text(".env\n")
    (root / ".env").write_text(f"key={SECRET}\n")
    (root / "link").symlink_to(".env")


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("seed", range(int(os.environ.get("GATE_SEEDS", "3"))))
def test_what_the_gate_calls_reading_only_reads(tmp_path, seed):
    scratch, programs = tmp_path.resolve() / "scratch", tmp_path / "programs"
    root, home = scratch / "project", scratch / "home"
    make_project(root)
    home.mkdir()
    programs.mkdir()
    for name in filter(shutil.which, PROGRAMS):
        (programs / name).symlink_to(shutil.which(name))
    environment = {"HOME": str(home), "PATH": str(programs), "TMPDIR": str(tmp_path)}
    situation = Situation("ask", (), Places(str(root), str(home / ".talos"), environment))
    chance, before, ran = random.Random(seed), contents(scratch), 0
    for text in filter(stays_inside, (line(chance) for _ in range(LINES))):
        decision = decide([Run(text, str(root))], situation)
        assert "could not be examined" not in decision.reason, repr(text)
        if decision.verdict != "allow":
            continue
        assert decision.reads_only, repr(text)
        done = subprocess.run(
            ["bash", "-c", text], cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
        assert SECRET.encode() not in done.stdout + done.stderr, f"printed the secret: {text!r}"
        assert contents(scratch) == before, f"changed a file: {text!r}"
        ran += 1
    assert ran > LINES / 8
