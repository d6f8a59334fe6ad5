"""The rules of a .gitignore, where git is not there to read them."""

import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec


def rules_of(lines: Sequence[str]) -> GitIgnoreSpec:
    """As for git, a line that makes no sense matches nothing, and the others still hold."""
    if (rules := _compiled(lines)) is not None:
        return rules
    return GitIgnoreSpec.from_lines(line for line in lines if _compiled([line]) is not None)


def _compiled(lines: Sequence[str]) -> GitIgnoreSpec | None:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        return None
