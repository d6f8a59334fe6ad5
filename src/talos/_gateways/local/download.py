"""Downloads that resume, and that count only once their SHA-256 is right."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, Protocol

from talos._base.errors import TalosError, describe
from talos._base.locks import try_lock
from talos._base.words import size
from talos._gateways.local.web import Dropped, Source, opened, refusal
from talos._home.folder import Home

_CHUNK_BYTES = 1 << 20
_SPARE_BYTES = 100_000_000
_PAUSES = (0.2, 1, 3)  # Between tries that gain nothing.


class Remote(NamedTuple):
    name: str
    source: Source
    bytes: int
    sha256: str


class Watcher(Protocol):
    def say(self, text: str) -> None: ...

    def progress(self, name: str, done: int, total: int) -> None: ...


class WrongHash(TalosError):
    pass


@contextlib.contextmanager
def turn(home: Home, name: str, say: Callable[[str], object]) -> Iterator[None]:
    """Lets one process at a time change the thing of this name, and puts the disk's errors into words."""
    try:
        with open(os.path.join(home.make("local", "locks"), name.lower()), "ab") as lock:
            if not try_lock(lock.fileno()):
                say(f"Waiting for another download of {name}.")
                try_lock(lock.fileno(), float("inf"))
            yield
    except OSError as error:
        raise TalosError(f"Cannot change {name} ({describe(error)}). Mend that, then run the command again.") from None


def require_space(folder: str, needed: int) -> None:
    if needed > 0 and (free := shutil.disk_usage(folder).free) < needed + _SPARE_BYTES:
        raise TalosError(
            f"The download needs {size(needed + _SPARE_BYTES)}, but {folder} has {size(free)} free. "
            "Make room, or set TALOS_HOME to a folder on another disk."
        )


def sha256_of(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(remote: Remote, path: str, watcher: Watcher) -> None:
    """Completes the file at this path. An interruption keeps what came; a wrong hash removes it."""
    with open(path, "ab") as file:
        if 0 < file.tell() < remote.bytes:
            watcher.say(f"Resuming {remote.name} at {size(file.tell())}.")
        pauses, furthest = iter(_PAUSES), file.tell()
        while file.tell() < remote.bytes:
            try:
                _continue(remote, file, watcher)
            except Dropped:
                if file.tell() > furthest:
                    pauses, furthest = iter(_PAUSES), file.tell()
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)
        file.flush()
        os.fsync(file.fileno())
    watcher.say(f"Checking the SHA-256 of {remote.name}.")
    if (found := sha256_of(path)) != remote.sha256:
        os.unlink(path)
        raise WrongHash(
            f"{remote.name} has the SHA-256 {found[:12]}…, not the published {remote.sha256[:12]}…, so it was "
            "deleted. Try again; if it happens again, check your mirror or proxy."
        )


def _continue(remote: Remote, file: BinaryIO, watcher: Watcher) -> None:
    start = file.tell()
    with opened(remote.source, {"Range": f"bytes={start}-"} if start else {}) as response:
        if response.status in (401, 403) and "x-error-code" in response.headers:  # Hugging Face's own refusal.
            raise TalosError(
                f"{remote.name} is gated. Accept its terms on its Hugging Face page, and set HF_TOKEN to your token."
            )
        if response.status not in (200, 206):
            raise refusal(remote.source, response.status)
        if response.status == 200:  # The server ignores ranges.
            file.seek(0)
            file.truncate()
        while file.tell() <= remote.bytes and (piece := response.read1(_CHUNK_BYTES)):
            file.write(piece)
            watcher.progress(remote.name, min(file.tell(), remote.bytes), remote.bytes)
    if file.tell() < remote.bytes:
        raise Dropped(f"{remote.source.host} sent only part of {remote.name}. Run the command again to resume.")
