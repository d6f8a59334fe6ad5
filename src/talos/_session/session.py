"""One live session. Commands go in through `send`, and events come out of `journal.watch`."""

import asyncio
import functools
import gc
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from talos._agent.instructions import File
from talos._agent.loose_ends import LooseEnds
from talos._agent.report import Report, report_of
from talos._base.errors import InterruptError, TalosError, UsageError
from talos._base.threads import in_thread
from talos._crew import briefing
from talos._crew.after_edit import AfterEdit
from talos._crew.agent import Agent, Commons, Place
from talos._crew.tools import workflows_are_off
from talos._crew.workflow.invitation import invitation, without_mention
from talos._gateways.chain import Chain
from talos._gateways.gateways import Gateways
from talos._home.memory import Memory
from talos._machine.machine import Machine
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Mode
from talos._protocol.link import Told
from talos._protocol.messages import Effort
from talos._protocol.model import Model
from talos._protocol.state import last_run, unwrapped
from talos._session import slash
from talos._session.activity import Activity
from talos._session.attachments import Attached, attach
from talos._session.cards import Cards
from talos._session.extensions import Extensions
from talos._session.records import Records, runs_a_script
from talos._session.runs import Run
from talos._tools.guards import Guards
from talos._tools.shell import Shell

if TYPE_CHECKING:
    from talos._crew.crew import Crew


@dataclass(frozen=True)
class Setup:
    gateways: Gateways
    model: Model  # Ready for use.
    mode: Mode
    effort: Effort
    attended: bool  # Whether someone can answer cards.
    environment: Mapping[str, str]  # What programs on this computer get.
    machine: Machine


class Session(Agent, Activity):
    def __init__(self, records: Records, setup: Setup) -> None:
        self.records, self.setup, journal, settings = records, setup, records.journal, setup.gateways.settings.values
        journal.mask.secrets = setup.gateways.secrets
        machine = setup.machine
        guards = Guards(setup.gateways, records.root, setup.environment, machine)
        self._cards = Cards(journal)
        ask = self._cards.ask if setup.attended else None
        self.extensions = Extensions(records, settings, guards.own_places, ask, self._extensions_changed)
        commons = Commons(
            setup.gateways, machine, records.blobs, self.extensions, AfterEdit(settings), lambda: self.crew
        )
        memory = None if records.private else Memory(records.home, records.root)
        Agent.__init__(self, commons, journal, Place(records.cwd, guards, records.objects), setup.model, ask, memory)
        Activity.__init__(self)

    @functools.cached_property
    def crew(self) -> "Crew":
        from talos._crew.crew import Crew

        return Crew(self)

    async def start(self) -> None:
        self.records.require_folder()
        self.guards.rules.current()  # A broken file is named before anything runs.
        unfinished = await self.records.recover(self.machine.files, self.setup.attended, goes_on=True)
        await self._switch(c.Switch(mode=self.setup.mode, effort=self.setup.effort))
        self.extensions.start()
        self.journal.follow(_collect_garbage)
        if unfinished:
            self.journal.follow(self._withdraw_cards)
            run = Run(self, self.instructions.standing(), unfinished, keep_jobs=True, new=False)
            self._occupy(run.work, run.whole)

    async def send(self, command: c.Command) -> Told:
        """Raises TalosError if the command cannot be taken now."""
        if isinstance(command, c.Prompt | c.Steer):
            self.journal.taint(command.foreign)
        match command:
            case c.Prompt():
                await self._begin(command)
            case c.Steer() if command.helper:
                await self._ask_prompt_hooks(command.text)
                self.crew.steer(command.helper, command.text)
            case c.Interrupt() if command.helper:
                self.crew.end(command.helper)
            case c.Steer() | c.Queue():
                await self._add_words(command)
            case c.Answer():
                if command.choice != "deny":  # The card stays, to be answered once the bridge is back.
                    await self._reach_machine()
                await self._cards.answer(command)
            case c.Interrupt() | c.Stop():
                self.interrupt()
            case c.Switch():
                await self._switch(command)
            case c.Shell():
                async with self._turn_to_start():
                    await self.interruptibly(self._reach_machine())
                await self.alone(lambda: self._users_command(command.command))
            case c.Slash():
                return await slash.perform(self, command.text)
        return Told()

    async def alone(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Does something other than a run, during which no run may start."""
        self.require_idle()
        interrupts = self.interrupts
        self._occupy(task := asyncio.create_task(work()), task)
        await asyncio.wait([task])
        if task.cancelled():
            raise InterruptError
        task.result()
        self.take_follow_up(interrupts)

    async def finished(self) -> Report:
        """Waits for the newest run to end."""
        if self._whole:
            await asyncio.shield(self._whole)
        return report_of(last_run(self.journal.events), self.records.id, self.records.root)

    async def close(self) -> None:
        while self.busy:
            self.interrupt()
            await asyncio.sleep(0.005)
        await self.put_away()
        await self.extensions.close()
        self.machine.close()
        self.guards.confining.close()
        self.records.close()

    def take_follow_up(self, interrupts: int) -> None:
        """It stays in the queue if there have been more interrupts than these."""

        async def begin(text: str) -> None:
            try:
                if self.interrupts == interrupts:
                    await self._begin(c.Prompt(text), queued=True)
            except TalosError as error:
                self.journal.record_fact(e.Notice(f"The follow-up could not start. {error}"))

        if self.journal.state.queue and not self._occupied:
            self._follow_up = asyncio.create_task(begin(self.journal.state.queue[0]))
            self._follow_up.add_done_callback(lambda _: self.on_rest())

    def _extensions_changed(self) -> None:
        briefing.tell_of_outside_tools(self)
        self.on_rest()

    def _withdraw_cards(self, event: e.Event | e.Delta) -> None:
        if isinstance(ended := unwrapped(event), e.CallEnded):
            asyncio.get_running_loop().call_soon(self._cards.withdraw, ended.call, ended.helper)

    async def _add_words(self, command: c.Steer | c.Queue) -> None:
        async with self._turn_to_start():
            steers = isinstance(command, c.Steer) and self._steerable()
        context = await self._ask_prompt_hooks(command.text) if steers else []
        if steers and self._steerable():
            self.journal.record(e.Steered(command.text))
            attached = await attach(without_mention(command.text), (), self.workspace, self.guards.places)
            self._record_extras(attached, context, command.text)
            if attached.pictures:
                self.journal.record(
                    e.Notice("During a run a picture is not attached. The model can still read its path.")
                )
        elif self._occupied:
            self.journal.record(e.Queued([*self.journal.state.queue, command.text]))
        else:
            await self._begin(c.Prompt(command.text))

    def _steerable(self) -> bool:
        at_work = self._work is not None and not self._work.done() and self.journal.state.running
        return at_work and not runs_a_script(self.journal)  # A script reads no words, so they wait for its end.

    def _record_extras(self, attached: Attached, context: list[str], typed: str) -> None:
        extras: list[e.Event] = [*map(e.Noted, (*attached.notes, *context)), *map(e.Notice, attached.warnings)]
        extras += invitation(typed, workflows_are_off(self))
        for event in extras + [e.Tainted(attached.foreign)] * bool(attached.foreign):
            self.journal.record_fact(event)

    async def _users_command(self, command: str) -> None:
        result = await Shell(self.workspace, self.running).check(command)
        self.journal.record(e.UserRan(command, result.text))
        self.journal.record(e.Noted(f"The user ran `{command}` themselves:\n{result.text}"))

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
        if switch.mode and switch.mode != state.mode:
            self.journal.record(e.ModeChosen(switch.mode))
            for journal in (self.journal, *(self.crew.journals() if state.helpers else ())):
                briefing.tell_of_mode(journal)
        if switch.mode and (caution := self.guards.caution(switch.mode)):
            self.journal.record(e.Notice(caution))

    async def _reach_machine(self) -> None:
        if not self.machine.files.local:
            await in_thread(self.machine.check)

    async def _prepare(self, prompt: c.Prompt, words: str) -> tuple[list[File], list[str], Attached]:
        await self._reach_machine()
        if prompt.budget is not None and not self.model.priced:
            raise UsageError(f"The price of {self.model.name} is unknown, so no budget can be kept. Set its price.")
        standing = self.instructions.standing()
        await self.extensions.before_run()
        context = await self._ask_prompt_hooks(prompt.text)
        briefing.brief(self, standing)
        attached = await attach(
            without_mention(words), prompt.pictures, self.workspace, self.guards.places, prompt.files
        )
        return standing, context, attached

    async def _ask_prompt_hooks(self, text: str) -> list[str]:
        """What they add for the model. A prompt that they block never reaches the journal."""
        said = await self.interruptibly(hooks.prompt(text)) if (hooks := self.extensions.hooks) else None
        return [f"From the user's hook:\n{said.context}"] if said and said.context else []

    def _enter(self, workflow: c.Workflow) -> int:
        if workflows_are_off(self):
            raise UsageError("Workflows are off, since tools.disabled has helper or workflow. Take that out.")
        numbers = (one.number for one in self.journal.events if isinstance(one, e.WorkflowStarted))
        number = workflow.number or max(numbers, default=0) + 1
        self.journal.record(e.WorkflowStarted(number, workflow.script, retry=workflow.retry), durable=True)
        return number

    async def _begin(self, prompt: c.Prompt, queued: bool = False) -> None:
        async with self._turn_to_start():
            self.require_idle()
            journal, words = self.journal, "" if prompt.workflow else prompt.text
            standing, context, attached = await self.interruptibly(self._prepare(prompt, words))
            self.require_idle()  # Something other than a run may have begun meanwhile.
            review = prompt.review or ("changes" if self.settings.review else "no")
            limits = (prompt.check, prompt.max_steps, prompt.budget, prompt.schema)
            started = e.RunStarted(prompt.text, *limits, attached.pictures, queued, prompt.max_tokens, review)
            started.workflow = self._enter(prompt.workflow) if prompt.workflow else 0
            journal.record(started)
            self._record_extras(attached, context, "" if prompt.piped else words)
            run = Run(self, standing, LooseEnds(journal).resumable(), prompt.keep_jobs, new=True)
            self._occupy(run.work, run.whole)


def _collect_garbage(event: e.Event | e.Delta) -> None:
    """Talos starts with the collector turned far down, so finished helpers would stay for thousands of steps."""
    if isinstance(event, e.Compacted):
        gc.collect()
