"""The places where the grammar's tree may not be what bash would do."""

import itertools
import re
from typing import TYPE_CHECKING

from talos._base import bash

if TYPE_CHECKING:
    from tree_sitter import Node

REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_PLAIN_EXPANSION = re.compile(r"\$\{#?[\w?]+((:?[-+?]|##?|%%?|//?|\^\^?|,,?)[^`<>\[\](){}\\'\"]*)?\}")
_ODD = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f\x85\xa0\u1680\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\ufeff\ufffc]|\S\\\n|\n\\"
)


def has_odd_characters(command: str) -> bool:
    """A quoted here-document may hold anything."""
    return bool(_ODD.search(command) and _ODD.search(re.sub(r"(?s)<<-?\s*'(\w+)'.*?\n\1\b", "", command)))


def doubt_in_word(node: "Node") -> str | None:
    """About the node's own text, without its children's."""
    if node.type == "expansion" and _PLAIN_EXPANSION.fullmatch(bash.source(node).strip()):
        return None
    if node.type in ("arithmetic_expansion", "subscript", "expansion"):
        return "it uses an expansion that can run commands"
    data, start = node.text or b"", node.start_byte
    for child in reversed(node.named_children):
        data = data[: child.start_byte - start] + b" " + data[child.end_byte - start :]
    missed = re.search(rb"`|\$[(\[{]", re.sub(rb"(?s)\\.", b"", data))
    if node.type in ("regex", "extglob_pattern", "word"):
        missed = missed or re.search(rb"[<>]\(", data)
    return "it holds a substitution that cannot be followed" if missed else None


def test_may_do_more(text: str) -> bool:
    """`[[` does arithmetic, which can run commands. After `[`, an operator is the shell's own."""
    return bool(re.search(r"-(eq|ne|lt|le|gt|ge|v|R)\b|[<>]\(" if text.startswith("[[") else "[<>;&|()\n]", text))


def words_are_unclear(node: "Node") -> bool:
    """Whether two of a command's words touch, or have more than blanks between them."""
    data, start = node.text or b"", node.start_byte
    for one, other in itertools.pairwise(node.children):
        gap = data[one.end_byte - start : other.start_byte - start]
        if gap.replace(b"\\\n", b"").strip(b" \t") or (not gap and other.type not in REDIRECTS):
            return True
    return False


def leaves(node: "Node") -> list["Node"]:
    nested = node.type == "test_command" or node.type.endswith("_expression")
    return [leaf for child in node.children for leaf in leaves(child)] if nested else [node]
