"""Samples memory, descriptors and processes through long sessions, and through many at once. See docs/survival.md."""

import argparse
import collections
import contextlib
import os
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import cpu_ms

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from screens import SCREENS
from support.chat import Chat
from support.crew import opening
from support.server import sh, use
from support.user import READ, User, eventually

SAMPLES = 10
ROUND = 50  # The work repeats after so many steps.
_SETTLING_SECONDS = 0.5


class Worker(Chat):
    """Knows each session by its model's name. At each sample, all of them wait for their reply."""

    def __init__(self, user: User, sessions: int, steps: int, prompts: int) -> None:
        self._user, self._steps, self._prompts = user, steps, prompts
        self._taken = collections.Counter[str]()
        self._together = threading.Barrier(sessions, self._sample, timeout=100)
        self._sessions, self._cpu, self._pids = sessions, 0.0, set[int]()
        super().__init__()

    def pick(self, request: dict, _: object) -> object:
        if not request.get("tools"):
            return "Notes."
        if "Look at calc.py" in opening(request):
            return READ if len(request["messages"]) == 2 else "It subtracts."
        self._taken[name := request["model"]] += 1
        if (step := self._taken[name]) > self._steps:  # Another session has changed files since its check.
            return "Done."
        reply = _work(name, step % ROUND, step) if step % (self._steps // self._prompts) else "Done."
        if step % (self._steps // SAMPLES):
            return reply
        return lambda _: (self._together.wait(), reply)[1]

    def _sample(self) -> None:
        time.sleep(_SETTLING_SECONDS)
        pids, before = self._user.processes(), self._cpu
        self._cpu = cpu_ms(pids)
        each = (self._cpu - before) / (self._steps // SAMPLES * self._sessions)
        time_shown = f"{each:15.1f}" if self._pids <= set(pids) else ""  # A process that ends takes its time along.
        self._pids = set(pids)
        print(f"{max(self._taken.values()):8,}{_holdings(pids)}{time_shown}", flush=True)


def _work(name: str, place: int, step: int) -> object:
    path = f"{name}.txt"
    if place == 24:
        return use("helper", task="Look at calc.py")
    if place == ROUND - 1:  # With no check before its answer, Talos would send it back to work.
        return sh("make -s test")
    match place % 5:
        case 0:
            return use("search", pattern="add")
        case 1:
            return use("write", path=path, content=f"Step {step}\n" + "A line of text.\n" * 40)
        case 2:
            return use("edit", path=path, old_string=f"Step {step - 1}", new_string=f"Edited {step}")
        case 3:
            return ["Some thoughts. " * 40, use("read", path=path)]
    return sh(f"echo {step} > {name}.out; seq 300")


def _holdings(pids: list[int]) -> str:
    kilobytes = descriptors = threads = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            kilobytes += int(re.findall(r"Pss_Anon:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[0])
            descriptors += len(os.listdir(f"/proc/{pid}/fd"))
            threads += len(os.listdir(f"/proc/{pid}/task"))
    return f"{kilobytes * 1024 / 1e6:11.1f}{descriptors:13}{threads:9}{len(pids):11}"


def measure(sessions: int, steps: int, prompts: int, screen: str) -> None:
    print(f"\nsessions {sessions}, each with steps {steps:,} and prompts {prompts}, screen {screen}")
    print("    step  memory MB  descriptors  threads  processes  CPU ms a step")
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(User(Path(folder))) as user:
        user.put("Makefile", "test:\n\t@echo passed\n")
        model = user.keep(Worker(user, sessions, steps, prompts))
        user.settings(f'model = "test/m0"\n[gateways.test]\nbase_url = "{model.url}/v1"\ncontext_window = 32000\n')
        user.env["TALOS_WARM"] = "on"
        user.talos("sessions", "search", "nothing")  # It leaves a starter.
        eventually(lambda: list(user.data.glob("run/warm-*.sock")), 120)
        time.sleep(_SETTLING_SECONDS)
        print(f"  before{_holdings(resting := user.processes())}")
        with ThreadPoolExecutor(sessions) as pool:
            list(pool.map(lambda number: SCREENS[screen](user, f"m{number}", prompts), range(sessions)))
        with contextlib.suppress(AssertionError):  # Then the row below shows what is left.
            eventually(lambda: len(user.processes()) <= len(resting))
        print(f"   after{_holdings(user.processes())}")
        journals = b"".join(path.read_bytes() for path in user.data.glob("sessions/*.jsonl"))
        compactions, failed = journals.count(b'{"type":"compacted"'), journals.count(b'"outcome":"failed"')
        print(f"{len(journals) / 1e6:.1f} MB of journal, {compactions} compactions, {failed} failed calls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1, metavar="N", help="at once; 1 by default")
    parser.add_argument("--steps", type=int, default=5000, metavar="N", help="of each; 5,000 by default")
    parser.add_argument("--prompts", type=int, default=1, metavar="N", help="among which the steps are shared out")
    parser.add_argument("--screen", choices=SCREENS, default="bare", help="what shows the session; its process counts")
    options = parser.parse_args()
    if options.screen != "bare" and options.sessions > 1:
        parser.error("a screen shows one session")
    if min(options.sessions, options.steps, options.prompts) < 1 or options.steps % (ROUND * options.prompts):
        parser.error(f"each number must be at least 1, and each prompt must get a multiple of {ROUND} steps")
    measure(options.sessions, options.steps, options.prompts, options.screen)


if __name__ == "__main__":
    main()
