"""Cards as plain questions, for a run at a terminal that has no chat."""

import asyncio
import contextlib
import functools
from collections.abc import Callable

from talos._base import typed
from talos._base.errors import UsageError
from talos._cli.printing import say
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Run, Use
from talos._session.session import Session

_CHOICES: dict[str, e.Choice] = {
    "y": "once",
    "yes": "once",
    "a": "always",
    "always": "always",
    "n": "deny",
    "no": "deny",
}


class Answering:
    """Asks one at a time. A card that another screen answers first goes away here too."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._stop_reading: Callable[[], object] = lambda: None
        self._card: e.CardRaised | None = None
        self._held: list[str] = []
        self._sending: asyncio.Task[None] | None = None

    def __call__(self, event: e.Event | e.Delta) -> None:
        if not isinstance(event, e.CardRaised | e.CardAnswered | e.RunEnded):
            return
        cards = self._session.journal.state.cards
        if self._card and self._card.card not in cards:
            self._stop_reading()
            self._card = None
            while self._held:
                say(self._held.pop(0))
        if self._card is None and cards:
            self._card = next(iter(cards.values()))
            typed.discard_typed()  # What was typed before the card is no answer to it.
            say(f"\n{_text(self._card)}\n{_question(self._card)}")
            self._stop_reading = typed.on_line(functools.partial(self._read, self._card))

    def show(self, line: str) -> None:
        """Progress waits while a card is up, or it would push that off the screen."""
        self._held.append(line) if self._card else say(line)

    def _read(self, card: e.CardRaised, line: bytes) -> None:
        words = line.decode(errors="replace").strip()
        choice = "deny" if not line else "once" if card.options is not None else _CHOICES.get(words.lower())
        if choice is None or (choice == "always" and not card.always):
            say(_question(card))
            return
        numbered = {str(number): option for number, option in enumerate(card.options or (), 1)}
        text = "" if card.options is None else numbered.get(words, words)
        self._stop_reading()
        self._sending = asyncio.create_task(self._send(c.Answer(card.card, choice, text)))

    async def _send(self, answer: c.Answer) -> None:
        with contextlib.suppress(UsageError):  # Someone else was first.
            await self._session.send(answer)


def _text(card: e.CardRaised) -> str:
    lines = [card.words]
    for effect in card.effects:
        if isinstance(effect, Run):
            lines += [f"$ {effect.command}", f"in {effect.cwd}"]
        elif isinstance(effect, Use) and not card.diff:
            lines.append(effect.detail)
    lines += [card.diff.strip("\n"), *(f"{number}. {option}" for number, option in enumerate(card.options or (), 1))]
    lines.append(card.reason and f"Asking because {card.reason}. {card.caution}".strip())
    return "\n".join(f"┃ {row}" for line in lines if line for row in line.split("\n"))


def _question(card: e.CardRaised) -> str:
    if card.options is not None:
        return "Type your answer, then Enter."
    always = f"a (always for {', '.join(map(str, card.always))}), " * bool(card.always)
    return f"Type y (allow once), {always}or n (deny), then Enter."
