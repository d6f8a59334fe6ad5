"""Gets the model's next reply: makes room first, and mends what a provider turns down."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from talos._agent.allowance import Allowance
from talos._agent.compaction import FULL, Compaction
from talos._agent.history import NOTE, History
from talos._base.errors import TalosError
from talos._base.words import count
from talos._protocol import events as e
from talos._protocol.messages import Call, Reply, UserMessage
from talos._protocol.model import Holder, Model, ModelError, Request
from talos._store.blobs import Blobs
from talos._store.journal import Journal

OVERFLOWS = 3
_THINKING_SECONDS = 0.1  # Any sooner, and other work would hold up the request itself.


def window_of(model: Model, journal: Journal) -> int:
    """Its own, or the smaller one that this session has learnt."""
    return min(model.window, journal.state.windows.get(model.name, model.window))


@dataclass
class Asking:
    journal: Journal
    history: History
    blobs: Blobs
    model: Model
    allowance: Allowance
    meanwhile: Callable[[], object] = lambda: None  # For work that can be done while a model thinks.

    @property
    def window(self) -> int:
        return window_of(self.model, self.journal)

    async def next_reply(self) -> Reply:
        async with self.allowance.step():
            return await self._next_reply()

    async def _next_reply(self) -> Reply:
        self.journal.record(e.Requested())
        mended: list[str] = []
        window, learnt = self.window, False
        while True:
            compaction = Compaction(self.journal, self.history, window)
            if compaction.due and not (isinstance(self.model, Holder) and self.model.holds(self._request())):
                await compaction.run(self._summary, summarise=mended.count("overflow") > 1)
            thinking = asyncio.get_running_loop().call_later(_THINKING_SECONDS, self.meanwhile)
            try:
                replied = await self.model.reply(self._request(), self.journal)
                break
            except ModelError as error:
                if mended.count(error.kind) == (OVERFLOWS if error.kind == "overflow" else 1):
                    raise _hopeless(error) from None
                mended.append(error.kind)
                window = self._mend(error, window)
                learnt = window < self.window and error.status != 413  # That is a proxy's limit on bytes.
            finally:
                thinking.cancel()
        replied.reply = replace(replied.reply, calls=self._with_unique_ids(replied.reply.calls))
        self.journal.record(replied)
        if learnt:  # Only a size that has worked is remembered.
            self.journal.record(e.WindowLearnt(self.model.name, window))
            self.journal.record(e.Notice(f"From now on, this session keeps {self.model.name} to {window:,} tokens."))
        return replied.reply

    async def compact(self) -> None:
        self.journal.record(e.Requested())
        await Compaction(self.journal, self.history, self.window).run(self._summary, summarise=True)

    async def aside(self, purpose: str, system: str, text: str) -> str:
        """A request outside the conversation, to the session's own model and with no tools."""
        messages = [UserMessage(self.journal.mask(text))]
        request = Request(system, (), messages, aside=purpose, hands_over=purpose != "judge", budget=self._guard)
        replied = await self.model.reply(request, self.journal)
        self.journal.record(e.Spent(replied.model, purpose, replied.usage, replied.cost_usd, replied.billing))
        return replied.reply.text

    @property
    def _guard(self) -> Callable[[], None] | None:
        return None if self.allowance.budget is None else self.allowance.require

    async def _summary(self, system: str, text: str) -> str:
        return await self.aside("summary", system, text)

    def _request(self) -> Request:
        state, history = self.journal.state, self.history
        assert state.configured is not None
        return Request(
            state.configured.system, state.configured.tools, history.messages(), self.blobs.get,
            state.effort or "default", history.scaled_tokens(), budget=self._guard,
            standing=[NOTE + text for text in state.standing.values()],
        )  # fmt: skip

    def _mend(self, error: ModelError, window: int) -> int:
        """Returns the window to go on with, or raises the error again."""
        heavy = error.status == 413 and self.history.pictures(untried=False)
        if error.kind == "overflow" and not heavy:
            # Unless the provider names a smaller window, our estimate was too low and this request filled it.
            tokens = self.history.scaled_tokens()
            smaller = min(self.window, error.window or tokens, tokens)
            if smaller * FULL < self.history.fixed_tokens * self.history.scale * 1.5:
                raise TalosError(f"{error} Compacting cannot help, as the request is small already. Use another model.")
            return smaller
        if error.kind == "stale":
            self.journal.record(e.NativesDropped())
            return window
        # A picture that the provider rejects would otherwise fail every later request too.
        named = bool(heavy) or any(word in str(error).lower() for word in ("image", "vision", "multimodal"))
        if error.kind not in ("rejected", "overflow") or not (pictures := self.history.pictures(untried=not named)):
            raise error
        self.journal.record(e.PicturesDropped(pictures))
        self.journal.record(e.Notice(f"{error} Going on without {count(len(pictures), 'picture')}."))
        return window

    def _with_unique_ids(self, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        """Some servers give no id, or the same one every time."""
        unique: dict[str, Call] = {}
        for call in calls:
            if not call.id or call.id in unique or self.history.knows_call(call.id):
                call = replace(call, id=f"call_{os.urandom(8).hex()}")
            unique[call.id] = call
        return tuple(unique.values())


def _hopeless(error: ModelError) -> TalosError:
    if error.kind != "overflow":
        return error
    return TalosError(f"{error} Compacting {OVERFLOWS} times did not make it fit. Use a model with a larger window.")
