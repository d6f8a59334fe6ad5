"""What of an answer is read aloud."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

MOST_CHARACTERS = 3000
_REST = "The rest is in the written answer."
_NOTHING = "Please see the written answer."


def prose(markdown: str) -> str:
    """A line for each paragraph, heading, item and table row. Code blocks are left out."""
    lines, in_row = list[str](), False
    for token in MarkdownIt("js-default").parse(markdown.encode(errors="ignore").decode()):
        if token.type in ("tr_open", "tr_close"):
            in_row = token.type == "tr_open"
            lines.append("")
        elif token.type == "inline" and (words := _words(token)):
            lines.append(f"{lines.pop()}, {words}".removeprefix(", ") if in_row else words)
    text = "\n".join(line + "." * line[-1].isalnum() for line in lines if re.search(r"[^\W_]", line))
    if len(text) <= MOST_CHARACTERS:
        return text or _NOTHING
    ends = [found.end() for found in re.finditer(r"[.!?]\s|[。\n]", text[:MOST_CHARACTERS])]
    end = ends[-1] if ends and ends[-1] > MOST_CHARACTERS // 2 else MOST_CHARACTERS
    return f"{text[:end].rstrip()}\n{_REST}"


def _words(inline: Token) -> str:
    text = "".join(" " if one.type.endswith("break") else one.content for one in inline.children or ())
    text = re.sub(r"https?://([\w.-]*\w)(?:\S*[\w/])?", r"\1", text)  # Of an address, only the host.
    return " ".join(re.sub(r"^\[[ xX]\] |[\x00-\x1f]", " ", text).split())
