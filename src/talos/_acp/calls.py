"""A call or a card as an editor shows it: its kind, its files, its command and its diff."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from acp import schema as s

from talos._base.words import fence_for, harmless
from talos._protocol import events as e
from talos._protocol.effects import Delete, Read, Run, Use, Write

_MOST_LOCATIONS = 50
_BY_TOOL = {"search": "search", "recall": "search", "web_search": "search", "fetch": "fetch", "browser": "fetch"}
_BY_EFFECT = {Run: "execute", Write: "edit", Delete: "delete", Read: "read"}
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class _Hunk(NamedTuple):
    name: str
    line: int
    old: str
    new: str


def block(words: str) -> s.TextContentBlock:
    return s.TextContentBlock(text=words)


def fenced(words: str, language: str = "") -> str:
    """Text that stays text where Markdown is shown."""
    fence = fence_for(words)
    return f"{fence}{language}\n{harmless(words)}\n{fence}"


def escaped(words: str) -> str:
    return re.sub(r"([\\`*\[\]<])", r"\\\1", harmless(words))


def content(markdown: str) -> s.ContentToolCallContent:
    return s.ContentToolCallContent(content=block(markdown))


def described(call: e.CallStarted | e.CardRaised, cwd: str, shown: Callable[[str], str]) -> dict[str, Any]:
    """The fields of a tool call. `shown` gives a path as the editor knows it."""
    paths = [one.path for one in call.effects if isinstance(one, Read | Write | Delete)]
    kind = next((kind for shape, kind in _BY_EFFECT.items() if shape in map(type, call.effects)), "other")
    parts: list[Any] = []
    lines: dict[str, int] = {}
    commands = [one for one in call.effects if isinstance(one, Run)]
    for one in commands:
        parts.append(content(fenced(one.command, "sh") + f"\nin {escaped(one.cwd)}" * (one.cwd != cwd)))
    details = dict.fromkeys(one.detail for one in call.effects if isinstance(one, Use) and not call.diff)
    parts += [content(fenced(detail)) for detail in details if detail not in call.words]
    for hunk in _hunks(call.diff):
        if isinstance(hunk, str):
            parts.append(content(fenced(hunk, "diff")))
            continue
        path = os.path.normpath(os.path.join(cwd, os.path.expanduser(hunk.name)))
        if path not in paths:  # A helper's names start from its worktree.
            path = next((one for one in paths if one.endswith(f"/{hunk.name}")), path)
        lines.setdefault(path, hunk.line)
        created = not hunk.old and f"Create {hunk.name}" in call.words
        parts.append(
            s.FileEditToolCallContent(path=shown(path), old_text=None if created else hunk.old, new_text=hunk.new)
        )
    who = f"Helper {call.helper}: " * bool(call.helper and isinstance(call, e.CallStarted))  # A card names its own.
    return {
        "title": " ".join(harmless(who + call.words).split()),
        "kind": _BY_TOOL.get(getattr(call, "tool", ""), kind),
        "content": parts,
        "locations": [s.ToolCallLocation(path=shown(one), line=lines.get(one)) for one in paths[:_MOST_LOCATIONS]],
        "raw_input": {"command": commands[0].command, "cwd": commands[0].cwd} if commands else None,
    }


def _hunks(diff: str) -> Iterator[_Hunk | str]:
    """Each changed part of a unified diff with its old and new text, and last any lines that are no part of one."""
    lines, name, at, rest = diff.split("\n") if diff else [], "", 0, []
    while at < len(lines):
        line, at = lines[at], at + 1
        if line.startswith("--- ") and lines[at : at + 1] == [f"+++ {line[4:]}"]:
            name, at = line[4:], at + 1
        elif name and (header := _HUNK.match(line)):
            old, new, sizes = list[str](), list[str](), (int(header[1] or 1), int(header[3] or 1))
            while at < len(lines) and (len(old), len(new)) != sizes and lines[at].startswith((" ", "-", "+")):
                old += [f"{lines[at][1:]}\n"] * (lines[at][0] != "+")
                new += [f"{lines[at][1:]}\n"] * (lines[at][0] != "-")
                at += 1
            yield _Hunk(name, max(int(header[2]), 1), "".join(old), "".join(new))
        else:
            rest.append(line)
    if rest:
        yield "\n".join(rest)
