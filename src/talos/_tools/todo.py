from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from talos._protocol import events
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool

MAX_ITEMS = 100


class _Arguments(Struct):
    items: Annotated[list[events.Todo], Meta(max_length=MAX_ITEMS)]


class Todo(Tool[_Arguments]):
    name = "todo"
    description = "Set your plan, which the user sees. Give the whole list each time."
    arguments = _Arguments

    async def prepare(self, arguments: _Arguments) -> Proposal:
        async def run() -> Result:
            journal = self.workspace.journal
            if not self.workspace.helper:
                journal.record(events.TodoSet(arguments.items))
                return Result(f"{sum(item.done for item in arguments.items)} of {len(arguments.items)} done.")
            # A helper adds and ticks off, and cannot wipe out what the others have put there.
            both = (*journal.state.todo, *arguments.items)
            items = list({item.text: item for item in (*both, *(one for one in both if one.done))}.values())
            if len(items) > MAX_ITEMS:
                raise ToolError(f"The shared plan would have more than {MAX_ITEMS} items. Go on without adding any.")
            if items != journal.state.todo:
                journal.record(events.TodoSet(items))
            return Result(f"The shared plan is now:\n{listed(items) or '(empty)'}")

        return self.propose("Update the plan", (), run)


def listed(items: Sequence[events.Todo]) -> str:
    return "\n".join(map(str, items))
