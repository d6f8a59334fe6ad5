"""What one command may touch, in terms that every kind of sandbox understands."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Policy:
    """Every path is absolute, with its links resolved."""

    temp: str
    writable: Sequence[str]  # It includes `temp`.
    protected: Sequence[str] = ()  # Inside a writable folder, yet only to be read. Some do not exist.
    hidden: Sequence[str] = ()
    network: bool = False


@dataclass(frozen=True)
class Launch:
    words: Sequence[str]
    cwd: str
    environment: Mapping[str, str]
    output: int

    def spawn(self, stdin: int = subprocess.DEVNULL, keep: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.words,
            cwd=self.cwd,
            env=self.environment,
            stdin=stdin,
            stdout=self.output,
            stderr=self.output,
            pass_fds=keep,
            start_new_session=True,
        )


class Backend(Protocol):
    def start(self, launch: Launch, policy: Policy) -> subprocess.Popen[bytes]:
        """Starts the command confined, or not at all."""

    def close(self) -> None: ...


def inside(path: str, folders: Iterable[str]) -> bool:
    """Whether the path is one of the folders, or below one."""
    return any(path == folder or path.startswith(folder.rstrip("/") + "/") for folder in folders)


def parents(path: str) -> Iterator[str]:
    while path != (path := os.path.dirname(path)):
        yield path


def pinned(policy: Policy) -> set[str]:
    """Folders that must stay where they are: moving one would carry something guarded away from its rule."""
    above = {parent for path in (*policy.protected, *policy.hidden, *policy.writable) for parent in parents(path)}
    return {folder for folder in above if inside(folder, policy.writable)}
