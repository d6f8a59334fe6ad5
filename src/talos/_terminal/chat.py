"""The chat: joins the screen, the draft and the link to a session."""

import asyncio
import contextlib
import os
import signal
import socket
import time
from collections.abc import Coroutine
from typing import Any

from msgspec.structs import replace
from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.output import ColorDepth

from talos import __version__
from talos._base import early_keys
from talos._base.errors import TalosError
from talos._base.signals import on_signals
from talos._base.threads import in_thread
from talos._home.folder import Home
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Mode
from talos._protocol.link import Glance, News, Reported, Told
from talos._session.client import GONE, Link, reach
from talos._session.wishes import Wishes, is_task
from talos._store import listing
from talos._terminal import live
from talos._terminal.draft import Draft, clipboard_picture
from talos._terminal.keys import HELP, Keyboard
from talos._terminal.layout import layout
from talos._terminal.screen import Screen
from talos._terminal.transcript import Transcript

_OWN_COMMANDS = {"detach": "Leave, and let the session go on", "exit": "Leave, and stop the run"}
_LONG_RUN_SECONDS = 20


def run_chat(home: Home, wishes: Wishes, connection: socket.socket, first: c.Prompt) -> int:
    async def chat() -> None:
        await Chat(home, wishes, first).run(connection)

    with contextlib.suppress(EOFError):  # The terminal has closed. The session goes on.
        asyncio.run(chat())
    return 0


class Chat:
    def __init__(self, home: Home, wishes: Wishes, first: c.Prompt) -> None:
        self._home, self._wishes, self._first = home, wishes, first
        self.draft = Draft(list if wishes.private else lambda: listing.recent_prompts(home))
        self._keyboard = keyboard = Keyboard(self)
        plain = ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None
        parts = layout(self.draft.buffer, self._above, self._status, lambda: self._screen.width())
        self._screen: Screen = Screen(layout=parts, key_bindings=keyboard.bindings, style=live.STYLE, color_depth=plain)
        self._screen.key_processor.before_key_press += keyboard.before_key
        self._screen.key_processor.after_key_press += keyboard.after_key
        self.transcript = Transcript(self._screen.press, self._screen.width, self._screen.write)
        self._link: Link
        self._glance: Glance | None = None
        self._missed: list[News] = []
        self._commands: dict[str, str] = {}
        self._writing_to = ""
        self._woken = not early_keys.painted()  # After the questions of setup, the time would mean nothing.
        self._asked = False  # Whether the session has anything in it.
        self._modes: list[Mode] = ["ask", "accept-edits", "auto", "plan"]
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._glance and self._glance.busy)

    @property
    def card(self) -> e.CardRaised | None:
        return next(iter(self.transcript.cards.values()), None)

    def is_choosing(self) -> bool:
        return self.card is not None and self.card.options is None and self._writing_to != self.card.card

    async def run(self, connection: socket.socket) -> None:
        self._link = Link(connection, self._show)
        self._typed_early = early_keys.take()
        try:
            await self._screen.run_async(pre_run=self._begin, set_exception_handler=False)
        finally:
            for task in self._tasks:
                task.cancel()
            if unsent := self.draft.expanded().strip():
                self.transcript.note(f"Not sent: {unsent}")
            self._screen.flush()
            await self._link.leave()

    def _begin(self) -> None:
        self.spawn(self._join(), fatal=True)
        self.spawn(self._tick())
        on_signals(self._exit, signal.SIGTERM)
        parser = Vt100Parser(self._screen.key_processor.feed)
        parser.feed_and_flush(self._typed_early.decode(errors="ignore"))
        self._screen.key_processor.process_keys()

    def spawn(self, work: Coroutine[Any, Any, object], fatal: bool = False) -> None:
        async def guarded() -> None:
            try:
                await work
            except TalosError as error:
                self._exit(error) if fatal else self.transcript.note(str(error), "red")
            except Exception as error:
                self._exit(error)

        self._tasks.add(task := asyncio.create_task(guarded()))
        task.add_done_callback(self._tasks.discard)

    def submit(self, later: bool = False) -> None:
        text, pictures = self.draft.take()
        card = self.card
        for_card = card and (
            self._writing_to == card.card or (card.options is not None and self._keyboard.draft_is_for_card)
        )
        if text and card and for_card and text.split()[0][1:] not in self._commands:
            options = card.options or ()
            chosen = options[int(text) - 1] if text.isdecimal() and 0 < int(text) <= len(options) else text
            self.answer(card, "deny" if card.options is None else "once", chosen)
        elif text:
            self.spawn(self._send(text, pictures, later))
        self._screen.invalidate()

    def answer(self, card: e.CardRaised, choice: e.Choice, text: str = "") -> None:
        self.spawn(self._link.send(c.Answer(card.card, choice, text)))

    def write_to_card(self) -> None:
        self._writing_to = self.card.card if self.card else ""
        self._screen.invalidate()

    def interrupt(self) -> None:
        if self.card and self._writing_to == self.card.card:
            self._writing_to = ""
        elif self.busy:
            self.spawn(self._link.send(c.Interrupt()))

    def next_mode(self) -> None:
        if glance := self._glance:
            self._modes += [glance.mode] * (glance.mode not in self._modes)  # Bypass is never reached by a slip.
            glance.mode = self._modes[(self._modes.index(glance.mode) + 1) % len(self._modes)]
            self.spawn(self._link.send(c.Switch(mode=glance.mode)))

    async def paste_picture(self) -> None:
        if not (data := await in_thread(clipboard_picture)):
            raise TalosError(
                "The clipboard holds no picture, or wl-paste, xclip or pngpaste is missing. Give a path instead."
            )
        self.draft.add_picture(data)

    def quit(self, detach: bool = False) -> None:
        async def leave() -> None:
            glance = self._glance
            if detach and self._wishes.private:
                raise TalosError("A private session ends with its screen. /exit leaves it.")
            if glance and glance.busy and not detach and glance.viewers == 1:
                await self._link.send(c.Stop())
            if glance and is_task(glance.session):
                self.transcript.note(f"The task goes on, or delivers its result: talos cloud show {glance.session}")
            elif glance and self._asked and not glance.private:
                goes_on = glance.busy and (detach or glance.viewers > 1)
                self.transcript.note(
                    f"The session goes on: talos attach {glance.session}"
                    if goes_on
                    else f"To go on: talos --resume {glance.session}"
                )
            self._exit()

        self.spawn(leave())

    def _exit(self, error: Exception | None = None) -> None:
        if self._screen.is_running and not self._screen.is_done:
            self._screen.exit(exception=error) if error else self._screen.exit()

    async def _join(self) -> None:
        link = self._link
        await link.adopt(self._wishes)
        first, self._first = self._first, replace(self._first, text="")
        if first.text:
            self.spawn(self._send(first.text, (), False))
        await asyncio.wait([link.ended])
        if link is self._link and is_task(self._wishes.session):
            raise TalosError(f"The task has ended, or is out of reach. See: talos cloud show {self._wishes.session}")
        if link is self._link:
            raise TalosError(GONE if not link.ended.cancelled() and self.busy else "The session was stopped.")

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(0.1)
            if self.busy and not self.card:
                self._screen.invalidate()

    async def _send(self, text: str, pictures: tuple[bytes, ...], later: bool) -> None:
        await self._link.opened()
        name = text.split()[0]
        try:
            if name in ("/exit", "/quit", "/detach"):
                self.quit(detach=name == "/detach")
            elif (
                text.startswith("/")
                and name[1:].isidentifier()
                and (name[1:] in self._commands or not os.path.exists(name))
            ):
                await self._slash(text)
            elif text.startswith("!") and text[1:].strip():
                await self._link.send(c.Shell(text[1:].strip()))
            elif self.busy and not pictures:
                await self._link.send(c.Queue(text) if later else c.Steer(text))
            else:
                await self._link.send(replace(self._first, text=text, pictures=pictures))
        except TalosError:
            self.draft.offer("" if text.startswith("/") and " " not in text else text)
            raise

    async def _slash(self, text: str) -> None:
        told = await self._link.send(c.Slash(text))
        if text == "/help":
            own = "\n".join(f"/{name:11}{summary}" for name, summary in _OWN_COMMANDS.items())
            told = Told(f"{told.text}\n{own}\n\n{HELP}")
        self.transcript.told(text, told)
        self.draft.offer(told.draft)
        if told.session is not None and self._glance and told.session != self._glance.session:
            await self._go_to(told.session, self._glance)

    async def _go_to(self, session: str, glance: Glance) -> None:
        """The old session is left only once the other has opened."""
        if is_task(glance.session):
            raise TalosError("A cloud task has one session. Leave it with /detach to start another.")
        fresh = Wishes(None, glance.model, glance.mode, None, True, glance.private, cwd=glance.cwd, on=glance.on)
        wishes, missed = Wishes(session, attended=True) if session else fresh, list[News]()
        link = Link(reach(self._home, wishes), missed.append)
        await link.opened()
        self.transcript.note(f"Session {glance.session} goes on in the background." if glance.busy else "")
        old, self._link, self._wishes, self._glance, self._asked = self._link, link, wishes, None, False
        old.show = lambda _: None
        self.transcript = Transcript(self._screen.press, self._screen.width, self._screen.write)
        link.show = self._show
        for news in missed:
            self._show(news)
        self.spawn(self._join(), fatal=True)
        await old.leave()

    def _show(self, news: News) -> None:
        if self._glance is None and not isinstance(news, Glance):
            self._missed.append(news)
            return
        card = self.card
        if isinstance(news, Glance):
            self._take_in(news)
        else:
            self._asked |= isinstance(news, e.RunStarted)
            self.transcript.show(news)
        if self.card and self.card is not card:
            self._keyboard.card_appeared()
            self._screen.notify("Talos needs your answer")
        if isinstance(news, Reported):
            self._run_ended(news)
        self._screen.invalidate()

    def _take_in(self, glance: Glance) -> None:
        if glance.commands:
            self._commands = self.draft.completer.commands = glance.commands | _OWN_COMMANDS
        if self._glance is None:
            self.draft.completer.cwd = "" if glance.on or is_task(glance.session) else glance.cwd
            place = glance.cwd.replace(os.path.expanduser("~"), "~", 1)
            account, _, model = glance.model.partition("/")
            woke = "" if self._woken else f" · woke in {early_keys.seconds_since_start() * 1000:.0f} ms"
            self._woken = True
            self.transcript.welcome(f"{__version__} · {model} via {account}{woke}\n{place}")
            if is_task(glance.session):
                self.transcript.note("A cloud task. It delivers its result once it is idle and you have left.")
            missed, self._missed = self._missed, []
            for news in missed:
                self._asked |= isinstance(news, e.RunStarted)
                self.transcript.show(news)
        self._glance = glance

    def _run_ended(self, report: Reported) -> None:
        self.draft.completer.forget_files()
        if report.status == "done" and self._glance and self._glance.mode == "plan":
            self.transcript.note("/accept carries out this plan. Or say what to change.")
        if report.status != "interrupted" and time.time() - self.transcript.began > _LONG_RUN_SECONDS:
            self._screen.notify("Talos has finished")

    def _above(self) -> list[live.Row]:
        transcript, width = self.transcript, self._screen.width()
        if card := self.card:
            keys = live.card_keys(card, len(transcript.cards), self._writing_to == card.card, self._keyboard.choosing)
            return (live.helpers(self._glance) if self._glance else []) + keys
        rows = live.streaming(transcript.markdown.tail(6 * width), width)
        rows += [[("dim", f"● {transcript.looking}")]] * bool(transcript.looking)
        rows += [[], *[live.activity(transcript.activity or "Working", transcript.began)] * self.busy]
        return rows + (live.helpers(self._glance) + live.plan(self._glance) if self._glance else [])

    def _status(self) -> list[live.Row]:
        hint = "Enter steers, Tab queues" if self.busy and self.draft.buffer.text else "/help"
        return [live.status(self._glance, hint, self._screen.width())]
