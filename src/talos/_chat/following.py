"""Tells a chat of a run. It reads the journal, so nothing is missed while `talos serve` is down."""

import time

from talos._base.words import count, harmless, shorten
from talos._chat.cards import Cards
from talos._chat.outbox import Outbox
from talos._chat.seam import App, Block
from talos._chat.splitting import blocks_of
from talos._chat.state import State, Upload, Watch
from talos._home.folder import Home
from talos._protocol import events as e
from talos._protocol.effects import Run
from talos._protocol.state import unwrapped
from talos._session.news import reported
from talos._store import listing
from talos._store.tail import Tail

_STEPS_SHOWN = 5
_PROGRESS_SECONDS = 2.5


class Follower:
    def __init__(self, home: Home, state: State, outbox: Outbox, app: App, session: str, watch: Watch) -> None:
        self._home, self._outbox, self._app, self._session, self.watch = home, outbox, app, session, watch
        self._cards = Cards(state, outbox, app, watch.place, session, watch.about)
        self._tail = Tail(home, session)
        self._open: dict[str, e.CardRaised] = {}
        self._steps, self._newest_steps = 0, list[str]()
        self._run = 0  # The seq of the run that is under way.
        self._ended = self._stale = False
        self._shown_at = 0.0

    @property
    def waiting(self) -> list[e.CardRaised]:
        return list(self._open.values())

    def look(self, quietly: bool = False) -> bool:
        """Whether there is more to come."""
        live = listing.is_live(self._home, self._session)  # First, so that a dead session's journal is whole.
        for event in self._tail.read():
            self._take(event, new=event.seq > self.watch.seq and not quietly)
            self.watch.seq = max(self.watch.seq, event.seq)
        if self._stale and time.monotonic() - self._shown_at > _PROGRESS_SECONDS:
            self._progress("Working")
        if self._run and not live and (not self._open or self._tail.gone):
            self._close_run("Stopped")
            self._say(f"Talos stopped in the middle of this run. {self._way_on}")
        if self._run:
            return True
        return live and (not self._ended or bool(self._tail.state.queue))

    def join(self) -> None:
        """Starts at the journal's end. Of what came before, only the cards that still wait are shown."""
        self.look(quietly=True)
        for card in self._open.values():
            self._cards.show(card)

    def _take(self, event: e.Event, new: bool) -> None:
        match inner := unwrapped(event):
            case e.RunStarted() if inner is event:
                self._run, self._steps, self._newest_steps = event.seq, 0, []
            case e.CallStarted() | e.CallEnded() | e.Notice() | e.Compacted() if self._run:
                if step := _step(inner):
                    step = f"Helper {event.helper}: " * bool(event.helper) + step
                    self._steps, self._newest_steps = self._steps + 1, [*self._newest_steps, step][-_STEPS_SHOWN:]
                    self._stale |= new
            case e.Notice() if new and not inner.lasting:
                self._say(inner.text)
            case e.CardRaised():
                self._open[inner.card] = inner
                if new:
                    self._cards.show(inner)
            case e.CardAnswered() if (card := self._open.pop(inner.card, None)) and new:
                self._cards.close(card, inner)
            case e.FileShared() if new:
                self._outbox.upload(self.watch.place, Upload(inner.name, inner.medium, self._session, inner.blob))
            case e.RunEnded() if inner is event and new:
                self._close_run("Done" if inner.status == "done" else "Stopped")
                self._answer(inner)
            case e.RunEnded() if inner is event:
                self._run, self._open = 0, {}

    def _close_run(self, state: str) -> None:
        for card in self._open.values():
            self._cards.close(card, e.CardAnswered(card.card, "withdrawn"))
        if self._outbox.has(self._slot):
            self._progress(state, final=True)
        self._run, self._open, self._ended, self._stale = 0, {}, True, False

    def _answer(self, ended: e.RunEnded) -> None:
        report = reported(self._tail.run_up_to(ended.seq), self._session, self._tail.root)
        lines = [f"{label}: {line}" for label, lines in report.rows.items() for line in lines]
        blocks = [Block("plain", self.watch.about), *blocks_of(ended.answer), Block("plain", ended.error or "")]
        blocks.append(Block("plain", harmless("\n".join(lines))))
        self._outbox.add(self.watch.place, blocks)
        if self.watch.spoken and ended.answer.strip():
            self._outbox.upload(self.watch.place, Upload("answer.ogg", "voice", text=ended.answer))

    def _progress(self, state: str, final: bool = False) -> None:
        head = f"{state}, {count(self._steps, 'step')}" + f" ({self.watch.about})" * bool(self.watch.about)
        lines = [head, *(f"• {step}" for step in self._newest_steps)]
        while not self._app.fits([block := Block("plain", harmless("\n".join(lines)))]):
            del lines[1]
        self._outbox.put(self.watch.place, self._slot, [block], final=final)
        self._stale, self._shown_at = False, time.monotonic()

    def _say(self, text: str) -> None:
        self._outbox.say(self.watch.place, f"{self.watch.about}\n{text}".strip())

    @property
    def _slot(self) -> str:
        return f"progress/{self._session}/{self._run}"

    @property
    def _way_on(self) -> str:
        return f"/resume {self._session} goes to it." if self.watch.about else "Write to go on."


def _step(event: e.CallStarted | e.CallEnded | e.Notice | e.Compacted) -> str:
    if isinstance(event, e.CallStarted):
        return shorten(next((f"$ {one.command}" for one in event.effects if isinstance(one, Run)), event.words), 120)
    if isinstance(event, e.CallEnded):
        return shorten(f"Refused: {event.words or event.tool}", 120) * bool(event.reason)
    return shorten(event.words if isinstance(event, e.Compacted) else event.text * (not event.lasting), 200)
