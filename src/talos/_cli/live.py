"""The calls that start or join a session's own process: the chat, --bg, attach, approve, deny and stop."""

import argparse
import asyncio
import os
import sys

from talos._base import early_keys, jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import emit, say
from talos._cli.prompts import prompt_of, with_stdin
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._machine.tabs import has_display
from talos._protocol import commands as c
from talos._protocol import events as e
from talos._protocol.effects import Run, Use
from talos._protocol.link import News
from talos._session.client import Link, leave_working, reach
from talos._session.wishes import Wishes, find_session, is_task, working_folder
from talos._store import listing
from talos._store.contents import refuse_if_newer
from talos._store.sessions import path_of

_UNFINISHED = ("waiting", "running")


def chat(options: argparse.Namespace, home: Home, settings: Settings, wishes: Wishes) -> int:
    _require_a_terminal()
    if not (wishes.model or wishes.session or settings.values.model):
        from talos._cli import setup

        early_keys.take()
        if status := setup.main([]):
            return status
        settings = Settings.load(home)
    if settings.values.surface == "window" and not sys.argv[1:] and has_display():
        from talos._cli import gui

        early_keys.take()
        return gui.main([])
    return _chat(home, wishes, prompt_of(options, options.prompt.strip()))


def _require_a_terminal() -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError('The chat needs a terminal. For one run, use: talos -p "PROMPT"')
    require_a_person()


def _chat(home: Home, wishes: Wishes, first: c.Prompt) -> int:
    connection = reach(home, wishes)  # The session starts up while the screen loads.
    from talos._terminal.chat import run_chat

    return run_chat(home, wishes, connection, first)


def background(options: argparse.Namespace, home: Home, wishes: Wishes) -> int:
    glance = asyncio.run(leave_working(home, wishes, prompt_of(options, with_stdin(options))))
    if wishes.worktree:
        say(f"It works in {glance.cwd}.")
    session = glance.session
    emit(f"{session}\n".encode() if options.output == "text" else jsonl.line({"session": session}))
    return 0


def attach(words: list[str]) -> int:
    parser = Parser("talos attach", "Join a session. One whose process has died is brought back.")
    parser.add_argument(
        "id", nargs="?", metavar="ID", help="by default the newest that runs or waits, else this folder's"
    )
    name, home = parser.parse_args(words).id, Home()
    if name is None:
        unfinished = [row for row in listing.rows(home) if row.state in _UNFINISHED or listing.is_live(home, row.id)]
        name = next((row.id for row in sorted(unfinished, key=lambda row: row.cwd != working_folder())), None)
    if name and is_task(name):
        return _attach_to_task(home, name)
    session = find_session(home, name)
    _require_a_terminal()
    return _chat(home, Wishes(session, attended=True), c.Prompt(""))


def _attach_to_task(home: Home, name: str) -> int:
    from talos._cli.hosted.attach import reach_task
    from talos._terminal.chat import run_chat

    _require_a_terminal()
    connection, ending = reach_task(home, name)
    if connection is None:
        say(ending, sys.stdout)
        return 0
    return run_chat(home, Wishes(name, attended=True), connection, c.Prompt(""))


def approve(words: list[str]) -> int:
    return _answer("approve", words)


def deny(words: list[str]) -> int:
    return _answer("deny", words)


def _answer(action: str, words: list[str]) -> int:
    parser = Parser(f"talos {action}", "Answer a session's oldest waiting card, restarting the session if it has died.")
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--card", help="answer this card instead")
    parser.add_argument("-m", "--message", default="", help="words for the model, or the answer to its question")
    if action == "approve":
        parser.add_argument("--always", action="store_true", help="also save the rule that the card offers")
    options, home = parser.parse_args(words), Home()
    require_a_person()
    session = find_session(home, options.id)
    if listing.row(home, session).state != "waiting":
        refuse_if_newer(path_of(home, session))  # In a newer format, a card may well wait.
        raise TalosError(f"Session {session} has no card waiting. `talos sessions` shows each one's state.")
    choice: e.Choice = "deny" if action == "deny" else "always" if options.always else "once"
    card = asyncio.run(_answer_card(home, session, options.card, choice, options.message))
    details = (
        one.command if isinstance(one, Run) else one.detail if isinstance(one, Use) else "" for one in card.effects
    )
    commands = "".join(f": {shorten(detail, 200)}" for detail in dict.fromkeys(details) if detail)
    commands = next((f":\n{one.detail}" for one in card.effects if isinstance(one, Use) and one.each_time), commands)
    say(f"{'Denied' if action == 'deny' else 'Allowed'}: {card.words}{commands}", sys.stdout)
    return 0


async def _answer_card(home: Home, session: str, name: str | None, choice: e.Choice, text: str) -> e.CardRaised:
    cards: dict[str, e.CardRaised] = {}

    def follow(news: News) -> None:
        if link.glance is None and isinstance(news, e.CardRaised):  # Only one that was waiting when the user asked.
            cards[news.card] = news
        elif isinstance(news, e.CardAnswered):
            cards.pop(news.card, None)
        elif isinstance(news, e.RunEnded):
            cards.clear()

    link = Link(reach(home, Wishes(session, attended=True)), follow)
    try:
        await link.opened()
        if (card := cards.get(name or next(iter(cards), ""))) is None:
            raise TalosError(f"No such card is waiting. `talos attach {session}` shows where the session stands.")
        await link.send(c.Answer(card.card, choice, text))
        return card
    finally:
        await link.leave()


def stop(words: list[str]) -> int:
    async def end(session: str) -> None:
        link = Link(reach(home, Wishes(session, attended=True)))
        await link.send(c.Stop())
        await asyncio.wait([link.ended], timeout=30)

    parser = Parser("talos stop", "Stop a session and its jobs. What it has done is kept.")
    parser.add_argument("id", metavar="ID")
    home = Home()
    session = find_session(home, parser.parse_args(words).id)
    if live := listing.is_live(home, session) or listing.row(home, session).state == "waiting":
        asyncio.run(end(session))
    say(f"Stopped {session}." if live else f"Session {session} is not running.", sys.stdout)
    return 0
