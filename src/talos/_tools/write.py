from msgspec import Struct

from talos._base import text as texts
from talos._base.threads import in_thread
from talos._base.words import count
from talos._protocol.tool import Proposal, Result
from talos._tools.base import Tool
from talos._tools.changing import Target
from talos._tools.diffing import diff


class _Arguments(Struct):
    path: str
    content: str


class Write(Tool[_Arguments]):
    name = "write"
    description = "Create a file, with its folders, or replace all of one you have read."
    arguments = _Arguments

    async def prepare(self, arguments: _Arguments) -> Proposal:
        target = Target(self.workspace, arguments.path)
        old, encoding = texts.decode(target.data or b"") or ("", texts.Encoding())
        new = arguments.content.removeprefix("\ufeff") if encoding.mark else arguments.content
        if "\r" not in new:
            new = new.replace("\n", texts.usual_newline(old))
        if "\ufffd" in new and texts.readable(old) != old:
            raise target.error(
                "holds bytes that cannot be shown as text, and writing would lose them. Edit it instead."
            )
        data = target.encode(new, encoding)
        created = target.data is None

        async def run() -> Result:
            if data == target.data:
                return Result(f"{target.name} already has this content.")
            remarks = await target.write(data)
            lines = count(len(texts.split_lines(new)), "line")
            return Result(f"{'Created' if created else 'Replaced'} {target.name} ({lines}).{remarks}")

        changes = await in_thread(lambda: diff(target.name, old, new))
        return self.propose(f"{'Create' if created else 'Replace'} {target.name}", target.effects, run, changes)
