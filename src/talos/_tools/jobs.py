from typing import Annotated, Literal

from msgspec import Meta, Struct

from talos._base.threads import in_thread
from talos._base.words import shorten
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools import output
from talos._tools.base import Tool, Workspace
from talos._tools.running import Job, Running
from talos._tools.shell import DEFAULT_SECONDS, MAX_SECONDS, output_hint


class _Arguments(Struct):
    action: Literal["list", "output", "wait", "stop"] = "list"
    job: int | None = None
    offset: Annotated[int, Meta(ge=0, le=10**12, description="output: the byte to read from")] | None = None
    find: Annotated[str, Meta(description="output: only lines with this text")] = ""
    timeout: Annotated[float, Meta(ge=0, description="wait: seconds (120)")] = DEFAULT_SECONDS


class Jobs(Tool[_Arguments]):
    name = "jobs"
    summary = "list, wait for, read or stop commands"
    description = (
        "List this session's jobs, wait for one to end, stop it, or read its output (by default, what is new)."
    )
    arguments = _Arguments

    def __init__(self, workspace: Workspace, running: Running) -> None:
        super().__init__(workspace)
        self._running = running

    async def prepare(self, arguments: _Arguments) -> Proposal:
        action, number = arguments.action, arguments.job
        if action != "list" and number is None:
            raise ToolError(f"Say which job to {action}.\n{listing(self._running)}")

        async def run() -> Result:
            if action == "list" or number is None:
                return Result(listing(self._running))
            job = self._running.jobs.get(number)
            if action == "output" and (job is None or arguments.find or arguments.offset is not None):
                return Result(await in_thread(lambda: self._stored(number, arguments)))
            if job is None:
                raise ToolError(f"Job {number} is not running.\n{listing(self._running)}")
            if action == "wait":
                await self._running.wait(job, min(arguments.timeout, MAX_SECONDS))
            elif action == "stop":
                await self._running.stop(job)
            return self._news(job)

        verb = {"list": "List jobs", "output": "Read the output of", "wait": "Wait for", "stop": "Stop"}[action]
        return self.propose(verb if action == "list" else f"{verb} job {number}", (), run)

    def _news(self, job: Job) -> Result:
        text = job.output.view(self.workspace.page // 2, job.shown, output_hint(self.workspace, job.number))
        job.shown = job.output.total
        return Result(f"{text or '(No new output.)'}\n[Job {job.number}: {job.status}]")

    def _stored(self, number: int, arguments: _Arguments) -> str:
        try:
            with open(self.workspace.blobs.output_file(number), "rb") as file:
                if arguments.find:
                    return output.find(file, arguments.find, self.workspace.page // 2)
                return output.page(file, arguments.offset or 0, self.workspace.page)
        except FileNotFoundError:
            raise ToolError(f"No output of job {number} is stored, beyond what you were shown.") from None


def listing(running: Running) -> str:
    return (
        "\n".join(f"{job.number}\t{job.status}\t{shorten(job.command)}" for job in running.jobs.values()) or "No jobs."
    )
