"""The simple commands that a command line holds, each with the folders that it may run in."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from talos._base import bash
from talos._gate.shell import limits, syntax
from talos._gate.shell.elsewhere import ON_PHONE
from talos._gate.shell.steps import Step, new_folders
from talos._gate.shell.syntax import REDIRECTS
from talos._gate.shell.words import UNKNOWN, Scope, Word, expand

if TYPE_CHECKING:
    from tree_sitter import Node

Folders = frozenset[str | None]  # None is a folder that cannot be known.
_SEQUENCES = frozenset("program compound_statement do_group if_statement elif_clause else_clause".split())
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_STATEMENTS = frozenset(
    """command list pipeline subshell redirected_statement negated_command for_statement while_statement case_statement
    c_style_for_statement function_definition test_command variable_assignment variable_assignments
    declaration_command unset_command""".split()
)


class _After(NamedTuple):
    succeeded: Folders
    failed: Folders

    @property
    def either(self) -> Folders:
        return self.succeeded | self.failed


class Walk:
    def __init__(self, command: str, folder: str | None, variables: Mapping[str, Word]) -> None:
        self.steps: list[Step] = []
        self.doubts: list[str] = []  # Why the steps may not be the whole story.
        self.variables = dict(variables)
        self._attached: dict[int, list[Node]] = {}
        self._piped = self._feeds = False
        self._last_folders: Folders = frozenset([folder])
        limits.check(len(command) <= limits.MAX_CHARACTERS)
        root = bash.parse(command)
        if syntax.has_odd_characters(command):
            self.doubts.append("it holds a control character, an unusual space or a word split over lines")
        self._visit(root, self._last_folders)
        if root.has_error:
            self.doubts.append("it cannot be parsed")

    def _visit(self, node: "Node", folders: Folders) -> _After:
        parts = [child for child in node.named_children if child.type != "comment"]
        same = _After(folders, folders)
        limits.check(len(self.steps) <= limits.MAX_STEPS)
        if node.type in ("command", "declaration_command", "unset_command", "variable_assignment", "test_command"):
            return self._command(node, folders)
        if node.type == "list" and len(parts) == 2:
            first = self._visit(parts[0], folders)
            if any(child.type == "&&" for child in node.children):
                second = self._visit(parts[1], first.succeeded or folders)
                return _After(second.succeeded, first.failed | second.failed)
            second = self._visit(parts[1], first.failed or folders)
            return _After(first.succeeded | second.succeeded, second.failed)
        if node.type == "pipeline":
            return self._pipeline(parts, folders)
        if node.type == "redirected_statement":
            return self._redirected(parts, folders)
        if node.type == "for_statement":
            return self._loop(node, folders)
        if node.type == "subshell" or node.type in _SUBSTITUTIONS:
            self._substitution(node, parts, folders)
        elif node.type in _SEQUENCES:
            if node.type == "compound_statement" and bash.source(node).startswith("(("):
                self.doubts.append("it does arithmetic, which can run commands")
            return self._sequence(parts, folders, sure=node.type in ("program", "compound_statement", "do_group"))
        elif node.type in _STATEMENTS or node.type in ("case_item", "ERROR"):
            if node.type in ("function_definition", "c_style_for_statement"):
                self.doubts.append("it defines a function or does arithmetic")
            after = self._sequence(parts, folders, sure=False).either
            if after != folders and node.type == "while_statement":  # It may move again on each round.
                after |= {None}
            return _After(after, after)
        elif node.type in REDIRECTS:
            self._emit(node, [], [node], folders)
        else:
            self._inside_word(node, folders)
        return same

    def _sequence(self, parts: list["Node"], folders: Folders, sure: bool) -> _After:
        for part in parts:
            after = self._visit(part, folders).either
            background = part.next_sibling is not None and part.next_sibling.type == "&"
            folders = after if sure and not background else folders | after
        return _After(folders, folders)

    def _pipeline(self, parts: list["Node"], folders: Folders) -> _After:
        outer, after = (self._piped, self._feeds), folders
        for index, part in enumerate(parts):
            self._piped, self._feeds = outer[0] or index > 0, outer[1] or index < len(parts) - 1
            ended = self._visit(part, folders)
            # The grammar takes `a && b 2>&1 | c` for a pipe from all of `a && b`.
            if part.type == "list" or (part.type == "redirected_statement" and part.named_children[0].type == "list"):
                folders, after = self._last_folders, after | ended.either
        self._piped, self._feeds = outer
        return _After(after, after)

    def _substitution(self, node: "Node", parts: list["Node"], folders: Folders) -> None:
        text, outer = bash.source(node).lstrip(), (self._piped, self._feeds, self._last_folders)
        if (text.startswith("`") and ("\\" in text or "`" in text[1:-1] or "#" in text)) or text.startswith("$(("):
            self.doubts.append("it nests substitutions in a way that cannot be followed")
        self._piped, self._feeds = self._piped or text.startswith(">("), self._feeds or node.type != "subshell"
        self._sequence(parts, folders, sure=True)
        self._piped, self._feeds, self._last_folders = outer

    def _redirected(self, parts: list["Node"], folders: Folders) -> _After:
        redirects = [part for part in parts if part.type in REDIRECTS]
        body = last = next((part for part in parts if part.type not in REDIRECTS), None)
        while last is not None and last.type in ("list", "pipeline", "negated_command"):
            last = last.named_children[-1]
        if last is not None and last.type == "command":
            self._attached.setdefault(last.id, []).extend(redirects)
        else:
            self._emit(redirects[0], [], redirects, folders | ({None} if last is not body else set()))
        after = self._visit(body, folders) if body else _After(folders, folders)
        # The grammar tucks whatever follows `<<EOF` on its line into the redirection.
        for tucked in (
            child for redirect in redirects for child in redirect.named_children if child.type in _STATEMENTS
        ):
            outer, self._piped = self._piped, tucked.type == "pipeline"
            both = after.either | self._visit(tucked, after.either).either
            after, self._piped = _After(both, both), outer
        return after

    def _loop(self, node: "Node", folders: Folders) -> _After:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        nodes = node.children_by_field_name("value")
        for one in nodes:
            self._inside_word(one, folders)
        values = [word for one in nodes for folder in folders for word in expand(one, Scope(self.variables, folder))]
        variable, after = bash.source(name) if name else "", folders
        self.steps += [Step([], folder, [variable]) for folder in folders]
        if not nodes or len(values) > 100 or not bash.source(node).startswith("for"):
            values = [*values[:20], Word(UNKNOWN, False)]
        for value in values or [Word(UNKNOWN, False)]:
            self.variables[variable] = Word(value.text, value.exact)
            after |= self._visit(body, after).either if body else after
        self.variables[variable] = Word(UNKNOWN, False)
        return _After(after, after)

    def _inside_word(self, node: "Node", folders: Folders) -> None:
        """Finds the commands within a word, and doubts any that the grammar has missed."""
        text = bash.source(node).strip()
        if node.type in _SUBSTITUTIONS:
            self._visit(node, folders)
        elif node.type == "arithmetic_expansion" and re.fullmatch(r"\$\(\([\d\s()*/%+-]*\)\)", text):
            return
        elif node.type not in ("raw_string", "ansi_c_string", "comment"):
            if doubt := syntax.doubt_in_word(node):
                self.doubts.append(doubt)
            for child in node.named_children:
                self._inside_word(child, folders)

    def _command(self, node: "Node", folders: Folders) -> _After:
        parts = [node] if node.type == "variable_assignment" else list(node.children)
        if node.type == "test_command":
            if syntax.test_may_do_more(text := bash.source(node)):
                self.doubts.append(f"`{text[:30]}` may do more than compare")
            parts = [part for part in syntax.leaves(node) if part.type not in ("]", "]]")]
        elif node.type != "variable_assignment" and syntax.words_are_unclear(node):
            self.doubts.append("its words cannot be told apart")
        redirects = [*(part for part in parts if part.type in REDIRECTS), *self._attached.pop(node.id, ())]
        return self._emit(node, [part for part in parts if part.type not in REDIRECTS], redirects, folders)

    def _emit(self, node: "Node", parts: list["Node"], redirects: list["Node"], folders: Folders) -> _After:
        for redirect in list(redirects):
            redirects += [child for child in redirect.named_children if child.type in REDIRECTS]
        for redirect in redirects:  # Words after a redirection are the command's.
            parts = [
                *parts,
                *redirect.children_by_field_name("destination")[1:],
                *redirect.children_by_field_name("argument"),
            ]
        for part in parts:
            self._inside_word(part, folders)
        succeeded, failed = set[str | None](), set[str | None]()
        for folder in sorted(folders, key=str)[:8] if len(folders) <= 8 else [None]:
            step = Step([], folder, piped=self._piped, feeds=self._feeds)
            values = {}
            for part in parts:
                if part.type == "variable_assignment":
                    name, value = bash.source(part).partition("=")[0].rstrip("+"), part.child_by_field_name("value")
                    step.assigned.append(name)
                    values[name] = expand(value, Scope(self.variables, folder), as_one=True)[0].text if value else ""
                elif part.type == "variable_name":
                    step.assigned.append(bash.source(part))
                else:
                    step.words += expand(part, Scope(self.variables, folder))
            for redirect in redirects:
                self._redirect(redirect, step)
            if node.type != "command" or not step.words:  # Whether an assignment is reached is not known.
                self.variables |= {name: Word(values.get(name, ""), False) for name in step.assigned}
            self.steps.append(step)
            prints_into_variable = step.program == "printf" and "-v" in step.texts
            if prints_into_variable or step.program in ("read", "mapfile", "readarray", "getopts"):
                self.variables |= {name: Word(UNKNOWN, False) for name in step.texts[1:]}
            moved = new_folders(step, self.variables)
            succeeded |= moved or {folder}
            surely_moves = moved and not redirects and all(one and os.access(one + "/", os.X_OK) for one in moved)
            if not surely_moves or ON_PHONE.get():
                failed.add(folder)
        self._last_folders = folders
        return _After(frozenset(succeeded), frozenset(failed))

    def _redirect(self, node: "Node", step: Step) -> None:
        folders, scope = frozenset([step.folder]), Scope(self.variables, step.folder)
        if node.type == "heredoc_redirect":
            start, body = (
                next((one for one in node.children if one.type == f"heredoc_{name}"), None)
                for name in ("start", "body")
            )
            step.stdin, mark = bash.source(body) if body else "", bash.source(start) if start else ""
            if not re.fullmatch(r"""\w+|'\w+'|"\w+\"""", mark) or any(
                line.strip() == mark.strip("'\"") for line in step.stdin.split("\n")
            ):
                self.doubts.append("the end of its here-document is unclear")
            if body and re.fullmatch(r"\w+", mark):
                self._inside_word(body, folders)
                if "$" in step.stdin:
                    step.words.append(Word(UNKNOWN, False))
            return
        target = next((child for child in node.named_children if child.type != "file_descriptor"), None)
        if target is None:
            return
        self._inside_word(target, folders)
        operator = next(child.type for child in node.children if not child.is_named)
        words = expand(target, scope, as_one=operator == "<<<")
        if operator == "<<<":
            step.stdin = words[0].text
        elif target.type != "process_substitution" and not (
            operator.endswith("&") and re.fullmatch(r"\d+-?|-", bash.source(target))
        ):
            (step.writes if ">" in operator else step.reads).extend(words)
