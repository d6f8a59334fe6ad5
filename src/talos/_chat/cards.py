"""A card as messages with buttons. Each button is a ticket: good once, and for that card only."""

import secrets

from talos._base.words import harmless, shorten
from talos._chat.outbox import Outbox
from talos._chat.seam import App, Block, Button, Place
from talos._chat.splitting import split
from talos._chat.state import State, Ticket, Upload
from talos._protocol import events as e
from talos._protocol.effects import Run, Use

_MOST_MESSAGES = 6
_OUTCOMES = {"once": "Allowed.", "always": "Allowed from now on.", "deny": "Denied.", "withdrawn": "No longer waiting."}
_ROOM_FOR_OUTCOME = Block("plain", "x" * 100)


class Cards:
    def __init__(self, state: State, outbox: Outbox, app: App, place: Place, session: str, about: str) -> None:
        self._state, self._outbox, self._app, self._place = state, outbox, app, place
        self._session, self._about = session, about

    def show(self, card: e.CardRaised) -> None:
        if not self._is_short(card):
            whole = self._whole(card)
            copy = Upload("card.txt", text="\n\n".join(block.text for block in whole))
            too_long = len(split(whole, self._app.fits, _MOST_MESSAGES)) > _MOST_MESSAGES
            if not too_long:
                self._outbox.add(self._place, whole, self._slot(card))
            # Where code is cut, nobody can tell whether a line ended there.
            if too_long or not all(self._app.is_exact(one) and self._app.fits([one]) for one in whole):
                self._outbox.upload(self._place, copy, self._slot(card))
        choices: list[tuple[str, e.Choice, str]] = [("Allow", "once", ""), ("Deny", "deny", "")]
        if card.options is not None:
            choices = [(shorten(harmless(one.strip()), 55), "once", one) for one in card.options if one.strip()]
            choices.append(("No answer", "deny", ""))
        buttons = [Button(label, secrets.token_hex(12)) for label, _, _ in choices]
        for button, (_, choice, text) in zip(buttons, choices, strict=True):
            self._state.tickets[button.data] = Ticket(self._place, self._session, card.card, choice, text)
        self._outbox.put(self._place, self._slot(card), self._face(card), buttons)

    def close(self, card: e.CardRaised, answer: e.CardAnswered) -> None:
        void(self._state, self._session, card.card)
        outcome = _OUTCOMES[answer.choice]
        if card.options is not None and answer.choice != "withdrawn":
            outcome = "Answered." if answer.text else "Not answered."
        if self._outbox.has(self._slot(card)):
            self._outbox.put(self._place, self._slot(card), [*self._face(card), Block("plain", outcome)], final=True)

    def _slot(self, card: e.CardRaised) -> str:
        return f"card/{self._session}/{card.card}"

    def _is_short(self, card: e.CardRaised) -> bool:
        whole = self._whole(card)
        return self._app.fits([*whole, _ROOM_FOR_OUTCOME]) and all(map(self._app.is_exact, whole))

    def _face(self, card: e.CardRaised) -> list[Block]:
        """The message that carries the buttons."""
        if self._is_short(card):
            return self._whole(card)
        return [Block("plain", f"{harmless(shorten(card.words, 200))}\nAll of it is above, in the text or the file.")]

    def _whole(self, card: e.CardRaised) -> list[Block]:
        blocks = [Block("plain", f"{self._about}\n{card.words}".strip())]
        for effect in card.effects:
            if isinstance(effect, Run):
                blocks += [Block("code", effect.command, "sh"), Block("plain", f"in {effect.cwd}")]
            elif isinstance(effect, Use) and not card.diff and (effect.each_time or effect.detail not in card.words):
                blocks.append(Block("code", effect.detail))
        blocks.append(Block("code", card.diff.strip("\n"), "diff"))
        if card.options is not None:
            listed = [f"• {option}" for option in card.options if len(option) > 30]  # A button shows little.
            blocks.append(Block("plain", "\n".join([*listed, "Your next message is the answer."])))
        blocks.append(Block("plain", card.reason and f"Asking because {card.reason}. {card.caution}".strip()))
        return [Block(one.kind, harmless(one.text), one.language) for one in dict.fromkeys(blocks) if one.text.strip()]


def void(state: State, session: str, card: str) -> None:
    for data in [data for data, one in state.tickets.items() if (one.session, one.card) == (session, card)]:
        del state.tickets[data]
