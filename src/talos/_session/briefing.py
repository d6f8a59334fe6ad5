"""What the model is told of its situation: the system prompt once, and notes for what changes after it."""

import time

from talos._agent import prompt as prompts
from talos._agent.instructions import File, Instructions
from talos._home.memory import Memory
from talos._protocol import events as e
from talos._protocol.effects import Mode
from talos._protocol.state import last_run
from talos._session.records import Records
from talos._store.journal import Journal
from talos._tools.toolbox import Toolbox


def brief(
    records: Records,
    tools: Toolbox,
    instructions: Instructions,
    standing: list[File],
    shell: str,
    attended: bool,
    memory: Memory | None,
) -> None:
    journal, names = records.journal, sorted(tools.names())
    if journal.state.configured is None:
        rendered = [instructions.render(file) for file in standing]
        system = prompts.system_prompt(
            names,
            records.cwd,
            records.root,
            shell,
            journal.state.mode,
            attended,
            rendered,
            memory.for_the_model() if memory else "",
        )
        journal.record(e.Configured(system, tools.specs(), {file.path: file.hash for file in standing}))
    elif (before := last_run(journal.events)) and time.localtime(before[0].at)[:3] != time.localtime()[:3]:
        journal.record(e.Noted(f"Today is {prompts.today()}.", "date"))
    if names != (known := journal.state.tools):
        journal.record(e.ToolsChosen(names))
        if known is not None:
            journal.record(e.Noted(f"From now on, these tools work and no others: {', '.join(names)}.", "tools"))


def set_mode(journal: Journal, mode: Mode) -> None:
    if mode != journal.state.mode:
        journal.record(e.ModeChosen(mode))
        if journal.state.configured:
            journal.record(e.Noted(f"The mode has changed. {prompts.MODE_NOTES[mode]}", "mode"))
