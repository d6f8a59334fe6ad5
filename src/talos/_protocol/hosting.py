"""What the agent and a talos-cloud server say to each other about tasks, services and apps."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from talos._protocol.effects import Mode
from talos._protocol.messages import Effort

Kind = Literal["task", "service", "app"]
State = Literal[
    "starting", "running", "waiting", "asleep", "restarting", "stopping", "done", "failed", "stopped", "deleted"
]
_Short = Annotated[str, Meta(max_length=1000)]
_Command = Annotated[str, Meta(max_length=10_000)]


class Wanted(Struct, omit_defaults=True):
    kind: Kind
    name: _Short = ""
    memory_mb: int | None = None
    archive: bytes = b""  # A .tar.gz.
    repository: _Short = ""
    ref: _Short = ""
    # For a service or an app:
    command: _Command = ""
    setup: _Command = ""
    secrets: Annotated[tuple[_Short, ...], Meta(max_length=100)] = ()
    # For a task:
    prompt: Annotated[str, Meta(max_length=200_000)] = ""
    model: _Short = ""
    mode: Mode = "bypass"
    effort: Effort = "default"
    check: _Command | None = None
    budget: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    max_steps: Annotated[int, Meta(gt=0, le=10**9)] | None = None


class Workload(Struct):
    id: str
    kind: Kind
    name: str
    state: State
    note: str  # Why it is in that state.
    created: int
    memory_mb: int
    stored_mb: int
    awake_seconds: int
    usd_an_hour: str
    usd: str  # Charged so far, for time, storage and models.
    address: str | None
    pull_request: str | None
    report: str
    has_patch: bool


class Terms(Struct):
    """What the server offers this account."""

    usd_a_gb_hour: float
    memory_mb: dict[Kind, int]  # Unless more or less is asked for.
    most_memory_mb: int
    upload_mb: int
    task_minutes: float
    models: list[str]
    forges: list[str]  # The hosts at which this account can open pull requests.
