"""The container's other processes."""

import contextlib
import os
import re

_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def killed_for_memory() -> int:
    for path in _COUNTERS:
        with contextlib.suppress(OSError), open(path) as file:
            if found := re.search(r"^oom_kill (\d+)", file.read(), re.M):
                return int(found[1])
    return 0


def signal_all(number: int) -> None:
    """All but this process and the container's first."""
    assert os.getppid() == 1, "outside a container this would end all of the user's processes"
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, number)
