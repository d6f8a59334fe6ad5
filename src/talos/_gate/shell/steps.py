"""The simple commands that a command line holds, each with the folders that it may run in."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from talos._base import bash
from talos._gate.shell.words import UNKNOWN, Scope, Word, expand

if TYPE_CHECKING:
    from tree_sitter import Node

Folders = frozenset[str | None]  # None is a folder that cannot be known.
MAX_STEPS = 1000
_SEQUENCES = frozenset("program compound_statement do_group if_statement elif_clause else_clause".split())
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_STATEMENTS = frozenset(
    """command list pipeline subshell redirected_statement negated_command for_statement while_statement case_statement
    c_style_for_statement function_definition test_command variable_assignment variable_assignments
    declaration_command unset_command""".split()
)
_PLAIN_EXPANSION = re.compile(r"\$\{#?[\w?]+((:?[-+?]|##?|%%?|//?|\^\^?|,,?)[^`\[\](){}\\'\"]*)?\}")
_ODD = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f\x85\xa0\u1680\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\ufeff\ufffc]|\S\\\n|\n\\"
)


@dataclass
class Step:
    words: list[Word]
    folder: str | None
    assigned: list[str] = field(default_factory=list)  # The variables that it sets.
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    stdin: str | None = None  # A here-document's text.
    piped: bool = False  # Another command feeds it.
    feeds: bool = False  # Its output goes into another command.
    mentioned: bool = False  # Another step runs it, and a rule for that one covers it.

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0].text) if self.words else ""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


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
        root = bash.parse(command)
        if _ODD.search(re.sub(r"(?s)<<-?\s*'(\w+)'.*?\n\1\b", "", command)):
            self.doubts.append("it holds a control character, an unusual space or a word split over lines")
        try:
            self._visit(root, self._last_folders)
        except RecursionError:
            self.doubts.append("it is nested too deeply")
        if root.has_error:
            self.doubts.append("it cannot be parsed")

    def _visit(self, node: "Node", folders: Folders) -> _After:
        parts = [child for child in node.named_children if child.type != "comment"]
        same = _After(folders, folders)
        if len(self.steps) > MAX_STEPS:
            self.doubts.append("it has too many parts")
        elif node.type in ("command", "declaration_command", "unset_command", "variable_assignment", "test_command"):
            return self._command(node, folders)
        elif node.type == "list" and len(parts) == 2:
            first = self._visit(parts[0], folders)
            if any(child.type == "&&" for child in node.children):
                second = self._visit(parts[1], first.succeeded or folders)
                return _After(second.succeeded, first.failed | second.failed)
            second = self._visit(parts[1], first.failed or folders)
            return _After(first.succeeded | second.succeeded, second.failed)
        elif node.type == "pipeline":
            return self._pipeline(parts, folders)
        elif node.type == "redirected_statement":
            return self._redirected(parts, folders)
        elif node.type == "for_statement":
            return self._loop(node, folders)
        elif node.type == "subshell" or node.type in _SUBSTITUTIONS:
            self._substitution(node, parts, folders)
        elif node.type in _SEQUENCES:
            if node.type == "compound_statement" and bash.source(node).startswith("(("):
                self.doubts.append("it does arithmetic, which can run commands")
            return self._sequence(parts, folders, sure=node.type in ("program", "compound_statement", "do_group"))
        elif node.type in _STATEMENTS or node.type in ("case_item", "ERROR"):
            if node.type in ("function_definition", "c_style_for_statement"):
                self.doubts.append("it defines a function or does arithmetic")
            after = self._sequence(parts, folders, sure=False).either
            return _After(*[after | {None} if after != folders and node.type == "while_statement" else after] * 2)
        elif node.type in _REDIRECTS:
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
        redirects = [part for part in parts if part.type in _REDIRECTS]
        body = last = next((part for part in parts if part.type not in _REDIRECTS), None)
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
            if node.type in ("arithmetic_expansion", "subscript") or (
                node.type == "expansion" and not _PLAIN_EXPANSION.fullmatch(text)
            ):
                self.doubts.append("it uses an expansion that can run commands")
            data, start = node.text or b"", node.start_byte
            for child in reversed(node.named_children):
                data = data[: child.start_byte - start] + b" " + data[child.end_byte - start :]
            if re.search(rb"`|\$[(\[{]", re.sub(rb"(?s)\\.", b"", data)) and node.type != "expansion":
                self.doubts.append("it holds a substitution that cannot be followed")
            for child in node.named_children:
                self._inside_word(child, folders)

    def _command(self, node: "Node", folders: Folders) -> _After:
        parts = [node] if node.type == "variable_assignment" else list(node.children)
        if node.type == "test_command":
            parts = list(_leaves(node))
            if (
                re.search(r"-(eq|ne|lt|le|gt|ge|v|R)\b", text := bash.source(node))
                if bash.source(node).startswith("[[")
                else re.search("[<>;&|()\n]", text := bash.source(node))
            ):
                self.doubts.append(f"`{text[:30]}` may do more than compare")
            parts = [part for part in parts if part.type not in ("]", "]]")]
        elif any(
            one.end_byte == other.start_byte and other.type not in _REDIRECTS
            for one, other in zip(parts, parts[1:], strict=False)
        ) or "\n" in _gaps(node, parts):
            self.doubts.append("its words cannot be told apart")
        redirects = [*(part for part in parts if part.type in _REDIRECTS), *self._attached.pop(node.id, ())]
        return self._emit(node, [part for part in parts if part.type not in _REDIRECTS], redirects, folders)

    def _emit(self, node: "Node", parts: list["Node"], redirects: list["Node"], folders: Folders) -> _After:
        for redirect in list(redirects):
            redirects += [child for child in redirect.named_children if child.type in _REDIRECTS]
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
            if step.program in ("read", "mapfile", "readarray", "getopts", "printf") and (
                step.program != "printf" or "-v" in step.texts
            ):
                self.variables |= {name: Word(UNKNOWN, False) for name in step.texts[1:]}
            moved = _new_folders(step, self.variables)
            succeeded |= moved or {folder}
            failed |= (
                set()
                if moved and not redirects and all(one and os.access(one + "/", os.X_OK) for one in moved)
                else {folder}
            )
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
            if (body and mark.isalnum()) or (body and mark.replace("_", "").isalnum()):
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


def _leaves(node: "Node") -> list["Node"]:
    nested = node.type == "test_command" or node.type.endswith("_expression")
    return [leaf for child in node.children for leaf in _leaves(child)] if nested else [node]


def _gaps(node: "Node", parts: list["Node"]) -> str:
    data, start = node.text or b"", node.start_byte
    between = (
        data[one.end_byte - start : other.start_byte - start] for one, other in zip(parts, parts[1:], strict=False)
    )
    return b"".join(between).replace(b"\\\n", b"").decode(errors="replace").replace("\\", "\n")


def _new_folders(step: Step, variables: Mapping[str, Word]) -> set[str | None]:
    words = step.words[1:] if step.program in ("builtin", "command", "time") else step.words
    if not words or words[0].text not in ("cd", "pushd", "popd", "eval", "source", "."):
        return set()
    if words[0].text in ("eval", "source", "."):
        return {step.folder, None} if words[0].text == "eval" else set()
    targets = [word for word in words[1:] if word.text not in ("-L", "-P", "--")] or [variables.get("HOME", Word("-"))]
    target = targets[0]
    if (
        words[0].text == "popd"
        or len(targets) > 1
        or target.text == "-"
        or (step.folder is None and not target.text.startswith("/"))
    ):
        return {None}
    # `..` after a link goes back the way it came, unless that fails.
    path = os.path.join(step.folder or "/", target.text)
    return {os.path.normpath(path), os.path.realpath(path), *([] if target.exact else [None])}
