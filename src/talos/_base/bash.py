"""Shell commands as syntax trees."""

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser


@functools.cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@functools.lru_cache(maxsize=2)  # A command is described, and then judged.
def parse(command: str) -> "Node":
    return _parser().parse(command.encode(errors="replace")).root_node


def source(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def unquoted(node: "Node") -> str:
    """A word without its quotes. Expansions stay as they are written."""
    text = source(node)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
    if node.type in ("concatenation", "command_name"):
        return "".join(map(unquoted, node.children))
    return re.sub(r"\\(.)", r"\1", text) if node.type == "word" else text


def words(command: "Node") -> list[str]:
    """A simple command's program and arguments."""
    return [unquoted(node) for field in ("name", "argument") for node in command.children_by_field_name(field)]
