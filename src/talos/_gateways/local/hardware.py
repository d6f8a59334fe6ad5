"""How much model this machine can hold. Totals count, not what is free, so a window is the same from day to day."""

import contextlib
import functools
import glob
import os
import sys
from typing import NamedTuple

from talos._base.paths import which
from talos._gateways.local.gguf import Facts

_SHARE = 0.7  # Of the memory. The rest is for the system and the user's own work.
_BUFFERS = 800_000_000
_SMALLEST_WINDOW, _USEFUL_WINDOW = 4096, 32_768


class Hardware(NamedTuple):
    memory: int
    gpu_memory: int = 0
    unified: bool = False  # The GPU uses the main memory, as on Apple silicon.

    @property
    def room(self) -> int:
        return int(self.memory * _SHARE) + self.gpu_memory

    @property
    def gpu_room(self) -> int:
        return self.room if self.unified else self.gpu_memory

    def window(self, weights: int, facts: Facts) -> int:
        """A model that runs well inside the GPU is kept there, since a longer window would push layers out."""
        inside = memory_needed(weights, facts.bytes_per_token, _USEFUL_WINDOW) <= self.gpu_room
        tokens = ((self.gpu_room if inside else self.room) - weights - _BUFFERS) // facts.bytes_per_token
        return min(facts.trained_window, max(_SMALLEST_WINDOW, tokens // 1024 * 1024))


def memory_needed(weights: int, bytes_per_token: int, window: int = _USEFUL_WINDOW) -> int:
    return weights + _BUFFERS + bytes_per_token * window


@functools.cache
def hardware() -> Hardware:
    if sys.platform == "win32":
        from talos._base.windows.api import memory_bytes

        return Hardware(memory_bytes(), _nvidia())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if sys.platform == "darwin":
        return Hardware(memory, unified=os.uname().machine == "arm64")
    container = _numbers("/sys/fs/cgroup/memory.max") + _numbers("/sys/fs/cgroup/memory/memory.limit_in_bytes")
    amd = _numbers("/sys/class/drm/card*/device/mem_info_vram_total")
    return Hardware(min([memory, *container]), _nvidia() or max(amd, default=0))


def _numbers(pattern: str) -> list[int]:
    found = []
    for path in glob.glob(pattern):
        with contextlib.suppress(OSError, ValueError), open(path) as file:
            found.append(int(file.read()))
    return found


def _nvidia() -> int:
    if not (program := which("nvidia-smi")):
        return 0
    import subprocess

    words = [program, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True)
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(int(word) << 20 for word in done.stdout.split() if word.isdigit())
