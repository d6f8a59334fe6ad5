"""One live session. Commands go in through `send`, and events come out of `journal.watch`."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass
from typing import Any

from talos._agent import loop, test_command
from talos._agent.asking import Asking
from talos._agent.calls import Calls, close_open_calls
from talos._agent.finish import Finish
from talos._agent.history import History
from talos._agent.instructions import Instructions
from talos._agent.permission import Permission
from talos._agent.report import Report, report_of
from talos._agent.schema import AnswerSchema
from talos._agent.tracker import Tracker
from talos._base.errors import LimitError, TalosError, UsageError
from talos._gateways.chain import Chain
from talos._gateways.gateways import Gateways
from talos._home.crash import crash_line
from talos._machine.machine import Machine
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Mode
from talos._protocol.messages import Effort
from talos._protocol.model import Model
from talos._protocol.state import last_run
from talos._session import briefing, slash
from talos._session.cards import Cards
from talos._session.guards import Guards
from talos._session.records import Records
from talos._tools.base import Workspace
from talos._tools.builtin import builtin_tools
from talos._tools.running import Running
from talos._tools.shell import Shell
from talos._tools.toolbox import Toolbox


@dataclass(frozen=True)
class Setup:
    gateways: Gateways
    model: Model  # Ready for use.
    mode: Mode
    effort: Effort
    attended: bool  # Whether someone can answer cards.
    environment: Mapping[str, str]  # What commands get.
    disabled_tools: tuple[str, ...] = ()


class Session:
    def __init__(self, records: Records, setup: Setup) -> None:
        self.records, self.journal, self.setup = records, records.journal, setup
        self.machine = Machine(setup.environment)
        self.model = setup.model
        self.history = History(self.journal.events)
        self._cards = Cards(self.journal)
        self._ask = self._cards.ask if setup.attended else None
        self.guards = Guards(setup.gateways, records.root, setup.environment, self.machine)
        self.journal.mask.secrets = setup.gateways.secrets
        self._instructions = Instructions(self.guards.places, records.cwd)
        self._workspace = Workspace(
            records.cwd,
            self.machine,
            self.journal,
            records.objects,
            records.blobs,
            self.guards.searchable,
            self.window,
            self.guards.confining,
        )
        self.running = Running(self._workspace)
        self.tools = Toolbox(builtin_tools(self._workspace, self.running, self._ask, setup.disabled_tools))
        self._work: asyncio.Task[None] | None = None  # What an interrupt cancels.
        self._run: asyncio.Task[None] | None = None  # That, and what must follow it.

    async def start(self) -> None:
        self.records.require_folder()
        self.guards.rules.current()  # A broken file is named before anything runs.
        await self.records.recover(self.machine.files)
        await self._switch(c.Switch(mode=self.setup.mode, effort=self.setup.effort))

    async def send(self, command: c.Command) -> str:
        """Returns a slash command's answer. Raises TalosError if the command cannot be taken now."""
        match command:
            case c.Prompt():
                self._begin(command)
            case c.Steer() if self.journal.state.running and self._work and not self._work.done():
                self.journal.record(e.Steered(command.text))
            case c.Steer():
                self._begin(c.Prompt(command.text))
            case c.Answer():
                self._cards.answer(command)
            case c.Interrupt():
                self.interrupt()
            case c.Switch():
                await self._switch(command)
            case c.Slash():
                return await slash.perform(self, command.text)
        return ""

    def interrupt(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()

    def require_idle(self) -> None:
        if self._run and not self._run.done():
            raise UsageError("A run is under way. Wait for it, or interrupt it.")

    async def alone(self, work: Coroutine[Any, Any, None]) -> None:
        """Does something other than a run, during which no run may start."""
        self._run = self._work = task = asyncio.create_task(work)
        await asyncio.wait([task])
        if task.cancelled():
            raise TalosError("Interrupted")
        task.result()

    async def finished(self) -> Report:
        """Waits for the newest run to end."""
        if self._run:
            await asyncio.shield(self._run)
        return report_of(last_run(self.journal.events), self.records.id, self.records.root)

    async def close(self) -> None:
        self.interrupt()
        if self._run:
            await asyncio.wait([self._run])
        await self.running.stop_all()
        self.guards.confining.close()
        self.model.close()
        self.records.close()

    def asking(self, budget: float | None = None) -> Asking:
        return Asking(self.journal, self.history, self.records.blobs, self.model, budget)

    def window(self) -> int:
        return self.asking().window

    async def _switch(self, switch: c.Switch) -> None:
        state = self.journal.state
        if switch.model:
            model = Chain(self.setup.gateways, switch.model)
            await model.ready()
            self.require_idle()
            self.model.close()
            self.model = model
        if self.model.name != state.model:
            self.journal.record(e.ModelChosen(self.model.name))
        if switch.effort and switch.effort != (state.effort or "default"):
            self.journal.record(e.EffortChosen(switch.effort))
        if switch.mode:
            briefing.set_mode(self.journal, switch.mode)
            if caution := self.guards.caution(switch.mode):
                self.journal.record(e.Notice(caution))

    def _begin(self, prompt: c.Prompt) -> None:
        self.require_idle()
        if prompt.budget is not None and not self.model.priced:
            raise UsageError(
                f"The price of {self.model.name} is unknown, so no budget can be kept. Set its gateway's price."
            )
        journal, standing = self.journal, self._instructions.standing()
        schema = AnswerSchema(prompt.schema) if prompt.schema is not None else None
        shell = os.path.basename(self.machine.processes.shell)
        briefing.brief(self.records, self.tools, self._instructions, standing, shell, self.setup.attended)
        journal.record(e.RunStarted(prompt.text, prompt.check))
        tracker = Tracker(journal, self.machine.files, self.records.objects, prompt.check)
        finish = Finish(
            journal, tracker, prompt.check, Shell(self._workspace, self.running).check, schema, self._test_command
        )
        asking = self.asking(prompt.budget)
        situation = functools.partial(self.guards.situation, journal.state, tracker.covers)
        permission = Permission(journal, situation, self.guards.rules, asking, self._ask)
        calls = Calls(journal, self.tools, permission, self._instructions, tracker)

        async def work() -> None:
            self._instructions.refresh(journal, standing)
            finish.announce()
            if journal.state.mode != "plan" and "shell" in self._workspace.enabled:
                asyncio.get_running_loop().call_soon(tracker.prime)
            await loop.run(asking, calls, finish, prompt.max_steps)

        self._work = asyncio.create_task(work())
        self._run = asyncio.create_task(self._conclude(self._work, tracker, finish, prompt.keep_jobs))

    def _test_command(self) -> str | None:
        enabled = "shell" in self._workspace.enabled
        return test_command.detect(self.machine.files, self.records.cwd, self.records.root) if enabled else None

    async def _conclude(self, work: asyncio.Task[None], tracker: Tracker, finish: Finish, keep_jobs: bool) -> None:
        """However the work ends, the journal is left whole. An interrupt does not reach this part."""
        await asyncio.wait([work])
        ended = e.RunEnded("done", answer=finish.answer)
        if work.cancelled():
            ended.status, ended.error = "interrupted", "Interrupted."
        elif error := work.exception():
            ended.status = "limit" if isinstance(error, LimitError) else "error"
            ended.error = (
                str(error) if isinstance(error, TalosError) else crash_line(self.records.home, error, self.journal.mask)
            )
        close_open_calls(self.journal, "the user stopped the run" if work.cancelled() else "the run ended")
        if not keep_jobs:
            await self.running.stop_all()
        with contextlib.closing(tracker):
            net = await tracker.settle()
        tracker.tell(net)
        ended.net, ended.uncovered = net.changes, net.uncovered
        self.journal.record_fact(ended, durable=True)
        if self.journal.failure and isinstance(shown := self.journal.events[-1], e.RunEnded) and shown.status == "done":
            shown.status, shown.error = "error", str(self.journal.failure)
