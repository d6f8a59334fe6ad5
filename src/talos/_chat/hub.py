"""Puts the chat surface together, and lets only each bot's owner in."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from talos._base.errors import UsageError
from talos._chat import apps
from talos._chat.outbox import Outbox
from talos._chat.pairing import CODE_SECONDS, Pairing
from talos._chat.seam import Place, Pressed, Said
from talos._chat.state import Conversation, Store, Watch
from talos._chat.talking import WELCOME, Talking, is_urgent
from talos._chat.watching import Watching
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.masking import Mask
from talos._home.settings import Settings

_REMEMBERED = 1000  # Message ids for each app.
_LOOK_SECONDS = 0.2
_ROUND_SECONDS = 1.5


class Hub:
    def __init__(self, home: Home, settings: Settings, tell: Callable[[str], None]) -> None:
        self._config, self._print, self._mask = settings.values.chat, tell, Mask()
        gateways = Gateways(home, settings)
        self._mask.secrets = gateways.secrets
        self.apps = {name: apps.connect(home, settings, name) for name in self._config}
        folders = {name: _folder(settings, name) for name in self.apps}
        self.store, self.pairings = Store(home), {name: Pairing(home, name) for name in self.apps}
        self._outbox = Outbox(self.store, self.apps, gateways, self._start, self.tell, self._mask)
        self._watching = Watching(home, self.store, self._outbox, self.apps)
        self._talking = Talking(
            gateways, self.store.state, self._outbox, self._watching, self.apps, folders, self._start
        )
        self._tasks = asyncio.TaskGroup()
        self._lanes: set[tuple[Place, bool]] = set()
        self._refused: set[str] = set()

    async def run(self) -> None:
        """Until it is cancelled. It raises if it can no longer store what it is told, and so takes no more."""
        try:
            async with self._tasks:
                for name, pairing in self.pairings.items():
                    if not pairing.standing().owner:
                        self._offer_code(name)
                    self._start(self._listen(name))
                self._start(self._go_round())
                self._outbox.flush()
                self._work_off()
                while True:
                    self._watching.look()
                    await asyncio.sleep(_LOOK_SECONDS)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def tell(self, app: str, news: str) -> None:
        self._print(self._mask(f"{apps.KINDS[app].title}: {news}"))

    def place_for(self, address: str) -> Place | None:
        """An app's name stands for its owner's private chat, and nothing for that of the first paired app."""
        app, chat, thread = (*address.split("/", 2), "", "")[:3]
        for name, pairing in self.pairings.items():
            if app in ("", name) and name not in self._refused and (private := pairing.standing().place):
                known = self.store.state.conversations.get(str(Place(name, chat, thread)))
                return known.place if known else private
        return None

    def report(self, address: str, about: str, session: str, problem: str) -> None:
        """Has a chat told of a session's run from its start, or of why there is none."""
        if place := self.place_for(address):
            if problem:
                self._outbox.say(place, f"{about}\n{problem}")
            else:
                self.store.state.watches.setdefault(session, Watch(place, 0, about))
            self._outbox.flush()

    def take(self, app: str, item: Said | Pressed) -> None:
        state, pairing = self.store.state, self.pairings[app]
        if item.id in (seen := state.seen.setdefault(app, [])):
            return
        if pairing.is_owner(item.sender):
            # In a group, a thread that the owner began with the bot needs no further mention.
            ours = bool(item.place.thread) and str(item.place) in state.conversations
            if isinstance(item, Said):
                if not (item.private or item.addressed or ours):
                    return
                state.conversations.setdefault(str(item.place), Conversation(item.place))  # For the very next message.
            state.inbox.append(item)
        elif isinstance(item, Said) and pairing.claims(item):
            pairing.pair(item)
            self._outbox.say(item.place, WELCOME)
            self.tell(app, f"Paired with the user {item.sender}. `talos serve unpair {app}` undoes that.")
        else:
            return
        seen[:] = [*seen[-_REMEMBERED:], item.id]
        self._outbox.flush()
        self._work_off()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            self._tasks.create_task(work)
        except RuntimeError:  # It is shutting down.
            work.close()

    def _offer_code(self, app: str) -> None:
        self.store.state.forget(app)
        self.store.save()
        self.tell(app, f"Send this to the bot in a private chat, within {CODE_SECONDS // 60} minutes.")
        self._print(f"Pairing code: {self.pairings[app].new_code()}")

    async def _listen(self, app: str) -> None:
        try:
            await self.apps[app].run(_Door(self, app))
        except UsageError as error:
            self._refused.add(app)
            if self._refused == set(self.apps):
                raise UsageError(self._mask(str(error))) from None
            self.tell(app, f"{error} The other apps go on.")

    async def _go_round(self) -> None:
        while True:
            await asyncio.sleep(_ROUND_SECONDS)
            for app in [app for app, pairing in self.pairings.items() if pairing.needs_code()]:
                self._offer_code(app)
            places = (self.place_for(app) for app, config in self._config.items() if config.forward_cards)
            if place := next(filter(None, places), None):
                await self._watching.forward_cards(place)

    def _work_off(self) -> None:
        for lane in {_lane(item) for item in self.store.state.inbox if item.place.app in self.apps} - self._lanes:
            self._lanes.add(lane)
            self._start(self._work(lane))

    async def _work(self, lane: tuple[Place, bool]) -> None:
        state = self.store.state
        while item := next((one for one in state.inbox if _lane(one) == lane), None):
            try:
                if self.pairings[item.place.app].is_owner(item.sender):
                    await self._talking.take(item)
            except Exception as error:  # One message must not stop the others, now or at every start.
                self._outbox.say(item.place, self._outbox.crash_line(error))
            state.inbox = [one for one in state.inbox if one is not item]
            self._outbox.flush()
        self._lanes.discard(lane)


class _Door:
    """One app's `Receiver`."""

    def __init__(self, hub: Hub, app: str) -> None:
        self._hub, self._app = hub, app

    def take(self, item: Said | Pressed) -> None:
        self._hub.take(self._app, item)

    def is_owner(self, sender: str) -> bool:
        return self._hub.pairings[self._app].is_owner(sender)

    def places(self) -> Sequence[Place]:
        known = [one.place for one in self._hub.store.state.conversations.values() if one.place.app == self._app]
        return list(dict.fromkeys(filter(None, [self._hub.pairings[self._app].standing().place, *known])))

    def mark(self, key: str, value: str | None = None) -> str:
        marks = self._hub.store.state.marks.setdefault(self._app, {})
        if value is not None:
            marks[key] = value
            self._hub.store.save()
        return marks.get(key, "")

    def tell(self, news: str) -> None:
        self._hub.tell(self._app, news)


def _lane(item: Said | Pressed) -> tuple[Place, bool]:
    return item.place, is_urgent(item)


def _folder(settings: Settings, app: str) -> str:
    named = settings.values.chat[app].folder
    if not named:
        raise settings.error(("chat", app), 'it needs the folder in which its sessions run, as in folder = "~/work".')
    folder = os.path.expanduser(named)
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        raise settings.error(("chat", app, "folder"), f"{named} is not a folder. Make it, and give its whole path.")
    return os.path.realpath(folder)
