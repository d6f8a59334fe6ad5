"""The rows of the table. Each measures only what it needs, and yields its lines."""

import json
import math
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import processes
import samples
from agents import CODEX, COLD, PI, VIBE, WARM, Agent
from model import Script
from report import Line
from user import Heavier, Invalid, User, echoes

QUICK = 5  # What takes only milliseconds is noisier, so each round repeats it.


@dataclass
class Bench:
    talos: Path
    python: Path  # The one that runs Talos.
    peers: Path
    folder: Path
    rounds: int
    versions: dict[str, str] = field(default_factory=dict)
    samples: dict[str, list[float]] = field(default_factory=dict)
    remarks: set[str] = field(default_factory=set)
    users: list[User] = field(default_factory=list)
    row: str = ""

    def user(self, agent: Agent) -> User:
        """One who has made a first call, so that caches are filled and a warm Talos has left its starter."""
        program = self.peers / agent.program if agent.program else self.talos
        user = User(agent, program, Path(tempfile.mkdtemp(dir=self.folder)))
        self.users.append(user)
        if (name := agent.name.split()[0]) not in self.versions:
            run = user.call("--version")
            found = re.search(r"\d+(\.\d+)+", run.stdout + (user.home / "stderr").read_text())
            self.versions[name] = found[0] if found else "unknown"
        user.talk()
        if agent.resident and not user.residents:
            self.remarks.add("No starter stayed behind, so the warm figures are of cold starts.")
        return user

    def dismiss(self) -> None:
        while self.users:
            self.users.pop().close()

    def note(self, name: str, value: float) -> None:
        self.samples.setdefault(f"{self.row}: {name}", []).append(value)
        print(f"  {name}: {value:.1f}", file=sys.stderr)

    def __getitem__(self, name: str) -> float:
        return median(self.samples[f"{self.row}: {name}"])


def start(bench: Bench) -> Iterator[Line]:
    users = [bench.user(agent) for agent in (WARM, COLD, CODEX)]
    for user in users * bench.rounds * 2:
        bench.note(user.agent.name, user.talk().first_request_ms)
    yield Line("Start to first request, warm", bench[WARM.name], "Codex", bench["Codex"], 1 / 6)
    yield Line("Start to first request, cold", bench[COLD.name], "Codex", bench["Codex"], 1)


def paint(bench: Bench) -> Iterator[Line]:
    users = {"warm": bench.user(WARM), "cold": bench.user(COLD)}
    for _ in range(bench.rounds * QUICK):
        for how, user in users.items():
            bench.note("python", users["cold"].run(bench.python, "-c", "pass").ms)
            bench.note(f"`--version`, {how}", user.call("--version").ms)
    for how, user in [*users.items()] * bench.rounds * 2:
        with user.chat() as terminal:
            terminal.key_shown_ms()  # An error message is a paint too, but takes no keys.
        bench.note(f"Start to first paint, {how}", terminal.first_paint_ms)
    for name in (f"{what}, {how}" for what in ("`--version`", "Start to first paint") for how in users):
        yield Line(name, bench[name], "`python -c pass`", bench["python"], 1.5)


def key(bench: Bench) -> Iterator[Line]:
    users = [bench.user(agent) for agent in (WARM, COLD, VIBE)]
    for user in users * bench.rounds * 2:
        with user.chat() as terminal:
            bench.note(user.agent.name, terminal.key_shown_ms())
    for how in ("warm", "cold"):
        yield Line(f"Start to a typed key showing, {how}", bench[f"Talos {how}"], "Vibe", bench["Vibe"], 1, below=True)


def step(bench: Bench) -> Iterator[Line]:
    for user in [bench.user(WARM), bench.user(PI)] * bench.rounds * QUICK:  # One run differs from the next by a fifth.
        bench.note(user.agent.name, median(user.talk(echoes(50)).steps_ms))
    yield Line("One step", bench[WARM.name], "pi", bench["pi"], 1 / 2)


def growth(bench: Bench) -> Iterator[Line]:
    user = bench.user(WARM)
    for _ in range(bench.rounds):
        steps = user.talk(echoes(500)).steps_ms
        bench.note("early", median(steps[:50]))
        bench.note("late", median(steps[450:]))
    yield Line("Steps 451 to 500", bench["late"], "steps 1 to 50", bench["early"], 1.5)


def memory(bench: Bench) -> Iterator[Line]:
    for agent in (WARM, COLD):
        bench.note(agent.name, bench.user(agent).talk(echoes(500), weigh=math.inf).run.peak_mb)
    least, name = math.inf, ""
    for peer in (CODEX, PI, VIBE):
        try:
            least, name = bench.user(peer).talk(echoes(500), weigh=least).run.peak_mb, peer.name
            bench.note(name, least)
        except Heavier:  # A peak cannot fall, so the rest of its run would only cost minutes.
            print(f"  {peer.name}: more than {name}", file=sys.stderr)
    yield Line("Peak memory over 500 steps, cold", bench[COLD.name], name, least, 1 / 3, unit="MB")
    yield Line("Peak memory over 500 steps, warm", bench[WARM.name], name, least, 1, below=True, unit="MB")


def helpers(bench: Bench) -> Iterator[Line]:
    user = bench.user(WARM)
    for count in [1, 50] * bench.rounds:
        script = user.model.script = Script(helpers=count)
        run = user.run(user.program, *user.agent.headless, "Share it out.", weigh=math.inf)
        if len(script.heard) != count + 2:
            raise Invalid(f"{count} helpers and their parent made {len(script.heard)} requests")
        bench.note(f"{count} ms", run.ms)
        bench.note(f"{count} MB", run.peak_mb)
    yield Line("50 helpers, at 1 s a reply", bench["50 ms"], "one helper", bench["1 ms"], 2)
    yield Line("Peak memory with 50 helpers", bench["50 MB"], "the limit", 200, 1, below=True, unit="MB")


def repository(bench: Bench) -> Iterator[Line]:
    owner = bench.user(WARM)
    owner.enter(large := bench.folder / "large")
    samples.fill_repository(owner)
    for size in ["large", "empty"] * bench.rounds:
        user = bench.user(WARM)  # Its first call was elsewhere, so it has a starter and knows nothing of this project.
        user.enter(bench.folder / size)
        for when in ("first run", "later run"):
            talk = user.talk(echoes(20))
            bench.note(f"{size}, first request, {when}", talk.first_request_ms)
            bench.note(f"{size}, one step, {when}", median(talk.steps_ms))
        for when in ("first run", "later run"):  # An `echo` needs no checkpoint, and these do.
            talk = user.talk([f"{command} | tee scratch.txt" for command in echoes(20)])
            bench.note(f"{size}, one step that writes, {when}", median(talk.steps_ms))
            bench.note(f"{size}, the first step that writes, {when}", talk.steps_ms[0])
    targets = {"first request": 2, "one step": 2, "one step that writes": 2, "the first step that writes": None}
    for what, limit in targets.items():
        for name in (f"{what}, first run", f"{what}, later run"):
            yield Line(f"20,000 files: {name}", bench[f"large, {name}"], "empty", bench[f"empty, {name}"], limit)
    yield Line("20,000 files: undo", works=_undoes(owner, large, collect=False))
    yield Line("20,000 files: undo after `git gc`", works=_undoes(owner, large, collect=True))


def _undoes(user: User, project: Path, collect: bool) -> bool:
    changed, removed = (samples.source_file(project, number + 2 * collect) for number in (12_000, 12_001))
    added = project / f"added{collect:d}.txt"
    before = {path: path.read_bytes() for path in (changed, removed)}
    user.talk([f"echo new > {changed} && rm {removed} && echo new > {added} && echo step 1"])
    if collect:  # Git drops only what no commit holds, so the old contents leave the history first.
        user.git("commit", "--all", "--amend", "--no-edit")
        user.git("reflog", "expire", "--expire=now", "--all")
        user.git("gc", "--prune=now")
    try:
        user.call("undo")
    except Invalid as error:
        print(f"  {error}", file=sys.stderr)
        return False
    return not added.exists() and all(path.exists() and path.read_bytes() == data for path, data in before.items())


def listing(bench: Bench) -> Iterator[Line]:
    users = {count: bench.user(WARM) for count in (5000, 50)}
    for count, user in users.items():
        samples.fill_sessions(user, count)
        user.call("sessions", "list")
    for count, user in [*users.items()] * bench.rounds * QUICK:
        run = user.call("sessions", "list", "--json")
        if (listed := len(json.loads(run.stdout))) != 50:
            raise Invalid(f"{listed} of {count} sessions were listed, not 50")
        bench.note(f"{count} sessions", run.ms)
    yield Line("`sessions list` with 5,000 sessions", bench["5000 sessions"], "with 50", bench["50 sessions"], 1.5)


def search(bench: Bench) -> Iterator[Line]:
    if not (ripgrep := shutil.which("rg")):
        raise Invalid("rg is not installed")
    user = bench.user(WARM)
    bench.versions["ripgrep"] = user.run(ripgrep, "--version").stdout.split()[1]
    wanted = samples.fill_sessions(user, 5000)
    commands: dict[str, tuple[str | Path, ...]] = {
        "Talos": (user.program, "sessions", "search", samples.RARE_WORD, "--json"),
        "rg": (ripgrep, "--files-with-matches", samples.RARE_WORD, user.home / ".talos" / "sessions"),
    }
    for number in range(bench.rounds * QUICK + 1):
        for name, command in commands.items():
            run = user.run(*command)
            if set(re.findall(r"\d{8}-[0-9a-f]{8}", run.stdout)) != wanted:
                raise Invalid(f"{name} found the wrong sessions: {run.stdout[:300]}")
            bench.note(name if number else f"{name}, first", run.ms)
    yield Line("Search of 5,000 sessions", bench["Talos"], "`rg`", bench["rg"], 1, below=True)
    yield Line("The first search after they are copied in", bench["Talos, first"], "`rg`", bench["rg, first"])


def journal(bench: Bench) -> Iterator[Line]:
    user = bench.user(COLD)
    yield _in_process(bench, user, "Opening 10,000 messages", samples.real_journal(user, 3))


def stream(bench: Bench) -> Iterator[Line]:
    yield _in_process(bench, bench.user(COLD), "Reading a stream of 10,000 events")


def _in_process(bench: Bench, user: User, name: str, *more: Path) -> Line:
    run = user.run(bench.python, Path(__file__).with_name("in_process.py"), bench.row, str(bench.rounds * 3), *more)
    for talos, bare in json.loads(run.stdout):
        bench.note("Talos", talos)
        bench.note("msgspec", bare)
    return Line(name, bench["Talos"], "msgspec", bench["msgspec"], 3)


def markdown(bench: Bench) -> Iterator[Line]:
    user = bench.user(COLD)
    for size in [0, 25, 50, 100] * bench.rounds:
        bench.note(f"{size} kB", _streaming_cpu_ms(user, size * 1000))
    each = {size: (bench[f"{size} kB"] - bench["0 kB"]) / size for size in (25, 50, 100)}
    if min(each.values()) <= 0:
        raise Invalid("a long reply took no more CPU than an empty one")
    for size in (50, 100):
        yield Line(f"CPU for streaming {size} kB of Markdown", each[size], "at 25 kB", each[25], 1.25, unit="ms/kB")


def _streaming_cpu_ms(user: User, size: int) -> float:
    others = processes.everyone()
    with user.chat() as terminal:
        terminal.key_shown_ms()
        # The first reply loads the renderer. Counting that would make short replies look dear, and hide growth.
        for text, last_word in ((samples.markdown(1), "PRIMED"), (samples.markdown(size), "FINISHED")):
            user.model.script = Script(answer=f"{text}{last_word}\n", paced=True)
            terminal.type("Write.")
            terminal.wait_for("Write.")
            time.sleep(0.05)  # An Enter that comes with other keys may be taken for part of a paste.
            before = processes.cpu_ms(processes.everyone() - others)
            terminal.type("\r")
            terminal.wait_for(last_word)
            terminal.wait_for_quiet()
        return processes.cpu_ms(processes.everyone() - others) - before


Row = Callable[[Bench], Iterator[Line]]
ROWS: dict[str, tuple[Row, tuple[Agent, ...]]] = {  # Each with the peers that it needs.
    "start": (start, (CODEX,)),
    "paint": (paint, ()),
    "key": (key, (VIBE,)),
    "step": (step, (PI,)),
    "growth": (growth, ()),
    "memory": (memory, (CODEX, PI, VIBE)),
    "helpers": (helpers, ()),
    "repository": (repository, ()),
    "list": (listing, ()),
    "search": (search, ()),
    "journal": (journal, ()),
    "stream": (stream, ()),
    "markdown": (markdown, ()),
}
