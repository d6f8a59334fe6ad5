"""The one gate for every call. Its order is fixed: never allowed, always asks, already allowed, ask."""

import os
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from talos._base.paths import inside
from talos._gate.places import Places
from talos._protocol.effects import Confinement, Delete, Effect, Mode, Pay, Read, Rule, Run, Use, Write, names_service

Verdict = Literal["allow", "judge", "ask", "deny"]
_STRICTNESS: tuple[Verdict, ...] = ("allow", "judge", "ask", "deny")
PLAN = "Plan mode changes nothing"


class Situation(NamedTuple):
    mode: Mode
    rules: Sequence[Rule]
    places: Places
    tainted: str = ""  # Whose words the session has read.
    can_confine: bool = False
    confine_unasked: bool = False  # In Accept edits: the sandbox is a strong one, and undo covers the project.
    granted: Collection[str] = ()


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    always: tuple[Rule, ...] = ()  # Rules that would allow it from now on.
    confinement: Confinement | None = None  # How its command runs. None is with all the user's rights.
    reads_only: bool = False
    taints: str = ""


def decide(effects: Sequence[Effect], situation: Situation) -> Decision:
    return strictest([_decide(effect, situation) for effect in effects])


def strictest(decisions: Sequence[Decision]) -> Decision:
    if not decisions:
        return Decision("allow", "it touches nothing outside the session", reads_only=True)
    worst = max(decisions, key=lambda one: (_STRICTNESS.index(one.verdict), not one.always))
    open_ones = [one for one in decisions if one.verdict != "allow"]
    always = (
        tuple(dict.fromkeys(rule for one in open_ones for rule in one.always))
        if all(one.always for one in open_ones)
        else ()
    )
    return worst._replace(always=always, reads_only=all(one.reads_only for one in decisions))


def _decide(effect: Effect, situation: Situation) -> Decision:
    if isinstance(effect, Run):
        from talos._gate.running import decide_command

        return decide_command(effect, situation)
    if isinstance(effect, Use):
        return _decide_use(effect, situation)
    if isinstance(effect, Pay):
        return _decide_payment(effect, situation)
    return decide_file(effect, situation)._replace(reads_only=isinstance(effect, Read))


def decide_file(effect: Read | Write | Delete, situation: Situation) -> Decision:
    mode, places = situation.mode, situation.places
    kind: Literal["read", "write", "delete"] = (
        "read" if isinstance(effect, Read) else "write" if isinstance(effect, Write) else "delete"
    )
    name, in_project = places.shown(effect.path), inside(effect.path, places.root)
    rules = [rule for rule in situation.rules if rule.kind == kind and inside(effect.path, rule.scope)]
    if why := places.closed(effect.path, reading=kind == "read") or (kind == "delete" and places.vital(effect.path)):
        return Decision("deny", f"{name} is closed in every mode: {why}")
    if denial := next((rule for rule in rules if rule.verdict == "deny"), None):
        return Decision("deny", f"your rule denies {denial}")
    if mode == "plan" and kind != "read":
        return Decision("deny", PLAN)
    if mode == "bypass":
        return Decision("allow", "Bypass mode allows it")
    if reason := always_asks(effect, places):
        return Decision("ask", reason)
    if in_project and kind == "read":
        return Decision("allow", "it only reads in the project")
    if kind == "read" and places.is_lent(effect.path):
        return Decision("allow", "it only reads a skill's own files")
    if in_project and mode in ("accept-edits", "auto"):
        return Decision("allow", "this mode allows changes in the project")
    if rules:
        return Decision("allow", f"you allowed {rules[0]}")
    folder = (
        places.root
        if in_project
        else effect.path
        if os.path.isdir(effect.path) and kind == "read"
        else os.path.dirname(effect.path)
    )
    offer = (
        (Rule(kind, effect.path if inside(places.user, folder) else folder),)
        if not inside(places.user, effect.path)
        else ()
    )
    reason = (
        f"it {'deletes' if kind == 'delete' else 'changes'} {name}" if in_project else f"{name} is outside the project"
    )
    return Decision("judge" if mode == "auto" and kind == "read" else "ask", reason, offer)


def always_asks(effect: Read | Write | Delete, places: Places) -> str | None:
    name = places.shown(effect.path)
    if places.secret(effect.path):
        return f"{name} may hold secrets"
    if not isinstance(effect, Read) and places.runs_later(effect.path):
        return f"{name} decides what git or a shell runs later"
    if isinstance(effect, Write) and effect.linked:
        return f"{name} has other hard links, which would change with it"
    if isinstance(effect, Delete) and inside(places.root, effect.path):
        return "it deletes the whole project"
    return None


def _decide_use(effect: Use, situation: Situation) -> Decision:
    rules = [rule for rule in situation.rules if rule.kind == "use" and names_service(rule.scope, effect.service)]
    if any(rule.verdict == "deny" for rule in rules):
        return Decision("deny", f"your rule denies {effect.service}")
    if situation.places.carries_key(f"{effect.service}\n{effect.detail}"):
        return Decision("deny", "that is never allowed: it carries a key")
    if effect.changes and situation.mode == "plan":
        return Decision("deny", PLAN)
    if effect.each_time:
        return Decision("ask", effect.users_call)
    if effect.changes and situation.tainted and not effect.standing:
        return Decision("ask", f"it changes something outside, after the session read {situation.tainted}")
    if situation.mode == "bypass" or rules or (effect.standing and effect.service in situation.granted):
        return Decision(
            "allow", "Bypass mode allows it" if situation.mode == "bypass" else f"you allowed {effect.service}"
        )
    reason = f"it uses {effect.service}" + f", and {effect.users_call}" * bool(effect.users_call)
    judged = situation.mode == "auto" and not effect.users_call
    return Decision("judge" if judged else "ask", reason, (Rule("use", effect.service),))


def _decide_payment(effect: Pay, situation: Situation) -> Decision:
    if situation.mode == "plan":
        return Decision("deny", "Plan mode pays for nothing")
    return Decision("ask", effect.asks) if effect.asks else Decision("allow", "the wallet's policy allows it")
