"""Stands in for ripgrep where it is not installed, with the same output.

It runs as a process of its own, so that a pattern that never finishes can be killed.
"""

import os
import re
import sys
from collections.abc import Iterator

from talos._base import text as texts
from talos._base.files import is_junction
from talos._base.paths import project_root

MAX_FILE_BYTES = 50_000_000


def files(top: str) -> Iterator[str]:
    """The files below a folder that git would not ignore."""
    from pathspec import GitIgnoreSpec

    from talos._machine.ignoring import rules_of

    Rules = list[tuple[str, GitIgnoreSpec]]

    def with_rules(rules: Rules, folder: str, name: str = ".gitignore") -> Rules:
        try:
            with open(os.path.join(folder, name), encoding="utf-8-sig", errors="surrogateescape") as file:
                return [(os.path.join(folder, ""), rules_of(file.read().split("\n"))), *rules]
        except OSError:
            return rules

    def ignored(rules: Rules, path: str) -> bool:
        verdicts = (spec.check_file(path[len(folder) :]).include for folder, spec in rules)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    folder = project_root(top)
    rules = with_rules([], folder, ".git/info/exclude")
    for name in os.path.relpath(top, folder).split(os.sep) if top != folder else ():
        rules, folder = with_rules(rules, folder), os.path.join(folder, name)
    waiting = [(top, rules)]
    while waiting:
        folder, rules = waiting.pop()
        rules = with_rules(rules, folder)
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            if sys.platform == "win32" and is_junction(entry.stat(follow_symlinks=False)):
                continue
            if entry.is_dir(follow_symlinks=False):
                if entry.name != ".git" and not ignored(rules, entry.path + "/"):
                    waiting.append((entry.path, rules))
            elif entry.name != ".git" and entry.is_file(follow_symlinks=False) and not ignored(rules, entry.path):
                yield entry.path


def matches(pattern: re.Pattern[str], path: str) -> Iterator[bytes]:
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            return
        with open(path, "rb") as file:
            decoded = texts.decode(file.read())
    except OSError:
        return
    for number, line in enumerate(texts.split_lines(decoded[0]) if decoded else (), 1):
        if pattern.search(line):
            yield b"%s\0%d:%s\n" % (os.fsencode(path), number, texts.readable(line).encode())


def main(action: str, subject: str, *paths: str) -> int:
    if action == "files":
        sys.stdout.buffer.writelines(os.fsencode(path) + b"\0" for path in files(subject))
        return 0
    try:
        pattern = re.compile(subject)
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error: {error}", file=sys.stderr)
        return 2
    for path in paths:
        sys.stdout.buffer.writelines(matches(pattern, path))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
