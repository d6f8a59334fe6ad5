"""sed, awk and jq, which only read if their script does."""

import re
from collections.abc import Callable

from talos._gate.shell.look import Look
from talos._gate.shell.options import parse
from talos._gate.shell.words import Word

_PART = r"(?:\\.|\[\^?[^]\[\\\n{0}]+\]|[^\\\[\n{0}])*"
_ADDRESS = rf"(?:\d+|\$|/{_PART.format('/')}/I?)"
_SUBSTITUTE = "|".join(rf"s{d}{_PART.format(d)}{d}(?:\\.|[^\\\n{d}])*{d}[gpiI\d]*" for d in ("/", r"\|", "#", ",", ":"))
_SED_COMMAND = rf"(?:[pdq=l]|\{{[pdq=; ]+\}}|{_SUBSTITUTE})"
_SED = re.compile(rf"(?>\s*+(?:{_ADDRESS}(?:,(?:\+\d+|{_ADDRESS}))?)?\s*+!?{_SED_COMMAND}\s*+(?:;|$))+")
_AWK_DOES_MORE = re.compile(r"system|getline|ENVIRON|ARG|SYMTAB|@|\\\n|(?<!\|)\|(?!\|)")


def _awk_only_prints(script: str) -> bool:
    return not _AWK_DOES_MORE.search(script) and ">" not in script.partition("print")[2]


def _scripted(
    allowed: str, with_value: str, harmless: Callable[[str], object]
) -> Callable[[list[Word]], list[Look] | None]:
    def looks(words: list[Word]) -> list[Look] | None:
        parsed = parse(words, with_value.split())
        operands = [word.text for word in parsed.operands]
        scripts = [value for name, value in parsed.options if name == "-e" and "-e" in with_value] or operands[:1]
        if (
            not scripts
            or not all(name in allowed.split() for name, _ in parsed.options)
            or not all(map(harmless, scripts))
        ):
            return None
        return [Look(path) for path in operands[0 if parsed.has("-e") and "-e" in with_value else 1 :] if path != "-"]

    return looks


sed = _scripted("-n -E -r -e --quiet", "-e", lambda script: len(script) < 300 and _SED.fullmatch(script))
awk = _scripted("-F -v", "-F -v", _awk_only_prints)
jq = _scripted(
    "-r -c -e -s -S -j -M -C --raw-output --compact-output --sort-keys",
    "",
    lambda script: not re.search(r"env|ENV|import|include|modulemeta", script),
)
