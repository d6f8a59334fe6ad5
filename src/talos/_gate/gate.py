"""The one gate for every call. Its order is fixed: never allowed, always asks, already allowed, ask."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from talos._base.paths import inside, relative
from talos._gate.places import Places
from talos._protocol.effects import Delete, Effect, Mode, Read, Rule, Run, Write

_STRICTNESS = ("allow", "ask", "deny")


class Decision(NamedTuple):
    verdict: Literal["allow", "ask", "deny"]
    reason: str
    always: tuple[Rule, ...] = ()  # Rules that would turn this `ask` into `allow`.


def decide(effects: Sequence[Effect], mode: Mode, rules: Sequence[Rule], places: Places) -> Decision:
    """The strictest answer for any of the effects."""
    decisions = [_decide(effect, mode, rules, places) for effect in effects]
    if not decisions:
        return Decision("allow", "it touches nothing outside the session")
    strictest = max(decisions, key=lambda one: (_STRICTNESS.index(one.verdict), not one.always))
    if strictest.always:
        return strictest._replace(always=tuple(dict.fromkeys(rule for one in decisions for rule in one.always)))
    return strictest


def _decide(effect: Effect, mode: Mode, rules: Sequence[Rule], places: Places) -> Decision:
    if reason := _never(effect, places):
        return Decision("deny", reason)
    if mode == "plan" and not isinstance(effect, Read):
        return Decision("deny", "Plan mode changes nothing and runs nothing")
    if mode == "bypass":
        return Decision("allow", "Bypass mode allows it")
    if reason := _always_asks(effect, places):
        return Decision("ask", reason)
    if reason := _already_allowed(effect, mode, rules, places):
        return Decision("allow", reason)
    return Decision("ask", _why_ask(effect, places), _offer(effect, places))


def _never(effect: Effect, places: Places) -> str | None:
    if isinstance(effect, Run):
        return None
    why = places.closed(effect.path) or (places.vital(effect.path) if isinstance(effect, Delete) else None)
    return why and f"{relative(effect.path, places.root)} is closed in every mode: {why}"


def _always_asks(effect: Effect, places: Places) -> str | None:
    if isinstance(effect, Run):
        return None
    name = relative(effect.path, places.root)
    if places.secret(effect.path):
        return f"{name} may hold secrets"
    if not isinstance(effect, Read) and places.runs_later(effect.path):
        return f"{name} decides what git or a shell runs later"
    if isinstance(effect, Write) and effect.linked:
        return f"{name} has other hard links, which would change with it"
    if isinstance(effect, Delete) and inside(places.root, effect.path):
        return "it deletes the whole project"
    return None


def _already_allowed(effect: Effect, mode: Mode, rules: Sequence[Rule], places: Places) -> str | None:
    if isinstance(effect, Run):
        ruled = Rule("run", effect.command) in rules and inside(effect.cwd, places.root)
        return "you allowed this command" if ruled else None
    if inside(effect.path, places.root):
        if isinstance(effect, Read):
            return "it only reads in the project"
        if mode == "accept-edits":
            return "Accept edits mode allows changes in the project"
    kind = _kind(effect)
    if any(rule.kind == kind and inside(effect.path, rule.scope) for rule in rules):
        return f"you allowed a {kind} in this folder"
    return None


def _why_ask(effect: Effect, places: Places) -> str:
    if isinstance(effect, Run):
        return "it runs a command"
    if not inside(effect.path, places.root):
        return f"{effect.path} is outside the project"
    return f"it {'deletes' if isinstance(effect, Delete) else 'changes'} {relative(effect.path, places.root)}"


def _offer(effect: Effect, places: Places) -> tuple[Rule, ...]:
    if isinstance(effect, Run):
        return (Rule("run", effect.command),) if inside(effect.cwd, places.root) else ()
    folder = places.root if inside(effect.path, places.root) else os.path.dirname(effect.path)
    return (Rule(_kind(effect), effect.path if inside(places.user, folder) else folder),)


def _kind(effect: Read | Write | Delete) -> Literal["read", "write", "delete"]:
    return "read" if isinstance(effect, Read) else "write" if isinstance(effect, Write) else "delete"
