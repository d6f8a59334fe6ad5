"""A service or an app: the user's command."""

import asyncio
import codecs
import contextlib
import itertools
import os
import signal

from talos._base.streams import Pair
from talos_cloud._core.orders import GRACE_SECONDS, NOT_ISOLATED, OUT_OF_MEMORY, Orders
from talos_cloud._runner import processes
from talos_cloud._runner.disk import FILES, WORK, Memo
from talos_cloud._runner.door import open_door
from talos_cloud._runner.reporting import Reporter

PORT = 8080
_VENV = f"{WORK}/.venv"


class Program:
    def __init__(self, orders: Orders, reporter: Reporter, key: str, stop: asyncio.Event) -> None:
        self._orders, self._reporter, self._key, self._stop = orders, reporter, key, stop

    async def run(self, memo: Memo) -> int:
        wanted = self._orders.wanted
        if wanted.setup and memo.set_up != memo.version:
            if status := await self._command(wanted.setup):
                return status
            memo.set_up = memo.version
            memo.save()
        if wanted.kind == "service":
            self._reporter.stand(ready=True)
            return await self._command(wanted.command)
        with contextlib.closing(await open_door(self._key, "app", _connect)):
            watching = asyncio.create_task(self._watch_port())
            try:
                return await self._command(wanted.command)
            finally:
                watching.cancel()

    async def _watch_port(self) -> None:
        for attempt in itertools.count():
            with contextlib.suppress(OSError):
                (await _connect())[1].close()
                return self._reporter.stand(ready=True)
            if attempt == 1500:
                self._reporter.say(f"The app does not listen yet. It must listen on the port in $PORT ({PORT}).")
            await asyncio.sleep(0.02 if attempt < 1500 else 0.5)
        return None

    async def _command(self, command: str) -> int:
        variables = {"PORT": str(PORT), "DATA": FILES, "PYTHONUNBUFFERED": "1"} | self._orders.secrets
        variables["PATH"] = f"{_VENV}/bin:{WORK}/node_modules/.bin:{os.environ['PATH']}"
        self._reporter.say(f"$ {command}")
        # A pipe of our own, since asyncio's would keep us waiting for whatever the command leaves running.
        ours, theirs = os.pipe()
        process = await asyncio.create_subprocess_exec(
            "/bin/sh", "-c", command, cwd=WORK, env=os.environ | variables, stdout=theirs, stderr=theirs
        )
        os.close(theirs)
        reading, ended = asyncio.create_task(self._pass_on(ours)), asyncio.create_task(process.wait())
        await asyncio.wait([ended, asyncio.create_task(self._stop.wait())], return_when=asyncio.FIRST_COMPLETED)
        processes.signal_all(signal.SIGTERM)
        await asyncio.wait([ended, reading], timeout=GRACE_SECONDS / 2)
        processes.signal_all(signal.SIGKILL)
        status = await ended
        await asyncio.wait([reading], timeout=1)
        if self._stop.is_set():
            return 128 + signal.SIGTERM
        if status and processes.killed_for_memory():
            return OUT_OF_MEMORY
        self._reporter.say(f"It ended with status {(status := status if status >= 0 else 128 - status)}.")
        return min(status, 1) if status in (OUT_OF_MEMORY, NOT_ISOLATED) else status

    async def _pass_on(self, descriptor: int) -> None:
        reader, rest, decode = asyncio.StreamReader(), "", codecs.getincrementaldecoder("utf-8")("replace").decode
        pipe = open(descriptor, "rb")  # noqa: SIM115
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        while piece := await reader.read(1 << 16):
            lines, end, rest = (rest + decode(piece)).rpartition("\n")
            if len(rest) > 1 << 16:
                end, rest = end + rest, ""
            self._reporter.write(lines + end)
        self._reporter.write(f"{rest}\n" * bool(rest))


async def _connect() -> Pair:
    try:
        return await asyncio.open_connection("127.0.0.1", PORT)
    except ConnectionRefusedError:  # "localhost" may have given it this one.
        return await asyncio.open_connection("::1", PORT)
