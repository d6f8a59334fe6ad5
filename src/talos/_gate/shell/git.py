"""git: which calls only read, and which always ask."""

import os
import re
from typing import NamedTuple

from talos._base import patterns
from talos._gate.shell.elsewhere import is_foreign, joined
from talos._gate.shell.look import Look
from talos._gate.shell.options import parse
from talos._gate.shell.steps import Step
from talos._gate.shell.words import Word

_NAMES_ONLY = frozenset(
    """status ls-files ls-tree rev-parse describe shortlog show-ref for-each-ref merge-base name-rev check-ignore
    count-objects version""".split()
)
_CONTENT = frozenset("diff log show blame grep cat-file diff-tree rev-list whatchanged".split())
_OTHERS = frozenset(
    """add am apply archive bisect branch bundle checkout cherry cherry-pick clean clone commit config fetch
    format-patch
    fsck gc init ls-remote merge mv notes pull push rebase reflog remote reset restore revert rm sparse-checkout stash
    submodule switch tag worktree lfs""".split()
)
_BANNED = """--output --ext-diff --textconv --filters --open-files-in-pager -O --show-signature --no-index --untracked
    --no-exclude-standard --contents --help --exclude-from --exclude-per-directory --ignore-revs-file
    --pathspec-from-file --remerge-diff --diff-merges --alternate-refs --resolve-git-dir
    --batch-all-objects""".split()
# Whole options, though they start a banned one.
_SHORT_FORMS = "--text --no --exclude --filter --ignore --diff --batch".split()
_PATCH = """-p -u -U -c -L -v --patch --unified --cc --dd --word-diff --color-words --verbose --patch-with-stat
    --patch-with-raw --binary""".split()
_LISTS = {
    "branch": r"( -[avr]+| --(all|remotes|verbose|show-current|no-color|sort=\S+|format=\S+)"
    r"| --(list|contains|merged|no-merged)( [^- ]\S*)?)*",
    "tag": r"( -n\d*| --sort=\S+)*( (-l|--list|--contains|--points-at)( [^- ]\S*)?)?( --sort=\S+)?",
    "remote": r"( -v| --verbose| get-url \w+)?",
    "worktree": r" list( --porcelain)?",
    "config": r"( --local)?( --get| get)? (user|core|remote|branch|init|pull|push)\.[\w./-]+| --local (-l|--list)",
}
_SAFE_SETTING = patterns.pattern(
    r"(user\.(name|email)|color\.\w+|core\.(quotepath|autocrlf|filemode)|advice\.\w+"
    r"|init\.defaultbranch|commit\.gpgsign)=|core\.pager=(cat)?$",
    re.I,
)


class Call(NamedTuple):
    name: str
    words: list[Word]
    folder: str | None
    reconfigured: bool  # It was given settings or places that could have it run anything.


def call_of(step: Step) -> Call:
    words, folder, reconfigured = step.words[1:], step.folder, False
    while words and words[0].text.startswith("-") and words[0].text != "--version":
        option, value = words[0].text, words[1] if len(words) > 1 else Word("")
        if option == "-C":
            folder = (
                joined(folder, value.text) if folder and value.exact and not is_foreign(value.text, folder) else None
            )
        elif option not in ("--no-pager", "-P", "--no-optional-locks", "--literal-pathspecs"):
            reconfigured |= not (option == "-c" and value.exact and _SAFE_SETTING.match(value.text))
        words = words[2 if option in ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env") else 1 :]
    return Call(words[0].text.removeprefix("--") if words else "", words[1:], folder, reconfigured)


def is_built_in(call: Call) -> bool:
    """Any other name may be an alias for anything."""
    return call.name in _NAMES_ONLY or call.name in _CONTENT or call.name in _OTHERS


def looks_of(call: Call) -> tuple[list[Look], bool] | None:
    """What it reads by name, and whether it may print any tracked file. None unless it only reads."""
    name, words = call.name, call.words
    line = "".join(f" {word.text}" for word in words)
    if call.reconfigured or not all(word.exact for word in words) or re.search(r"%[-+ ]?G|%\(\*?signature", line):
        return None
    if name in _LISTS:
        return ([], False) if re.fullmatch(_LISTS[name], line) and not any(" " in word.text for word in words) else None
    if name in ("stash", "reflog"):
        if not re.match(r" (list|show)( |$)" if name == "stash" else r"$| (show( |$)|-)", line) or re.search(
            " -u|untracked", line
        ):
            return None
        name, words = "log" if name == "reflog" or line.startswith(" list") else "show", words
    elif name not in _NAMES_ONLY and name not in _CONTENT:
        return None
    parsed = parse(words, ("-S", "-G", "-e", "-L", "-n") if name in ("log", "show", "diff") else ("-e",))
    parsed = parsed._replace(options=[option for option in parsed.options if option[0] not in _SHORT_FORMS])
    files = {"grep": ["-f"], "blame": ["-S"], "ls-files": ["-X"]}.get(name, [])
    if parsed.has(*_BANNED, *files):
        return None
    patch = parsed.has(*_PATCH)
    summary = parsed.has("--stat", "--name-only", "--name-status", "--numstat", "--shortstat") and name != "grep"
    prints = (patch and name in ("status", "log", "diff", "show", "whatchanged", "diff-tree")) or (
        name in ("diff", "show", "grep", "cat-file") and not summary
    )
    operands = [word.text for word in parsed.operands[name == "grep" and not parsed.has("-e") :]]
    operands += [value.rpartition(":")[2] for value in parsed.values("-L")]
    paths = [text.rpartition(":")[2] if ":" in text else text for text in operands if "..." not in text]
    return [
        Look(path, content=name in _CONTENT, deep=name == "diff" and path.startswith(("/", "..")))
        for path in paths
        if path
    ], prints


def why_ask(call: Call) -> str | None:
    parsed, name = parse(call.words, ("-m", "-b", "-B", "-o")), call.name
    operands = [word.text for word in parsed.operands]
    first, computed = (operands or [""])[0], not all(word.exact for word in call.words)
    if call.reconfigured:
        return "it gives git settings that can run programs"
    if name == "push":
        forced = parsed.has("-f", "-d", "--force", "--force-with-lease", "--mirror", "--delete", "--prune")
        if forced or computed or any(text.startswith(("+", ":")) for text in operands):
            return "it may be a force push, which can destroy work on the remote"
    if name == "config" and (
        len(operands) > (first in ("get", "list")) + 1
        or parsed.has("-e", "--edit", "--unset", "--remove-section")
        or first in ("edit", "unset")
    ):
        return None if parsed.has("--get") else "it changes git's settings, which decide what runs later"
    if parsed.has("--upload-pack", "--receive-pack", "--template") or (
        name == "clone" and parsed.has("-c", "-u", "--config")
    ):
        return "it gives git a program to run"
    names_files = (
        "--" in [word.text for word in call.words] or len(operands) > 1 or (call.folder is None and bool(operands))
    )
    names_files = names_files or any(
        re.search(r"[*:]", text) or os.path.lexists(os.path.join(call.folder or "/", text)) for text in operands
    )
    discards = {
        "reset": computed or parsed.has("--hard", "--merge"),
        "clean": not parsed.has("-n", "--dry-run") or parsed.has("-e", "--no-dry-run"),
        "checkout": computed or parsed.has("-f", "-p", "--force", "--pathspec-from-file") or names_files,
        "restore": not parsed.has("--staged", "-S") or parsed.has("--worktree", "-W"),
        "switch": parsed.has("-f", "--force", "--discard-changes"),
        "stash": first in ("drop", "clear"),
        "branch": parsed.has("-D", "-M") or (parsed.has("-d", "--delete") and parsed.has("-f", "--force")),
        "rm": parsed.has("-f", "--force") and not parsed.has("--cached"),
        "reflog": first in ("expire", "delete", "drop"),
        "read-tree": parsed.has("-u"),
        **dict.fromkeys(("worktree", "submodule", "checkout-index"), parsed.has("-f", "--force")),
        **dict.fromkeys(("filter-branch", "filter-repo"), True),
    }
    return "it may discard work that is not committed or not pushed" if discards.get(name) else None
