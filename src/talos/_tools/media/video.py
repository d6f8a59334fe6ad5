"""POST /videos starts a job. Talos asks after it until it ends, then downloads what it made."""

import asyncio
import os
import re

from talos._base.errors import TalosError
from talos._base.jsonl import dig
from talos._base.words import shorten
from talos._gateways.once import Answer, amount
from talos._protocol.effects import Use
from talos._protocol.events import Noted, Notice, Spent
from talos._protocol.model import ModelError
from talos._protocol.state import unwrapped
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.media.maker import Maker, charge, guarded, is_text, within
from talos._tools.media.saving import NewFile
from talos._tools.paying import Bill

MOST_BYTES = 150_000_000
_LONGEST_SECONDS = 60
_LONGEST_PROMPT = 32_000
_WAIT_SECONDS = 1200
_JOB = re.compile(r"\w[\w.:=-]{0,499}", re.ASCII)  # It becomes a part of an address.
FAILED = ("failed", "cancelled", "canceled", "expired")


def propose(maker: Maker, prompt: str, path: str, seconds: int, size: str | None) -> Proposal:
    prompt, file = within(prompt, "prompt", _LONGEST_PROMPT), NewFile(maker.workspace, path, ("mp4",))
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise ToolError(f"`seconds` must be from 1 to {_LONGEST_SECONDS}.")
    if size and not re.fullmatch("[0-9]{2,4}x[0-9]{2,4}", size):
        raise ToolError("`size` must read like 1280x720.")
    bill = maker.bill("video", seconds)
    fields = {"model": maker.model, "prompt": prompt, "seconds": str(seconds)} | ({"size": size} if size else {})

    async def run() -> Result:
        answer = await maker.buy(bill, "/videos", *as_form(fields))
        name = answer.json().get("id")
        if not isinstance(name, str) or not _JOB.fullmatch(name):
            bill.paid(charge(answer))
            raise ToolError(f"{maker.name} named no job, and may have charged. Check the model under [media.video].")
        job = _Job(maker, name, bill, file)
        job.announce()
        return await job.collect(answer)

    return maker.propose(f'{seconds} s of video of "{shorten(prompt, 300)}"', prompt, file, bill, run)


def propose_collecting(maker: Maker, name: str, path: str) -> Proposal:
    if not _JOB.fullmatch(name):
        raise ToolError(f"{shorten(name)} is not the name of a job. Give it as it was told, or leave `job` out.")
    file = NewFile(maker.workspace, path, ("mp4",))
    job = _Job(maker, name, maker.bill("video", 1)._replace(estimate=None), file)
    use = Use(f"finished videos from {maker.name}", changes=False, detail=name)
    words = f"Collect the video job {name} from {maker.name} as {file.name} (paid already)"
    return Proposal("video", words, (use, file.effect), guarded(file, job.collect))


class _Job:
    def __init__(self, maker: Maker, name: str, bill: Bill, file: NewFile) -> None:
        self._maker, self._name, self._file, self._journal = maker, name, file, maker.workspace.journal
        self._topic = f"video {name}"
        self._bill = bill._replace(purpose=self._topic)
        self._reported: float | None = None
        self._failed = False
        self._way_back = f'To collect it without paying again, call `video` with job="{name}" and a path.'

    def announce(self) -> None:
        """In the journal at once, so that the job's name outlasts a crash and a compaction."""
        note = f"The video for {self._file.name} is the job {self._name}. It can be collected if it was not saved."
        self._journal.record_fact(Noted(f"{note} {self._way_back}", self._topic), durable=True)
        self._journal.record_fact(Notice(f"Waiting for the video job {self._name} at {self._maker.gateway.name}."))

    async def collect(self, begun: Answer | None = None) -> Result:
        try:
            await self._wait(begun)
            answer = await self._get("/content", MOST_BYTES)
            if is_text(answer):
                raise ToolError("The gateway sent no video.")
            return self._file.save(answer.data)
        except asyncio.CancelledError:
            self._leave()
            raise
        except (TalosError, ToolError, ValueError) as error:
            if self._failed:
                raise
            if isinstance(error, ModelError) and error.status == 404 and begun is None:
                raise ToolError(f"{self._maker.name} has no job {self._name}. It may have expired.") from None
            self._leave()
            raise ToolError(f"The video job {self._name} is not saved yet. {error} {self._way_back}") from None
        finally:
            self._settle()

    async def _wait(self, begun: Answer | None) -> None:
        pause, patience = 0.2, self._maker.medium.timeout or _WAIT_SECONDS
        try:
            async with asyncio.timeout(patience):
                answer = self._heard(begun) if begun else await self._get()
                if not begun and (seconds := amount(answer.json().get("seconds"))):
                    self._bill = self._maker.bill(self._topic, seconds)  # In case a crash left it uncounted.
                while (status := (state := answer.json()).get("status")) != "completed":
                    if status in FAILED:
                        self._failed = True
                        why = dig(state, "error", "message") or state.get("error") or "no reason given"
                        raise ToolError(f"The video job {self._name} failed: {shorten(str(why), 300).rstrip('.')}.")
                    if not status:
                        raise ToolError("The gateway does not say how it stands.")
                    await asyncio.sleep(pause)
                    answer, pause = await self._get(), min(pause * 2, 10)
        except TimeoutError:
            raise ToolError(f"It was not ready after {patience:g} s.") from None

    async def _get(self, part: str = "", limit: int = 1_000_000) -> Answer:
        return self._heard(await self._maker.get(self._maker.gateway.url(f"/videos/{self._name}{part}"), limit))

    def _heard(self, answer: Answer) -> Answer:
        """A reported charge is the job's whole one. Zero in a header only says that asking is free."""
        reported = charge(answer)
        if reported or (reported == 0 and dig(answer.json(), "usage", "cost") is not None):
            self._reported = reported
        return answer

    def _leave(self) -> None:
        told = f"The video job {self._name} at {self._maker.gateway.name} was not collected."
        self._journal.record_fact(Notice(f"{told} Ask Talos to collect it, which costs nothing more.", lasting=True))

    def _settle(self) -> None:
        """Each job counts once, in the session that began it."""
        events = list(map(unwrapped, self._journal.events))  # A helper may have begun it.
        counted = [one.cost_usd or 0 for one in events if isinstance(one, Spent) and one.purpose == self._topic]
        if counted:
            self._bill.record(max(0, round((self._reported or 0) - sum(counted), 10)))
        elif any(isinstance(one, Noted) and one.topic == self._topic for one in events):
            free = self._failed or self._maker.medium.price == 0
            self._bill.paid(0 if self._reported is None and free else self._reported)


def as_form(fields: dict[str, str]) -> tuple[bytes, str]:
    """As OpenAI's own clients send it."""
    mark = os.urandom(16).hex()
    parts = (
        f'--{mark}\r\nContent-Disposition: form-data; name="{n}"\r\n\r\n{value}\r\n' for n, value in fields.items()
    )
    return f"{''.join(parts)}--{mark}--\r\n".encode(), f"multipart/form-data; boundary={mark}"
