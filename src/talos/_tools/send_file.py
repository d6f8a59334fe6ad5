import os

from msgspec import Struct

from talos._base.threads import in_thread
from talos._base.words import size
from talos._protocol import effects
from talos._protocol.events import FileShared
from talos._protocol.state import chat_of
from talos._protocol.tool import Proposal, Refused, Result, ToolError
from talos._tools import documents
from talos._tools.base import Tool

MAX_BYTES = 50_000_000


class _Arguments(Struct):
    path: str


class SendFile(Tool[_Arguments]):
    name = "send_file"
    summary = "send a file to the user's chat app"
    description = "Send a file, a picture or an .ogg voice note to the chat app that the user is writing from."
    arguments = _Arguments

    def works_here(self) -> bool:
        return bool(self.workspace.gateways.settings.values.chat) and not self.workspace.helper

    async def prepare(self, arguments: _Arguments) -> Proposal:
        path, journal = self.workspace.real(arguments.path), self.workspace.journal
        name, reading = self.workspace.shown(path), (effects.Read(path),)
        if not chat_of(journal.events):
            raise ToolError("This run was not started from a chat app. Tell the user the file's path.")

        async def run() -> Result:
            data = await in_thread(lambda: self._content(path))
            if journal.mask.data(data) != data:
                raise Refused(f"that is never allowed: {name} holds a key")
            blob = await in_thread(lambda: self.workspace.blobs.put(data))
            shared = FileShared(os.path.basename(path), blob)
            shared.medium = "picture" if documents.is_picture(data) else "voice" if _is_opus(data) else "file"
            journal.record(shared)
            return Result(f"{name} is on its way. If the app refuses it, the user is told.")

        return self.propose(f"Send {name} to your chat", reading, run)

    def _content(self, path: str) -> bytes:
        if (entry := self.files.entry(path)) is None:
            raise self.workspace.missing(path, ())
        if entry.kind != "file" or not 0 < entry.size <= MAX_BYTES:
            raise ToolError(f"Only an ordinary file that is not empty can be sent, of up to {size(MAX_BYTES)}.")
        with self.files.open(path) as file:
            return file.read(MAX_BYTES)


def _is_opus(data: bytes) -> bool:
    return data.startswith(b"OggS") and b"OpusHead" in data[:100]
