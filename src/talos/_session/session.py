"""One live session. Commands go in through `send`, and events come out of `journal.watch`."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from talos._agent import prompt as prompts
from talos._agent import test_command
from talos._agent.calls import Calls, close_open_calls
from talos._agent.finish import Finish
from talos._agent.history import History
from talos._agent.instructions import File, Instructions
from talos._agent.loop import Loop
from talos._agent.report import Report, report_of
from talos._agent.schema import AnswerSchema
from talos._agent.tracker import Tracker
from talos._base.errors import LimitError, TalosError, UsageError
from talos._gate.places import Places
from talos._home.crash import crash_line
from talos._machine.machine import Machine
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Mode
from talos._protocol.model import Model
from talos._protocol.state import last_run
from talos._session import slash
from talos._session.cards import Cards
from talos._session.records import Records
from talos._tools.base import Workspace
from talos._tools.builtin import builtin_tools
from talos._tools.running import Running
from talos._tools.shell import Shell
from talos._tools.toolbox import Toolbox


@dataclass(frozen=True)
class Setup:
    model: Model
    open_model: Callable[[str], Model]
    mode: Mode
    attended: bool  # Whether someone can answer cards.
    environment: Mapping[str, str]  # What commands get.
    disabled_tools: tuple[str, ...] = ()


class Session:
    def __init__(self, records: Records, setup: Setup) -> None:
        self.records, self.journal, self._setup = records, records.journal, setup
        self.machine = Machine(setup.environment)
        self._model = setup.model
        self._cards = Cards(self.journal)
        self._ask = self._cards.ask if setup.attended else None
        self._places = Places(records.root, records.home.path, os.path.expanduser("~"))
        self._instructions = Instructions(self._places, records.cwd)
        self._history = History(self.journal.events)
        self._workspace = Workspace(
            records.cwd, self.machine, self.journal, records.objects, records.blobs, self._searchable
        )
        self.running = Running(self._workspace)
        self._tools = Toolbox(builtin_tools(self._workspace, self.running, self._ask, setup.disabled_tools))
        self._run: asyncio.Task[None] | None = None
        self._work: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self.records.require_folder()
        await self.records.recover(self.machine.files)
        self._set_mode(self._setup.mode)
        self._set_model(self._model)

    def send(self, command: c.Command) -> None:
        """Raises TalosError if the command cannot be taken now."""
        match command:
            case c.Prompt():
                self._begin(command)
            case c.Steer() if self._work and not self._work.done():
                self.journal.record(e.Steered(command.text))
            case c.Steer():
                self._begin(c.Prompt(command.text))
            case c.Answer():
                self._cards.answer(command)
            case c.Interrupt() if self._work and not self._work.cancelling():
                self._work.cancel()
            case c.Switch():
                if command.model:
                    self.require_idle()
                    self._set_model(self._setup.open_model(command.model))
                if command.mode:
                    self._set_mode(command.mode)
            case c.Slash():
                self.journal.record(e.Notice(slash.perform(self, command.text)))

    def require_idle(self) -> None:
        if self._run and not self._run.done():
            raise UsageError("A run is under way. Wait for it, or interrupt it.")

    async def finished(self) -> Report:
        """Waits for the newest run to end."""
        if self._run:
            await asyncio.shield(self._run)
        return report_of(last_run(self.journal.events), self.records.id, self.records.root)

    async def close(self) -> None:
        self.send(c.Interrupt())
        if self._run:
            await asyncio.wait([self._run])
        await self.running.stop_all()
        self._model.close()
        self.journal.close()

    def _searchable(self, path: str) -> bool:
        return not self._places.closed(path) and not self._places.secret(path)

    def _set_mode(self, mode: Mode) -> None:
        if mode != self.journal.state.mode:
            self.journal.record(e.ModeChosen(mode))
            if self.journal.state.configured:
                self.journal.record(e.Noted(f"The mode has changed. {prompts.MODE_NOTES[mode]}"))

    def _set_model(self, model: Model) -> None:
        if model is not self._model:
            self._model.close()
        self._model = model
        if model.name != self.journal.state.model:
            self.journal.record(e.ModelChosen(model.name))

    def _begin(self, prompt: c.Prompt) -> None:
        self.require_idle()
        schema = AnswerSchema(prompt.schema) if prompt.schema is not None else None
        standing = self._instructions.standing()
        self._brief(standing)
        self.journal.record(e.RunStarted(prompt.text, prompt.check))
        tracker = Tracker(self.journal, self.machine.files, self.records.objects, prompt.check)
        finish = Finish(
            self.journal, tracker, prompt.check, Shell(self._workspace, self.running).check, schema, self._test_command
        )
        calls = Calls(self.journal, self._tools, self._places, self._instructions, tracker, self._ask)
        loop = Loop(self.journal, self._history, self.records.blobs, self._model, calls, finish, prompt.max_steps)

        async def work() -> None:
            self._instructions.refresh(self.journal, standing)
            if prompt.check:
                self.journal.record(e.Noted(f"When you stop, Talos runs `{prompt.check}`, which must pass."))
            if schema:
                self.journal.record(e.Noted(schema.request()))
            if self.journal.state.mode != "plan" and "shell" in self._workspace.enabled:
                asyncio.get_running_loop().call_soon(tracker.prime)
            await loop.run()

        self._work = asyncio.create_task(work())
        self._run = asyncio.create_task(self._conclude(self._work, tracker, finish, prompt.keep_jobs))

    def _brief(self, standing: list[File]) -> None:
        """Fixes the system prompt, the first time. Later, what has changed reaches the model as a note."""
        journal, names = self.journal, sorted(self._workspace.enabled)
        if journal.state.configured is None:
            rendered = [self._instructions.render(file) for file in standing]
            shell = os.path.basename(self.machine.processes.shell)
            system = prompts.system_prompt(
                names, self.records.cwd, self.records.root, shell, journal.state.mode, self._setup.attended, rendered
            )
            journal.record(e.Configured(system, self._tools.specs(), {file.path: file.hash for file in standing}))
        elif (before := last_run(journal.events)) and time.localtime(before[0].at)[:3] != time.localtime()[:3]:
            journal.record(e.Noted(f"Today is {prompts.today()}."))
        if names != (known := journal.state.tools):
            journal.record(e.ToolsChosen(names))
            if known is not None:
                journal.record(e.Noted(f"From now on, these tools work and no others: {', '.join(names)}."))

    def _test_command(self) -> str | None:
        if "shell" not in self._workspace.enabled:
            return None
        files, cwd, root = self.machine.files, self.records.cwd, self.records.root
        if (command := test_command.detect(files, cwd)) or cwd == root:
            return command
        return (command := test_command.detect(files, root)) and f"cd {os.path.relpath(root, cwd)} && {command}"

    async def _conclude(self, work: asyncio.Task[None], tracker: Tracker, finish: Finish, keep_jobs: bool) -> None:
        """However the work ends, the journal is left whole. An interrupt does not reach this part."""
        await asyncio.wait([work])
        ended = e.RunEnded("done", answer=finish.answer)
        if work.cancelled():
            ended.status, ended.error = "interrupted", "Interrupted."
        elif error := work.exception():
            ended.status = "limit" if isinstance(error, LimitError) else "error"
            ended.error = str(error) if isinstance(error, TalosError) else crash_line(self.records.home, error)
        close_open_calls(self.journal, "the user stopped the run" if work.cancelled() else "the run ended")
        if not keep_jobs:
            await self.running.stop_all()
        with contextlib.closing(tracker):
            net = await tracker.settle()
        tracker.tell(net)
        ended.net, ended.uncovered = net.changes, net.uncovered
        self.journal.record_fact(ended, durable=True)
        if self.journal.failure and ended.status == "done":
            ended.status, ended.error = "error", str(self.journal.failure)
