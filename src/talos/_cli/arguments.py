import argparse
import functools
import os
from typing import NoReturn

from talos._base.errors import UsageError


class Parser(argparse.ArgumentParser):
    """Reports a wrong call in one line."""

    def __init__(self, prog: str, description: str, usage: str | None = None, epilog: str | None = None) -> None:
        # Each argument makes a formatter, and one with no width loads a large module to learn it.
        layout = functools.partial(argparse.RawDescriptionHelpFormatter, width=80)
        super().__init__(prog, usage, description, epilog, formatter_class=layout, allow_abbrev=False)

    def format_help(self) -> str:
        self.formatter_class = argparse.RawDescriptionHelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def dollars(text: str) -> float:
    try:
        amount = float(text.removeprefix("$"))
    except ValueError:
        amount = -1
    if not 0 <= amount < 1e9:
        raise argparse.ArgumentTypeError(f"{text!r} is not an amount of dollars, such as 0.50")
    return amount


def require_a_person(deed: str = "change Talos's settings or rules") -> None:
    """The gate refuses these calls when it sees them. This stops a script that makes them out of its sight."""
    from talos._machine.reaper import MARK

    if MARK in os.environ:
        raise UsageError(f"A command that Talos runs may not {deed}. Do it in your own shell.")
