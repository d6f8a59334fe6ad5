"""The gate's order, for a command. Every part of it is judged, and the strictest answer wins."""

import os

from talos._base.paths import inside
from talos._gate.gate import PLAN, Decision, Situation, always_asks, decide_file, strictest
from talos._gate.places import Places
from talos._gate.shell import android, git, offer
from talos._gate.shell.findings import Findings, examine
from talos._gate.shell.steps import Step
from talos._protocol.effects import Confinement, Read, Rule, Run


def decide_command(effect: Run, situation: Situation) -> Decision:
    found = examine(effect.command, effect.cwd, situation.places)
    found.files.append(Read(effect.cwd))
    decision = _in_order(effect, found, situation)
    return decision._replace(reads_only=found.reads_only, taints="a download" if found.downloads else "")


def _in_order(effect: Run, found: Findings, situation: Situation) -> Decision:
    mode, places = situation.mode, situation.places
    files = [decide_file(one, situation) for one in dict.fromkeys(found.files)]
    rules = [rule for rule in situation.rules if rule.kind == "run"]
    denials = [rule for rule in rules if rule.verdict == "deny"]
    if found.never:
        return Decision("deny", f"that is never allowed: {found.never[0]}")
    if (worst := strictest(files)).verdict == "deny":
        return worst
    if denial := next(
        (rule for rule in denials for step in found.steps if step.words and offer.covers(rule, step)), None
    ):
        return Decision("deny", f"your rule denies {denial}")
    if mode == "plan" and (found.acting or found.doubts or found.beyond_rules):
        return Decision("deny", f"{PLAN}, and this command may")
    if places.on_phone and (reach := android.why_it_asks(found.steps, found.doubts)):
        return Decision("ask", reach)
    if mode == "bypass":
        if found.unfinished:
            return Decision("ask", f"it cannot be checked for what is never allowed: {found.doubts[0]}")
        if any(offer.may_hide(rule, step) for rule in denials for step in found.steps):
            return Decision("ask", "your deny rules cannot be checked: its words are only known at run time")
        if denials and found.doubts:
            return Decision("ask", f"your deny rules cannot be checked: {found.doubts[0]}")
        return Decision("allow", "Bypass mode allows it")
    # What always asks would mostly fail in the sandbox, so a yes runs it outside.
    if reason := next(filter(None, (*found.always_asks, *(always_asks(one, places) for one in found.files))), None):
        return Decision("ask", reason)
    confinement = _confinement(found, rules, situation)
    if found.doubts:
        return Decision("ask", f"it cannot be understood: {found.doubts[0]}", confinement=confinement)
    parts = [*files, *(Decision("ask", reason) for reason in found.beyond_rules)]
    for step in found.acting:
        allowing = next((rule for rule in rules if rule.verdict == "allow" and offer.covers(rule, step)), None)
        if allowing and _works_in(step, places) and not any(offer.may_hide(rule, step) for rule in denials):
            parts.append(Decision("allow", f"you allowed {allowing}"))
        else:
            offered = offer.rule_for(step) if not allowing and _works_in(step, places) else None
            parts.append(Decision("ask", f"it runs {step.program}", (offered,) if offered else ()))
    decision = strictest(parts[::-1])._replace(confinement=confinement)
    if decision.verdict == "allow":
        return decision._replace(reason="it only reads") if found.reads_only else decision
    if confinement is not None and mode == "auto":
        return decision._replace(verdict="judge")
    if confinement is not None and situation.confine_unasked and all(one.verdict == "allow" for one in files):
        return decision._replace(
            verdict="allow", reason="it runs in the sandbox, and undo covers the project", always=()
        )
    return decision._replace(verdict="ask")


def _works_in(step: Step, places: Places) -> bool:
    """A rule is for this project, so it does not follow `cd` or `git -C` out of it."""
    folder = git.call_of(step).folder if step.program == "git" else step.folder
    real = places.on_phone or os.path.realpath
    return folder is not None and "\0" not in folder and inside(real(folder), places.root)


def _confinement(found: Findings, rules: list[Rule], situation: Situation) -> Confinement | None:
    """A command gets what the rules grant to every one of its acting steps, and no more."""
    if not situation.can_confine or not (
        situation.mode == "auto" or (situation.mode == "accept-edits" and situation.confine_unasked)
    ):
        return None
    if not found.acting or found.doubts or found.beyond_rules:
        return Confinement()
    each = [
        {(rule.verdict, rule.folder) for rule in rules if rule.verdict != "deny" and offer.covers(rule, step)}
        for step in found.acting
    ]
    granted = set.intersection(*each)
    if ("unconfined", "") in granted:
        return None
    return Confinement(
        ("network", "") in granted, tuple(sorted(folder for verdict, folder in granted if verdict == "folder"))
    )


def grants(effect: Run, situation: Situation, wanted: Confinement | None) -> tuple[Rule, ...]:
    """The rules that would give this command that much from now on, or none if it is too unclear for a rule."""
    found = examine(effect.command, effect.cwd, situation.places)
    bases = [rule for step in found.acting if (rule := offer.rule_for(step))]
    if found.doubts or found.beyond_rules or len(bases) < len(found.acting):
        return ()
    rules: list[Rule] = []
    for base in bases:
        if wanted is None:
            rules.append(Rule("run", base.scope, "unconfined", exact=base.exact))
        else:
            rules += [Rule("run", base.scope, "network", exact=base.exact)] * wanted.network
            rules += [Rule("run", base.scope, "folder", folder, base.exact) for folder in wanted.folders]
    return tuple(dict.fromkeys(rules))
