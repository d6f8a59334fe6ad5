"""Keeps the conversation inside the model's window: old tool output goes first, then the rest is summed up."""

from collections.abc import Awaitable, Callable, Sequence

from talos._agent import summary
from talos._agent.history import NOTE, History, compacted
from talos._agent.sizes import BYTES_PER_TOKEN, cut_to_tokens, message_tokens, text_tokens, total_tokens
from talos._base.errors import TalosError
from talos._protocol import events as e
from talos._protocol.messages import Message, Reply, ToolMessage, UserMessage
from talos._protocol.model import ModelError
from talos._store.journal import Journal

FULL = 0.8  # Of the window. The rest is for the reply, and for our estimate's error.
# Shares of the room that the fixed prompt leaves.
_RECENT = 0.3
_GOOD_ENOUGH = 0.6
_WORDS = 0.6
_MOST = 0.9
_LEAST_ROOM = 0.15  # Of the window. With less, every step would need a compaction.


class Compaction:
    """All sizes in here are in the estimate's tokens, so the window is scaled to match."""

    def __init__(self, journal: Journal, history: History, window: int) -> None:
        self._journal, self._history, self._true_window = journal, history, window
        self._before = history.tokens()
        self._window = int(window / history.scale)
        self._room = int(self._window * FULL) - history.fixed_tokens

    @property
    def due(self) -> bool:
        return self._before > self._window * FULL

    async def run(self, ask: Callable[[str, str], Awaitable[str]], summarise: bool = False) -> None:
        messages = self._history.messages()
        self._require_room(self._room)
        event = self._keeping(messages, int(self._room * _RECENT))
        if summarise or total_tokens(compacted(messages, event)) > self._room * _GOOD_ENOUGH:
            event = await self._summed_up(messages, ask)
        scale, after = self._history.scale, self._history.fixed_tokens + total_tokens(compacted(messages, event))
        event.before, event.after = int(self._before * scale), int(after * scale)
        self._journal.record(event)

    def _require_room(self, room: int) -> None:
        if room < self._window * _LEAST_ROOM:
            fixed = int((self._window * FULL - room) * self._history.scale)
            raise TalosError(
                f"The instructions and tools alone take about {fixed:,} of the model's {self._true_window:,} tokens, "
                "so compacting cannot make room. Shorten AGENTS.md and start a new session, or use a larger model."
            )

    def _keeping(self, messages: Sequence[Message], room: int) -> e.Compacted:
        """Keeps the newest turns that fit. If not even one does, its results are cut to fit."""
        keep, used = None, 0
        for index in range(len(messages) - 1, 0, -1):
            used += message_tokens(messages[index])
            if isinstance(messages[index], Reply):
                if keep is not None and used > room:
                    break
                keep = index
        keep = len(messages) if keep is None else keep
        event = e.Compacted(0, 0, keep)
        if total_tokens(messages[keep:]) > room:
            results = sum(isinstance(one, ToolMessage) for one in messages[keep:])
            event.cap = max(200, room * BYTES_PER_TOKEN * 2 // 3 // max(results, 1))
            while (
                event.cap > 200 and total_tokens(compacted(messages[keep:], e.Compacted(0, 0, 0, cap=event.cap))) > room
            ):
                event.cap = max(200, event.cap // 2)
        return event

    async def _summed_up(self, messages: Sequence[Message], ask: Callable[[str, str], Awaitable[str]]) -> e.Compacted:
        state, length = self._journal.state, min(self._room // 8, 4000)
        standing = [NOTE + text for text in state.standing.values()]
        if state.todo:
            standing.append("Your plan:\n" + "\n".join(map(str, state.todo)))
        self._require_room(room := self._room - text_tokens(standing))
        room -= length + 100
        words = state.words[: len(state.words) - self._history.unread_words()]
        most_words = min(text_tokens(words) + 10 * len(words), int(room * _WORDS))
        recent_room = int(min(self._room, self._before / 2) * _RECENT)
        event = self._keeping(messages, min(recent_room, int(room * _MOST) - most_words))
        event.opening = "-"
        recent = compacted(messages, event)[1:]
        if total_tokens(recent) > room * _MOST - most_words:
            event.keep, recent = len(messages), []
        words = words[: len(words) - sum(one.words for one in recent if isinstance(one, UserMessage))]
        spare = int(room * _MOST) - total_tokens(recent)
        old, earlier = messages[: event.keep], self._history.summary
        try:
            event.summary = await summary.summarise(
                old, earlier, int(self._window * 0.7), length, lambda text: ask(summary.SYSTEM, text)
            )
        except ModelError as error:
            if error.kind not in ("rejected", "overflow"):  # In an outage, nothing is given up.
                raise
            self._journal.record(e.Notice(f"No summary could be had, so a list of calls stands in. {error}"))
            event.summary = summary.bare_list(old, earlier, length)
        parts = [f"{NOTE}The conversation so far was compacted to fit your window.", *standing]
        parts += [f"Your notes on the work so far:\n{event.summary}"] * bool(event.summary)
        event.opening = "\n\n".join([*parts, *_quoted(words, most_words, spare)])
        return event


def _quoted(words: list[str], room: int, most: int) -> list[str]:
    """The user's messages, word for word. The first and the newest may go past `room`, up to `most`."""
    if not words:
        return []
    kept, last = dict(enumerate(words)), len(words) - 1
    sizes = [text_tokens(text) + 10 for text in words]
    total = sum(sizes)
    for index in range(1, last):
        if total > room:
            total -= sizes[index]
            del kept[index]
    if total > most:
        first_share = min(sizes[0], max(most - sizes[last], most // 3)) if last else 0
        for index, share in {0: first_share, last: most - first_share}.items():
            kept[index] = cut_to_tokens(words[index], share - 60, f"; {_recall(index + 1)}")
    quoted = [f"The user's message {index + 1}:\n{text}" for index, text in kept.items()]
    if left_out := len(words) - len(kept):
        quoted.insert(1, f"[Messages 2 to {left_out + 1} are left out: {_recall(2)}]")
    return quoted


def _recall(number: int) -> str:
    return f'read it back with more(tool="recall", arguments={{"message": {number}}})'
