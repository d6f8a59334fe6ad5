"""The process that runs one script. For each line of JSON on stdin it runs as far as it can, and prints one.

It is started by its path, and imports nothing of Talos.
"""

import contextlib
import json
import os
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import quickjs  # type: ignore[import-untyped]

_GRACE_SECONDS = 0.3
_BACKSTOP_SECONDS = 2
_SHOWN = 2000
_STUCK = "it waits for a promise that nothing can settle, since no agent is at work. Look for a missing resolve()"
_NO_MODULE = "a workflow is not a module. Leave out import and export, and give its result with return"


class Sandbox:
    def __init__(self, script: str, args: list[str], limits: dict[str, float]) -> None:
        self._script, self._limits = re.sub("^#!", "//", script), limits
        self._lines = script.rstrip().count("\n") + 1
        self._unanswered, self._first_peak = 0, _peak_bytes()
        self._context = quickjs.Context()
        self._context.set_memory_limit(int(limits["memory"]))
        self._context.set_max_stack_size(int(limits["stack"]))
        with open(os.path.join(os.path.dirname(__file__), "prelude.js"), encoding="utf-8") as file:
            # All code has the same file name, so the prelude's lines are told apart by lying past the script's end.
            self._prelude_from = script.count("\n") + 3
            prelude = "\n" * self._prelude_from + file.read()
        self._step = self._context.eval(f"{prelude}({json.dumps(limits)}, {json.dumps(args)})")
        self._deadline = time.process_time() + limits["seconds"]
        if sys.platform != "win32":  # For native code that never looks at the engine's limit. It ends the process.
            signal.setitimer(signal.ITIMER_PROF, limits["seconds"] + _BACKSTOP_SECONDS)

    def start(self) -> dict[str, Any]:
        return self._turn(lambda: self._step("run", self._context.eval(f"(async function () {{{self._script}\n}})")))

    def answer(self, id: int, text: str, failed: bool) -> dict[str, Any]:
        self._unanswered -= 1
        return self._turn(lambda: self._step("reject" if failed else "resolve", id, json.dumps(text)))

    def _turn(self, first: Callable[[], object]) -> dict[str, Any]:
        thrown = None
        try:
            self._wind_up()
            first()
            # Past the deadline it gets a moment more, in which the engine interrupts it and so names the line.
            while self._wind_up() > -_GRACE_SECONDS and self._context.execute_pending_job():
                pass
        except (quickjs.JSException, ValueError) as error:
            thrown = str(error)
        late = time.process_time() >= self._deadline
        self._context.set_time_limit(-1)
        self._context.set_memory_limit(-1)
        turn: dict[str, Any] = json.loads(json.loads(self._step("take")))
        self._context.set_memory_limit(int(self._limits["memory"]))
        ending = turn["ending"]
        self._unanswered += len(turn["asks"])
        if ending is None and (thrown is not None or late or not self._unanswered):
            text, _, stack = (_STUCK if thrown is None else thrown).partition("\n")
            ending = turn["ending"] = {"status": "error", "text": text, "stack": stack}
        if ending:
            self._explain(ending, late)
        return turn

    def _wind_up(self) -> float:
        left = self._deadline - time.process_time()
        self._context.set_time_limit(max(left, 0))
        return left

    def _explain(self, ending: dict[str, Any], late: bool) -> None:
        lines = (int(number) for number in re.findall(r"<input>:(\d+)", ending.pop("stack")))
        ending["line"] = min(next((line for line in lines if line <= self._prelude_from), 0), self._lines)
        if ending["status"] != "error":
            return
        text = ending["text"] = ending["text"][:_SHOWN]
        if late:
            ending.update(status="limit", text="seconds", roughly=True)
        elif self._out_of_memory(text):
            ending.update(status="limit", text="memory")
        elif text.endswith("Maximum call stack size exceeded"):
            ending.update(status="limit", text="stack")
        elif text.startswith(("SyntaxError", "ReferenceError")) and self._exports_or_imports(ending["line"]):
            ending["text"] = f"{text}; {_NO_MODULE}"

    def _exports_or_imports(self, line: int) -> bool:
        return line > 0 and bool(re.match(r"\s*(import|export|module\.exports)\b", self._script.split("\n")[line - 1]))

    def _out_of_memory(self, text: str) -> bool:
        """With no room for an error, the engine throws null, or drops the job that would have carried it."""
        if text == _STUCK:
            return _peak_bytes() > max(self._first_peak, self._limits["memory"])
        return text == "null" or text.endswith(("InternalError: out of memory", "string too long", "string length"))


def _peak_bytes() -> int:
    """A new process starts with its parent's figure, unless /proc has its own."""
    with contextlib.suppress(OSError), open("/proc/self/status", encoding="latin-1") as file:
        if found := re.search(r"VmHWM:\s*(\d+)", file.read()):
            return int(found[1]) * 1024
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _listen(inbox: "queue.SimpleQueue[bytes]") -> None:
    """Stdin ends when Talos does, in whatever way, and then so does a script that is busy."""
    for line in sys.stdin.buffer:
        inbox.put(line)
    os._exit(0)


def main() -> None:
    inbox = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    sandbox = Sandbox(**json.loads(inbox.get()))
    turn = sandbox.start()
    while True:
        print(json.dumps(turn), flush=True)
        turn = sandbox.answer(**json.loads(inbox.get()))


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(1)  # An ordinary exit would wait for the thread that reads stdin.
