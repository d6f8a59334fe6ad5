"""How wide a rule "Always" offers for a command, and whether a rule covers one."""

import re
import shlex

from talos._gate.shell import git
from talos._gate.shell.elsewhere import program_of
from talos._gate.shell.programs import INTERPRETER, LAUNCHERS, SHELLS
from talos._gate.shell.steps import Step
from talos._protocol.effects import Rule

# Allowing all of one of these allows anything.
_ANYTHING = LAUNCHERS | set(
    """rm rmdir mv cp ln dd tee chmod chown truncate shred install rsync scp sftp curl wget nc kill pkill killall
    find eval source . trap cat tar unzip zip touch mkdir patch open xdg-open echo printf export sort uniq grep rg
    head tail xxd base64 diff""".split()
)
_BY_SUBCOMMAND = frozenset(
    "git gh npm pnpm yarn bun deno pip pip3 uv poetry pipenv pdm conda docker podman kubectl helm terraform go "
    "dotnet apt apt-get brew aws gcloud az systemctl bundle pipx".split()
)
_RUNS_A_PROGRAM = ("run", "exec", "x", "dlx", "tool", "compose", "pip", "pr", "issue", "repo")


def is_too_wide(words: list[str]) -> bool:
    name = program_of(words[0])
    runs_anything = name in SHELLS or bool(INTERPRETER.fullmatch(name)) or name in _ANYTHING
    return runs_anything and all(word.startswith("-") for word in words[1:])


def rule_for(step: Step) -> Rule | None:
    if not all(word.exact for word in step.words[:3]):
        return None
    if _takes_code(step) and step.texts[1:2] == ["/dev/stdin"]:
        return None
    if length := width(step.texts):
        return Rule("run", shlex.join(step.texts[:length]))
    whole = all(word.exact and not word.pattern for word in step.words) and not _takes_code(step)
    return Rule("run", shlex.join(step.texts), exact=True) if whole and len(shlex.join(step.texts)) <= 200 else None


def _takes_code(step: Step) -> bool:
    """Its words may not say what it does, since its input may be its program or its operands."""
    return step.is_fed and step.program != "tee" and is_too_wide([step.program])


def width(words: list[str]) -> int:
    """How many words a rule may end after. 0 if none is safe."""
    name, second = program_of(words[0]), (words[1:] or ["-"])[0]
    if name in ("npx", "uvx", "bunx"):
        inner = 0 if second.startswith("-") else width(words[1:])
        return inner and 1 + inner
    if name in _BY_SUBCOMMAND:
        if second in _RUNS_A_PROGRAM and name != "go":
            inner = (
                width(words[2:])
                if len(words) > 2 and not words[2].startswith("-") and name not in ("docker", "podman", "kubectl")
                else 0
            )
            return inner and 2 + inner
        return 0 if second.startswith("-") or second in ("api", "rm", "delete") else 2
    if name in SHELLS or (INTERPRETER.fullmatch(name) and not re.search("awk|sed|sqlite", name)):
        if second == "-m" and len(words) > 2:
            return 2 + width(words[2:]) if width(words[2:]) else 0
        return 0 if second.startswith("-") else 2
    return 0 if name in _ANYTHING or INTERPRETER.fullmatch(name) else 1


def may_hide(rule: Rule, step: Step) -> bool:
    """Whether words that are only known at run time could be the ones that this deny rule names."""
    return step.program == program_of(shlex.split(rule.scope)[0]) and not all(word.exact for word in step.words[:2])


def covers(rule: Rule, step: Step) -> bool:
    wanted = shlex.split(rule.scope)
    if rule.verdict == "deny":  # Wider, since options or a path before the words must not get round it.
        rest = iter(step.texts[1:])
        return step.program == program_of(wanted[0]) and all(word in rest for word in wanted[1:])
    words = step.words
    if step.program == "git" and words[0].text == "git" and wanted[1:2] and not wanted[1].startswith("-"):
        call = git.call_of(step)
        words = words if call.folder != step.folder else [words[0], *words[len(words) - len(call.words) - 1 :]]
    if rule.exact and _takes_code(step):
        return False
    given = words if rule.exact else words[: len(wanted)]
    return [word.text for word in given] == wanted and all(word.exact for word in given)
