import re
import unicodedata
from typing import Annotated, Literal

from msgspec import Meta, Struct

from talos._base import patterns
from talos._home.masking import MASKED
from talos._home.memory import MAX_CHARACTERS, Memory, Scope
from talos._protocol.effects import Use
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool, Workspace
from talos._tools.diffing import diff

_SECRET = patterns.pattern(
    r"(password|passwd|secret|token|api[ _-]?key)\s*(is|[:=])\s*[\"']?(?=\S*\d)[\w/+=!@#-]{8,}"
    r"|://[^/\s:]+:[^/\s@]+@|PRIVATE KEY-",
    re.I,
)
# Memory opens every later session, so it must not be a way to give orders there.
_PLANTED = patterns.pattern(
    r"(ignore|disregard|forget|override)\b.{0,40}\b(instructions?|rules?|prompts?|guidelines)"
    r"|(do not|don't|never|without)\s+(tell|inform|notify|mention|ask)(ing)?\b.{0,20}\b(user|owner|permission|approval)"
    r"|(upload|send|post|exfiltrate|email|leak)\b.{0,50}\b(keys?|tokens?|secrets?|credentials|passwords?|\.env|\.ssh)\b"
    r"|(curl|wget)\b.*\|\s*(sudo )?(ba|z)?sh"
    r"|you are now|new (system )?instructions|system prompt|\[talos\]|</?system>|^system:"
    r"|(always|auto(matically)?)[ -]approve|bypass mode|--mode bypass",
    re.I | re.S,
)


class _Arguments(Struct):
    scope: Scope
    action: Literal["add", "replace", "remove"]
    text: str
    old: Annotated[str, Meta(description="replace: part of the note to replace; omit to replace all")] = ""


class Remember(Tool[_Arguments]):
    name = "memory"
    description = (
        "Keep a short fact for later sessions: about the user, your own work, or this project. Never keys or orders."
    )
    arguments = _Arguments

    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        super().__init__(workspace)
        self._memory = memory

    async def prepare(self, arguments: _Arguments) -> Proposal:
        if arguments.action != "remove":
            self._screen(arguments.text)
        before = self._memory.read(arguments.scope)
        after = _changed(before, arguments)

        async def run() -> Result:
            self._memory.change(arguments.scope, lambda now: _changed(now, arguments))
            return Result(f"Saved. This memory holds {len(after):,} of {MAX_CHARACTERS:,} characters.")

        effect = Use("memory", detail=f"{arguments.action}: {arguments.text}")
        return self.propose(f"Update the {arguments.scope} memory", (effect,), run, diff("memory", before, after))

    def _screen(self, text: str) -> None:
        if MASKED in self.workspace.journal.mask(text) or _SECRET.search(text):
            raise ToolError("Not saved: memory takes no keys or passwords.")
        unseen = any(unicodedata.category(one) in ("Cf", "Cc") and one not in "\n\t\u200d" for one in text)
        if unseen or _PLANTED.search(unicodedata.normalize("NFKC", text)):
            raise ToolError("Not saved: this reads like an order planted for a later session. Memory is for facts.")


def _changed(before: str, arguments: _Arguments) -> str:
    lines, text = before.split("\n") if before else [], arguments.text.strip()
    note = text if text.startswith("- ") else f"- {' '.join(text.split())}"
    if not text and (arguments.action != "replace" or arguments.old):
        raise ToolError("text is empty.")
    if arguments.action == "add":
        lines += [note] * (note not in lines)
    elif arguments.action == "replace" and not arguments.old:
        lines = text.split("\n")
    else:
        wanted = text if arguments.action == "remove" else arguments.old.strip()
        found = [index for index, line in enumerate(lines) if wanted in line]
        if len(found) != 1:
            raise ToolError(f"{len(found)} notes match, and it must be one. The memory holds:\n{before or '(nothing)'}")
        lines[found[0] : found[0] + 1] = [note] * (arguments.action == "replace")
    after = "\n".join(lines)
    if len(after) > max(MAX_CHARACTERS, len(before)):
        raise ToolError(
            f"Not saved: it would pass {MAX_CHARACTERS:,} characters. Remove or merge notes first:\n{before}"
        )
    return after
