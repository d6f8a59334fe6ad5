"""What always asks, whatever rules exist."""

import os
from collections.abc import Sequence

from talos._gate.places import Places
from talos._gate.shell import git
from talos._gate.shell.named import is_recursive, operands, paths_named
from talos._gate.shell.options import parse
from talos._gate.shell.programs import DOWNLOADERS, INTERPRETER, SHELLS
from talos._gate.shell.steps import Step
from talos._gate.shell.words import UNKNOWN

_AS_ROOT = frozenset("sudo doas su pkexec runuser sudoedit run0".split())
_NAMES_ONLY = frozenset("ls stat test [ [[ du realpath readlink touch cd".split())


def in_step(step: Step, places: Places, reads_only: bool) -> str | None:
    program = step.program
    if program in _AS_ROOT:
        return "it runs as another user"
    if program == "git" and (reason := git.why_ask(git.call_of(step))):
        return reason
    if _schedules(step):
        return "it sets something up to run later"
    if reads_only:
        return None
    for path in paths_named(step, places):
        if places.secret(path) and program not in _NAMES_ONLY and not os.path.isdir(path):
            return f"{places.shown(path)} may hold secrets"
        if places.runs_later(path) and program not in ("source", "."):
            return f"{places.shown(path)} decides what git or a shell runs later"
    if program == "rm" and is_recursive(step) and places.root in operands(step):
        return "it deletes the whole project"
    return None


def _schedules(step: Step) -> bool:
    if step.program in ("systemctl", "launchctl"):
        return not {"enable", "load", "bootstrap", "edit", "link"}.isdisjoint(step.texts)
    if step.program in ("at", "batch"):
        return not step.mentioned  # Among another program's words, these are more likely plain English.
    return step.program == "crontab" and step.texts[1:] != ["-l"]


def runs_download(steps: Sequence[Step]) -> bool:
    return any(step.program in DOWNLOADERS for step in steps) and any(map(_runs_code, steps))


def _runs_code(step: Step) -> bool:
    if step.program in SHELLS or step.program in ("eval", "source", ".") or UNKNOWN in step.program:
        return not any(text.endswith("/activate") for text in step.texts)
    script = next((word.text for word in parse(step.words[1:]).operands), "-")
    is_fed = step.piped and script in ("-", "/dev/stdin") and step.program not in ("awk", "sed")
    return bool(INTERPRETER.fullmatch(step.program)) and (is_fed or script == UNKNOWN)
