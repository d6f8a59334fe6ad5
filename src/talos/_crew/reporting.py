"""What a parent is told of a helper: its answer, and beside that what the journal shows it did."""

import os
from collections.abc import Sequence

from talos._agent.history import NOTE
from talos._base.paths import relative
from talos._base.words import shorten, some
from talos._crew import worktrees
from talos._crew.agent import Agent
from talos._crew.helper import Outcome
from talos._protocol import events as e
from talos._protocol.tool import Result
from talos._tools.diffing import diffs
from talos._tools.rest import first_page
from talos._tools.todo import listed

_COMMANDS = 8
_ENDINGS = {"done": "", "error": "It failed: ", "limit": "", "interrupted": "The user ended it. "}


def as_result(outcome: Outcome, parent: Agent) -> Result:
    started, ended = outcome.started, outcome.ended
    run = [event for event in outcome.journal.events if started.seq < event.seq < ended.seq]
    answer = ended.answer if ended.status == "done" else _ENDINGS[ended.status] + (ended.error or "")
    record = "\n".join(
        [f"{NOTE}That was helper {started.number}.", *_record(run, started.worktree or parent.place.cwd)]
    )
    if any(isinstance(event, e.TodoSet) for event in run):
        record += f"\nThe plan is now:\n{listed(parent.journal.state.todo)}"
    parts = [first_page(parent.workspace, answer), record, *_worktree(outcome, parent)]
    return Result("\n\n".join(parts), failed=ended.status != "done")


def diff_for_a_model(agent: Agent, changes: Sequence[e.Change], root: str) -> str:
    """A command may change a file that the model may not read. `root` is the agent's, or a worktree made from it."""
    names = {one.path: relative(one.path, root) for one in changes}
    here, guards = agent.guards.places.root, agent.guards
    closed = {path for path, name in names.items() if not guards.searchable(os.path.join(here, name))}
    shown = diffs([one for one in changes if one.path not in closed], agent.place.objects, root)
    return "\n".join(filter(None, [shown, *(f"--- {names[path]}\n(changed; not shown)" for path in sorted(closed))]))


def _record(run: list[e.Event], root: str) -> list[str]:
    exits = {one.job: one.exit for one in run if isinstance(one, e.CommandEnded)}
    commands = [one for one in run if isinstance(one, e.CommandStarted)][-_COMMANDS:]
    changed = {change.path for one in run if isinstance(one, e.FilesChanging) for change in one.changes.files}
    lines = [f"It edited: {some(sorted(relative(path, root) for path in changed), 20)}"] * bool(changed)
    for one in commands:
        lines.append(
            f"It ran `{shorten(one.command)}`: {'stopped' if exits.get(one.job) is None else f'exit {exits[one.job]}'}"
        )
    lines += dict.fromkeys(f"Refused: {one.words}" for one in run if isinstance(one, e.CallEnded) and one.reason)
    lines += [f"The user told it: {one.text}" for one in run if isinstance(one, e.Steered)]
    return lines or ["It edited nothing and ran no command."]


def _worktree(outcome: Outcome, parent: Agent) -> list[str]:
    number, root = outcome.started.number, outcome.started.worktree
    if not root or not parent.journal.state.helpers[number].unapplied:
        return []
    changes = worktrees.changes_in(worktrees.since_made(outcome.journal.events, number))
    left_out = some([relative(path, root) for path in outcome.ended.uncovered])
    how = f'These changes are not in your files yet. Take them: more(tool="apply", arguments={{"helper": {number}}}).'
    diff = first_page(parent.workspace, diff_for_a_model(parent, changes, root))
    return [f"{how}\n{diff}"] * bool(changes) + [f"Changed in {root}, but not in the diff: {left_out}"] * bool(left_out)
