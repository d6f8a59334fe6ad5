"""Which commands only read, judged by their flags and operands too, and what they read."""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

from talos._gate.shell import scripted, searching
from talos._gate.shell.look import Look
from talos._gate.shell.options import parse
from talos._gate.shell.steps import Step
from talos._gate.shell.words import PIPE, Word, is_secret_variable


class _Reader(NamedTuple):
    with_value: str = ""
    banned: str = ""  # Options that write, run something, or read files that the command line does not name.
    content: bool = True
    most: int = 1 << 30  # One operand more would be written to.


_NO_FILES = frozenset(
    """true false : pwd whoami id uname arch nproc uptime free tty groups basename dirname seq sleep tr expr which type
    cal locale getconf exit""".split()
)
_FROM_FILE = "--files0-from"
_READERS = {
    **dict.fromkeys(
        "nl tac rev paste comm cmp od fold fmt expand unexpand join column".split(), _Reader("", "-o --output")
    ),
    **dict.fromkeys("head tail".split(), _Reader("-n -c")),
    **dict.fromkeys("md5sum sha1sum sha256sum sha512sum shasum b2sum cksum".split(), _Reader("-a", "-c --check")),
    **dict.fromkeys("stat readlink realpath df test [ [[".split(), _Reader("", "", content=False)),
    "cat": _Reader(),
    "wc": _Reader("", _FROM_FILE),
    "cut": _Reader("-d -f -c -b"),
    "hexdump": _Reader("-n -s -e", "-f"),
    "strings": _Reader("-n -t"),
    "base64": _Reader("-w", "-o -i --output --input"),
    "xxd": _Reader("-l -s -c -g", "-r", most=1),
    "file": _Reader("", "-C -m -f -z -Z -p --compile --magic-file --files-from --uncompress --preserve-date"),
    "sort": _Reader(
        "-k -t -S", f"-o -T --output --temporary-directory --compress-program --random-source {_FROM_FILE}"
    ),
    "uniq": _Reader("-f -s -w", most=1),
    "diff": _Reader("-U -C -x -I -W", "-l -X --paginate --exclude-from --from-file --to-file"),
    "ls": _Reader("-I -w -T --ignore --hide", "-L --dereference", content=False),
    "du": _Reader("-d -B -t --exclude", f"-L -X --dereference --exclude-from {_FROM_FILE}", content=False),
    "tree": _Reader("", "-o -R -l -H --fromfile --gitfile --infofile --hintro --houtro", content=False),
}
_VERSIONED = re.compile(
    r"(python|pip|ruby|gcc|clang)[\d.]*|node|g\+\+|cc|make|cmake|java|perl|php|bash|rg|jq|curl|uv|ruff|docker"
)
_FIND_FLAGS = re.compile(
    r"-(print0?|ls|prune|quit|empty|not|a|and|o|or|depth|xdev|mount|true|false|readable|writable|executable|daystart)|[!()]"
)
_FIND_TESTS = re.compile(
    r"-(i?(name|path|regex|wholename|lname)|x?type|m(ax|in)depth|size|[acm](time|min)|newer(mt)?"
    r"|perm|user|group|links|regextype|printf)"
)
_ASKS_VERSION = (["python", "-V"], ["python3", "-V"], ["node", "-v"])


def looks_of(step: Step) -> list[Look] | None:
    """None unless the step changes nothing and runs nothing else."""
    program, words = step.program, step.words[1:]
    if program in ("echo", "printf"):
        formats = program == "echo" or (
            words and words[0].exact and not re.search(r"^-|%[^%]*n\b|%n", words[0].text.replace("\\n", ""))
        )
        return _named_by_globs(words) if formats else None
    if program in ("cat", "diff", "cmp", "comm", "paste"):  # What feeds them is a step of its own.
        words = [Word("-") if word == PIPE else word for word in words]
    if not all(word.exact for word in words) or any(map(_may_become_an_option, words)):
        return None
    asks_version = _VERSIONED.fullmatch(program) and step.texts[1:] in (["--version"], ["-version"])
    if program in _NO_FILES or asks_version or step.texts in _ASKS_VERSION:
        return _named_by_globs(words)
    if special := _SPECIAL.get(program):
        return special(words)
    return _plain(program, words) if program in _READERS else None


def _may_become_an_option(word: Word) -> bool:
    """A glob can match a file named `-o`. It cannot change an option whose name is already written out."""
    return bool(word.pattern) and word.text.startswith(("-", "@")) and not re.match(r"--[\w-]+=", word.pattern)


def _named_by_globs(words: list[Word]) -> list[Look]:
    return [Look(word.text, content=False) for word in words if word.pattern and word != PIPE]


def _plain(program: str, words: list[Word]) -> list[Look] | None:
    reader = _READERS[program]
    parsed = parse(words, reader.with_value.split())
    if (
        parsed.has(*reader.banned.split())
        or len(parsed.operands) > reader.most
        or any(word.text[:1] == "@" for word in words)
    ):
        return None
    if program in ("test", "[", "[[") and parsed.has("-v", "-R"):
        return None
    if reader.most == 1 and parsed.operands and words[-1] != parsed.operands[0]:
        return None  # Where options must come first, a later one would be the file to write.
    deep = program in ("du", "tree", "diff") or (program == "ls" and parsed.has("-R", "--recursive"))
    paths = [word.text for word in parsed.operands] or ["."] * (program in ("ls", "du", "tree"))
    # A value may be a file after all, where this platform's option takes none.
    values = [value for _, value in parsed.options if len(value) > 1 and reader.content]
    return [Look(path, reader.content, deep) for path in (*paths, *values) if path != "-"]


def _find(words: list[Word]) -> list[Look] | None:
    texts = [word.text for word in words]
    starts = next((index for index, text in enumerate(texts) if text.startswith(("-", "(", "!"))), len(texts))
    rest, shows_content = iter(texts[starts:]), False
    for text in rest:
        if text == "-exec":
            *command, found = [*itertools.takewhile(lambda one: one not in (";", "+"), rest)] or [""]
            if found != "{}" or not _only_shows(command):
                return None
            shows_content = True
        elif not (next(rest, None) is not None if _FIND_TESTS.fullmatch(text) else _FIND_FLAGS.fullmatch(text)):
            return None
    # A name narrows what is read only if it is a plain test that comes before the -exec.
    tests = texts[starts : texts.index("-exec")] if shows_content else []
    narrowed = tests[:1] == ["-name"] or tests[:3] == ["-type", "f", "-name"]
    name = tests[tests.index("-name") + 1 :][:1] if narrowed and {"-o", "-or"}.isdisjoint(texts) else []
    only = tuple(one for one in name if re.fullmatch(r"[\w.*?-]+", one))
    return [Look(path, shows_content, True, only) for path in texts[:starts] or ["."]]


def _only_shows(command: list[str]) -> bool:
    """Whether it reads the files that are added to it, and no others."""
    if not command or command[0] not in ("cat", "wc", "head", "tail", "grep") or any("{}" in one for one in command):
        return False
    looks = looks_of(Step([Word(text) for text in (*command, "found")], None))
    return [(look.path, look.deep) for look in looks or ()] == [("found", False)]


def _without_files(pattern: str) -> Callable[[list[Word]], list[Look] | None]:
    return lambda words: [] if re.fullmatch(pattern, " ".join(word.text for word in words)) else None


def _printenv(words: list[Word]) -> list[Look] | None:
    return (
        [] if words and all(word.text.isidentifier() and not is_secret_variable(word.text) for word in words) else None
    )


_SPECIAL: dict[str, Callable[[list[Word]], list[Look] | None]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), searching.grep),
    "rg": searching.ripgrep,
    "find": _find,
    "sed": scripted.sed,
    "awk": scripted.awk,
    "jq": scripted.jq,
    "cd": lambda words: [Look(words[0].text, content=False)] if len(words) == 1 and words[0].text[:1] != "-" else None,
    "command": _without_files(r"-[vV]( [\w.+][\w.+-]*)+"),
    "date": _without_files(r"((-u|-R|-I\w*|--iso-8601(=\w+)?) ?)*(\+[^-]*(-%[^-]*)*)?"),
    "hostname": _without_files("(-[sf])?"),
    "ps": _without_files(r"(aux|ax|-ef|-e|-A|-p \d+)?"),
    "set": _without_files(r"([-+][eux]+|[-+][eux]*o pipefail)( ([-+][eux]+|-o pipefail))*"),
    "printenv": _printenv,
}
