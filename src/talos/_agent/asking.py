"""Gets the model's next reply: makes room first, and mends what a provider turns down."""

import os
from dataclasses import dataclass, field

from msgspec.structs import replace

from talos._agent.compaction import Compaction
from talos._agent.history import History
from talos._agent.spending import Spending
from talos._base.errors import TalosError
from talos._base.words import count
from talos._protocol import events as e
from talos._protocol.messages import Call, Effort, Reply, UserMessage
from talos._protocol.model import Model, ModelError, Request
from talos._store.blobs import Blobs
from talos._store.journal import Journal

OVERFLOWS = 3


@dataclass
class Asking:
    journal: Journal
    history: History
    blobs: Blobs
    model: Model
    budget: float | None = None
    _spending: Spending = field(init=False)

    def __post_init__(self) -> None:
        self._spending = Spending(self.journal.events, len(self.journal.events))

    @property
    def window(self) -> int:
        return min(self.model.window, self.journal.state.windows.get(self.model.name, self.model.window))

    async def next_reply(self) -> Reply:
        self._spending.require_within(self.budget)
        self.journal.record(e.Requested())
        mended: list[str] = []
        window = self.window
        while True:
            if (compaction := Compaction(self.journal, self.history, window)).due:
                await compaction.run(self._summary, summarise=mended.count("overflow") > 1)
            try:
                replied = await self.model.reply(self._request(), self.journal)
                break
            except ModelError as error:
                if mended.count(error.kind) == (OVERFLOWS if error.kind == "overflow" else 1):
                    raise _hopeless(error) from None
                mended.append(error.kind)
                window = self._mend(error, window)
        replied.reply = replace(replied.reply, calls=self._with_unique_ids(replied.reply.calls))
        self.journal.record(replied)
        if window < self.window:  # Only a size that has worked is remembered.
            self.journal.record(e.WindowLearnt(self.model.name, window))
        return replied.reply

    async def compact(self) -> None:
        self.journal.record(e.Requested())
        await Compaction(self.journal, self.history, self.window).run(self._summary, summarise=True)

    async def aside(self, purpose: str, system: str, text: str, effort: Effort = "default") -> str:
        """A request outside the conversation, to the session's own model and with no tools."""
        self._spending.require_within(self.budget)
        request = Request(system, (), [UserMessage(text)], effort=effort, aside=purpose, priced=self.budget is not None)
        replied = await self.model.reply(request, self.journal)
        self.journal.record(e.Spent(replied.model, purpose, replied.usage, replied.cost_usd, replied.billing))
        return replied.reply.text

    async def _summary(self, system: str, text: str) -> str:
        return await self.aside("summary", system, text)

    def _request(self) -> Request:
        state, history = self.journal.state, self.history
        assert state.configured is not None
        tokens = int(history.tokens() * history.scale)
        return Request(
            state.configured.system, state.configured.tools, history.messages(), self.blobs.get,
            state.effort or "default", tokens, priced=self.budget is not None,
        )  # fmt: skip

    def _mend(self, error: ModelError, window: int) -> int:
        """Returns the window to go on with, or raises the error again."""
        if error.kind == "overflow":
            tokens = int(self.history.tokens() * self.history.scale)
            if min(self.window, error.window or tokens) < tokens:
                return min(self.window, error.window or tokens)
            # Our estimate was too low. Whatever the window is, this request filled it.
            least = int(self.history.fixed_tokens * self.history.scale * 2)
            return max(tokens, least)
        if error.kind == "stale":
            self.journal.record(e.NativesDropped())
            return window
        # A picture that the provider rejects would otherwise fail every later request too.
        named = any(word in str(error).lower() for word in ("image", "vision", "multimodal"))
        if error.kind != "rejected" or not (pictures := self.history.pictures(untried=not named)):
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
