from typing import Annotated

from msgspec import Meta, Struct

from talos._protocol import events
from talos._protocol.tool import Proposal, Result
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
            self.workspace.journal.record(events.TodoSet(arguments.items))
            return Result(f"{sum(item.done for item in arguments.items)} of {len(arguments.items)} done.")

        return self.propose("Update the plan", (), run)
