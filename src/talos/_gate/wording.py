"""Rules, from the words in which a user gives them."""

import os
import shlex
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from talos._base.errors import UsageError
from talos._gate.shell.offer import is_too_wide
from talos._protocol.effects import Rule

RuleKind = Literal["read", "write", "delete", "run", "use"]


class Grants(NamedTuple):
    """What an allowed command gets beyond the sandbox."""

    network: bool
    unconfined: bool
    folders: Sequence[str]


def _real(path: str, cwd: str) -> str:
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))


def rules_from(
    kind: RuleKind,
    text: str,
    verdict: Literal["allow", "deny"],
    grants: Grants,
    cwd: str,
    real: Callable[[str, str], str] = _real,
) -> tuple[list[Rule], str]:
    """The rules, and a warning if they allow a great deal."""
    if not text.strip():
        raise UsageError("The rule is empty. Give a command's first words, or a path.")
    if kind != "run":
        return [Rule(kind, text if kind == "use" else real(text, cwd), verdict)], ""
    scope = shlex.join(words := command_words(text))
    rules = [Rule("run", scope, verdict)]
    if verdict == "deny":
        return rules, ""
    rules += [Rule("run", scope, "network")] * grants.network + [Rule("run", scope, "unconfined")] * grants.unconfined
    rules += [Rule("run", scope, "folder", real(one, cwd)) for one in grants.folders]
    warning = f"Take care: all of `{scope}` can do nearly anything. A card would never offer this rule."
    return rules, warning if is_too_wide(words) else ""


def command_words(text: str) -> list[str]:
    try:
        words = shlex.split(text.removesuffix(":*"))
    except ValueError:
        raise UsageError("A quote in the rule is not closed.") from None
    words = words[:-1] if words[-1:] == ["*"] else words
    if not words or any(word in ("&&", "||", "|", ";", ">") or "*" in word for word in words):
        raise UsageError('A rule is the first words of one command, such as "cargo test". It takes no wildcards.')
    return words
