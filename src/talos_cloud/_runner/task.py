"""A task: the real agent, in a session that anyone with the task's account can join."""

import asyncio
import contextlib
import os
import signal
import time

from msgspec.structs import replace

from talos._base.errors import TalosError
from talos._base.streams import Pair
from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._base.words import size
from talos._cli.progress import Progress
from talos._home.folder import Home
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.link import Glance, News, Reported
from talos._session import sockets
from talos._session.client import Link, reach
from talos._session.wishes import Wishes
from talos._store import sessions
from talos._store.journal import Journal
from talos_cloud._core.orders import MOST_PATCH_BYTES, OUT_OF_MEMORY, Orders, Outcome
from talos_cloud._runner import processes
from talos_cloud._runner.changes import Changes
from talos_cloud._runner.disk import WORK, Memo
from talos_cloud._runner.door import open_door
from talos_cloud._runner.reporting import Reporter
from talos_cloud._runner.server import Server

_IDLE_SECONDS = 300  # For someone who is attached, and may be typing.
_GO_ON = "You were interrupted by the server, and not by the user. Go on with the task."
_FINISH = "The user has stopped writing. Finish the task."
_WHERE = (
    "You work on a server, in a container without root, and nobody may be watching. "
    "Leave your changes in the working folder: they are delivered for you, so do not push.\n"
)


class Task:
    def __init__(self, orders: Orders, reporter: Reporter, server: Server, stop: asyncio.Event) -> None:
        self._orders, self._reporter, self._server, self._stop = orders, reporter, server, stop
        self._home, self._progress = Home(), Progress(lambda line: reporter.write(f"{line}\n"))
        self._cards: set[str] = set()
        self._report: Reported | None = None
        self._answer, self._begun, self._killed = "", False, 0
        self._check: str | None = None  # The newest run's. One that someone attached began has none.

    async def run(self, memo: Memo) -> int:
        self._prepare()
        wanted = self._orders.wanted
        wishes = Wishes(self._orders.id, f"talos/{wanted.model}", wanted.mode, wanted.effort, attended=True)
        self._link = link = Link(reach(self._home, wishes), self._see)
        await link.opened()
        with contextlib.closing(await open_door(self._server.key, "session", self._connect)):
            await self._work()
        if link.ended.done() and not self._stop.is_set() and self._glance.busy:  # It died, so it is started again.
            return OUT_OF_MEMORY if processes.killed_for_memory() else 1
        with contextlib.suppress(TalosError):
            await within(link.send(c.Stop()), 5)
        await asyncio.wait([link.ended], timeout=5)
        processes.signal_all(signal.SIGKILL)
        if self._stop.is_set() and await self._is_still_wanted():
            return 128 + signal.SIGTERM
        await self._server.call("/outcome", await self._outcome(memo))
        return 0

    async def _is_still_wanted(self) -> bool:
        """SIGTERM also comes from a node that is drained, or a machine that shuts down. Then it is started again."""
        try:
            await self._server.call("/orders")
        except TalosError:
            return False
        return True

    @property
    def _glance(self) -> Glance:
        assert self._link.glance
        return self._link.glance

    def _prepare(self) -> None:
        os.environ |= {"TALOS_TASK_KEY": self._orders.pool_key, "TALOS_WARM": "off"}
        self._home.make("sessions")
        gateway = f'[gateways.talos]\nbase_url = "{self._server.url}/v1"\napi_key_env = "TALOS_TASK_KEY"\n'
        gateway += '[tools]\ndisabled = ["schedule", "video", "cloud"]\n'
        identity = "[user]\nname = Talos\nemail = talos@talos.invalid\n"
        files = {self._home.settings: gateway, self._home.file("USER.md"): _WHERE, "~/.gitconfig": identity}
        for path, text in files.items():
            with open(os.path.expanduser(path), "w") as file:
                file.write(text)
        if not os.path.exists(path := sessions.path_of(self._home, self._orders.id)):
            with contextlib.closing(Journal(path, create=True)) as journal:
                journal.record(e.SessionStarted(e.FORMAT, self._orders.id, WORK, WORK), durable=True)

    async def _connect(self) -> Pair:
        if (connection := sockets.connect(self._home, self._orders.id)) is None:
            raise ConnectionRefusedError
        return await asyncio.open_unix_connection(sock=connection)

    async def _work(self) -> None:
        undelivered = self._report and self._report.status == "done" and not self._orders.delivered
        if not (self._glance.busy or undelivered):
            await self._prompt(_GO_ON if self._begun else self._orders.wanted.prompt, self._orders.spent)
        idle_since = time.monotonic()
        while not (self._stop.is_set() or self._link.ended.done()):
            self._reporter.stand(ready=True, waiting=bool(self._cards))
            if self._glance.busy:
                idle_since = time.monotonic()
            elif self._report and self._report.status == "error" and self._server.was_away:
                await self._prompt(_GO_ON, float(await self._server.call("/spent")))
            elif self._glance.viewers <= 1 or time.monotonic() - idle_since > _IDLE_SECONDS:
                if not (self._report and self._report.status == "done" and self._check != self._orders.wanted.check):
                    return
                await self._prompt(_FINISH, float(await self._server.call("/spent")))
            await asyncio.sleep(0.1)

    async def _prompt(self, text: str, spent: float) -> None:
        wanted, self._server.was_away, self._report = self._orders.wanted, False, None
        budget = None if wanted.budget is None else max(0, wanted.budget - spent)
        await self._link.send(c.Prompt(text, wanted.check, wanted.max_steps, budget))

    def _see(self, news: News) -> None:
        match news:
            case e.RunStarted():
                self._begun, self._report, self._check = True, None, news.check
            case e.CardRaised():
                self._cards.add(news.card)
            case e.CardAnswered():
                self._cards.discard(news.card)
            case e.RunEnded():
                self._answer = news.answer
                self._cards.clear()
            case Reported():
                self._report = replace(news, error=news.error and news.error.removesuffix(" Go on with --continue."))
        if self._link.glance:  # Otherwise an earlier start has logged it.
            self._log(news)

    def _log(self, news: News) -> None:
        if isinstance(news, e.Event):
            self._progress(news)
        if isinstance(news, e.CardRaised):
            self._reporter.say(f"It waits for your answer: {news.words}. Run: talos attach {self._orders.id}")
        elif isinstance(news, Reported):
            self._reporter.write(f"{self._told()}\n")
        elif isinstance(news, e.CommandEnded) and (killed := processes.killed_for_memory()) > self._killed:
            self._killed = killed
            self._reporter.say("A process was killed, since the task ran out of memory.")

    def _told(self) -> str:
        parts = (self._answer, self._report.error, self._report.text) if self._report else ()
        return "\n\n".join(filter(None, parts))

    async def _outcome(self, memo: Memo) -> Outcome:
        """The patch comes whatever happened. Only finished work is pushed."""
        report, orders = self._report, self._orders
        outcome = Outcome(report.status if report else "interrupted", (report and report.error) or "", self._told())
        try:
            changes = await in_thread(lambda: Changes(memo))
            if len(patch := await in_thread(changes.patch)) > MOST_PATCH_BYTES:
                raise TalosError(f"Its changes are over {size(MOST_PATCH_BYTES)}, so they were not delivered.")
            outcome.patch = patch
            if patch and orders.branch and outcome.status == "done" and not self._stop.is_set():
                await self._push(changes)
                outcome.pushed_onto = memo.base_branch or orders.wanted.ref
        except TalosError as error:
            outcome.status, outcome.error = "error", str(error)
        return outcome

    async def _push(self, changes: Changes) -> None:
        """Tried again if it failed because the server was away. Any call waits for that to come back."""
        branch, title = self._orders.branch, self._orders.wanted.name
        while True:
            await self._server.call("/spent")
            self._server.was_away = False
            try:
                return await in_thread(lambda: changes.push(self._server, branch, title))
            except TalosError:
                await self._server.call("/spent")
                if not self._server.was_away:
                    raise
