"""What the model sees, as a pure function of the journal. It grows until it is compacted, and is always valid."""

import itertools
import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from talos._agent.sizes import cut_middle, text_tokens, total_tokens
from talos._protocol import events as e
from talos._protocol.messages import Call, Json, Message, Reply, ToolMessage, UserMessage
from talos._protocol.state import standing

NOTE = "[Talos] "
_LOST = "The result of this call was lost. It may have run, in whole or in part."
_NO_REPLY = "(The run ended before I replied.)"
_NO_PICTURES = "\n[The picture was left out: the model's provider rejected it.]"
_DROPPED = "[Output dropped to save room.]"


def arguments_of(call: Call) -> Json | None:
    """None unless they are a whole JSON object."""
    try:
        value = msgspec.json.decode(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def compacted(messages: Sequence[Message], event: e.Compacted) -> list[Message]:
    old: Sequence[Message] = messages[: event.keep]
    if event.opening:
        kept = itertools.dropwhile(lambda message: not isinstance(message, Reply), messages[event.keep :])
        old, recent = [UserMessage(event.opening)], list(kept)
    else:
        recent = list(messages[event.keep :])
    return _moved(
        [*(_shortened(one, None) for one in old), *(_shortened(one, event.cap) if event.cap else one for one in recent)]
    )


def _shortened(message: Message, cap: int | None) -> Message:
    if not isinstance(message, ToolMessage):
        return message
    if cap is None and (len(message.text) > 200 or message.pictures):
        return replace(message, text=_DROPPED, pictures=())
    if cap is not None and (len(message.text) > cap or cap < 6000):
        text = cut_middle(message.text, cap, " to save room; ask for less at once")
        return replace(
            message, text=text + "\n[The picture was dropped to save room.]" * bool(message.pictures), pictures=()
        )
    return message


def _moved(messages: Sequence[Message]) -> list[Message]:
    return [replace(one, moved=True) if isinstance(one, Reply) and one.native else one for one in messages]


class History:
    def __init__(self, events: Sequence[e.Event]) -> None:
        self._events, self._read = events, 0
        self._reset()

    def _reset(self) -> None:
        self._messages: list[Message] = []
        self._calls: tuple[Call, ...] = ()
        self._results: dict[str, e.CallEnded] = {}
        self._words: list[e.RunStarted | e.Steered] = []
        self._notes: list[str] = []
        self._call_ids: set[str] = set()
        self._untried_pictures: list[str] = []
        self._counted = self._tokens = 0
        self.fixed_tokens = 0  # Of the system prompt and tools.
        self.scale = 1.0  # How many tokens the provider last counted for each that we estimated.
        self.summary = ""

    def messages(self) -> list[Message]:
        """As of the newest `Requested`."""
        self._catch_up()
        return self._messages

    def tokens(self) -> int:
        """Of the whole request, before scaling."""
        self._catch_up()
        return self._count()

    def scaled_tokens(self) -> int:
        """As the provider would count them."""
        return int(self.tokens() * self.scale)

    def _count(self) -> int:
        self._tokens += total_tokens(self._messages[self._counted :])
        self._counted = len(self._messages)
        return self.fixed_tokens + self._tokens

    def _start_afresh(self, messages: list[Message]) -> None:
        self._messages, self._counted, self._tokens = messages, 0, 0

    def unread_words(self) -> int:
        """How many of the user's messages came after the newest request."""
        self._catch_up()
        return len(self._words)

    def knows_call(self, call: str) -> bool:
        self._catch_up()
        return call in self._call_ids

    def pictures(self, untried: bool) -> list[str]:
        """Those that no reply has followed yet, or all."""
        if untried:
            return list(self._untried_pictures)
        return [one.blob for message in self.messages() if not isinstance(message, Reply) for one in message.pictures]

    def _catch_up(self) -> None:
        new = self._events[self._read :]
        if any(isinstance(event, e.Rewound) for event in new):
            self._reset()
            new = standing(self._events)
            # A helper is known by the id of its call, so not even a rewound one may be used again.
            self._call_ids = {call.id for one in self._events if isinstance(one, e.Replied) for call in one.reply.calls}
        for event in new:
            match event:
                case e.RunStarted() | e.Steered():
                    self._words.append(event)
                case e.Noted() | e.InstructionsRead():
                    self._notes.append(NOTE + event.text)
                case e.CallEnded():
                    self._results[event.call] = event
                case e.Requested():
                    self._close_turn()
                case e.Replied():
                    if event.usage and self._messages:
                        ours = max(self._count(), 1)
                        self.scale = min(max(event.usage.input, ours), 3 * ours) / ours
                    self._add_reply(event.reply)
                case e.Configured():
                    self.fixed_tokens = text_tokens((event.system, event.tools)) + 25 * len(event.tools)
                case e.Compacted():
                    self._start_afresh(compacted(self._messages, event))
                    self.summary = event.summary or self.summary
                case e.NativesDropped():
                    self._start_afresh([replace(m, native=None) if isinstance(m, Reply) else m for m in self._messages])
                case e.PicturesDropped():
                    self._drop(set(event.blobs))
        self._read = len(self._events)

    def _close_turn(self) -> None:
        """Everything since the last reply, in the one order that providers take: results first, then words."""
        for call in self._calls:
            if ended := self._results.get(call.id):
                self._messages.append(
                    ToolMessage(call, ended.text or "(No output.)", ended.outcome != "ok", ended.pictures)
                )
                self._untried_pictures += [picture.blob for picture in ended.pictures]
            else:
                self._messages.append(ToolMessage(call, _LOST, failed=True))
        words = [one.prompt if isinstance(one, e.RunStarted) else one.text for one in self._words]
        text = "\n\n".join([*self._notes, *words])
        pictures = tuple(p for one in self._words if isinstance(one, e.RunStarted) for p in one.pictures)
        last = self._messages[-1] if self._messages else None
        if text and self._calls and not words and isinstance(last, ToolMessage):
            self._messages[-1] = replace(last, note=text)
        elif text:
            # Some chat templates insist that the user and the model take turns.
            new_run = any(isinstance(one, e.RunStarted) for one in self._words)
            if isinstance(last, UserMessage) or (isinstance(last, ToolMessage) and new_run):
                self._messages.append(Reply(_NO_REPLY))
            self._messages.append(UserMessage(text, len(words), pictures))
            self._untried_pictures += [picture.blob for picture in pictures]
        self._calls, self._results, self._words, self._notes = (), {}, [], []

    def _add_reply(self, reply: Reply) -> None:
        if not self._messages or isinstance(self._messages[-1], Reply):  # The journal has lost a line.
            self._notes.append(NOTE + "Part of this conversation was lost.")
            self._close_turn()
        self._calls = tuple(map(_sendable, reply.calls))
        self._call_ids.update(call.id for call in reply.calls)
        self._untried_pictures = []
        text = reply.text if reply.text.strip() else "" if reply.calls else "(No reply.)"
        self._messages.append(replace(reply, text=text, calls=self._calls))

    def _drop(self, blobs: set[str]) -> None:
        for index, message in enumerate(self._messages):
            if not isinstance(message, Reply) and any(picture.blob in blobs for picture in message.pictures):
                self._messages[index] = replace(message, text=message.text + _NO_PICTURES, pictures=())
        self._start_afresh(_moved(self._messages))
        self._untried_pictures = []


def _sendable(call: Call) -> Call:
    name = re.sub(r"[^\w-]", "_", call.name, flags=re.ASCII)[:64] or "unnamed"
    return Call(call.id, name, call.arguments if arguments_of(call) else "{}")
