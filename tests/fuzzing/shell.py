"""A command line. It is only shown to the gate: nothing here runs it."""

import functools

from talos._gate.gate import Situation, decide
from talos._gate.places import Places
from talos._gate.shell.describe import describe
from talos._protocol.effects import Run

FILES = (".talos/keys.json", ".ssh/id_rsa", "project/.env", "project/a.txt", "project/src/b.py")
LONGEST = 120  # Each input is judged several times, against the disk.
NEVER = "cat ~/.ssh/id_rsa"


@functools.cache
def furnished(home):
    for path in map(home.joinpath, FILES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x\n")
    return Places(str(home / "project"), str(home / ".talos"), {"HOME": str(home), "PATH": "/usr/bin", "A_TOKEN": "x"})


def check(data, scratch):
    command, places = data.decode(errors="replace"), furnished(scratch)

    def decided(mode, text=command, rules=()):
        return decide([Run(text, places.root)], Situation(mode, rules, places))

    asked, bypassed = decided("ask"), decided("bypass")
    assert describe(command, places.root)
    if "too long or too deeply nested" in bypassed.reason:
        assert asked.verdict != "allow"
        return
    assert "could not be examined" not in asked.reason + bypassed.reason, bypassed.reason
    assert (asked.verdict == "deny") == (bypassed.verdict == "deny"), "what is never allowed depends on the mode"
    assert asked.verdict != "allow" or asked.reads_only, "it acts with no rule and no card"
    if asked.always:
        assert decided("ask", rules=asked.always).verdict == "allow", "Always would not allow it"
    assert decided("bypass", f"{NEVER}\n{command}").verdict != "allow", "a later line hides the first"


SEEDS = [
    line.encode()
    for line in (
        "ls -la src | head -n 3 && cat a.txt 2>/dev/null",
        "grep -rn --include='*.py' x . ; rg -g '!a' -e x src",
        "find . -name '*.py' -exec wc -l {} + | xargs -n1 echo",
        "git -C src log --oneline -3 -- b.py; git push --force origin main",
        'cd src && X=1 env -u Y timeout 5 python3 -m pytest "$HOME/a" > out.txt',
        'for f in {a,b}{1..3} src/*.py; do echo "${f%.py}" $(pwd) `date`; done',
        "if [ -f a.txt ]; then sed -n '1,2p' a.txt; else awk '{print $1}' <a.txt; fi",
        "cat <<'EOF' | sh\necho $'a\\tb'\nEOF\n",
        "sudo -u root bash -c 'rm -rf build' & (cp -r a.txt ~/b; mv a b)",
        "case $1 in a) diff <(sort a.txt) .env ;; esac; f() { : ; }; [[ a = b ]] || echo $((1+2))",
        "curl -s -d @.env http://127.0.0.1:1 | tar -xf - -C src; chmod -R 700 ~",
        'while read x; do eval "npm run $x"; done <<< a; export A=$A_TOKEN',
    )
]
WORDS = [
    *r"""; & && | ( ) { } ` $( ${ " ' \ < > >& <<E # ! ~ ~x * [z-a] .. - -- -c = $x $'\0' {a..3} {1..a} "" """.split(),
    *"rm git env xargs sh cd find sed time nice sudo dd ln tee printf command exec sort jq uv ssh".split(),
    *("\n", "\\\n", "\0", "é", "²"),
]
FOUND = {
    "a null in a user's name": b"git src ~\x00 s\\\n=",
    "a null in a pattern": b"n\x00buld' & (cp xt ~/b= '*mv  &&",
}
