"""The running program, as JSON lines in and out. It does not outlive Talos."""

import asyncio
import contextlib
import os
import queue
import subprocess
import tempfile
import threading
from functools import partial
from typing import BinaryIO

from talos._base import jsonl
from talos._base.errors import describe
from talos._base.threads import in_worker, tell
from talos._base.words import shorten
from talos._gateways.claude_code.program import Launch
from talos._gateways.wires.base import parse
from talos._protocol.messages import Json
from talos._protocol.model import ModelError

# It leads the program's process group. Its input ends when Talos is done with the program, or dies in whatever way.
# It holds the program's input open, at whose end that would fail its waiting calls and ask the model again.
# The program gets two seconds to finish, since it may be saving a renewed sign-in.
_GUARD = """trap '' TERM HUP INT
read -r pid; read -r _
kill -TERM 0
n=0; while [ $n -lt 100 ] && kill -0 "$pid"; do sleep 0.02; n=$((n + 1)); done
[ $n -lt 100 ] || kill -KILL "$pid"
rm -rf "$1"
kill -KILL 0"""


class Process:
    def __init__(self, launch: Launch) -> None:
        self._loop = asyncio.get_running_loop()
        self._heard: asyncio.Queue[Json | ModelError] = asyncio.Queue()
        self._to_say: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lifeline = contextlib.ExitStack()
        self.ended = False
        try:
            self._start(launch)
        except (OSError, ValueError) as error:
            self.close()
            raise ModelError(
                f"The claude program could not start ({describe(error)}). Check its installation.", "final"
            ) from None

    def _start(self, launch: Launch) -> None:
        # In an empty folder it finds nothing of the project's, and what it logs or caches goes with that folder.
        os.makedirs(launch.scratch, 0o700, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="claude-", dir=launch.scratch)
        own = dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_CACHE_HOME"), folder)
        reading, writing = os.pipe()
        self._input = open(writing, "wb")  # noqa: SIM115
        in_worker(self._write)
        with open(reading, "rb") as its_input:
            self._spawn(launch._replace(environment=launch.environment | own), folder, its_input)
        in_worker(self._read)

    def _spawn(self, launch: Launch, folder: str, its_input: BinaryIO) -> None:
        guard = subprocess.Popen(
            ("/bin/sh", "-c", _GUARD, "talos-guard", folder), bufsize=0, cwd="/", process_group=0,
            env={"PATH": os.pathsep.join(filter(os.path.isabs, [*os.defpath.split(os.pathsep), *os.get_exec_path()]))},
            stdin=subprocess.PIPE, stdout=self._input, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        assert guard.stdin
        self._lifeline.callback(threading.Thread(target=guard.wait, daemon=True).start)
        self._lifeline.enter_context(guard.stdin)
        self._complaints = os.path.join(folder, "stderr")
        with open(self._complaints, "wb") as complaints:
            self._program = subprocess.Popen(
                launch.words, cwd=folder, env=launch.environment, process_group=guard.pid,
                stdin=its_input, stdout=subprocess.PIPE, stderr=complaints,
            )  # fmt: skip
        guard.stdin.write(b"%d\n" % self._program.pid)

    def send(self, message: Json) -> None:
        self._to_say.put(jsonl.wire(message) + b"\n")

    @property
    def has_spoken(self) -> bool:
        return not self._heard.empty()

    async def next(self, seconds: float) -> Json:
        try:
            async with asyncio.timeout(seconds):
                heard = await self._heard.get()
        except TimeoutError:
            problem = f"The claude program sent nothing for {seconds:g} s. Try again, or raise stall_seconds."
            raise ModelError(problem, "passing") from None
        if isinstance(heard, ModelError):
            raise heard
        return heard

    def close(self) -> None:
        self.ended = True
        self._to_say.put(b"")
        self._lifeline.close()

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._input as pipe:  # The reader reports its end.
            while data := self._to_say.get():
                pipe.write(data)
                pipe.flush()

    def _read(self) -> None:
        assert self._program.stdout
        with self._program.stdout as pipe:
            for line in pipe:
                with contextlib.suppress(ValueError):  # A wrapper script may print words of its own.
                    tell(self._loop, partial(self._heard.put_nowait, parse(line)))
        status, self.ended = self._program.wait(), True
        how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        problem = f"The claude program {how}{self._last_words()}. Try again, or update it with `claude update`."
        tell(self._loop, partial(self._heard.put_nowait, ModelError(problem, "passing")))

    def _last_words(self) -> str:
        with contextlib.suppress(OSError, IndexError), open(self._complaints, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 2000))
            return f": {shorten(file.read().decode(errors='replace').strip().splitlines()[-1], 200).rstrip('.')}"
        return ""
