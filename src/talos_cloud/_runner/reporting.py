"""Tells the server what the workload prints, whether it is ready, and how much it stores."""

import asyncio
import contextlib
import functools
import os
import subprocess
import time

from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._home.masking import MASKED
from talos_cloud._core.orders import DISK, Orders, Report
from talos_cloud._runner.server import Server

MOST_WAITING = 200_000
_MB = 2**20
_COUNTING_SECONDS = 30


class Reporter:
    def __init__(self, server: Server, orders: Orders) -> None:
        self._server, self._orders = server, orders
        self._secrets = sorted((one for one in orders.secrets.values() if len(one) >= 6), key=len, reverse=True)
        self._log, self._number, self._last = "", 0, False
        self._ready = self._waiting = False
        self._news = asyncio.Event()
        self._counted = (-1e9, 0)
        self.work = asyncio.create_task(self._keep_reporting())

    def write(self, text: str) -> None:
        """Whole lines, so that a secret is not cut in two."""
        for secret in self._secrets:
            text = text.replace(secret, MASKED)
        self._log += text
        if len(self._log) > MOST_WAITING:
            self._log = "[Earlier output was dropped.]\n" + self._log[-MOST_WAITING // 2 :]
        self._news.set()

    def say(self, text: str) -> None:
        self.write(f"[talos] {text}\n")

    def stand(self, ready: bool, waiting: bool = False) -> None:
        if (ready, waiting) != (self._ready, self._waiting):
            self._ready, self._waiting = ready, waiting
            self._news.set()

    async def finish(self, seconds: float) -> None:
        self._last, self._ready, self._counted = True, False, (-1e9, 0)
        self._news.set()
        await asyncio.wait([self.work], timeout=seconds)

    async def _keep_reporting(self) -> None:
        heartbeat = 2 if self._orders.wanted.kind == "task" else 10  # A task must notice if the server was away.
        while True:
            with contextlib.suppress(TimeoutError):
                await within(self._news.wait(), heartbeat)
            self._news.clear()
            last, log, ready, self._log, self._number = self._last, self._log, self._ready, "", self._number + 1
            await self._server.call("/report", Report(self._number, log, ready, self._waiting, await self._stored()))
            if last:
                return
            for _ in range(25):  # Output is gathered for half a second, but a visitor may be waiting.
                await asyncio.sleep(0.02 * (ready == self._ready and not self._last))

    async def _stored(self) -> int:
        if _has_own_file_system():
            disk = os.statvfs(DISK)
            return (disk.f_blocks - disk.f_bfree) * disk.f_frsize // _MB
        if time.monotonic() - self._counted[0] > _COUNTING_SECONDS:
            self._counted = (time.monotonic(), await in_thread(_count_files))
        return self._counted[1]


@functools.cache
def _has_own_file_system() -> bool:
    """Some storage classes give a folder of a shared one."""
    with open("/proc/self/mountinfo") as mounts:
        return any(line.split()[3:5] == ["/", DISK] for line in mounts)


def _count_files() -> int:
    with contextlib.suppress(OSError, ValueError, IndexError):
        return int(subprocess.run(["/usr/bin/du", "-sxk", DISK], capture_output=True).stdout.split()[0]) // 1024
    return 0
