"""A session as its journal has it. Looking at one starts no process and changes nothing."""

from msgspec import Struct
from msgspec.structs import replace

from talos._agent.spending import Spending
from talos._base.errors import UsageError, describe
from talos._home.folder import Home
from talos._protocol import events as e
from talos._protocol.link import Glance, News
from talos._protocol.state import State, standing, unwrapped
from talos._session import slash
from talos._session.news import unapplied, with_reports
from talos._store import sessions
from talos._store.contents import Contents

PAGE_EVENTS = 400
_UNSHOWN = (e.Configured, e.Noted, e.InstructionsRead, e.FileSeen, e.TreeSeen, e.Checkpointed, e.FilesChanging)


class Page(Struct, tag_field="type", tag="page"):
    """Part of a session's past, without the talk that was rewound."""

    news: list[News]
    earlier: int  # What to give as `before` for the page before this one. 0 if there is none.
    cards: list[e.CardRaised]  # All that wait, also from earlier pages.
    reset: bool  # It replaces what the screen has. Otherwise it follows on from `since`.
    seq: int  # Of the journal's newest event.
    prompts: int  # How many come before this page.
    browsed: bool  # The session has used the browser.


class Past:
    def __init__(self, home: Home, session: str) -> None:
        """Blocks."""
        try:
            with open(path := sessions.path_of(home, session), "rb") as file:
                self._all = Contents(file.read(), path).events
        except FileNotFoundError:
            raise UsageError("Session not found. It may have been deleted.") from None
        except OSError as error:
            raise UsageError(f"This session cannot be read ({describe(error)}). Mend that, then reload.") from None
        header = next((one for one in self._all if isinstance(one, e.SessionStarted)), None)
        if header is None:
            raise UsageError(f"{path} holds no session. Delete it.")
        self._session, self._header, self._events, self.state = session, header, standing(self._all), State()
        self.state.rebuild(self._events)
        self.seq = self._all[-1].seq

    def since(self, seq: int) -> Page:
        missed = [event for event in self._all if event.seq > seq] if 0 < seq <= self.seq else None
        if missed is None or len(missed) > PAGE_EVENTS * 5 or any(isinstance(one, e.Rewound) for one in missed):
            return self.before(self.seq + 1, reset=True)
        return self._page(len(self._events) - len(missed), len(self._events), reset=False)

    def before(self, seq: int, reset: bool = False) -> Page:
        events = self._events
        end = next((at for at in range(len(events), 0, -1) if events[at - 1].seq < seq), 0)
        first = max(end - PAGE_EVENTS, 0)
        while first and not isinstance(events[first], e.RunStarted | e.Requested):  # A call stays with its result.
            first -= 1
        return self._page(first, end, reset)

    def glance(self) -> Glance:
        """For a session with no process. Its window is not known."""
        state, spending = self.state, Spending(self._all)
        return Glance(
            self._session, self._header.cwd, state.model or "", state.mode, state.effort or "default", 0, 0,
            spending.price if spending.billing else "", False, 0, False, state.todo, state.queue, slash.SUMMARIES,
            title=state.title, unapplied=unapplied(state), on=self._header.on,
        )  # fmt: skip

    def _page(self, first: int, end: int, reset: bool) -> Page:
        news = with_reports(self._events, first, end, self._session, self._header.root)
        shown = [_lighter(one) for one in news if _is_shown(one)]
        earlier = self._events[first].seq if 0 < first < len(self._events) else 0
        prompts = sum(isinstance(one, e.RunStarted) for one in self._events[:first])
        browsed = any(isinstance(one, e.CallStarted) and one.tool == "browser" for one in map(unwrapped, self._events))
        return Page(shown, earlier, list(self.state.cards.values()), reset, self.seq, prompts, browsed)


def _is_shown(news: News) -> bool:
    if isinstance(news, e.Noted):
        return news.text.startswith("The user attached ")
    return not isinstance(unwrapped(news), _UNSHOWN)


def _lighter(news: News) -> News:
    if isinstance(news, e.Replied) and news.reply.native is not None:
        return replace(news, reply=replace(news.reply, native=None))
    if isinstance(news, e.Noted):  # Its first line names the file.
        return replace(news, text=news.text.partition("\n")[0])
    return news
