"""One WebSocket that follows one session: from its journal while it rests, and from its process while it is live."""

import asyncio
import contextlib
import os
import socket

from aiohttp import WSMsgType, web
from msgspec.structs import replace

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._home.folder import Home
from talos._protocol import events as e
from talos._protocol.browsing import BrowserWatch, Browsing
from talos._protocol.link import MAX_LINE_BYTES, NEWS, Glance, News, Reported, Sent, Told
from talos._session import sockets
from talos._session.client import GONE, reach
from talos._session.wishes import Wishes
from talos._store import sessions
from talos._window.keeping import Keepers
from talos._window.past import Past

_POLL_SECONDS = 0.3
_NEWS, _SENT = jsonl.Reader[News](NEWS), jsonl.Reader[Sent](Sent)
_PASSED_ON_UNREAD = (b'{"type":"delta"', b'{"type":"browserframe"')


class Viewer:
    def __init__(self, home: Home, page: web.WebSocketResponse, wishes: Wishes, since: int, keepers: Keepers) -> None:
        """With no session in `wishes`, the first command starts one."""
        self._home, self._page, self.wishes, self._seq = home, page, wishes, since
        self._commands = asyncio.Queue[Sent]()
        self._unanswered: set[int] = set()
        self._watch: Sent | None = None  # Asked again of each new process.
        self._size = -1
        self._keepers, self._dismissed = keepers, False

    async def run(self) -> None:
        following = asyncio.create_task(self._follow())
        try:
            async for message in self._page:
                if message.type == WSMsgType.TEXT:
                    await self._take(message.data)
        finally:
            following.cancel()
            await asyncio.wait([following])

    async def leave(self) -> None:
        self._dismissed = True
        await self._page.close()

    async def _take(self, text: str) -> None:
        try:
            sent = _SENT.read(text)
        except ValueError as error:
            await self._send(Told(f"That is not a command: {error}.", failure=2))
        else:
            self._watch = sent if isinstance(sent.command, BrowserWatch) else self._watch
            self._commands.put_nowait(sent)

    async def _follow(self) -> None:
        try:
            while True:
                connection, first = await self._rest()
                await self._relay(connection, first)
        except TalosError as error:
            await self._send(Told(str(error), failure=error.exit_status))
        except ConnectionError:
            pass
        await self._page.close(code=4000)  # Connecting again would not help.

    async def _rest(self) -> tuple[socket.socket, Sent | None]:
        """Until the session is live, or a command needs it to be."""
        while True:
            session = self.wishes.session
            if session and (connection := sockets.connect(self._home, session)):
                return connection, None
            if session and (size := _size_of(sessions.path_of(self._home, session))) != self._size:
                self._size, past = size, await self._catch_up(session)
                self.wishes = self.wishes._replace(mode=past.state.mode)  # What the screen shows is what it gets.
                await self._send(past.glance())
            with contextlib.suppress(TimeoutError):
                sent = await within(self._commands.get(), _POLL_SECONDS)
                if not isinstance(sent.command, Browsing):
                    return reach(self._home, self.wishes), sent
                closed = not isinstance(sent.command, BrowserWatch)
                await self._send(Told("The browser is not open." * closed, sent.number, int(closed)))

    async def _catch_up(self, session: str) -> Past:
        past = await in_thread(lambda: Past(self._home, session))
        await self._send(await in_thread(lambda: past.since(self._seq)))
        self._seq = past.seq
        return past

    async def _relay(self, connection: socket.socket, first: Sent | None) -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_LINE_BYTES)
        self._unanswered, failure, sending = {first.number} if first else set(), Told(GONE, failure=1), None
        joined = ""
        try:
            with contextlib.suppress(OSError, ValueError):
                if isinstance(opening := await _opening(reader), Told):
                    failure = opening
                elif opening:
                    self.wishes = Wishes(opening.session, attended=True)
                    self._keepers.joined(joined := opening.session)
                    await self._catch_up(opening.session)
                    await self._send(opening)
                    sending = asyncio.create_task(self._send_commands(writer, first))
                    await self._pass_on(reader)
        finally:
            if sending:
                sending.cancel()
            if joined:
                await self._keepers.leaving(joined, keep=not (self._dismissed or reader.at_eof()))
            writer.close()
        for number in self._unanswered:
            await self._send(replace(failure, number=number))
        self._size = -1
        await asyncio.sleep(0.05)

    async def _send_commands(self, writer: asyncio.StreamWriter, first: Sent | None) -> None:
        for sent in filter(None, (first, self._watch and replace(self._watch, number=0))):
            writer.write(jsonl.line(sent))
        while True:
            sent = await self._commands.get()
            self._unanswered.add(sent.number)
            writer.write(jsonl.line(sent))

    async def _pass_on(self, reader: asyncio.StreamReader) -> None:
        known = False  # Whether the last event was in the journal already, and so was its report.
        while (line := await reader.readline()).endswith(b"\n"):
            news = None if line.startswith(_PASSED_ON_UNREAD) else _NEWS.read(line)
            if isinstance(news, e.Event):
                known = news.seq <= self._seq
                if isinstance(news, e.Rewound) and not known and self.wishes.session:
                    await self._catch_up(self.wishes.session)
                    continue
                if known and isinstance(news, e.Replied):  # Its parts have just gone by, after the whole.
                    await self._send(e.Delta("restart"))
                self._seq = max(self._seq, news.seq)
            elif isinstance(news, Told):
                self._unanswered.discard(news.number)
            if not (known and isinstance(news, e.Event | Reported)):
                await self._page.send_str(line.decode())

    async def _send(self, message: object) -> None:
        await self._page.send_str(jsonl.wire(message).decode())


async def _opening(reader: asyncio.StreamReader) -> Glance | Told | None:
    """Passes over what the process replays, since the journal has that and more."""
    while line := await reader.readline():
        if line.startswith((b'{"type":"glance"', b'{"type":"told"')):
            opening = _NEWS.read(line)
            assert isinstance(opening, Glance | Told)
            return opening
    return None


def _size_of(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0
