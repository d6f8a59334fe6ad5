"""What grep and ripgrep would read."""

import re

from talos._gate.shell.look import Look
from talos._gate.shell.options import Parsed, parse
from talos._gate.shell.words import Word


def _searched(parsed: Parsed, deep: bool, only: list[str], hidden: bool) -> list[Look]:
    given = parsed.has("-e", "--regexp", "-f", "--file", "--files")
    paths = [word.text for word in parsed.operands[0 if given else 1 :]]
    names = tuple(only) if all(re.fullmatch(r"[\w.*?-]+", one) for one in only) else ()
    lists = [Look(value) for value in parsed.values("-f", "--file") if value]
    return [*lists, *(Look(path, True, deep, names, hidden) for path in paths or ["."] * deep if path != "-")]


def grep(words: list[Word]) -> list[Look] | None:
    parsed = parse(
        words, "-e -f -m -A -B -C -d -D --regexp --file --include --exclude --exclude-dir --max-count".split()
    )
    given = [name for name, _ in parsed.options]
    if parsed.has("-S") or any(name.startswith("--exclude-f") for name in given):
        return None
    if any(name in ("--re", "--reg", "--rege", "--regex", "--fi", "--fil") for name in given):
        return None  # Cut short, these take the next word, which would be mistaken for the pattern.
    follows = parsed.has("-R", "--dereference-recursive")
    deep = follows or parsed.has("-r", "-d", "--recursive", "--directories")
    # After an --exclude, grep also searches the files that match no --include.
    only = [value for name, value in parsed.options if name == "--include"] if "--exclude" not in given else []
    excluded = [value for name, value in parsed.options if name == "--exclude" and re.fullmatch(r"[\w.*?-]+", value)]
    without = () if any(name.startswith("--inc") for name in given) else tuple(excluded)
    return [look._replace(follows=follows, without=without) for look in _searched(parsed, deep, only, hidden=True)]


def ripgrep(words: list[Word]) -> list[Look] | None:
    with_value = """-e -f -g -t -T -m -A -B -C -M -j -r -E -d --regexp --file --glob --iglob --type --type-not
        --max-count --max-depth --context --sort --color --replace"""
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
    return [look._replace(content="--files" not in given, follows=False) for look in looks]
