"""Every start imports this, so the store is loaded only when it is called."""

from typing import Literal

from msgspec import Struct

from talos._base.errors import TalosError
from talos._base.words import shorten
from talos._protocol.effects import Use
from talos._protocol.state import chat_of
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool

_WHY = "a schedule runs later, when you may not be there"


class _Arguments(Struct):
    action: Literal["add", "list", "remove"] = "add"
    prompt: str = ""
    cron: str = ""
    at: str = ""
    mode: Literal["ask", "accept-edits", "auto", "plan"] = "ask"
    budget: float | None = None
    id: str = ""


class Schedule(Tool[_Arguments]):
    name = "schedule"
    summary = "run a prompt later or regularly"
    description = (
        "Add, list or remove (by `id`) a schedule. Its `prompt` runs in a new session in this folder, which knows "
        'nothing of this one. Give `cron` (five fields) or `at` ("2027-03-01 09:00", "09:00", "in 20m"), in the '
        "user's time zone. `budget` is dollars a run, 1 unless given. The user is always asked."
    )
    arguments = _Arguments
    needs_this_computer = True

    def works_here(self) -> bool:
        return not self.workspace.helper

    async def prepare(self, arguments: _Arguments) -> Proposal:
        from talos._store.schedule import USUAL_BUDGET, Wanted
        from talos._store.schedules import Schedules

        store, given = Schedules(self.workspace.gateways.home), arguments
        chat = chat_of(self.workspace.journal.events)
        wanted = Wanted(
            prompt=given.prompt, cron=given.cron, at=given.at, folder=self.workspace.cwd, mode=given.mode,
            budget=USUAL_BUDGET if given.budget is None else max(given.budget, 0), chat=chat * ("/" in chat),
            model=self.workspace.model(),
        )  # fmt: skip

        async def run() -> Result:
            try:
                if given.action == "list":
                    return Result("\n".join(map(str, store.rows())) or "There is no schedule.")
                if given.action == "add":
                    return Result(store.add(one))
                return Result(f"Removed: {shorten(store.remove(one.id))}")
            except TalosError as error:
                raise ToolError(str(error)) from None

        if given.action == "list":
            return self.propose("List the schedules", (), run)
        try:
            one = wanted.checked() if given.action == "add" else store.named(given.id)
        except TalosError as error:
            raise ToolError(str(error)) from None
        words = f"{given.action.title()} a schedule: {one.when}. {one.terms}"
        why = _WHY if given.action == "add" else f"it removes the schedule {shorten(given.id)}"
        return self.propose(words, (Use("schedule", detail=one.prompt, users_call=why, each_time=True),), run)
