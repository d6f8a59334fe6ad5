from msgspec import Struct

from talos._base import text as texts
from talos._base.threads import in_thread
from talos._base.words import count
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool
from talos._tools.changing import Target
from talos._tools.diffing import diff


class _Arguments(Struct):
    path: str
    old_string: str
    new_string: str
    replace_all: bool = False


class Edit(Tool[_Arguments]):
    name = "edit"
    description = (
        "Replace text in a file you have read. old_string must match one place, unless replace_all; "
        "quote it without line numbers."
    )
    arguments = _Arguments

    async def prepare(self, arguments: _Arguments) -> Proposal:
        from talos._tools import matching

        target = Target(self.workspace, arguments.path)
        if target.data is None:
            raise self.workspace.missing(target.path, target.effects)
        if (decoded := texts.decode(target.data)) is None:
            raise target.error("is not text.")
        text, encoding = decoded
        try:
            edited = await in_thread(
                lambda: matching.replace(text, arguments.old_string, arguments.new_string, arguments.replace_all)
            )
        except matching.NoMatch as miss:
            raise ToolError(f"{target.name} is unchanged: {miss}", target.effects) from None
        data = target.encode(edited.text, encoding)
        changes = await in_thread(lambda: diff(target.name, text, edited.text))

        old = arguments.old_string
        inside_indentation = (
            "\n" in arguments.new_string and old[0] in " \t" and old[0] + old.partition("\n")[0] in text
        )

        async def run() -> Result:
            remarks = await target.write(data)
            # In these cases the model cannot know how it came out.
            if edited.looseness or inside_indentation:
                how = f"apart from {edited.looseness}" if edited.looseness else "inside a deeper indentation"
                hunks = changes.split("\n", 2)[-1][:4000]
                return Result(f"Edited {target.name}. old_string matched {how}:\n{hunks}{remarks}")
            if edited.places > 1:
                return Result(f"Edited {target.name} in {count(edited.places, 'place')}.{remarks}")
            return Result(f"Edited {target.name} at line {_first_difference(text, edited.text)}.{remarks}")

        return self.propose(f"Edit {target.name}", target.effects, run, changes)


def _first_difference(old: str, new: str) -> int:
    pairs = enumerate(zip([*texts.split_lines(old), None], [*texts.split_lines(new), None], strict=False), 1)
    return next((number for number, (before, after) in pairs if before != after), len(texts.split_lines(new)))
