"""What the model is told of its situation: the system prompt once, and notes for what changes after it."""

import os
import time
from typing import TYPE_CHECKING

from talos._agent import prompt as prompts
from talos._agent.instructions import File
from talos._protocol import events as e
from talos._protocol.state import last_run
from talos._store.journal import Journal

if TYPE_CHECKING:
    from talos._crew.agent import Agent

_SHARE_OF_THE_WINDOW = 0.15  # The most that outside tools may take, whatever their budget.


def brief(agent: "Agent", standing: list[File], opening: str = "") -> None:
    journal, names = agent.journal, sorted(agent.tools.names())
    if journal.state.configured is None:
        system = prompts.system_prompt(
            names,
            agent.place.cwd,
            agent.guards.places.root,
            f"{agent.machine.system}, {os.path.basename(agent.machine.processes.shell)}",
            journal.state.mode,
            agent.ask is not None,
            [agent.instructions.render(file) for file in standing],
            agent.memory.for_the_model() if agent.memory else "",
            opening,
        )
        budget = min(agent.settings.tools.token_budget, int(agent.window() * _SHARE_OF_THE_WINDOW))
        journal.record(e.Configured(system, agent.tools.specs(budget), {file.path: file.hash for file in standing}))
    elif (before := last_run(journal.events)) and time.localtime(before[0].at)[:3] != time.localtime()[:3]:
        journal.record(e.Noted(f"Today is {prompts.today()}.", "date"))
    if names != (known := journal.state.tools):
        journal.record(e.ToolsChosen(names))
        if known is not None:
            works = f"From now on, these built-in tools work and no others: {', '.join(names)}."
            journal.record(e.Noted(works, "tools"))
    tell_of_outside_tools(agent)


def tell_of_outside_tools(agent: "Agent") -> None:
    journal = agent.journal
    if configured := journal.state.configured:
        told = journal.state.standing.get("outside tools", "")
        text = journal.mask(agent.tools.unlisted(configured.tools)) or (told and "`more` has no outside tools now.")
        if text != told:
            journal.record_fact(e.Noted(text, "outside tools"))


def tell_of_mode(journal: Journal) -> None:
    if journal.state.configured:
        journal.record(e.Noted(f"The mode has changed. {prompts.MODE_NOTES[journal.state.mode]}", "mode"))
