"""Commands that may arrive twice, as a chat app's do after a crash. Each is carried out once."""

import asyncio
from collections.abc import Awaitable, Callable

from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.link import Sent, Told
from talos._store.journal import Journal

_NOT_REPEATED = "Talos restarted while it had this command, and did not repeat it."
_NOTE = (
    "The user reads your answers in a chat app, perhaps on a phone, so keep them short. "
    "To give them a file or a picture, use `send_file` through `more`."
)


class Hearing:
    def __init__(self, journal: Journal, send: Callable[[c.Command], Awaitable[Told]]) -> None:
        self._journal, self._send = journal, send
        self._taken: dict[str, asyncio.Future[Told]] = {}

    async def take(self, sent: Sent) -> Told:
        if sent.key not in self._taken:
            if self._was_done(sent):
                return Told(_NOT_REPEATED * isinstance(sent.command, c.Slash))
            self._journal.record(e.Heard(sent.key, sent.via), durable=True)
            if "/" in sent.via and isinstance(sent.command, c.Prompt) and "chat" not in self._journal.state.standing:
                self._journal.record(e.Noted(_NOTE, "chat"))
            self._taken[sent.key] = asyncio.ensure_future(self._send(sent.command))
        return await asyncio.shield(self._taken[sent.key])

    def _was_done(self, sent: Sent) -> bool:
        """Words that never reached the journal are taken again. For anything else, a start counts."""
        traces = (e.RunStarted, e.Steered, e.Queued, e.CardAnswered)
        done = not isinstance(sent.command, c.Prompt | c.Steer | c.Answer)
        for event in reversed(self._journal.events):
            if isinstance(event, e.Heard) and event.key == sent.key:
                return done
            done = done or isinstance(event, traces)
        return False
