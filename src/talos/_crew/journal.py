"""A helper's part of the session's journal, which looks to the loop like a journal of its own."""

from collections.abc import Callable
from typing import Any

from talos._base.paths import inside
from talos._protocol import events as e
from talos._protocol.state import State, unwrapped
from talos._store.journal import Journal, JournalError
from talos._store.pages import Events

# These concern the whole session.
_SHARED = (e.TodoSet, e.Tainted, e.Notice, e.WindowLearnt, e.HelperStarted, e.WorktreeSettled)
# These concern a folder, so they go to whoever watches it: the session, or the helper whose worktree it is.
_OF_THE_FOLDER = (e.FilesChanging, e.FilesUnchanged, e.CommandStarted, e.CommandEnded, e.JobEnded)


class _HelperState(State):
    """Its conversation is its own. Its rights, its taint and the plan are the session's."""

    def __init__(self, session: State, number: int) -> None:
        self._session, self._number, self._steers = session, number, list[str]()
        super().__init__()
        for name in ("mode", "effort", "windows", "todo", "tainted", "granted", "last_job", "helpers", "cards"):
            delattr(self, name)

    def __getattr__(self, name: str) -> Any:
        if name == "cards":
            return {key: card for key, card in self._session.cards.items() if card.helper == self._number}
        return getattr(self._session, name)

    @property
    def users_words(self) -> list[str]:
        return [*self._session.words, *self._steers]

    @property
    def any_card_waits(self) -> bool:
        return self._session.any_card_waits

    def apply(self, event: e.Event) -> None:
        if isinstance(event, e.Steered):
            self._steers.append(event.text)
        if isinstance(event, e.RunEnded):
            self.running = False
            self.standing.pop("schema", None)
        elif not isinstance(event, (*_SHARED, *_OF_THE_FOLDER)):
            super().apply(event)


class HelperJournal(Journal):
    def __init__(self, session: Journal, parent: Journal, number: int, worktree: str) -> None:
        self._session, self._parent, self._number, self._worktree = session, parent, number, worktree
        self.path, self.mask, self.last_alive = session.path, session.mask, session.last_alive
        self.state = _HelperState(session.state, number)
        self.events, self._listeners = Events([]), []
        self.ending = False  # It has taken its last step.
        for event in session.events.of_helper(number):
            self._publish(event)

    def record(self, event: e.Event, durable: bool = False) -> e.Event:
        return self._pass_on(event, lambda stored: self._session.record(stored, durable))

    def record_fact(self, event: e.Event, durable: bool = False) -> e.Event:
        return self._pass_on(event, lambda stored: self._session.record_fact(stored, durable))

    @property
    def failure(self) -> JournalError | None:
        return self._session.failure

    def stream(self, delta: e.Delta) -> None:
        pass

    def beat(self) -> None:
        self._session.beat()

    def _pass_on(self, event: e.Event, store: Callable[[e.Event], e.Event]) -> e.Event:
        event.helper = event.helper or self._number
        holder = self._holder(event)
        stored = unwrapped(store(e.Helped(event, helper=holder._number) if holder else event))
        if holder and holder is not self:
            holder._publish(stored)
        return self._publish(stored)

    def _holder(self, event: e.Event) -> "HelperJournal | None":
        if isinstance(event, _SHARED):
            return None
        if not isinstance(event, _OF_THE_FOLDER):
            return self
        paths = (
            [one.path for one in event.changes.files]
            if isinstance(event, e.FilesChanging)
            else getattr(event, "paths", ())
        )
        if self._worktree and all(inside(path, self._worktree) for path in paths):
            return self
        return self._parent._holder(event) if isinstance(self._parent, HelperJournal) else None
