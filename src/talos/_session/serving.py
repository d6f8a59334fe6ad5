"""Serves a session to any number of viewers."""

import asyncio
import contextlib
import copy
import os

from msgspec import Struct

from talos._agent.spending import Spending
from talos._base import android, jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.waiting import within
from talos._home.crash import crash_line
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.browsing import Browsing
from talos._protocol.editing import Editing
from talos._protocol.link import Glance, Job, News, Reported, Sent, Told
from talos._protocol.state import last_run, standing, unwrapped
from talos._session import slash, sockets
from talos._session.browsing import Watchers
from talos._session.editing import Editors
from talos._session.hearing import Hearing
from talos._session.news import reported, unapplied, with_reports
from talos._session.session import Session
from talos._store.pages import PageLost

RUNS_REPLAYED = 20
_BEHIND_BYTES = 200_000_000  # A viewer that has stopped reading is dropped before it costs more.


class _Numbered(Struct):
    number: int


class Serving:
    def __init__(self, session: Session) -> None:
        self._session, self._journal = session, session.journal
        self._viewers: set[asyncio.StreamWriter] = set()
        self._watchers = Watchers(session.tools)
        self._editors = Editors(session)
        self._hearing = Hearing(session.journal, session.send)
        self._tasks: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None
        self._spending = Spending(session.journal.events)
        self._last: asyncio.StreamWriter | None = None
        self._commands = slash.SUMMARIES
        self._reply: list[e.Delta] = []  # So far, for a viewer that joins in the middle of it.
        self._glance_due = self._stopping = self._visited = False
        self.over = asyncio.Event()  # Nobody is watching, and nothing is left to do.
        self._journal.follow(self._pass_on)
        session.on_rest = self._soon
        self._ending = contextlib.ExitStack()
        if android.ON_ANDROID:
            from talos._session.termux import Termux

            self._ending.callback(Termux(session).close)

    async def listen(self) -> None:
        if not self._session.records.private:
            with contextlib.suppress(OSError, TalosError):  # The session still works, though nobody can join it.
                self._server = await sockets.listen(self._session.records.home, self._session.records.id, self.serve)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._viewers.add(writer)
        self._visited = True
        if self._last:
            self._last.close()
        glance = self._glance()
        glance.commands = self._commands
        writer.write(b"".join(map(jsonl.line, [*self._missed(), glance, *self._reply])))
        self._soon()
        commands = jsonl.Reader[Sent](Sent)
        try:
            with contextlib.suppress(ValueError, OSError, asyncio.CancelledError):
                while line := await reader.readline():
                    self._take(commands, line, writer)
        finally:
            self._viewers.discard(writer)
            self._watchers.drop(writer)
            self._editors.drop(writer)
            self._stopping |= self._session.records.private
            self._soon()
            if (self._viewers or self._session.busy) and not self._stopping:
                writer.close()
            else:  # The last to leave waits for the end, so that the session is free when it returns.
                self._last = writer

    async def close(self) -> None:
        if self._server:
            self._server.close()
            with contextlib.suppress(OSError):
                os.unlink(sockets.path_of(self._session.records.home, self._session.records.id))
        with self._ending:
            await self._session.close()
        for writer in [*self._viewers, *filter(None, [self._last])]:
            with contextlib.suppress(OSError, TimeoutError):
                await within(writer.drain(), 1)
            writer.close()

    def _take(self, commands: jsonl.Reader[Sent], line: bytes, writer: asyncio.StreamWriter) -> None:
        try:
            sent = commands.read(line)
        except ValueError as error:  # After an update, a screen may be newer than its session.
            number = jsonl.Reader[_Numbered](_Numbered).read(line).number
            words = f"This session cannot read that command ({error}). If Talos was updated, stop it and resume it."
            writer.write(jsonl.line(Told(words, number, UsageError.exit_status)))
        else:
            self._tasks.add(task := asyncio.create_task(self._answer(sent, writer)))
            task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._soon()

    async def _answer(self, sent: Sent, writer: asyncio.StreamWriter) -> None:
        self._stopping |= isinstance(sent.command, c.Stop)
        try:
            if isinstance(sent.command, Browsing):
                told = await self._watchers.take(sent.command, writer)
            elif isinstance(sent.command, Editing):
                told = self._editors.take(sent.command, writer)
            elif sent.key:
                told = copy.copy(await self._hearing.take(sent))
            else:
                told = await self._session.send(sent.command)
        except TalosError as error:
            told = Told(str(error), failure=error.exit_status)
        except Exception as error:
            told = Told(crash_line(self._session.records.objects.home, error, self._journal.mask), failure=1)
        told.number = sent.number
        if not writer.is_closing():
            writer.write(jsonl.line(self._glance()) + jsonl.line(told))

    def _missed(self) -> list[News]:
        try:
            events = standing(self._journal.events)
        except PageLost as error:  # The viewer still joins, or nobody could stop the session.
            return [e.Notice(str(error))]
        starts = [index for index, event in enumerate(events) if isinstance(event, e.RunStarted)]
        first = starts[-RUNS_REPLAYED] if len(starts) > RUNS_REPLAYED else 0
        return with_reports(events, first, len(events), self._session.records.id, self._session.records.root)

    def _pass_on(self, event: e.Event | e.Delta) -> None:
        if isinstance(event, e.Delta):
            self._reply.append(event)
        elif isinstance(event, e.Requested | e.Replied | e.RunEnded):
            self._reply.clear()
        if isinstance(unwrapped(event), e.Replied):
            self._spending.update()  # While the event is still in memory.
        if self._viewers:
            self._to_all(event)
            if isinstance(event, e.RunEnded):
                self._to_all(self._report())
            if not isinstance(event, e.Delta):
                self._soon()

    def _report(self) -> Reported:
        try:
            return reported(last_run(self._journal.events), self._session.records.id, self._session.records.root)
        except PageLost as error:
            return Reported("error", str(error), "none", "", {})

    def _to_all(self, news: News) -> None:
        line = jsonl.line(news)
        for writer in self._viewers:
            if writer.transport.get_write_buffer_size() > _BEHIND_BYTES:
                writer.transport.abort()
            elif not writer.is_closing():
                writer.write(line)

    def _soon(self) -> None:
        if not self._glance_due:
            self._glance_due = True
            asyncio.get_running_loop().call_later(0.005, self._look_round)

    def _look_round(self) -> None:
        self._glance_due = False
        if self._viewers:
            glance = self._glance()
            if (commands := slash.summaries(self._session)) != self._commands:
                glance.commands = self._commands = commands
            self._to_all(glance)
        # On a busy machine this can come before the viewer that started the process has been taken in.
        if self._stopping or (self._visited and not (self._viewers or self._tasks or self._session.busy)):
            self.over.set()

    def _glance(self) -> Glance:
        session, state, spent = self._session, self._journal.state, self._spending.update()
        price, tokens = spent.price if spent.billing else "", 0
        with contextlib.suppress(PageLost):
            tokens = session.history.scaled_tokens()
        jobs = (job for job in session.running.jobs.values() if job.live and not job.watched)
        return Glance(
            session.records.id, session.records.cwd, session.model.name, state.mode, state.effort or "default", tokens,
            session.window(), price, session.busy, len(self._viewers), session.records.private, state.todo, state.queue,
            helpers=[helper for helper in state.helpers.values() if helper.live], title=state.title,
            browsing=self._watchers.open, on=session.records.on,
            jobs=[Job(job.number, job.command, job.status) for job in jobs], unapplied=unapplied(state),
        )  # fmt: skip
