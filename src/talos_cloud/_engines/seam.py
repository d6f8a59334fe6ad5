"""All that the reconciler needs of an engine. The engine chooses where a container runs."""

from typing import NamedTuple, Protocol

from talos._base.errors import TalosError

LABEL = "talos.server"
TMP_MB = 256


class EngineError(TalosError):
    """Its message is for the operator."""


class Launch(NamedTuple):
    workload: str
    run: int
    user: int
    memory_mb: int
    key: str


class Container(NamedTuple):
    workload: str
    run: int
    started: int | None = None  # None while it is being set up.
    ended: int | None = None
    exit: int = 0
    out_of_memory: bool = False
    address: str | None = None
    leaving: bool = False  # It has been asked to stop.


class Engine(Protocol):
    inner_host: str  # Where the server listens for containers.

    async def prepare(self) -> None:
        """Called before the first start, and now and then."""

    async def containers(self) -> list[Container]:
        """With those that have ended, until they are removed."""

    async def start(self, launch: Launch) -> None:
        """With the workload's disk, which is made the first time."""

    async def remove(self, workload: str) -> None:
        """Its container gets SIGTERM, and some time. It may still be listed for a while."""

    async def erase(self, workload: str) -> None:
        """Its disk."""
