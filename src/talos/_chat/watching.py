"""The runs that chats are told of."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping

from talos._base.errors import TalosError
from talos._base.waiting import within
from talos._base.words import shorten
from talos._chat.following import Follower
from talos._chat.outbox import Outbox
from talos._chat.seam import App, Place
from talos._chat.state import Store, Watch
from talos._home.folder import Home
from talos._protocol import events as e
from talos._session import sockets
from talos._session.client import Link
from talos._store import listing
from talos._store.schedules import Schedules


class Watching:
    def __init__(self, home: Home, store: Store, outbox: Outbox, apps: Mapping[str, App]) -> None:
        self._home, self._state, self._outbox, self._apps = home, store.state, outbox, apps
        self._followers: dict[str, Follower] = {}
        self._held = Counter[str]()

    def begin(self, session: str, place: Place, about: str = "", spoken: bool = False) -> None:
        """From now to the end of its next run. A session is told of in one place at a time."""
        if (old := self._state.watches.get(session)) and (old.place, old.about) == (place, about):
            old.spoken = spoken
            return
        if old:
            self._look_at(session)
        watch = Watch(place, 0, about, spoken)
        follower = Follower(self._home, self._state, self._outbox, self._apps[place.app], session, watch)
        follower.join()
        self._state.watches[session], self._followers[session] = watch, follower
        self._outbox.flush()

    @contextlib.contextmanager
    def holding(self, session: str) -> Iterator[None]:
        """While a command is on its way, the end of an earlier run does not end the watch."""
        self._held[session] += 1
        try:
            yield
        finally:
            self._held -= Counter([session])

    def waiting(self, session: str) -> list[e.CardRaised]:
        self._look_at(session)
        return self._follower(session).waiting if session in self._state.watches else []

    def look(self) -> None:
        for session in (watched := list(self._state.watches)):
            self._look_at(session)
        self._followers = {session: one for session, one in self._followers.items() if session in self._state.watches}
        if watched:  # A flush encodes the whole state.
            self._outbox.flush()

    async def forward_cards(self, place: Place) -> None:
        """Those of the sessions that wait while no screen shows them."""
        try:
            names = os.listdir(self._home.file("run"))
        except OSError:
            return
        live = {name.removesuffix(".sock") for name in names if name.endswith(".sock")}
        with contextlib.suppress(TalosError):  # A schedule's run is about to be told of in its own chat.
            live -= {one.last.session for one in Schedules(self._home).all() if one.last and not one.last.told}
        for session in live:
            with contextlib.suppress(TalosError, TimeoutError):
                row = None if session in self._state.watches else listing.row(self._home, session)
                if row and row.state == "waiting" and await self._is_alone(session):
                    self.begin(session, place, f"Session {session}: {shorten(row.title, 60)}")

    async def _is_alone(self, session: str) -> bool:
        if (connection := sockets.connect(self._home, session)) is None:
            return False
        link = Link(connection)
        try:
            viewers = (await within(link.opened(), 5)).viewers
        finally:
            await link.leave()
        return viewers == 1 and session not in self._state.watches

    def _look_at(self, session: str) -> None:
        watch = self._state.watches.get(session)
        if watch is None or watch.place.app not in self._apps:
            return
        try:
            goes_on = self._follower(session).look() or bool(self._held[session])
        except Exception as error:  # One run must not stop the others, now or at every start.
            cause = error if isinstance(error, TalosError | OSError) else self._outbox.crash_line(error)
            self._outbox.say(watch.place, f"Session {session} cannot be followed. {cause}")
            goes_on = False
        if not goes_on:
            del self._state.watches[session]

    def _follower(self, session: str) -> Follower:
        watch = self._state.watches[session]
        if session not in self._followers or self._followers[session].watch is not watch:
            app = self._apps[watch.place.app]
            self._followers[session] = Follower(self._home, self._state, self._outbox, app, session, watch)
        return self._followers[session]
