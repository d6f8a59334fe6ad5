"""Whether a command line holds a test, build or lint, and whether its exit status is that check's own."""

import functools
import itertools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from talos._agent.check_programs import is_check
from talos._base import bash

if TYPE_CHECKING:
    from tree_sitter import Node

_SEQUENCES = ("program", "compound_statement", "subshell")
_HARMLESS = frozenset("echo printf true : exit cat head tail grep wc tee ls pwd cd source . export".split())
_OTHER = "a later command"


class Check(NamedTuple):
    hidden_by: str = ""  # What keeps its result from being the exit status.
    last: bool = True  # Nothing that could change files comes after it.
    prepared: bool = False  # Something that could change files comes before it.


@functools.lru_cache(maxsize=4096)
def check_in(command: str) -> Check | None:
    try:
        walk = _Walk()
        walk.visit(bash.parse(command), "")
    except RecursionError:
        return None
    return Check(next(filter(None, walk.hidden), ""), walk.last, walk.prepared) if walk.hidden else None


class _Walk:
    def __init__(self) -> None:
        self.hidden: list[str] = []  # One entry for each check.
        self.last, self.prepared = True, False
        self._may_exit = False
        self._pipefail = self._errexit = self._at_check = False

    def visit(self, node: "Node", hidden_by: str) -> None:
        parts = [child for child in node.named_children if child.type != "comment"]
        if node.type == "command":
            self._command(node, parts, hidden_by)
        elif node.type in _SEQUENCES:
            self._sequence(parts, hidden_by)
        elif node.type == "list" and len(parts) == 2:
            either = any(child.type == "||" for child in node.children)
            fails_anyway = re.search(r"(^false|\bexit(\s+([1-9]\d*|\$\?))?)[;\s}]*$", bash.source(parts[1]))
            masked = f"`|| {bash.source(parts[1])[:30]}`"
            self.visit(parts[0], hidden_by or (masked if either and not fails_anyway else ""))
            self.visit(parts[1], hidden_by or ("`||`" if either else ""))
        elif node.type == "pipeline":
            for part in parts:
                self.visit(part, ("" if self._pipefail or part == parts[-1] else "a pipe") or hidden_by)
        elif node.type == "redirected_statement":
            self._redirected(parts, hidden_by)
        elif node.type != "function_definition":
            for part in parts:
                self.visit(part, hidden_by or "the shell code around it")

    def _sequence(self, statements: list["Node"], hidden_by: str) -> None:
        for statement, following in itertools.zip_longest(statements, statements[1:]):
            if statement.next_sibling and statement.next_sibling.type == "&":
                self.visit(statement, "`&`")
            elif following is None or bash.source(following) in ("exit", "exit $?"):
                self.visit(statement, hidden_by)
            else:  # `set -e` does not act on the left side of `&&`.
                stops = self._errexit and "&&" not in bash.source(statement)
                self.visit(statement, hidden_by or ("" if stops else _OTHER))

    def _redirected(self, parts: list["Node"], hidden_by: str) -> None:
        # The grammar tucks whatever follows `<<EOF` on its line into the redirection.
        tucked = any(child.type in ("pipeline", "||") for part in parts[1:] for child in part.children)
        self.visit(parts[0], hidden_by or (_OTHER if tucked else ""))
        writes = any(re.match(r"[\d&]?>(?!&|\s*/dev/null)", bash.source(part)) for part in parts[1:])
        if writes and not self._at_check:  # A check's own log is no later change.
            self.last = False

    def _command(self, node: "Node", parts: list["Node"], hidden_by: str) -> None:
        words = bash.words(node)
        program = os.path.basename(words[0]) if words else ""
        for part in parts:
            self.visit(part, "`$(…)`")
        script = next((at + 1 for at, word in enumerate(words[:-1]) if re.fullmatch(r"-\w*c", word)), 0)
        self._at_check = False
        if program == "set":
            self._set(words)
        elif program in ("bash", "sh", "zsh", "dash") and script:
            outer, self._pipefail, self._errexit = (self._pipefail, self._errexit), False, False
            self._set(words[:script])
            self.visit(bash.parse(words[script]), hidden_by)
            self._pipefail, self._errexit = outer
        elif is_check(words):
            self.hidden.append(hidden_by or ("an earlier `exit`" if self._may_exit else ""))
            self.prepared |= not self.last
            self.last = self._at_check = True
        elif words == ["exit", "0"]:
            self._may_exit = True
        elif program not in _HARMLESS:
            self.last = False

    def _set(self, words: list[str]) -> None:
        for flag, value in zip(words[1:], [*words[2:], ""], strict=False):
            if re.fullmatch(r"[-+][a-z]+", flag):
                if "e" in flag or value == "errexit":
                    self._errexit = flag[0] == "-"
                if value == "pipefail":
                    self._pipefail = flag[0] == "-"
