from typing import Annotated

from msgspec import Meta, Struct

from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool


class _Arguments(Struct):
    message: Annotated[int, Meta(ge=1, description="the first to read, from 1")] = 1
    offset: Annotated[int, Meta(ge=0, description="the character of it to start at")] = 0


class Recall(Tool[_Arguments]):
    name = "recall"
    summary = "read back the user's earlier messages"
    description = "Read the user's messages in this session word for word, from a given one on."
    arguments = _Arguments
    only_reads = True

    async def prepare(self, arguments: _Arguments) -> Proposal:
        words = self.workspace.journal.state.words
        if arguments.message > len(words):
            raise ToolError(f"The user's last message is number {len(words)}.")

        async def run() -> Result:
            shown, room, offset = [], self.workspace.page, arguments.offset
            for number, text in enumerate(words[arguments.message - 1 :], arguments.message):
                shown.append(f"[Message {number}]\n{text[offset : offset + room]}")
                if len(text) - offset > room:
                    shown.append(f"[Go on with message={number}, offset={offset + room}.]")
                    break
                room, offset = max(1, room - len(shown[-1])), 0
            return Result("\n".join(shown))

        return self.propose("Read back your earlier messages", (), run)
