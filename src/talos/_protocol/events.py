"""Everything that can happen in a session. This is the stored format: see docs/sessions.md before changing it."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from talos._protocol.effects import Confinement, Effect, Mode, Rule
from talos._protocol.messages import Billing, Effort, Json, Picture, Reply, ToolSpec, Usage

FORMAT = 1
Status = Literal["done", "error", "limit", "interrupted"]
Outcome = Literal["ok", "failed", "refused", "interrupted"]
Review = Literal["no", "changes", "always", "first"]  # "first" starts with the review of the earlier runs.
On = Literal["", "phone"]
Choice = Literal["once", "always", "deny"]


class Version(Struct, frozen=True, array_like=True):
    """A file's content as a git blob id, and its `st_mode`. A symbolic link's content is its target."""

    blob: str
    mode: int


class Change(Struct, frozen=True):
    path: str
    before: Version | None
    after: Version | None


class Changes(Struct, frozen=True, omit_defaults=True):
    files: tuple[Change, ...] = ()
    new_folders: tuple[str, ...] = ()
    old_folders: tuple[str, ...] = ()


class Todo(Struct, frozen=True):
    text: str
    done: bool = False

    def __str__(self) -> str:
        return f"[{'x' if self.done else ' '}] {self.text}"


class Script(Struct, frozen=True, omit_defaults=True):
    """A workflow's JavaScript."""

    text: str
    args: tuple[str, ...] = ()
    path: str = ""  # Empty if a model wrote it.


def _tag(name: str) -> str:
    return re.sub("(?<!^)(?=[A-Z])", "_", name).lower()


class _Event(Struct, kw_only=True, gc=False, omit_defaults=True, tag_field="type", tag=_tag):
    seq: int = 0  # The journal fills in both.
    at: float = 0.0
    helper: int = 0  # The number of the helper whose doing it is.


class SessionStarted(_Event):
    format: int
    id: str
    cwd: str
    root: str
    on: On = ""  # Where those two lie, if not on this computer.


class Configured(_Event):
    """What opens every request of the session."""

    system: str
    tools: list[ToolSpec]
    instructions: dict[str, str]  # The files whose text is in `system`, each with its hash.


class ToolsChosen(_Event):
    names: list[str]


class ModelChosen(_Event):
    model: str


class ModeChosen(_Event):
    mode: Mode


class EffortChosen(_Event):
    effort: Effort


class RunStarted(_Event):
    prompt: str
    check: str | None = None
    max_steps: int | None = None
    budget: float | None = None
    schema: Json | None = None
    pictures: tuple[Picture, ...] = ()
    queued: bool = False  # It is the oldest follow-up.
    max_tokens: int | None = None
    review: Review = "no"
    workflow: int = 0  # The run is this workflow's script, and not the model's loop.


class Queued(_Event):
    """The follow-ups that wait for the run to end."""

    prompts: list[str]


class Titled(_Event):
    title: str


class Rewound(_Event):
    """The conversation goes back to just before this event. Files are the business of `UndoStarted`."""

    to: int


class UserRan(_Event):
    """The user's own `!command`."""

    command: str
    output: str


class Steered(_Event):
    """The user's words in the middle of a run."""

    text: str


class Noted(_Event):
    """Talos's own words to the model."""

    text: str
    topic: str = ""  # The newest note on a topic survives compaction. "check" and "schema" end with their run.


class Notice(_Event):
    """Talos's own words to the user."""

    text: str
    lasting: bool = False  # It belongs in the report too.


class InstructionsRead(_Event):
    path: str
    hash: str
    text: str


class Requested(_Event):
    """A request goes out, with everything before this event in it."""


class Replied(_Event):
    model: str
    reply: Reply
    usage: Usage | None = None
    cost_usd: float | None = None
    billing: Billing = "metered"


class Spent(_Event):
    """A model call whose reply is not part of the conversation."""

    model: str
    purpose: str
    usage: Usage | None = None
    cost_usd: float | None = None
    billing: Billing = "metered"


class Paid(_Event):
    """A payment from the wallet, before it is sent. A later event with the same id has what became of it."""

    payment: str
    payee: str
    millionths: int  # Of a dollar.
    network: str
    state: str
    transaction: str = ""
    link: str = ""


class Heard(_Event):
    """A command is about to be carried out, and must not be again if it comes with the same key."""

    key: str
    via: str = ""  # The chat that it came from or that hears of it, as APP/CHAT/THREAD.


class FileShared(_Event):
    """A file for the user's chat app."""

    name: str
    blob: str
    medium: Literal["file", "picture", "voice"] = "file"


class Compacted(_Event):
    """The history starts afresh. Positions count the model's messages, as of this event."""

    before: int  # Tokens, estimated.
    after: int
    keep: int  # Messages from here on stay. Earlier ones give way to `opening`, or else lose their tool output.
    opening: str = ""
    summary: str = ""
    cap: int | None = None  # Tool output that stays is cut to this many characters.

    @property
    def words(self) -> str:
        how = "summed up its earlier part" if self.opening else "dropped old tool output"
        return f"Compacted the conversation: {how}, from about {self.before:,} to {self.after:,} tokens."


class WindowLearnt(_Event):
    """The provider turned a request down as too large."""

    model: str
    tokens: int


class NativesDropped(_Event):
    """The provider no longer takes its own signed parts back, so requests leave out those so far."""


class PicturesDropped(_Event):
    """The provider rejected these, so requests leave them out."""

    blobs: list[str]


class CardRaised(_Event):
    """A proposal, or a question, that waits for the user."""

    words: str
    card: str = ""  # The session fills it in.
    call: str = ""
    reason: str = ""
    effects: tuple[Effect, ...] = ()
    diff: str = ""
    always: tuple[Rule, ...] = ()  # What "Always" would allow. It is not offered if this is empty.
    options: tuple[str, ...] | None = None  # Set for a question, which is answered in words.
    caution: str = ""  # What saying yes means, beyond the obvious.


class CardAnswered(_Event):
    card: str
    choice: Literal["once", "always", "deny", "withdrawn"]
    text: str = ""


class CallStarted(_Event):
    call: str
    tool: str
    words: str
    reason: str  # Why the gate let it through.
    effects: tuple[Effect, ...] = ()
    diff: str = ""
    confinement: Confinement | None = None


class CallEnded(_Event):
    call: str
    tool: str
    outcome: Outcome
    text: str
    pictures: tuple[Picture, ...] = ()
    reason: str = ""  # Why it was refused.
    words: str = ""  # What was refused.


class Tainted(_Event):
    """The session has read someone else's words."""

    source: str


class TodoSet(_Event):
    items: list[Todo]


class FileSeen(_Event):
    path: str
    blob: str


class FilesChanging(_Event):
    """A file tool is about to make these changes. What they replace is already in the checkpoint store."""

    changes: Changes
    last_touched: dict[str, float]  # When each existing file was changed before.


class FilesUnchanged(_Event):
    """The tool failed before it changed these paths of its `FilesChanging`."""

    paths: list[str]


class CommandStarted(_Event):
    job: int
    command: str
    cwd: str


class CommandEnded(_Event):
    job: int
    exit: int | None  # None if it was stopped, or its end was never seen.
    last_lines: str = ""
    lingers: bool = False  # It left processes running, until `JobEnded`.


class JobEnded(_Event):
    job: int


class Checkpointed(_Event):
    """The project before the run's first command."""

    tree: str
    extras: str  # A blob with what a git tree cannot hold.


class TreeSeen(_Event):
    tree: str
    after_job: int | None = None  # That check itself made the differences from the look before, and they are harmless.
    large: str = ""  # Stands for the files that are too large for the tree.


class ChangedMeanwhile(_Event):
    """Someone else changed these between two of the run's commands. Undo goes back no further than this."""

    versions: dict[str, Version]


class RunEnded(_Event):
    status: Status
    error: str | None = None
    answer: str = ""
    net: Changes = Changes()
    uncovered: tuple[str, ...] = ()  # Changed as well, but beyond undo.


class UndoStarted(_Event):
    net: Changes  # What the undo itself does.
    redo: bool = False


class UndoEnded(_Event):
    pass


class HelperStarted(_Event):
    """A helper gets a task: its first, or a further one. Its run follows as `Helped` events."""

    number: int
    call: str
    name: str
    role: Literal["helper", "tester", "reviewer"] = "helper"
    model: str = ""  # Empty for its parent's.
    worktree: str = ""


class Helped(_Event):
    """An event of a helper's own conversation or worktree. What it does to the session as a whole is not wrapped."""

    event: "Event"


class WorktreeSettled(_Event):
    """This helper's changes were applied or discarded."""

    number: int
    applied: bool


class Reviewed(_Event):
    """One round of the tester and the reviewer."""

    findings: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()  # Why one of them could not finish.


class WorkflowInvited(_Event):
    """The user wrote `@crew`, which holds to the end of the run."""


class WorkflowStarted(_Event):
    """A go at a workflow: its first, or a further one, perhaps with an edited script."""

    number: int
    script: Script
    call: str = ""  # The model's call, which the user has approved.
    retry: bool = False  # Its earlier failures no longer stand.


class WorkflowAnswered(_Event):
    """The script is handed an agent's answer, or its error. A later go hands them over in this order."""

    number: int
    call: str
    text: str
    failed: bool = False


class WorkflowLogged(_Event):
    number: int
    text: str


class WorkflowEnded(_Event):
    number: int
    status: Literal["done", "failed", "paused", "interrupted"]
    error: str = ""
    retry: tuple[str, ...] = ()  # The calls whose failures no longer stand.


Event = (
    SessionStarted | Configured | ModelChosen | ModeChosen | RunStarted | Steered | Noted | Notice | InstructionsRead
    | Replied | PicturesDropped | CardRaised | CardAnswered | CallStarted | CallEnded | TodoSet | FileSeen
    | FilesChanging | FilesUnchanged | CommandStarted | CommandEnded | JobEnded | Checkpointed | TreeSeen | RunEnded
    | UndoStarted | UndoEnded | Requested | ToolsChosen | EffortChosen | Spent | Compacted | WindowLearnt
    | NativesDropped | ChangedMeanwhile | Tainted | Queued | Titled | Rewound | UserRan | HelperStarted | Helped
    | WorktreeSettled | Reviewed | WorkflowInvited | WorkflowStarted | WorkflowAnswered | WorkflowLogged | WorkflowEnded
    | Paid | Heard | FileShared
)  # fmt: skip


Ask = Callable[[CardRaised], Awaitable[CardAnswered]]


class Delta(Struct, gc=False, tag_field="type", tag="delta"):
    """Part of a reply, passed on live and never stored. `restart` voids the parts before it."""

    kind: Literal["text", "reasoning", "restart"]
    text: str = ""


class Log(Protocol):
    """Where events go before they take effect."""

    @property
    def events(self) -> Sequence[Event]: ...

    def record(self, event: Event, durable: bool = False) -> object:
        """With `durable`, the event survives a power cut once this returns."""

    def stream(self, delta: Delta) -> None: ...
