"""Line-by-line questions at a terminal. The end of input raises EOFError."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

from talos._base import typed
from talos._base.words import harmless
from talos._cli.printing import say


def wrapped(text: str, indent: str = "", hanging: str | None = None) -> str:
    """Wraps between words only, so that a path or an address can still be copied."""
    width = max(min(shutil.get_terminal_size().columns, 80) - 1, 20)
    rest = indent if hanging is None else hanging
    lines = textwrap.wrap(harmless(text), width, initial_indent=indent, subsequent_indent=rest,
                          break_long_words=False, break_on_hyphens=False)  # fmt: skip
    return "\n".join(lines)


def tell(text: str, indent: str = "") -> None:
    say(wrapped(text, indent))


def ask(question: str, default: str = "") -> str:
    print(harmless(f"{question} [{default}]: " if default else f"{question}: "), end="", file=sys.stderr, flush=True)
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line.decode(errors="replace").strip() or default


def ask_secret(question: str) -> str:
    try:
        with typed.unechoed(by_key=False):
            return ask(question)
    finally:
        say("")


def show(labels: Sequence[str]) -> None:
    for number, label in enumerate(labels, 1):
        say(wrapped(label, f"{number:3}  ", " " * 5))


def pick(labels: Sequence[str], default: int = 0) -> int:
    """The index of the chosen label."""
    show(labels)
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    while (answer := ask("Choose", numbers[default])) not in numbers:
        tell(f"Type a number from 1 to {len(labels)}.")
    return numbers.index(answer)
