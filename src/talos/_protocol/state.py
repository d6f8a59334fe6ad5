"""Where a session stands, as a pure function of its events."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from talos._protocol import events as e
from talos._protocol.effects import Mode, Use
from talos._protocol.messages import Effort

T = TypeVar("T")
_CONVERSATION = (
    e.RunStarted, e.RunEnded, e.Steered, e.Noted, e.Notice, e.InstructionsRead, e.Requested, e.Replied, e.CallStarted,
    e.CallEnded, e.CardRaised, e.CardAnswered, e.TodoSet, e.FileSeen, e.Compacted, e.PicturesDropped, e.UserRan,
)  # fmt: skip
_WITHOUT_EFFECT = frozenset(
    (e.Requested, e.Replied, e.CallStarted, e.CallEnded, e.CommandEnded, e.TreeSeen)
)  # The commonest.


def standing(events: Sequence[e.Event]) -> list[e.Event]:
    """Without the talk that was rewound. What really happened, such as commands, taint and switches, stays."""
    everything = list(events)
    if e.Rewound not in map(type, everything):
        return everything
    kept: list[e.Event] = []
    for event in everything:
        if isinstance(event, e.Rewound):
            kept = [one for one in kept if one.seq < event.to or not _is_talk(one)]
        else:
            kept.append(event)
    return kept


def _is_talk(event: e.Event) -> bool:
    return isinstance(event, _CONVERSATION) and getattr(event, "topic", "") not in ("mode", "tools", "date")


def unwrapped(event: T) -> T | e.Event:
    return event.event if isinstance(event, e.Helped) else event


class Helper(Struct, omit_defaults=True):
    """A helper as a screen shows it."""

    number: int
    name: str
    parent: int = 0
    state: Literal["queued", "running"] | e.Status = "queued"
    activity: str = ""
    unapplied: str = ""  # The worktree that holds its changes.

    @property
    def live(self) -> bool:
        return self.state in ("queued", "running")


class State:
    def __init__(self) -> None:
        self.rebuild(())

    @property
    def users_words(self) -> list[str]:
        """What the judge goes by. For a helper, that is not its task, which a model wrote."""
        return self.words

    @property
    def any_card_waits(self) -> bool:
        """In the whole session, for a helper too."""
        return bool(self.cards)

    def rebuild(self, events: Sequence[e.Event]) -> None:
        events = standing(events)  # First, so that a failure to read them clears nothing.
        self.title = ""
        self.queue: list[str] = []
        self.configured: e.Configured | None = None
        self.model: str | None = None
        self.mode: Mode = "ask"
        self.effort: Effort | None = None
        self.windows: dict[str, int] = {}
        self.tools: list[str] | None = None
        self.running = False
        self.run_seq = 0  # Of the newest `RunStarted`.
        self.todo: list[e.Todo] = []
        self.seen: dict[str, str] = {}  # The blob id of each file as the model last knew it.
        self.instructions: dict[str, str] = {}
        self.cards: dict[str, e.CardRaised] = {}  # Those that wait, oldest first.
        self.tainted = ""
        self.granted: set[str] = set()  # The services for which a yes holds to the end of the session.
        self.last_job = 0
        self.helpers: dict[int, Helper] = {}
        self.words: list[str] = []  # All that the user has said.
        self.standing: dict[str, str] = {}  # The notes that survive compaction, by topic.
        for event in events:
            self.apply(event)
        if not self.running:  # The end of their run may have been rewound.
            self._stop_helpers()

    def _stop_helpers(self) -> None:
        for helper in self.helpers.values():
            if helper.live:
                helper.state, helper.activity = "interrupted", ""

    def apply(self, event: e.Event) -> None:
        if type(event) in _WITHOUT_EFFECT:
            return
        match event:
            case e.Configured():
                self.configured = event
                self.instructions = dict(event.instructions)
            case e.ModelChosen():
                self.model = event.model
            case e.ModeChosen():
                self.mode = event.mode
            case e.EffortChosen():
                self.effort = event.effort
            case e.WindowLearnt():
                self.windows[event.model] = event.tokens
            case e.ToolsChosen():
                self.tools = event.names
            case e.RunStarted():
                self.running, self.run_seq = True, event.seq
                self.words.append(event.prompt)
                self.queue = self.queue[event.queued :]
            case e.Queued():
                self.queue = event.prompts
            case e.Titled():
                self.title = event.title
            case e.Steered():
                self.words.append(event.text)
            case e.Noted() if event.topic:
                self.standing[event.topic] = event.text
            case e.RunEnded():
                self.running = False
                self.cards.clear()
                self._stop_helpers()
                self.standing.pop("check", None)
                self.standing.pop("schema", None)
            case e.TodoSet():
                self.todo = event.items
            case e.FileSeen():
                self.seen[event.path] = event.blob
            case e.InstructionsRead():
                self.instructions[event.path] = event.hash
                self.standing[event.path] = event.text
            case e.CardRaised():
                self.cards[event.card] = event
            case e.CardAnswered():
                card = self.cards.pop(event.card, None)
                if card and event.choice in ("once", "always"):
                    self.granted |= {one.service for one in card.effects if isinstance(one, Use) and one.standing}
            case e.Tainted():
                self.tainted = self.tainted or event.source
            case e.CommandStarted():
                self.last_job = event.job
            case e.HelperStarted():
                self.helpers[event.number] = Helper(event.number, event.name, event.helper, unapplied=event.worktree)
            case e.Helped():
                self._follow(self.helpers.get(event.helper) or Helper(0, ""), event.event)
            case e.WorktreeSettled() if event.number in self.helpers:
                self.helpers[event.number].unapplied = ""

    def _follow(self, helper: Helper, event: e.Event) -> None:
        match event:
            case e.Requested():
                helper.state, helper.activity = "running", "Thinking"
            case e.CallStarted():
                helper.state, helper.activity = "running", event.words
            case e.RunEnded():
                helper.state, helper.activity = event.status, ""
            case e.CommandStarted():
                self.last_job = event.job


def last_run(events: Sequence[e.Event]) -> Sequence[e.Event]:
    """The events from the newest `RunStarted` on."""
    for back, event in enumerate(reversed(events), 1):
        if isinstance(event, e.RunStarted):
            return events[-back:]
    return ()


def changes_since(events: Iterable[e.Event], seq: int) -> e.Changes:
    """Their net effect. Where someone else changed a file between two runs, it counts only from there."""
    files: dict[str, e.Change] = {}
    new, old = set[str](), set[str]()
    for net in (event.net for event in events if event.seq >= seq and isinstance(event, e.RunEnded | e.UndoStarted)):
        for change in net.files:
            known = files.get(change.path)
            files[change.path] = (
                e.Change(change.path, known.before, change.after) if known and known.after == change.before else change
            )
        new, old = (
            (new - {*net.old_folders}) | ({*net.new_folders} - old),
            (old - {*net.new_folders}) | ({*net.old_folders} - new),
        )
    return e.Changes(
        tuple(one for _, one in sorted(files.items()) if one.before != one.after),
        tuple(sorted(new)),
        tuple(sorted(old)),
    )


def chat_of(events: Sequence[e.Event]) -> str:
    """The chat that hears of the run under way, if any. A follow-up is heard where its run was."""
    run = last_run(events)
    queued = bool(run) and isinstance(run[0], e.RunStarted) and run[0].queued
    for event in reversed(events):
        if isinstance(event, e.Heard) and event.via:
            return event.via
        if isinstance(event, e.RunEnded) and not queued:
            break
    return ""
