"""What passes between the server and the runner in a container."""

import hashlib

from msgspec import Struct

from talos._protocol.events import Status
from talos._protocol.hosting import Wanted

COMMAND = ("/opt/talos/bin/python", "-I", "-m", "talos_cloud._runner")
DISK = "/data"
DOOR_PORT = 7070
DOOR_HEADER = "x-talos-door"
GRACE_SECONDS = 20
MOST_PATCH_BYTES = 20_000_000
# The runner's exit statuses, besides its command's own.
OUT_OF_MEMORY = 88
NOT_ISOLATED = 89


class Orders(Struct):
    id: str
    run: int
    version: int  # Of the upload.
    wanted: Wanted
    secrets: dict[str, str]
    pool_key: str
    spent: float  # On models, so far.
    delivered: bool  # Whether an outcome has arrived before.
    processes: int
    canary_port: int
    clones_through_server: bool
    branch: str  # To push the result to, if any.


class Report(Struct):
    number: int  # One that comes twice has the same.
    log: str
    ready: bool
    waiting: bool
    stored_mb: int


class Outcome(Struct):
    status: Status
    error: str = ""
    report: str = ""
    patch: bytes = b""
    pushed_onto: str = ""  # The branch that the pull request is for.


def door_token(key_digest: str, purpose: str) -> str:
    """Proves to a runner that a connection is the server's, and is meant for this very container."""
    return hashlib.sha256(f"{purpose} {key_digest}".encode()).hexdigest()
