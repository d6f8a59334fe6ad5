"""Changes one member of a JSON object in place, so that comments and layout survive. The text must be valid."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from talos._home.saved import parse_json

_TOKEN = re.compile(
    r"""//[^\n\r\u2028\u2029]*|/\*.*?\*/|("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[][{}:,]|[^][{}:,\s\ufeff/]+)""",
    re.DOTALL,
)


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int
    comma: int | None  # The place of the one that follows it.


def is_blank(text: str) -> bool:
    """Nothing but comments and white space."""
    return not _TOKEN.sub(lambda token: token[1] or "", text).strip()


def put(text: str, path: Sequence[str], name: str, value: Any) -> str:
    opening, members, closing = _object(text, path)
    outer = _indent(text, opening)
    indent = _indent(text, members[-1].start) if members and "\n" in text[opening : members[-1].start] else outer + "  "
    written = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\n" + indent)
    if same := [member for member in members if member.name == name]:
        return text[: same[-1].value] + written + text[same[-1].end :]
    before = text[:closing].rstrip()
    if members and members[-1].comma is None:
        before = before[: members[-1].end] + "," + before[members[-1].end :]
    return f"{before}\n{indent}{json.dumps(name, ensure_ascii=False)}: {written}\n{outer}{text[closing:]}"


def drop(text: str, path: Sequence[str], name: str) -> str:
    members = _object(text, path)[1]
    for index, member in enumerate(members):
        if member.name == name:
            before, after = text[: member.start], text[member.end :]
            if member.comma is not None:
                after = text[member.end : member.comma] + text[member.comma + 1 :]
            elif index and (comma := members[index - 1].comma) is not None:
                before = before[:comma] + before[comma + 1 :]
            if before.rstrip(" \t").endswith("\n") and after.lstrip(" \t").startswith("\n"):
                before, after = before.rstrip(" \t"), after.lstrip(" \t")[1:]
            return drop(before + after, path, name)
    return text


def _object(text: str, path: Sequence[str], start: int = 0) -> tuple[int, list[_Member], int]:
    """Where the object at this path opens, its members, and where it closes."""
    tokens = (token for token in _TOKEN.finditer(text, start) if token[1])
    opening, token = next(tokens), next(tokens)
    members = []
    while (key := token)[0] != "}":
        next(tokens)
        first = last = next(tokens)
        depth = int(first[0] in "[{")
        while depth:
            last = next(tokens)
            depth += (last[0] in "[{") - (last[0] in "]}")
        comma = token.start() if (token := next(tokens))[0] == "," else None
        name = parse_json(key[0], "") if key[0][0] in "\"'" else key[0]
        members.append(_Member(name, key.start(), first.start(), last.end(), comma))
        token = token if comma is None else next(tokens)
    if path:
        return _object(text, path[1:], [member for member in members if member.name == path[0]][-1].value)
    return opening.start(), members, token.start()


def _indent(text: str, place: int) -> str:
    line = text[text.rfind("\n", 0, place) + 1 : place]
    return line[: len(line) - len(line.lstrip(" \t"))]
