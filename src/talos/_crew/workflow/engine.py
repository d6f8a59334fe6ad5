"""A script as the session sees it: in a process of its own, where it can freeze, crash or bloat nothing else."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from typing import Literal

from msgspec import Struct

from talos._base import jsonl
from talos._base.children import APART, NEEDED_VARIABLES
from talos._base.words import size
from talos._protocol.messages import Json

_TURN_BYTES = 200_000_000
_INHERITED = ("HOME", "PYTHON", "LD_")
if sys.platform == "win32":
    _OUT_OF_TIME = None
else:
    _OUT_OF_TIME = -signal.SIGPROF


class Limits(Struct, frozen=True):
    """Sizes of text are in characters."""

    seconds: float = 5
    memory: int = 128_000_000
    stack: int = 1_000_000
    agents: int = 1000
    prompt: int = 1_000_000
    prompts: int = 20_000_000
    log_lines: int = 10_000
    log: int = 1_000_000
    result: int = 1_000_000

    def passed(self, name: str) -> str:
        return {
            "seconds": f"it computed for more than {self.seconds:g} s, not counting waits. Look for an endless loop",
            "memory": f"it needed more than {size(self.memory)} of memory. Look for something that grows without end",
            "stack": "its calls were nested too deeply. Look for recursion without end",
            "agents": f"it asked for more than {self.agents:,} agents. Look for an endless loop, or split the work",
            "prompt": f"a prompt had more than {self.prompt:,} characters. Let the agent read that from a file",
            "prompts": f"its prompts had more than {self.prompts:,} characters in all. Let the agents read files",
            "log": f"it logged more than {self.log_lines:,} lines or {self.log:,} characters. Log less",
            "result": f"its result had more than {self.result:,} characters. Let an agent write that to a file",
        }[name]


class Ask(Struct):
    """One call of `agent()`."""

    id: int
    prompt: str
    schema: Json | None
    model: str
    worktree: bool


class Ending(Struct):
    status: Literal["done", "error", "limit"]
    text: str  # The result, or what went wrong.
    line: int = 0
    roughly: bool = False  # The engine knows only the last call before a loop.
    cause: int = 0  # The ask whose failure it threw.


class Turn(Struct):
    """What the script did until it had to wait."""

    asks: list[Ask] = []
    logs: list[str] = []
    ending: Ending | None = None


class Engine:
    def __init__(self, limits: Limits = Limits()) -> None:  # noqa: B008
        self._limits, self._reader = limits, jsonl.Reader[Turn](Turn)
        self._process: asyncio.subprocess.Process | None = None

    async def start(self, script: str, args: tuple[str, ...]) -> Turn:
        self._process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-P",
            os.path.join(os.path.dirname(os.path.abspath(__file__)), "sandbox.py"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=NEEDED_VARIABLES | {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
            cwd="/",
            **APART,
            limit=_TURN_BYTES,
        )
        return await self._exchange({"script": jsonl.whole_characters(script), "args": args, "limits": self._limits})

    async def answer(self, ask: Ask, text: str, failed: bool) -> Turn:
        return await self._exchange({"id": ask.id, "text": text, "failed": failed})

    async def close(self) -> None:
        if process := self._process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _exchange(self, message: Json) -> Turn:
        process = self._process
        assert process and process.stdin and process.stdout  # noqa: PT018
        process.stdin.write(jsonl.line(message))
        if (line := await process.stdout.readline()).endswith(b"\n"):
            try:
                turn = self._reader.read(line)
            except ValueError:
                turn = Turn(ending=Ending("error", "a schema is nested too deeply"))
        elif (status := await process.wait()) == _OUT_OF_TIME:
            turn = Turn(ending=Ending("limit", "seconds"))
        else:
            how = f"signal {-status}" if status < 0 else f"status {status}"
            turn = Turn(ending=Ending("error", f"the JavaScript engine (quickjs-ng) ended with {how}"))
        if turn.ending and turn.ending.status == "limit":
            turn.ending.text = self._limits.passed(turn.ending.text)
        return turn
