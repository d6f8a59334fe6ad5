"""A screen's end of the link to a session. This loads none of the agent."""

import asyncio
import atexit
import contextlib
import itertools
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from talos._base import jsonl, warm
from talos._base.errors import TalosError, Unavailable
from talos._home.folder import Home
from talos._protocol.commands import Command, Switch
from talos._protocol.link import MAX_LINE_BYTES, NEWS, Glance, News, Sent, Told
from talos._session import sockets
from talos._session.wishes import Wishes

GONE = "The session's process has ended. `talos attach` or `talos --continue` brings it back."


def reach(home: Home, wishes: Wishes) -> socket.socket:
    """Joins the session if it is live, and otherwise starts its process. This does not wait for it."""
    if wishes.session and (connection := sockets.connect(home, wishes.session)):
        return connection
    ours, theirs = socket.socketpair()
    words = ["--session-host", home.path, jsonl.line(wishes).decode()]
    with theirs, open(os.devnull, "wb") as nowhere:
        descriptors = {0: theirs.fileno(), 1: nowhere.fileno(), 2: nowhere.fileno()}
        if warm.wanted() and (handed := warm.hand_over(words, descriptors, tied=False)):
            handed[0].close()
        else:
            sockets.start_with([sys.executable, "-P", "-m", "talos", *words], theirs)
            atexit.register(warm.leave_starter)
    return ours


class Link:
    def __init__(self, connection: socket.socket, show: Callable[[News], None] = lambda _: None) -> None:
        self.show, self._numbers = show, itertools.count(1)
        self._answers: dict[int, asyncio.Future[Told]] = {}
        self._opened = asyncio.Future[asyncio.StreamWriter]()
        self.glance: Glance | None = None
        self.ended = asyncio.create_task(self._read(connection))

    async def opened(self) -> Glance:
        """Returns once all that was missed has been shown."""
        await asyncio.shield(self._opened)
        assert self.glance is not None
        return self.glance

    async def send(self, command: Command, key: str = "", via: str = "") -> Told:
        writer = await asyncio.shield(self._opened)
        if self.ended.done():
            raise Unavailable(GONE)
        answer = self._answers[number := next(self._numbers)] = asyncio.Future[Told]()
        writer.write(jsonl.line(Sent(number, command, key, via)))
        return _unless_failed(await answer)

    async def adopt(self, wishes: Wishes) -> Glance:
        """A session that was already live has not seen what this caller asked for."""
        glance = await self.opened()
        model = None if wishes.model == glance.model else wishes.model
        mode = None if wishes.mode == glance.mode else wishes.mode
        if wishes.session and (model or mode or wishes.effort):
            await self.send(Switch(model, mode, wishes.effort))
        return glance

    async def leave(self) -> None:
        """If that ends the session, waits until it has ended."""
        if self._opened.done() and not self._opened.exception() and not self.ended.done():
            with contextlib.suppress(OSError):
                self._opened.result().write_eof()
            await asyncio.wait([self.ended], timeout=5)
        self.ended.cancel()

    async def _read(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=connection, limit=MAX_LINE_BYTES)
        decoder = jsonl.Reader[News](NEWS)
        failure: TalosError = Unavailable(GONE)
        try:
            with contextlib.suppress(OSError):
                while (line := await reader.readline()).endswith(b"\n"):
                    self._take(decoder.read(line), writer)
        except TalosError as error:
            failure = error
        except ValueError:
            failure = TalosError("This session runs another version of Talos. End its process, then open it again.")
        finally:
            writer.close()
            futures: list[asyncio.Future[Any]] = [self._opened, *self._answers.values()]
            for waiting in futures:
                if not waiting.done():
                    waiting.set_exception(failure)
                    waiting.exception()  # There may be nobody left to ask.

    def _take(self, news: News, writer: asyncio.StreamWriter) -> None:
        if isinstance(news, Told):
            if (answer := self._answers.pop(news.number, None)) is None:
                _unless_failed(news)
            elif not answer.done():
                answer.set_result(news)
            return
        if isinstance(news, Glance):
            self.glance = news
            if not self._opened.done():
                self._opened.set_result(writer)
        self.show(news)


def _unless_failed(told: Told) -> Told:
    if told.failure:
        error = (Unavailable if told.unavailable else TalosError)(told.text)
        error.exit_status = told.failure
        raise error
    return told


def tell(home: Home, session: str, command: Command) -> Told:
    async def once() -> Told:
        link = Link(reach(home, Wishes(session, attended=True)))
        try:
            return await link.send(command)
        finally:
            await link.leave()

    return asyncio.run(once())


async def leave_working(home: Home, wishes: Wishes, prompt: Command) -> Glance:
    """Starts a run in the session's own process, and does not wait for it."""
    link = Link(reach(home, wishes))
    try:
        glance = await link.adopt(wishes)
        await link.send(prompt)
    finally:
        await link.leave()
    return glance
