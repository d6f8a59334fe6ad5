"""What each key does."""

import asyncio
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
_SECOND_THOUGHT_SECONDS = 0.15  # A letter that another follows was part of a word.
_BURST_SECONDS = 0.02  # Keys closer than this were pasted.
_CHOICES: dict[str, Choice] = {"y": "once", "a": "always", "n": "deny"}


class Keyboard:
    def __init__(self, chat: "Chat") -> None:
        self._chat, self._buffer = chat, chat.draft.buffer
        self.bindings = KeyBindings()
        self._last_key = self._armed_at = self._last_ctrl_c = 0.0
        self._pasted_lines = False
        self._pending: tuple[asyncio.TimerHandle, Callable[[], None]] | None = None
        choosing = Condition(chat.is_choosing)
        typing = ~choosing & ~is_searching
        for keys, handler, when in (
            ([Keys.Any], self._on_card, choosing),
            (["enter"], lambda _: None, choosing),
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

    def card_appeared(self) -> None:
        self._armed_at = time.monotonic() + QUIET_SECONDS

    def before_key(self, _: object) -> None:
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

        def keep() -> None:
            self._armed_at = time.monotonic() + QUIET_SECONDS
            self._buffer.insert_text(event.data if event.data.isprintable() else "")

        card, key = self._chat.card, event.data.lower()
        if (
            card is None
            or time.monotonic() < self._armed_at
            or key not in (*_CHOICES, "t")
            or (key == "a" and not card.always)
        ):
            keep()
        elif key == "t":
            self._unless_followed(_SECOND_THOUGHT_SECONDS, self._chat.write_to_card, keep)
        else:
            self._unless_followed(_SECOND_THOUGHT_SECONDS, lambda: self._chat.answer(card, _CHOICES[key]), keep)
            self._armed_at = time.monotonic() + _SECOND_THOUGHT_SECONDS

    def _in_burst(self) -> bool:
        return time.monotonic() - self._last_key < _BURST_SECONDS

    def _enter(self, event: KeyPressEvent) -> None:
        """A terminal that does not mark pastes sends their line ends as Enter."""

        def newline() -> None:
            self._pasted_lines = True
            self._buffer.insert_text("\n")

        state = self._buffer.complete_state
        if self._pasted_lines and self._in_burst():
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
