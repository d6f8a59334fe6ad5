"""What a surface can ask of a session."""

from msgspec import Struct

from talos._protocol.browsing import Browsing
from talos._protocol.editing import Editing
from talos._protocol.effects import Mode
from talos._protocol.events import Choice, Review, Script
from talos._protocol.messages import Effort, Json


class _Command(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class File(Struct, frozen=True):
    """One that the user dropped or pasted, and that need not be on this machine."""

    name: str
    data: bytes


class Workflow(Struct, frozen=True, omit_defaults=True):
    """A script that the user has chosen to run."""

    script: Script
    number: int = 0  # The session's workflow that it goes on with.
    retry: bool = False  # The failures that the script had lived with are tried again.


class Prompt(_Command, frozen=True):
    """Starts a run."""

    text: str
    check: str | None = None
    max_steps: int | None = None
    budget: float | None = None
    schema: Json | None = None
    keep_jobs: bool = True  # False if the session ends with this run.
    pictures: tuple[bytes, ...] = ()
    max_tokens: int | None = None
    review: Review | None = None  # None leaves it to the settings.
    workflow: Workflow | None = None  # It runs in place of the model's loop.
    piped: bool = False  # None of the text was typed.
    files: tuple[File, ...] = ()
    foreign: str = ""  # Whose words it brings, if not the user's.


class Steer(_Command, frozen=True):
    """Words that the running model gets at its next step."""

    text: str
    helper: int = 0
    foreign: str = ""


class Queue(_Command, frozen=True):
    """A follow-up, for when the run is done."""

    text: str


class Shell(_Command, frozen=True):
    """The user's own command. It passes no gate, and the model is told what it printed."""

    command: str


class Stop(_Command, frozen=True):
    """Ends the session's process."""


class Answer(_Command, frozen=True):
    card: str
    choice: Choice
    text: str = ""


class Interrupt(_Command, frozen=True):
    helper: int = 0  # Ends only this one.


class Switch(_Command, frozen=True):
    model: str | None = None
    mode: Mode | None = None
    effort: Effort | None = None


class Slash(_Command, frozen=True):
    """A slash command as typed."""

    text: str


Command = Prompt | Steer | Answer | Interrupt | Switch | Slash | Queue | Shell | Stop | Browsing | Editing
