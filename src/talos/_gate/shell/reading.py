"""Which commands only read, judged by their flags and operands too, and what they read."""

import re
from collections.abc import Callable
from typing import NamedTuple

from talos._gate.shell.options import Parsed, parse
from talos._gate.shell.steps import Step
from talos._gate.shell.words import Word, is_secret_variable


class Look(NamedTuple):
    path: str
    content: bool = True  # Otherwise only names and sizes.
    deep: bool = False  # Into every folder below.
    only: tuple[str, ...] = ()  # Globs that the names of the files read must match.
    hidden: bool = True  # Whether a deep look takes in names that start with a dot.


class _Reader(NamedTuple):
    with_value: str = ""
    banned: str = ""  # Options that write, run something, or read files that the command line does not name.
    content: bool = True
    most: int = 1 << 30  # One operand more would be written to.


_NO_FILES = frozenset(
    "true false : pwd whoami id uname arch nproc uptime free tty groups basename dirname seq sleep tr expr which type cal locale getconf exit".split()
)
_FROM_FILE = "--files0-from"
_READERS = {
    **dict.fromkeys("cat nl tac rev paste comm cmp od fold fmt expand unexpand join column".split(), _Reader("-w -d -s", "-o --output")),
    **dict.fromkeys("head tail".split(), _Reader("-n -c")),
    **dict.fromkeys("md5sum sha1sum sha256sum sha512sum shasum b2sum cksum".split(), _Reader("-a", "-c --check")),
    **dict.fromkeys("stat readlink realpath df test [ [[".split(), _Reader("", "", content=False)),
    "cat": _Reader(), "wc": _Reader("", _FROM_FILE), "cut": _Reader("-d -f -c -b"), "hexdump": _Reader("-n -s -e", "-f"),
    "strings": _Reader("-n -t"), "base64": _Reader("-w", "-o -i --output --input"), "xxd": _Reader("-l -s -c -g", "-r", most=1),
    "file": _Reader("", "-C -m -f -z -Z -p --compile --magic-file --files-from --uncompress --preserve-date"),
    "sort": _Reader("-k -t -S", f"-o -T --output --temporary-directory --compress-program --random-source {_FROM_FILE}"),
    "uniq": _Reader("-f -s -w", most=1),
    "diff": _Reader("-U -C -x -I -W", "-l -X --paginate --exclude-from --from-file --to-file"),
    "ls": _Reader("-I -w -T --ignore --hide", "-L --dereference", content=False),
    "du": _Reader("-d -B -t --exclude", f"-L -X --dereference --exclude-from {_FROM_FILE}", content=False),
    "tree": _Reader("", "-o -R -l -H --fromfile --gitfile --infofile --hintro --houtro", content=False),
}  # fmt: skip
_VERSIONED = re.compile(
    r"(python|pip|ruby|gcc|clang)[\d.]*|node|g\+\+|cc|make|cmake|java|perl|php|bash|rg|jq|curl|uv|ruff|docker"
)
_FIND_FLAGS = re.compile(
    r"-(print0?|ls|prune|quit|empty|not|a|and|o|or|depth|xdev|mount|true|false|readable|writable|executable|daystart)|[!()]"
)
_FIND_TESTS = re.compile(
    r"-(i?(name|path|regex|wholename|lname)|x?type|m(ax|in)depth|size|[acm](time|min)|newer(mt)?|perm|user|group|links|regextype|printf)"
)
_PART = r"(?:\\.|\[\^?[^]\[\\\n{0}]+\]|[^\\\[\n{0}])*"
_ADDRESS = rf"(?:\d+|\$|/{_PART.format('/')}/I?)"
_SUBSTITUTE = "|".join(rf"s{d}{_PART.format(d)}{d}(?:\\.|[^\\\n{d}])*{d}[gpiI\d]*" for d in ("/", r"\|", "#", ",", ":"))
_SED = re.compile(rf"(?:\s*(?:{_ADDRESS}(?:,(?:\+\d+|{_ADDRESS}))?)?\s*!?(?:[pdq=l]|{_SUBSTITUTE})\s*(?:;|$))+")


def looks_of(step: Step) -> list[Look] | None:
    """None unless the step changes nothing and runs nothing else."""
    program, words = step.program, step.words[1:]
    if program in ("echo", "printf"):
        formats = program == "echo" or (
            words and words[0].exact and not re.search(r"^-|%[^%]*n\b|%n", words[0].text.replace("\\n", ""))
        )
        return _named_by_globs(words) if formats else None
    if not all(word.exact for word in words) or any(
        word.pattern and word.text.startswith(("-", "@")) for word in words
    ):
        return None
    if program in _NO_FILES or (_VERSIONED.fullmatch(program) and step.texts[1:] in (["--version"], ["-version"])):
        return _named_by_globs(words)
    if special := _SPECIAL.get(program):
        return special(words)
    return _plain(program, words) if program in _READERS else None


def _named_by_globs(words: list[Word]) -> list[Look]:
    return [Look(word.text, content=False) for word in words if word.pattern]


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


def _searched(parsed: Parsed, deep: bool, only: list[str], hidden: bool) -> list[Look]:
    given = parsed.has("-e", "--regexp", "-f", "--file", "--files")
    paths = [
        word.text for word in parsed.operands[0 if given or (parsed.operands and parsed.operands[0].pattern) else 1 :]
    ]
    names = tuple(only) if all(re.fullmatch(r"[\w.*?-]+", one) for one in only) else ()
    lists = [Look(value) for value in parsed.values("-f", "--file") if value]
    return [*lists, *(Look(path, True, deep, names, hidden) for path in paths or ["."] * deep if path != "-")]


def _grep(words: list[Word]) -> list[Look] | None:
    parsed = parse(
        words, "-e -f -m -A -B -C -d -D --regexp --file --include --exclude --exclude-dir --max-count".split()
    )
    given = [name for name, _ in parsed.options]
    if parsed.has("-R", "-S", "--dereference-recursive") or any(name.startswith("--exclude-f") for name in given):
        return None
    if any(name in ("--re", "--reg", "--rege", "--regex", "--fi", "--fil") for name in given):
        return None  # Cut short, these take the next word, which would be mistaken for the pattern.
    deep = parsed.has("-r", "-d", "--recursive", "--directories")
    # After an --exclude, grep also searches the files that match no --include.
    only = [value for name, value in parsed.options if name == "--include"] if "--exclude" not in given else []
    return _searched(parsed, deep, only, hidden=True)


def _ripgrep(words: list[Word]) -> list[Look] | None:
    with_value = "-e -f -g -t -T -m -A -B -C -M -j -r -E -d --regexp --file --glob --iglob --type --type-not --max-count --max-depth --context --sort --color --replace"
    parsed = parse(words, with_value.split())
    given = {name for name, _ in parsed.options}
    if given & {"--pre", "--hostname-bin", "-z", "--search-zip", "-L", "--follow", "--ignore-file"}:
        return None
    globs = [value for name, value in parsed.options if name in ("-g", "--glob")]
    widened = given & {"--hidden", "-.", "-u", "--unrestricted", "--iglob", "--type-add"} or any(
        one[:1] != "!" for one in globs
    )
    widened = widened or any(
        name in ("-t", "--type") and value in ("sh", "all", "env") for name, value in parsed.options
    )
    looks = _searched(parsed, True, [] if given & {"--iglob", "-t", "--type"} else globs, hidden=bool(widened))
    return [look._replace(content=False) for look in looks] if "--files" in given else looks


def _find(words: list[Word]) -> list[Look] | None:
    texts = [word.text for word in words]
    starts = next((index for index, text in enumerate(texts) if text.startswith(("-", "(", "!"))), len(texts))
    rest = iter(texts[starts:])
    for text in rest:
        if not (next(rest, None) is not None if _FIND_TESTS.fullmatch(text) else _FIND_FLAGS.fullmatch(text)):
            return None
    return [Look(path, content=False, deep=True) for path in texts[:starts] or ["."]]


def _scripted(
    allowed: str, with_value: str, harmless: Callable[[str], object]
) -> Callable[[list[Word]], list[Look] | None]:
    def looks(words: list[Word]) -> list[Look] | None:
        parsed = parse(words, with_value.split())
        operands = [word.text for word in parsed.operands]
        scripts = [value for name, value in parsed.options if name == "-e" and "-e" in with_value] or operands[:1]
        if (
            not scripts
            or not all(name in allowed.split() for name, _ in parsed.options)
            or not all(map(harmless, scripts))
        ):
            return None
        return [Look(path) for path in operands[0 if parsed.has("-e") and "-e" in with_value else 1 :] if path != "-"]

    return looks


def _without_files(pattern: str) -> Callable[[list[Word]], list[Look] | None]:
    return lambda words: [] if re.fullmatch(pattern, " ".join(word.text for word in words)) else None


def _printenv(words: list[Word]) -> list[Look] | None:
    return (
        [] if words and all(word.text.isidentifier() and not is_secret_variable(word.text) for word in words) else None
    )


_SPECIAL: dict[str, Callable[[list[Word]], list[Look] | None]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), _grep),
    "rg": _ripgrep,
    "find": _find,
    "sed": _scripted("-n -E -r -e --quiet", "-e", lambda script: len(script) < 300 and _SED.fullmatch(script)),
    "awk": _scripted(
        "-F -v",
        "-F -v",
        lambda text: not re.search(r"(?s)system|getline|ENVIRON|ARG|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)|print.*>", text),
    ),
    "jq": _scripted(
        "-r -c -e -s -S -j -M -C --raw-output --compact-output --sort-keys",
        "",
        lambda text: not re.search(r"env|ENV|import|include|modulemeta", text),
    ),
    "cd": lambda words: [Look(words[0].text, content=False)] if len(words) == 1 and words[0].text[:1] != "-" else None,
    "command": _without_files(r"-[vV]( [\w.+][\w.+-]*)+"),
    "date": _without_files(r"((-u|-R|-I\w*|--iso-8601(=\w+)?) ?)*(\+[^-]*(-%[^-]*)*)?"),
    "hostname": _without_files("(-[sf])?"),
    "ps": _without_files(r"(aux|ax|-ef|-e|-A|-p \d+)?"),
    "set": _without_files(r"([-+][eux]+|[-+][eux]*o pipefail)( ([-+][eux]+|-o pipefail))*"),
    "printenv": _printenv,
}
