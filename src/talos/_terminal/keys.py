"""What each key does."""

import asyncio
import os
import shlex
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Condition, has_completions, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from talos._protocol.events import Choice

if TYPE_CHECKING:
    from talos._terminal.chat import Chat

HELP = """Enter           Send. During a run it steers at the next step
Tab             During a run, queue the draft as a follow-up
Alt+Enter, \\    New line (Ctrl+J too)
Esc             Interrupt, and keep what was done
Shift+Tab       Next mode
Ctrl+O          Open the last group of calls; again for the one before
Ctrl+R, Up      Search or walk through earlier prompts
Ctrl+G          Edit the draft in $EDITOR
Ctrl+V          Attach the clipboard's picture
@FILE, !COMMAND Attach a file; run a command yourself"""
QUIET_SECONDS = 0.5  # A card takes an answer only after this long with no typing.
_SECOND_THOUGHT_SECONDS = 0.3  # A letter that another follows was part of a word. "Always" waits twice as long.
_BURST_SECONDS = 0.02  # Keys closer than this were pasted.
_CHOICES: dict[str, Choice] = {"y": "once", "a": "always", "n": "deny"}


class Keyboard:
    def __init__(self, chat: "Chat") -> None:
        self._chat, self._buffer = chat, chat.draft.buffer
        self.bindings = KeyBindings()
        self._last_key = self._card_at = self._draft_at = self._last_ctrl_c = 0.0
        self._typing_over_card = False
        self._chosen: Callable[[], None] | None = None
        self._pasted_lines = False
        self._pending: tuple[asyncio.TimerHandle, Callable[[], None]] | None = None
        choosing, typing = Condition(lambda: self.choosing) & ~is_searching, ~is_searching
        for keys, handler, when in (
            ([Keys.Any], self._on_card, choosing),
            (["enter"], self._enter, typing),
            (["c-j"], lambda _: self._buffer.insert_text("\n"), typing),
            (["escape", "enter"], lambda _: self._buffer.insert_text("\n"), typing),
            (["tab"], self._tab, typing & ~has_completions),
            (["escape"], self._escape, ~is_searching),
            (["s-tab"], lambda _: chat.next_mode(), ~has_completions),
            (["c-o"], lambda _: chat.transcript.open_group(), True),
            (["c-g"], self._edit, typing),
            (["c-v"], lambda _: chat.spawn(chat.paste_picture()), typing),
            (["c-c"], self._ctrl_c, ~is_searching),
            (["c-d"], lambda _: chat.quit(), Condition(lambda: not self._buffer.text)),
            (["c-z"], lambda event: event.app.suspend_to_background(), True),
            ([Keys.BracketedPaste], lambda event: chat.draft.paste(event.data), ~is_searching),
        ):
            self.bindings.add(*keys, filter=when)(handler)

    @property
    def choosing(self) -> bool:
        """Whether a letter may answer the card. Not while the user is plainly writing something else."""
        return self._chat.is_choosing() and not (self._typing_over_card and self._buffer.text)

    @property
    def draft_is_for_card(self) -> bool:
        return self._draft_at > self._card_at + QUIET_SECONDS

    def card_appeared(self) -> None:
        self._card_at, self._typing_over_card = time.monotonic(), False

    def before_key(self, _: object) -> None:
        if not self._buffer.text:
            self._draft_at, self._typing_over_card = time.monotonic(), False
        if self._pending:
            (timer, instead), self._pending = self._pending, None
            timer.cancel()
            instead()

    def after_key(self, _: object) -> None:
        self._last_key = time.monotonic()

    def _unless_followed(self, seconds: float, action: Callable[[], None], instead: Callable[[], None]) -> None:
        def act() -> None:
            self._pending = None
            action()

        self._pending = asyncio.get_running_loop().call_later(seconds, act), instead

    def _on_card(self, event: KeyPressEvent) -> None:
        """What is not an answer goes into the draft, so typing that a card has cut into is not lost."""

        now, card, key = time.monotonic(), self._chat.card, event.data.lower()
        armed = now - max(self._card_at, self._last_key) > QUIET_SECONDS

        def keep() -> None:
            self._typing_over_card |= armed
            self._buffer.insert_text(event.data if event.data.isprintable() else "")

        if card is None or not armed or key not in (*_CHOICES, "t") or (key == "a" and not card.always):
            keep()
            return
        choose = self._chat.write_to_card if key == "t" else lambda: self._chat.answer(card, _CHOICES[key])
        self._chosen = choose if not self._buffer.text else None
        self._unless_followed(_SECOND_THOUGHT_SECONDS * (2 if key == "a" else 1), choose, keep)

    def _in_burst(self) -> bool:
        return time.monotonic() - self._last_key < _BURST_SECONDS

    def _enter(self, event: KeyPressEvent) -> None:
        """A terminal that does not mark pastes sends their line ends as Enter."""

        def newline() -> None:
            self._pasted_lines = True
            self._buffer.insert_text("\n")

        state = self._buffer.complete_state
        chosen, self._chosen = self._chosen, None
        if chosen and self._typing_over_card and self._buffer.text.lower() in _CHOICES:  # A choice, then Enter.
            self._buffer.reset()
            chosen()
        elif self._pasted_lines and self._in_burst():
            newline()
        elif self._buffer.document.char_before_cursor == "\\" and not self._in_burst():
            self._buffer.delete_before_cursor()
            self._buffer.insert_text("\n")
        elif state and state.current_completion and not self._buffer.text.startswith("/"):
            self._buffer.complete_state = None
        else:
            self._pasted_lines = False
            self._unless_followed(_BURST_SECONDS * 2, self._chat.submit, newline)

    def _tab(self, event: KeyPressEvent) -> None:
        word = self._buffer.document.get_word_before_cursor(WORD=True)
        if word.startswith(("/", "@")) and not self._pasted_lines:
            self._buffer.start_completion(select_first=True)
        elif self._chat.busy and self._buffer.text.strip() and not (self._pasted_lines and self._in_burst()):
            self._unless_followed(
                _BURST_SECONDS * 2, lambda: self._chat.submit(later=True), lambda: self._buffer.insert_text("\t")
            )
        else:
            self._buffer.insert_text("\t")

    def _escape(self, event: KeyPressEvent) -> None:
        if self._buffer.complete_state:
            self._buffer.cancel_completion()
        else:
            self._chat.interrupt()

    def _edit(self, event: KeyPressEvent) -> None:
        try:
            shlex.split(os.environ.get("VISUAL", "")), shlex.split(os.environ.get("EDITOR", ""))
        except ValueError:
            self._chat.transcript.note("A quote in $VISUAL or $EDITOR is not closed.", "red")
            return
        self._buffer.text = self._chat.draft.expanded()
        self._buffer.open_in_editor()

    def _ctrl_c(self, event: KeyPressEvent) -> None:
        if self._chat.busy:
            self._chat.interrupt()
        elif self._buffer.text:
            self._buffer.reset(append_to_history=True)
        elif time.monotonic() - self._last_ctrl_c < 2:
            self._chat.quit()
        else:
            self._last_ctrl_c = time.monotonic()
            self._chat.transcript.note("Ctrl+C again, or Ctrl+D, leaves.")
