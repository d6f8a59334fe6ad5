"""Expands a word as bash would, as far as that can be known beforehand."""

import codecs
import functools
import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from talos._base import bash, patterns
from talos._gate.shell import limits
from talos._gate.shell.elsewhere import ON_PHONE, is_absolute, is_foreign

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "\ufffc"  # Stands where a value is only known at run time.
MAX_WORDS = 2000
_VARIABLE = patterns.pattern(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?[-?][^$`}]*)?\})")
_BRACES = patterns.pattern(r"(?<!\\)\{((?:\\.|[^{}\\])*)\}")
_SECRET_NAME = patterns.pattern(
    "KEY(?!BOARD)|TOKEN(?!IZER)|SECRET|PASS(W|PHRASE|$)|CREDENTIAL|AUTH(?!OR)|_DSN$|_PAT$|_PWD$", re.I
)
_SET_BY_BASH = patterns.pattern(
    r"_|BASH.*|OLDPWD|RANDOM|SRANDOM|SECONDS|LINENO|E?UID|PPID|IFS|REPLY|.*TYPE|HOSTNAME|PS\d|SHELLOPTS|SHLVL|EPOCH.*|GROUPS|OPT.*|DIRSTACK"
)


class Word(NamedTuple):
    text: str
    exact: bool = True  # Otherwise the text is a best guess: enough to refuse a command, never to allow one.
    pattern: str = ""  # The glob that it came from.


PIPE = Word(UNKNOWN, False, "<()")  # The file that stands for a process substitution.


class Scope(NamedTuple):
    variables: Mapping[str, Word]
    folder: str | None


@functools.lru_cache(maxsize=1024)  # Each command asks this of the whole environment.
def is_secret_variable(name: str, value: str = "") -> bool:
    return bool(_SECRET_NAME.search(name) or re.search("://[^/@]*:[^/@]*@", value))


def expand(node: "Node", scope: Scope, as_one: bool = False) -> list[Word]:
    """`as_one` is for an assignment's value, which is neither split nor matched against files."""
    if node.type == "process_substitution" and bash.source(node).startswith("<("):
        return [PIPE]
    pieces = list(_pieces(node, scope, quoted=as_one))
    text, exact = "".join(piece.text for piece in pieces), all(piece.exact for piece in pieces)
    limits.check(len(text) <= 2 * limits.MAX_CHARACTERS)
    if as_one:
        return [Word(_unescaped(_with_home(text, scope).text), exact)]
    limits.check(max(map(_unescaped_only(text).count, "{[")) <= 200)  # Matching these is not linear.
    if not text and node.type in ("simple_expansion", "expansion") and exact:
        return []
    words: list[Word] = []
    alternatives = list(itertools.islice(_alternatives(text), MAX_WORDS + 1))
    for alternative in alternatives:
        for field in re.findall(r"(?:\\.|[^\s\\]|\\$)+", alternative, re.S) or [""]:
            limits.check()
            home = _with_home(field, scope)
            words += _matches(home.text, exact and home.exact, scope.folder)
    return words if len(words) <= MAX_WORDS else [*words[:MAX_WORDS], Word(UNKNOWN, False)]


def _escaped(text: str) -> str:
    return re.sub(r"[^\w/.=:@-]", lambda found: "\\" + found[0], text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.S)


def _unescaped_only(text: str) -> str:
    return re.sub(r"\\.", "", text, flags=re.S)


def _pieces(node: "Node", scope: Scope, quoted: bool) -> Iterator[Word]:
    """In these, a backslash stands before each character that has no special meaning left."""
    text = bash.source(node)
    if node.type in ("concatenation", "command_name"):
        for child in node.children:
            yield from _pieces(child, scope, quoted)
    elif (
        node.type in ("word", "number", "brace_expression", "test_operator", "extglob_pattern", "regex")
        or not node.is_named
    ):
        yield Word(text, not re.search(r"[$\"'\s]", re.sub(r"\\.", "", text, flags=re.S)))
    elif node.type == "raw_string":
        yield Word(_escaped(text[1:-1]))
    elif node.type == "ansi_c_string":
        try:
            decoded = (
                codecs.decode(text[2:-1].encode("latin-1", "backslashreplace"), "unicode_escape")
                if not re.search(r"\\[^abfnrtvx0-7\\'\"uU]", text)
                else UNKNOWN
            )
        except ValueError:
            decoded = UNKNOWN
        yield Word(_escaped(decoded), not re.search(r"\\[^nt]", text))
    elif node.type == "string":
        yield from _double_quoted(node, scope)
    elif (variable := _VARIABLE.fullmatch(text.strip())) and node.type in ("simple_expansion", "expansion"):
        value = _value(variable[1] or variable[2], scope)
        plain = text.strip() in (f"${variable[1]}", f"${{{variable[2]}}}")
        shown = value.text if value.text or plain else UNKNOWN
        # Unquoted, a value is split and matched against files, but its braces and tilde mean nothing.
        yield Word(_escaped(shown) if quoted else re.sub(r"[\\{}~]", r"\\\g<0>", shown), value.exact and plain)
    elif text in ("$(pwd)", "`pwd`"):
        yield Word(_escaped(scope.folder or UNKNOWN), quoted and scope.folder is not None)
    elif echoed := re.fullmatch(r"(?:\$\(|`)echo ([^()`]*)[)`]", text):
        yield Word(
            _VARIABLE.sub(lambda name: _value(name[1] or name[2], scope).text, echoed[1]).replace('"', ""), False
        )
    else:
        yield Word(UNKNOWN, False)


def _double_quoted(node: "Node", scope: Scope) -> Iterator[Word]:
    data, position = node.text or b"", 1
    for child in [*(one for one in node.named_children if one.type != "string_content"), None]:
        start = len(data) - 1 if child is None else child.start_byte - node.start_byte
        start += len(data[start:]) - len(data[start:].lstrip())  # The grammar counts blanks into an expansion.
        literal = data[position:start].decode(errors="replace")
        known = not re.search(r"\$[\w{(\[@*#?$!-]", re.sub(r"\\.", "", literal, flags=re.S))
        yield Word(_escaped(re.sub(r'\\([$`"\\])|\\\n', r"\1", literal)), known)
        if child:
            yield from _pieces(child, scope, quoted=True)
            position = child.end_byte - node.start_byte


def _value(name: str, scope: Scope) -> Word:
    if name == "PWD":
        return Word(scope.folder or UNKNOWN, scope.folder is not None)
    if name in scope.variables:
        return scope.variables[name]
    # mksh has variables of its own, and other ways to set one.
    return Word(UNKNOWN, False) if _SET_BY_BASH.fullmatch(name) or ON_PHONE.get() else Word("")


def _alternatives(text: str) -> Iterator[str]:
    """Brace expansion, innermost first."""
    waiting = [text]
    while waiting:
        limits.check()
        current = waiting.pop()
        for found in _BRACES.finditer(current):
            choices = re.findall(r"((?:\\.|[^,\\])*),", found[1] + ",", re.S)
            span = re.fullmatch(r"(-?\d{1,9}|[A-Za-z])\.\.(-?\d{1,9}|[A-Za-z])(\.\.-?\d+)?", found[1])
            if span := None if ON_PHONE.get() else span:  # mksh has no ranges.
                letters = span[1].isalpha() and span[2].isalpha()
                low, high = sorted(ord(end[0]) if end.isalpha() else int(end) for end in (span[1], span[2]))
                choices = [chr(n) if letters else str(n) for n in range(low, min(high, low + MAX_WORDS) + 1)]
            if len(choices) > 1 or span:
                waiting += [current[: found.start()] + choice + current[found.end() :] for choice in reversed(choices)]
                break
        else:
            yield current


def _with_home(text: str, scope: Scope) -> Word:
    found = re.match(r"(\w+=)?~([^/\\]*)(?=/|$)", text)
    if not found:
        return Word(text)
    home = scope.variables.get("HOME", Word(os.path.expanduser("~")))
    if found[2]:
        other = "~" if "\0" in found[2] else os.path.expanduser(f"~{found[2]}")
        home = Word(other, not other.startswith("~"))
    return Word((found[1] or "") + _escaped(home.text) + text[found.end() :], home.exact)


def _matches(text: str, exact: bool, folder: str | None) -> list[Word]:
    literal, special = _unescaped(text), _unescaped_only(text)
    exact = exact and not re.search(r"\{.*(,|\.\.).*\}", special)
    if not re.search(r"[*?]|\[.*\]", special, re.S):
        return [Word(literal, exact)]
    if (folder is None and not is_absolute(literal)) or "\0" in literal or ON_PHONE.get():
        return [Word(literal, False, literal)]
    if sys.platform == "win32":
        from talos._base.windows import names

        if is_foreign(literal, folder):
            return [Word(literal, False, literal)]
        exact = exact and _stays_below(literal) and ":" not in literal  # Bash may look in another folder.
        text = names.from_bash(text)
    import glob

    pattern = re.sub(r"\\(.)", lambda found: glob.escape(found[1]), text, flags=re.S).replace("[^", "[!")
    # Character classes, escapes within brackets, and whether `.*` takes in `..` all differ between shells.
    exact = exact and not re.search(r"\[[^]]*[\\\[]|(^|/)\.[*?\[][^/]*/", text)
    levels = sum(bool(re.search(r"[*?\[]", part)) for part in special.split("/"))
    if levels > (5 if _stays_below(literal) else 3):  # One call of glob cannot be interrupted.
        return [Word(literal, False, literal)]
    found = sorted(itertools.islice(glob.iglob(pattern, root_dir=folder), MAX_WORDS + 1))
    return [Word(name, exact, literal) for name in found or [literal]]


def _stays_below(path: str) -> bool:
    return not path.startswith("/") and ".." not in path
