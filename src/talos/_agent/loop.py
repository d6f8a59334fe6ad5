"""A run: ask the model, carry out its calls, and go round until its answer stands."""

import os
from dataclasses import dataclass

from msgspec.structs import replace

from talos._agent.calls import Calls, stuck
from talos._agent.finish import Finish
from talos._agent.history import History
from talos._base.errors import LimitError
from talos._base.words import count
from talos._protocol import events as e
from talos._protocol.messages import Call, Reply
from talos._protocol.model import Model, ModelError, Request
from talos._store.blobs import Blobs
from talos._store.journal import Journal


@dataclass
class Loop:
    journal: Journal
    history: History
    blobs: Blobs
    model: Model
    calls: Calls
    finish: Finish
    max_steps: int | None = None
    _steps: int = 0

    async def run(self) -> None:
        """Returns when the work is done. Any other end is an exception."""
        while self._steps != self.max_steps:
            self._steps += 1
            reply = await self._next_reply()
            if reply.calls:
                await self.calls.handle(reply)
                if self.calls.stuck_on:
                    raise stuck(self.calls.stuck_on)
            elif objection := await self.finish.objection(reply, steps_left=self._steps != self.max_steps):
                self.journal.record(e.Noted(objection))
            elif not self.history.has_unread_words():
                return
        raise LimitError(f"Stopped at the limit of {count(self._steps, 'step')}. Go on with --continue.")

    async def _next_reply(self) -> Reply:
        self.journal.record(e.Requested())
        try:
            replied = await self._request()
        except ModelError as error:
            # A picture that the provider rejects would otherwise fail every later request too.
            named = any(word in str(error).lower() for word in ("image", "vision", "multimodal"))
            if error.kind != "rejected" or not (pictures := self.history.pictures(untried=not named)):
                raise
            self.journal.record(e.PicturesDropped(pictures))
            self.journal.record(e.Notice(f"{error} Going on without {count(len(pictures), 'picture')}."))
            replied = await self._request()
        replied.reply = replace(replied.reply, calls=self._with_unique_ids(replied.reply.calls))
        self.journal.record(replied)
        return replied.reply

    async def _request(self) -> e.Replied:
        configured = self.journal.state.configured
        assert configured is not None
        request = Request(configured.system, configured.tools, self.history.messages(), self.blobs.get)
        return await self.model.reply(request, self.journal)

    def _with_unique_ids(self, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        """Some servers give no id, or the same one every time."""
        unique: dict[str, Call] = {}
        for call in calls:
            if not call.id or call.id in unique or self.history.knows_call(call.id):
                call = replace(call, id=f"call_{os.urandom(8).hex()}")
            unique[call.id] = call
        return tuple(unique.values())
