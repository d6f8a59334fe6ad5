"""Drives a session through its protocol, as a screen would."""

import asyncio
import contextlib
import json

from talos._base import jsonl
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol import commands
from talos._session import sockets
from talos._session.opening import open_session
from talos._session.wishes import Wishes


@contextlib.asynccontextmanager
async def live(session=None, mode="ask", attended=True):
    home = Home()
    opened = await open_session(home, Settings.load(home), Wishes(session, None, mode, None, attended))
    try:
        await opened.start()
        yield opened
    finally:
        await opened.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


async def next_card(session):
    await until(lambda: session.journal.state.cards)
    return next(iter(session.journal.state.cards.values()))


async def answer(session, choice, text=""):
    card = await next_card(session)
    await session.send(commands.Answer(card.card, choice, text))
    return card


@contextlib.contextmanager
def joined(user, session):
    """Gives a function that sends a command, if given one, and returns the news up to the next of a type."""
    with sockets.connect(Home(str(user.data)), session) as link:
        lines = link.makefile("rb")

        def until(kind, **command):
            if command:
                link.sendall(jsonl.line({"number": 1, "command": command}))
            news = [json.loads(lines.readline())]
            while news[-1]["type"] != kind:
                news.append(json.loads(lines.readline()))
            return news

        with lines:
            yield until
