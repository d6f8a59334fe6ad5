"""The session's commands, from their start in the journal to their end."""

import asyncio
import contextlib
from dataclasses import dataclass

from talos._base.errors import Disconnected, TalosError
from talos._base.words import shorten
from talos._machine.processes import Process
from talos._protocol.effects import Confinement
from talos._protocol.events import CommandEnded, CommandStarted, JobEnded, Noted
from talos._protocol.tool import ONLY_READS, ToolError
from talos._tools.base import Workspace
from talos._tools.output import Output

MAX_JOBS = 32
_BEAT_SECONDS = 0.05
_LINGER_SECONDS = 0.1


@dataclass
class Job:
    number: int
    command: str
    process: Process
    output: Output
    shell_ended: asyncio.Event
    confined: bool
    exit: int | None = None
    stopped: bool = False
    watched: bool = True  # Someone is waiting for it, and will tell the model how it ended.
    shown: int = 0  # How much of its output the model has had.
    task: asyncio.Task[None] | None = None
    lost: Disconnected | None = None  # Its end was never seen.

    @property
    def live(self) -> bool:
        return self.task is not None and not self.task.done()

    @property
    def status(self) -> str:
        if self.stopped:
            return "stopped"
        if self.exit is None:
            return "running"
        return f"exit {self.exit}" + (", with processes still running" if self.live else "")


class Running:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._journal = workspace, workspace.journal
        self.jobs: dict[int, Job] = {}
        self._beating: asyncio.TimerHandle | None = None

    def start(self, command: str, cwd: str, confinement: Confinement | None = None) -> Job:
        if sum(job.live for job in self.jobs.values()) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running, which is the limit. Stop one first.")
        number = self._journal.state.last_job + 1
        self._journal.record(CommandStarted(number, command, cwd), durable=command != ONLY_READS.get())
        output = Output(self._workspace.blobs.output_file(number), self._journal.mask)
        try:
            process = self._workspace.confining.start(command, cwd, output.add, confinement)
        except (OSError, TalosError):
            self._journal.record_fact(CommandEnded(number, 126))
            raise
        job = self.jobs[number] = Job(number, command, process, output, asyncio.Event(), confinement is not None)
        job.task = asyncio.create_task(self._follow(job))
        self._beating = self._beating or asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat)
        return job

    async def wait(self, job: Job, seconds: float | None) -> None:
        job.watched = True
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await job.shell_ended.wait()
        finally:
            job.watched = False
        if job.lost:
            raise job.lost

    def release(self, job: Job) -> None:
        """Forgets a command that ended in the foreground. Its long output stays on disk."""
        if not job.live:
            job.output.close()
            del self.jobs[job.number]

    async def stop(self, job: Job) -> None:
        if job.task and job.live:
            job.stopped = True
            await job.process.stop()
            await asyncio.shield(job.task)

    async def stop_all(self) -> None:
        await asyncio.gather(*map(self.stop, list(self.jobs.values())))
        for job in self.jobs.values():
            job.output.close()

    async def _follow(self, job: Job) -> None:
        try:
            status = await job.process.wait()
        except Disconnected as error:
            job.stopped, job.lost, status = True, error, 0
        job.exit = None if job.stopped else status
        lingers = not job.stopped and job.process.lingers()
        self._journal.record_fact(CommandEnded(job.number, job.exit, job.output.last_lines(), lingers))
        self._guard(job)
        job.shell_ended.set()
        if not job.watched and not job.stopped:
            self._journal.record_fact(Noted(f"Job {job.number} ({shorten(job.command, 60)}) ended with exit {status}."))
        if lingers:
            while not job.stopped and job.process.lingers():
                await asyncio.sleep(_LINGER_SECONDS)
            self._journal.record_fact(JobEnded(job.number))
            self._guard(job)
        self._workspace.machine.processes.forget(job.process)

    def _guard(self, job: Job) -> None:
        if job.confined:
            self._workspace.guard_sandbox()

    def _beat(self) -> None:
        self._journal.beat()
        live = any(job.live for job in self.jobs.values())
        self._beating = asyncio.get_running_loop().call_later(_BEAT_SECONDS, self._beat) if live else None
