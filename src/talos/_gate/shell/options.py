"""Splits a program's words into options and operands, in the way of getopt."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from talos._gate.shell.words import Word


class Parsed(NamedTuple):
    options: list[tuple[str, str]]  # Each as `-x` or `--name`, with its value.
    operands: list[Word]

    def values(self, *names: str) -> list[str]:
        """A long option may be cut short, as most programs allow."""
        return [
            value
            for given, value in self.options
            if given in names or (given.startswith("--") and any(name.startswith(given) for name in names))
        ]

    def has(self, *names: str) -> bool:
        return bool(self.values(*names))


def parse(words: Sequence[Word], with_value: Collection[str] = ()) -> Parsed:
    parsed, rest = Parsed([], []), iter(words)
    for word in rest:
        text = word.text
        if text == "--":
            parsed.operands.extend(rest)
        elif text.startswith("--"):
            name, equals, value = text.partition("=")
            parsed.options.append((name, value if equals or name not in with_value else next(rest, Word("")).text))
        elif text.startswith("-") and len(text) > 1:
            for index, letter in enumerate(text[1:], 2):
                if f"-{letter}" in with_value:
                    parsed.options.append((f"-{letter}", text[index:] or next(rest, Word("")).text))
                    break
                parsed.options.append((f"-{letter}", ""))
        else:
            parsed.operands.append(word)
    return parsed
