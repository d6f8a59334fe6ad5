"""The benchmark is process 1 of its own namespaces, so every process that it can see is one that it started."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path


def isolate() -> None:
    """Starts this program again with no network but loopback. When it ends, so does all that it started."""
    if os.getpid() == 1 and os.environ.get("BENCH_ISOLATED"):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    flags = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child", *["--map-root-user"] * bool(os.geteuid())]
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "LANG": "C.UTF-8", "BENCH_ISOLATED": "1"}
    os.execvpe("unshare", ["unshare", *flags, sys.executable, *sys.argv], environment)


def everyone() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdecimal() and name != "1"}


def reap() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def end(pids: set[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    deadline = time.monotonic() + 1  # A dead child of a living starter is not ours to reap.
    while pids & everyone() and time.monotonic() < deadline:
        time.sleep(0.002)
        reap()


def cpu_ms(pids: Iterable[int]) -> float:
    """With that of the children that they have waited for."""
    seconds = 0.0
    for pid in pids:
        with contextlib.suppress(OSError):
            # The kernel's id for a process's CPU clock. /proc counts only in ticks of 10 ms.
            seconds += time.clock_gettime(-8 * pid - 6) + sum(map(int, _stat(pid)[13:15])) / os.sysconf("SC_CLK_TCK")
    return seconds * 1000


def resident_mb(pids: Iterable[int]) -> float:
    parents, sizes, pages = {}, {}, {}
    for pid in pids:
        with contextlib.suppress(OSError):
            fields = _stat(pid)
            parents[pid], sizes[pid], pages[pid] = int(fields[1]), fields[20], int(fields[21])
    # Until it calls exec, a spawned child shows its parent's memory as its own.
    own = [count for pid, count in pages.items() if sizes[pid] != sizes.get(parents[pid])]
    return sum(own) * os.sysconf("SC_PAGE_SIZE") / 1e6


def _stat(pid: int) -> list[str]:
    """The fields after the name."""
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rsplit(")", 1)[1].split()
