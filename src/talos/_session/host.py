"""The process of a session that can outlast its screen. Its first viewer is whoever started it."""

import asyncio
import signal
import socket

from talos._base import jsonl
from talos._base.errors import TalosError, Unavailable
from talos._base.signals import on_signals
from talos._home.crash import crash_line
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.link import MAX_LINE_BYTES, Told
from talos._session import sockets
from talos._session.opening import open_session
from talos._session.serving import Serving
from talos._session.wishes import Wishes


async def _host(first: socket.socket, home: Home, wishes: Wishes) -> None:
    serving = None
    try:
        session = await open_session(home, Settings.load(home), wishes)
        serving = Serving(session)
        await session.start()
    except Exception as error:
        text = str(error) if isinstance(error, TalosError) else crash_line(home, error)
        told = Told(text, failure=getattr(error, "exit_status", 1), unavailable=isinstance(error, Unavailable))
        first.sendall(jsonl.line(told))
    else:
        on_signals(serving.over.set, signal.SIGTERM)
        viewer = asyncio.create_task(serving.serve(*await asyncio.open_connection(sock=first, limit=MAX_LINE_BYTES)))
        await serving.listen()
        await serving.over.wait()
        del viewer
    finally:
        if serving:
            await serving.close()


def main(home: str, wishes: str) -> int:
    first = sockets.inherited()
    asyncio.run(_host(first, Home(home), jsonl.Reader[Wishes](Wishes).read(wishes)))
    return 0
