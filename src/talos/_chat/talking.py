"""What the owner's messages and button presses do."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from typing import Any

from talos._base.errors import TalosError, Unavailable
from talos._base.words import count, harmless
from talos._chat.cards import void
from talos._chat.outbox import Outbox
from talos._chat.receiving import receive
from talos._chat.seam import App, Block, Pressed, Said
from talos._chat.state import Conversation, State
from talos._chat.watching import Watching
from talos._gateways.gateways import Gateways
from talos._protocol import commands as c
from talos._protocol.link import Glance, Told
from talos._protocol.model import as_effort
from talos._session.client import Link, reach
from talos._session.wishes import Wishes
from talos._store import listing, sessions

WELCOME = "You own this bot now. Write what you want done, or send a file or a voice note. /help lists the commands."
_STOP = "/stop"
_ATTEMPTS = 5


def is_urgent(item: Said | Pressed) -> bool:
    """It does not wait behind the chat's other messages."""
    return isinstance(item, Pressed) or item.text.strip() == _STOP


class Talking:
    def __init__(
        self,
        gateways: Gateways,
        state: State,
        outbox: Outbox,
        watching: Watching,
        apps: Mapping[str, App],
        folders: Mapping[str, str],
        start: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._gateways, self._home, self._state, self._outbox = gateways, gateways.home, state, outbox
        self._watching, self._apps, self._folders, self._start = watching, apps, folders, start
        self._kept: set[str] = set()

    async def take(self, item: Said | Pressed) -> None:
        """After a crash an item comes here again, and its key keeps the session from acting twice."""
        for attempts_left in range(_ATTEMPTS, -1, -1):
            try:
                return await (self._press(item) if isinstance(item, Pressed) else self._message(item))
            except TalosError as error:
                # The session's last process may be just on its way out.
                if not attempts_left or not isinstance(error, Unavailable):
                    return self._outbox.say(item.place, str(error))
            await asyncio.sleep(0.5)
        return None

    async def _press(self, pressed: Pressed) -> None:
        ticket = self._state.tickets.get(pressed.data)
        if ticket is None or (ticket.place.app, ticket.place.chat) != (pressed.place.app, pressed.place.chat):
            return
        async with self._linked(Wishes(ticket.session, attended=True)) as (link, _):
            await link.send(c.Answer(ticket.card, ticket.choice, ticket.text), _key(pressed))
        void(self._state, ticket.session, ticket.card)

    async def _message(self, said: Said) -> None:
        talk = self._state.conversations.setdefault(str(said.place), Conversation(said.place))
        typed = said.text.strip() if not (said.files or said.forwarded) else ""
        if typed == "/start":
            self._outbox.say(said.place, WELCOME.partition(". ")[2])
        elif typed == "/new":  # It must work even if the old session cannot be opened.
            self._go_to(talk, "")
        elif typed == _STOP:
            if dropped := self._drop_earlier(said):
                self._outbox.say(said.place, f"Dropped {count(dropped, 'message')} still on the way to the session.")
            if not await self._stop(talk, said):
                self._outbox.say(said.place, "Nothing is running.")
        else:
            await self._pass_on(talk, said, typed)

    async def _pass_on(self, talk: Conversation, said: Said, typed: str) -> None:
        self._start(self._show_typing(said))
        async with self._linked(self._wishes(talk)) as (link, glance):
            talk.session = glance.session
            self._watching.begin(talk.session, said.place, spoken=any(one.voice for one in said.files))
            self._outbox.flush()
            if typed.startswith("/") and not os.path.exists(typed.split()[0]):
                await self._slash(talk, link, said, typed)
            else:
                await self._words(talk, link, said)

    async def _words(self, talk: Conversation, link: Link, said: Said) -> None:
        glance = await link.opened()
        cwd = None if glance.on else glance.cwd
        prompt, heard = await receive(self._apps[said.place.app], self._gateways, said, cwd)
        if said not in self._state.inbox:  # /stop came meanwhile, or the bot was unpaired.
            return
        if heard:
            self._outbox.say(said.place, f"Heard: {heard}")
        waiting = self._watching.waiting(talk.session)
        question = next((card for card in waiting if card.options is not None), None)
        if question and not prompt.foreign:
            command: c.Command = c.Answer(question.card, "once", prompt.text)
        else:
            command = c.Steer(prompt.text, foreign=prompt.foreign) if (await link.opened()).busy else prompt
        if prompt.files and command is not prompt and not cwd:  # They are neither saved nor attached.
            raise TalosError("This session works on a phone, so a file can go only with a new prompt. Send it later.")
        await link.send(command, _key(said), str(said.place))
        if waiting and isinstance(command, c.Steer):
            self._outbox.say(said.place, "The model gets that once the waiting card is answered. /stop ends the run.")

    async def _slash(self, talk: Conversation, link: Link, said: Said, typed: str) -> None:
        before = await link.opened()
        told = await link.send(c.Slash(typed), _key(said), str(said.place))
        after = await link.opened()
        talk.mode = after.mode if after.mode != before.mode else talk.mode
        talk.model = after.model if after.model != before.model else talk.model
        talk.effort = as_effort(after.effort) if after.effort != before.effort else talk.effort
        self._outbox.add(said.place, _blocks_for(told, typed))
        if told.session is not None:
            self._go_to(talk, told.session)

    def _drop_earlier(self, stop: Said) -> int:
        """They would start a run just after the stop. A command, such as a change of mode, still holds."""
        earlier = itertools.takewhile(lambda one: one is not stop, self._state.inbox)
        words = [one for one in earlier if isinstance(one, Said) and one.place == stop.place and one.text[:1] != "/"]
        self._state.inbox = [one for one in self._state.inbox if one not in words]
        return len(words)

    async def _stop(self, talk: Conversation, said: Said) -> bool:
        ours = [session for session, watch in self._state.watches.items() if watch.place == said.place]
        chosen = [talk.session] if talk.session in ours or not ours else ours[-1:]
        if not any(listing.is_live(self._home, one) or self._watching.waiting(one) for one in filter(None, chosen)):
            return False
        async with self._linked(Wishes(chosen[0], attended=True)) as (link, glance):
            await link.send(c.Interrupt(), _key(said))
        return glance.busy

    def _go_to(self, talk: Conversation, session: str) -> None:
        talk.session, talk.mode = session, "ask"
        new = f"A new session begins, in {self._folders[talk.place.app]}."
        self._outbox.say(talk.place, f"This chat is now session {session}." if session else new)
        if session and listing.row(self._home, session).state in ("running", "waiting"):
            self._watching.begin(session, talk.place)

    def _wishes(self, talk: Conversation) -> Wishes:
        if talk.session and os.path.exists(sessions.path_of(self._home, talk.session)):
            waits = listing.row(self._home, talk.session).state == "waiting"  # Its card was raised in its own mode.
            return Wishes(talk.session, mode=None if waits else talk.mode, attended=True)
        if not os.path.isdir(folder := self._folders[talk.place.app]):
            raise TalosError(f"The folder {folder} is gone. Bring it back, or change folder in the settings.")
        return Wishes(None, talk.model, talk.mode, talk.effort, attended=True, cwd=folder)

    @contextlib.asynccontextmanager
    async def _linked(self, wishes: Wishes) -> AsyncIterator[tuple[Link, Glance]]:
        link = Link(reach(self._home, wishes))
        try:
            glance = await link.opened()
            with self._watching.holding(glance.session):
                yield link, glance
        finally:
            self._start(self._keep(link))

    async def _keep(self, link: Link) -> None:
        """A session's process ends with its last viewer, and would take its background jobs and browser along."""
        session = link.glance.session if link.glance else ""
        if link.glance and session not in self._kept:
            self._kept.add(session)
            while not link.ended.done() and (link.glance.busy or link.glance.jobs or link.glance.browsing):
                await asyncio.wait([link.ended], timeout=0.2)
            self._kept.discard(session)
        await link.leave()

    async def _show_typing(self, said: Said) -> None:
        with contextlib.suppress(TalosError):
            await self._apps[said.place.app].typing(said.place)


def _key(item: Said | Pressed) -> str:
    return f"{item.place.app}/{item.id}"


def _blocks_for(told: Told, typed: str) -> list[Block]:
    text = harmless(told.text) + f"\n{_STOP}  Interrupt the run" * (typed == "/help")
    laid_out = told.diff or (typed != "/help" and "  " in text)
    blocks = [Block("code", text, "diff" * told.diff) if laid_out else Block("plain", text)]
    return blocks + [Block("plain", "Its prompt was:"), Block("code", told.draft)] * bool(told.draft)
