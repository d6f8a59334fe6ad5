"""Fuzzes one of Talos's parsers, guided by coverage. It needs atheris. See docs/fuzzing.md."""

import argparse
import importlib
import importlib.util
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "src"), str(ROOT / "tests")]
from fuzzing import TARGETS  # noqa: E402

HANG_SECONDS = 10  # Of processor time, so that a busy machine finds what an idle one does.
LONGEST_INPUT = 4096
VALUE = re.compile(rb'"[^"\n]*"|\{[^{}\n]*\}|\[[^][\n]*\]|[\w.~/-]+')


class Hang(BaseException):
    """Not an Exception, which the gate would catch."""


def hang(*_: object) -> None:
    raise Hang


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="exit status: 1 if it found a fault, else 0")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600, metavar="N", help="of processor time; 600 by default")
    parser.add_argument("--keep", type=Path, default=ROOT / ".fuzz_cache", metavar="DIR", help="for inputs and faults")
    options = parser.parse_args()
    if not options.seconds > 0:
        parser.error("--seconds must be above 0")
    if not importlib.util.find_spec("atheris"):
        parser.error("atheris is missing. Add it with: pip install atheris")
    return options


class Run:
    """Goes on after a fault, and keeps the shortest input for each place that fails."""

    def __init__(self, name: str, seconds: float, keep: Path) -> None:
        self.name, self.seconds, self.keep = name, seconds, keep
        self.target = importlib.import_module(f"fuzzing.{name}")
        self.scratch = Path(tempfile.mkdtemp(prefix="talos-fuzz-")).resolve()
        self.faults: dict[str, bytes] = {}
        self.inputs, self.began = 0, 0.0

    def check(self, data: bytes) -> None:
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            self.target.check(data, self.scratch)
        except (Exception, Hang) as error:
            self.note(data, error)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def note(self, data: bytes, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        last = next(frame for frame in reversed(frames) if Path(frame.filename).is_relative_to(ROOT))
        place = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if place not in self.faults or len(data) < len(self.faults[place]):
            self.faults[place] = data
            story = "".join(traceback.format_exception(error, limit=-6))
            (self.keep / f"{place}.txt").write_text(f"{data!r}\n\n{story}", "utf-8", "backslashreplace")

    def fuzz(self, data: bytes) -> None:
        self.began = self.began or time.process_time()
        self.check(data)
        self.inputs += 1
        if time.process_time() - self.began >= self.seconds:
            self.end()

    def mutate(self, data: bytes, most: int, seed: int) -> bytes:
        """Changed bytes seldom leave a text well formed, so half the time a whole value or line changes."""
        import atheris

        rng, lines = random.Random(seed), data.splitlines(keepends=True)
        if (luck := rng.random()) < 0.4 and (value := VALUE.search(data, rng.randrange(len(data) + 1))):
            return (data[: value.start()] + rng.choice(self.target.WORDS).encode() + data[value.end() :])[:most]
        if luck < 0.5 and lines:
            at = rng.randrange(len(lines) + 1)
            lines[at : at + rng.randrange(2)] = rng.choices(lines, k=rng.randrange(2))
            return b"".join(lines)[:most]
        return atheris.Mutate(data, most)

    def end(self, *_: object) -> None:
        spent = time.process_time() - self.began
        print(f"{self.name}: {self.inputs:,} inputs in {spent:.0f} s of processor time; faults: {len(self.faults)}")
        print("".join(f"{self.keep / place}.txt\n" for place in self.faults), end="", flush=True)
        shutil.rmtree(self.scratch)
        os._exit(bool(self.faults))  # libFuzzer never returns, and takes any other way out for a crash.


def main() -> None:
    options = parse()
    import atheris

    keep = options.keep.resolve() / options.target
    (corpus := keep / "corpus").mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGPROF, hang)
    with atheris.instrument_imports(include=["talos"]):
        run = Run(options.target, options.seconds, keep)
        for number, data in enumerate([*run.target.SEEDS, *run.target.FOUND.values()]):
            (corpus / f"seed-{number}").write_bytes(data)
            run.check(data)  # Brings in what Talos imports late, while imports are still instrumented.
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, run.end)
    longest = getattr(run.target, "LONGEST", LONGEST_INPUT)
    flags = [f"-max_len={longest}", f"-artifact_prefix={keep}/", "-verbosity=0", "-report_slow_units=1200"]
    flags += ["-handle_int=0", "-handle_term=0"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], run.fuzz, custom_mutator=run.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
