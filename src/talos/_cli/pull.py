"""`talos models pull` and `talos models remove`."""

import contextlib
import shutil
import sys
import time

from talos._base.words import harmless, size
from talos._cli.arguments import Parser
from talos._cli.printing import say
from talos._gateways.local import program
from talos._gateways.local.hardware import hardware
from talos._gateways.local.library import installed, offer
from talos._gateways.local.suggestions import best, fitting
from talos._home.folder import Home

_LINKS = "A link is a Hugging Face address of a GGUF file, OWNER/REPO/FILE.gguf or OWNER/REPO:QUANT."


def main(words: list[str]) -> int:
    parser = Parser("talos models pull", "Download a model to run on this computer.", epilog=_LINKS)
    parser.add_argument("model", nargs="?", metavar="NAME_OR_LINK", help="without one, list the models that fit")
    parser.add_argument("--name", help="keep the model under this name")
    parser.add_argument("--fetch-server", action="store_true", help="fetch llama-server if it is missing, unasked")
    arguments, home = parser.parse_args(words), Home()
    if arguments.model is None and not arguments.fetch_server:
        _suggest(home)
        return 0
    with contextlib.closing(Meter()) as meter:
        if arguments.model is None:
            _provide_server(home, meter, agreed=True)
            say(f"llama-server is at {program.find(home)}.", sys.stdout)
            return 0
        from talos._gateways.local.pulling import pull

        model = pull(home, arguments.model, meter, arguments.name)
        meter.say(f"{model.name} is at {model.path}.")
        _provide_server(home, meter, arguments.fetch_server)
    if not model.calls_tools:
        say("Its chat template has no tools, so it cannot drive a session. `talos models pull` lists models that can.")
    say(f"Use it with `talos --model local/{model.name}`. Its window here is {model.window:,} tokens.", sys.stdout)
    return 0


def remove(words: list[str]) -> int:
    parser = Parser("talos models remove", "Delete a model from this computer.")
    parser.add_argument("name", metavar="NAME")
    name = parser.parse_args(words).name.removeprefix("local/")
    from talos._gateways.local import pulling

    say(f"Removed {name} ({size(pulling.remove(Home(), name, say))}).", sys.stdout)
    return 0


def _suggest(home: Home) -> None:
    machine, here = hardware(), {model.name for model in installed(home)}
    gpu = f"a GPU with {size(machine.gpu_memory)}" if machine.gpu_memory else "no GPU that Talos can measure"
    lines = [
        f"This computer has {size(machine.memory)} of memory and {'a GPU that shares it' if machine.unified else gpu}."
    ]
    for model in reversed(fitting(machine)):
        notes = {
            "best here": model == best(machine),
            "fits the GPU": model.needs <= machine.gpu_room,
            "slow here": not model.light and model.needs > machine.gpu_room,
            "installed": model.name in here,
        }
        row = f"  {model.name:<18}{size(model.bytes):>8}  {', '.join(note for note in notes if notes[note])}"
        lines.append(row.rstrip())
    say("\n".join([*lines, offer(), f"Or pull a link. {_LINKS}"]), sys.stdout)


def _provide_server(home: Home, meter: "Meter", agreed: bool) -> None:
    if program.find(home):
        return
    if not agreed and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        question = "It needs llama-server. Fetch the official release from github.com/ggml-org/llama.cpp? [Y/n] "
        print(question, end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        agreed = bool(answer) and answer.strip().lower() in ("", "y", "yes")
    if not agreed:
        say("llama-server is missing. Run `talos models pull --fetch-server`, or put your own on PATH.")
        return
    from talos._gateways.local.release import fetch

    fetch(home, meter)


class Meter:
    """Redraws one line at a terminal. Elsewhere it writes a line for each tenth, so that a log stays short."""

    def __init__(self) -> None:
        self._terminal, self._drawn = sys.stderr.isatty(), False
        self._start: tuple[float, int] | None = None
        self._step = -1

    def say(self, text: str) -> None:
        self.close()
        say(text)

    def progress(self, name: str, done: int, total: int) -> None:
        now = time.monotonic()
        began, first = self._start = self._start or (now, done)
        step = int(now * 5) if self._terminal else done * 10 // total
        if step == self._step and done < total:
            return
        self._step, line = step, f"{done * 100 // total:3}%  {size(done)} of {size(total)}"
        if now - began > 1 and first < done < total:
            rate = (done - first) / (now - began)
            left = (total - done) / rate
            line += f", {size(rate)}/s, " + (f"{left:.0f} s left" if left < 100 else f"{left / 60:.0f} min left")
        if not self._terminal:
            say(f"{line}  {name}")
            return
        self._drawn = True
        self._draw(f"\r{harmless(f'{line}  {name}')[: shutil.get_terminal_size().columns - 1]}\x1b[K")

    def close(self) -> None:
        if self._drawn:
            self._draw("\n")
        self._drawn, self._start, self._step = False, None, -1

    def _draw(self, text: str) -> None:
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)
