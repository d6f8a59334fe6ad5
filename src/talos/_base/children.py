"""What differs between systems in starting a process and reading from it."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

_PIECE_BYTES = 1 << 18

if TYPE_CHECKING:

    class _Options(TypedDict, total=False):
        start_new_session: bool
        creationflags: int


# Out of the terminal's reach: Ctrl+C does not stop it, and it finds nowhere to ask a question.
APART: "_Options"
# The same, for the first process of a group. It must be given to a `Watchdog` at once.
LEADER: "_Options"

if sys.platform == "win32":
    import errno
    import msvcrt
    import threading
    from asyncio import windows_utils

    from talos._base.paths import which
    from talos._base.threads import in_worker, tell
    from talos._base.windows import jobs, names

    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    LEADER = {"creationflags": APART["creationflags"] | jobs.SUSPENDED}
    # Programs fail in odd ways without these.
    NEEDED_VARIABLES = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "USERPROFILE") if name in os.environ}

    def startable(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
        """By itself, Windows would look on Talos's PATH and not on the child's, and miss `npx.cmd`."""
        found = [which(words[0], environment.get("PATH")) or words[0], *words[1:]]
        if word := names.unsafe_for_batch(found):
            raise OSError(errno.EINVAL, f"a batch file cannot be given {word!r} safely. Name the program that it runs")
        return found

    def kill_apart(process: subprocess.Popen[bytes]) -> None:
        process.kill()

    def pipe_with_child(child_reads: bool) -> tuple[int, Any]:
        """The child's descriptor, and our end for the loop's `connect_read_pipe` or `connect_write_pipe`."""
        reading, writing = windows_utils.pipe(duplex=child_reads, overlapped=(not child_reads, child_reads))
        theirs, ours = (reading, writing) if child_reads else (writing, reading)
        return msvcrt.open_osfhandle(theirs, os.O_NOINHERIT), windows_utils.PipeHandle(ours)

    def read_pipe(pipe: int, take: Callable[[bytes], None]) -> Callable[[], None]:
        loop, taken, stopped = asyncio.get_running_loop(), threading.Semaphore(0), threading.Event()

        def give(data: bytes) -> None:
            taken.release()
            if not stopped.is_set():
                take(data)

        def read() -> None:
            data = b"..."
            while data and not stopped.is_set():
                data = os.read(pipe, _PIECE_BYTES)
                tell(loop, lambda piece=data: give(piece))  # type: ignore[misc]
                taken.acquire()  # So that a flood is held back.
            os.close(pipe)

        in_worker(read)
        return stopped.set

else:
    import signal

    APART = LEADER = {"start_new_session": True}
    NEEDED_VARIABLES: dict[str, str] = {}

    def startable(words: Sequence[str], environment: Mapping[str, str]) -> list[str]:
        return list(words)

    def kill_apart(process: subprocess.Popen[bytes]) -> None:
        """One that was started `APART`, with its group."""
        os.killpg(process.pid, signal.SIGKILL)

    def pipe_with_child(child_reads: bool) -> tuple[int, Any]:
        """The child's descriptor, and our end for the loop's `connect_read_pipe` or `connect_write_pipe`."""
        reading, writing = os.pipe()
        return (reading, open(writing, "wb", 0)) if child_reads else (writing, open(reading, "rb", 0))

    def read_pipe(pipe: int, take: Callable[[bytes], None]) -> Callable[[], None]:
        """Gives `take` what comes, and nothing at the end. The result stops that, and closes the pipe."""
        loop = asyncio.get_running_loop()

        def read() -> None:
            try:
                data = os.read(pipe, _PIECE_BYTES)
            except BlockingIOError:
                return
            take(data)

        def stop() -> None:
            loop.remove_reader(pipe)
            os.close(pipe)

        os.set_blocking(pipe, False)
        loop.add_reader(pipe, read)
        return stop
