import asyncio
import os

from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._protocol.commands import Answer
from talos._protocol.events import CardAnswered, CardRaised
from talos._store.journal import Journal


class Cards:
    """The cards that wait for an answer. The first answer to each one wins."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: dict[str, asyncio.Future[CardAnswered]] = {}

    async def ask(self, card: CardRaised) -> CardAnswered:
        card.card = os.urandom(4).hex()
        answer = self._waiting[card.card] = asyncio.Future[CardAnswered]()
        try:
            self._journal.record(card, durable=True)
            return await answer
        finally:
            self._waiting.pop(card.card, None)

    def answer(self, answer: Answer) -> None:
        waiting = self._waiting.get(answer.card)
        if waiting is None or waiting.done():
            raise UsageError(f"The card {shorten(answer.card)} is not waiting. It may have been answered already.")
        answered = CardAnswered(answer.card, answer.choice, answer.text)
        self._journal.record(answered, durable=True)
        waiting.set_result(answered)
