"""The viewers of a session that are editors."""

import asyncio
import itertools
from typing import TYPE_CHECKING

from talos._base import jsonl
from talos._base.waiting import within
from talos._base.words import shorten
from talos._protocol.editing import Editing, EditorFetched, EditorJoin, EditorReply, EditorRequest
from talos._protocol.events import Notice, Tainted
from talos._protocol.link import Told
from talos._session.session import Session

if TYPE_CHECKING:
    from talos._machine.buffers import Buffers

PATIENCE_SECONDS = 5


class Editors:
    """The one that joined last is asked for its buffers."""

    def __init__(self, session: Session) -> None:
        self._session, self._numbers = session, itertools.count(1)
        self._joined: list[asyncio.StreamWriter] = []
        self._waiting: dict[int, tuple[asyncio.StreamWriter, asyncio.Future[str | None]]] = {}
        self._silent: set[asyncio.StreamWriter] = set()

    def take(self, command: Editing, viewer: asyncio.StreamWriter) -> Told:
        match command:
            case EditorJoin():
                # An editor's buffers are this computer's files, whatever their paths.
                if command.buffers and self._session.machine.files.local and not viewer.is_closing():
                    self._joined.append(viewer)
                    self._session.machine.files.editor = self._session.machine.files.editor or self._buffers()
                if command.servers:
                    self._session.extensions.add_servers(command.servers)
            case EditorFetched():
                self._session.journal.record(Tainted(shorten(command.source)))
            case EditorReply():
                self._silent.discard(viewer)
                asked, reply = self._waiting.get(command.number, (None, None))
                if asked is viewer and reply and not reply.done():
                    reply.set_result(command.text)
        return Told()

    def drop(self, viewer: asyncio.StreamWriter) -> None:
        self._joined = [one for one in self._joined if one is not viewer]
        self._silent.discard(viewer)
        if not self._joined:
            self._session.machine.files.editor = None
        for asked, reply in self._waiting.values():
            if asked is viewer and not reply.done():
                reply.set_result(None)

    def _buffers(self) -> "Buffers":
        from talos._machine.buffers import Buffers

        return Buffers(self._ask)

    async def _ask(self, path: str, text: str | None) -> str | None:
        if not self._joined:
            return None
        viewer, number = self._joined[-1], next(self._numbers)
        if viewer in self._silent:  # It is not waited for again until it has answered something.
            if text is None:
                viewer.write(jsonl.line(EditorRequest(number, path)))
            return None
        self._waiting[number] = (viewer, reply := asyncio.Future[str | None]())
        viewer.write(jsonl.line(EditorRequest(number, path, text)))
        try:
            return await within(reply, PATIENCE_SECONDS)
        except TimeoutError:
            if viewer not in self._silent:
                self._silent.add(viewer)
                words = (
                    f"The editor gave no answer in {PATIENCE_SECONDS} s. Until it does, Talos sees only saved files."
                )
                self._session.journal.record_fact(Notice(words))
            return None
        finally:
            del self._waiting[number]
