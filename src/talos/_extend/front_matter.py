"""The YAML block at the top of a Markdown file, as people really write it."""

import re
from typing import Any

from talos._base.errors import UsageError

YES, NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_MOST_CHARACTERS = 20_000
_OPENING = re.compile(r"[\s\ufeff]*---[^\S\n]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*(?:\n|\Z)", re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?\s*[:：](?!//)\s*(.*)""", re.DOTALL)
# What YAML leaves as it is. Most files hold nothing else, and then PyYAML is never loaded.
_PLAIN = re.compile(r"""[^\s"'\[{|>&*!#][^\n]*|"[^"\\\n]*"|'[^'\n]*'""")
_PROSE = ("description", "argument-hint", "when_to_use")  # In these, brackets, colons and # are only text.


def split(text: str, source: str) -> tuple[dict[str, Any], str]:
    """The fields and the body. Every scalar stays text, so `name: 007` and `name: no` mean what they say."""
    text = text.replace("\r\n", "\n")
    if not (opening := _OPENING.match(text)):
        return {}, text.lstrip("\ufeff")
    if not (closing := _CLOSING.search(text, opening.end())):
        raise UsageError(f"{source}: its front matter never ends. Close it with a line of ---.")
    block = text[opening.end() : closing.start()]
    if len(block) > _MOST_CHARACTERS:
        raise UsageError(f"{source}: its front matter is longer than {_MOST_CHARACTERS:,} characters. Shorten it.")
    entries: list[list[str]] = []
    lines = block.split("\n")
    margin = next((line[: -len(line.lstrip())] for line in lines if line.strip()), "")
    for number, line in enumerate((line.removeprefix(margin) for line in lines), opening[0].count("\n") + 1):
        if found := _KEY.fullmatch(line):
            entries.append([found[1].lower(), found[2]])
        elif entries and not line.startswith("#") and not _is_slip(line, *entries[-1]):
            entries[-1][1] += f"\n{line}"
        elif line.strip() and not line.lstrip().startswith("#"):
            raise UsageError(f"{source}, line {number}: this is not front matter. Write it as `key: value`.")
    return {key: _value(key, raw.rstrip()) for key, raw in entries}, text[closing.end() :].lstrip("\n")


def _is_slip(line: str, key: str, raw: str) -> bool:
    """The next field, badly indented or with no colon, must not become a part of the name."""
    return key == "name" and raw[:1].isalnum() and (line[:1].isalnum() or ": " in line)


def words(fields: dict[str, Any], key: str) -> str:
    """A field as one line of text."""
    value = fields.get(key)
    parts = value if isinstance(value, list) else [value]
    return " ".join(word for part in parts if isinstance(part, str) for word in part.split())


def flag(fields: dict[str, Any], key: str, default: bool = False) -> bool:
    value = words(fields, key).lower()
    return value in YES if value else default


def first_line(body: str) -> str:
    """Stands in for a missing description."""
    return body.lstrip("# \t\n").partition("\n")[0].strip()


def _value(key: str, raw: str) -> Any:
    """Each field is read alone, so that a slip in one costs no other."""
    prose = key in _PROSE
    if not raw or _PLAIN.fullmatch(raw):
        return raw[1:-1] if raw.startswith(("'", '"')) else raw if prose else re.sub(r"\s#.*", "", raw).rstrip()
    import yaml

    try:
        value = yaml.load(f"key: {raw.expandtabs(2)}", yaml.BaseLoader)["key"]
        if not prose or (isinstance(value, str) and raw.lstrip().startswith(tuple("\"'|>"))):
            return value
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        pass
    flat = " ".join(re.sub(r"\A[|>][+-]?[ \t]*\n", "", raw).split())
    return flat[1:-1] if len(flat) > 1 and flat[0] == flat[-1] in "\"'" else flat
