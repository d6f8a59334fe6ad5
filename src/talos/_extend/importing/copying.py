"""Sets what was found against what Talos has, and copies the chosen."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence

from talos._base.errors import TalosError, describe
from talos._base.locks import locked
from talos._base.paths import inside
from talos._extend.importing.agents import Agents
from talos._extend.importing.item import AGENTS, KINDS, Item
from talos._extend.importing.survey import Survey
from talos._home.folder import Home


def look(home: Home, root: str, environment: Mapping[str, str]) -> Survey:
    """Writes nothing."""
    survey = Survey(home, root, environment)
    agents = Agents(survey)
    agents.find_servers()
    for item in survey.items:  # A rule for a server has to know whether that name means another one here.
        _assess(survey, item)
    agents.find_the_rest()
    names: Counter[str] = Counter()
    for item in survey.items:
        _assess(survey, item)
        names[item.id] += 1
        if names[item.id] > 1:
            item.name += f"~{names[item.id]}"
    order = list(AGENTS)
    survey.items.sort(key=lambda one: (bool(one.origin.project), order.index(one.origin.agent), KINDS.index(one.kind)))
    return survey


def copy(survey: Survey, chosen: Sequence[Item]) -> list[Item]:
    """Gives back those that it tried, with the deny rules that came along. Each says how it went."""
    tried = list(dict.fromkeys(one for item in chosen for one in (*(item.needs * (item.state == "new")), item)))
    if any(item.state == "new" for item in tried):
        survey.home.make()
        with locked(survey.home.file("import")):
            for item in tried:
                if item.state == "new":
                    _copy(survey, item)
    return tried


def _copy(survey: Survey, item: Item) -> None:
    _assess(survey, item)  # Another agent's item of this name may have come first.
    if item.state != "new" or not item.addition:
        return
    if missing := [need.label for need in item.needs if need.state not in ("copied", "present")]:
        item.state, item.reason = "failed", f"It needs {missing[0]}, which was not copied."
        return
    try:
        item.addition.add(survey.home)
        item.state = "copied"
    except (TalosError, OSError, UnicodeError) as error:
        item.state, item.reason = "failed", _cause(error)


def _assess(survey: Survey, item: Item) -> None:
    if not item.addition:
        return
    try:
        item.state = item.addition.standing(survey.home)
        target = item.addition.target(survey.home)
        real = os.path.realpath(target)
    except (TalosError, OSError) as error:
        item.state, item.reason = "failed", _cause(error)
        return
    is_theirs = any(inside(real, path) and not inside(survey.home.path, path) for path in survey.theirs)
    if item.state == "clash":
        item.reason = f"Another one of this name is in {survey.short(target)}. Remove it there to import this one."
    elif item.state == "new" and is_theirs:
        item.state = "left-out"
        item.reason = f"{survey.short(target)} leads to {survey.short(real)}, which is another agent's."


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "It holds a character that cannot be saved."
    return describe(error)
