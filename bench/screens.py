"""The screens that bench/flat.py can keep on a session. Each starts it, sees it through its prompts, and is sampled."""

import asyncio
import json
import os
import pty
import socket
import subprocess
import termios
import threading
from collections.abc import Callable

from support.apps.base import paired
from support.apps.telegram import Telegram
from support.user import User, eventually
from support.window import Window

_RUN_SECONDS = 1800


def bare(user: User, name: str, prompts: int) -> None:
    """Only reads what a screen would get."""
    _follow(user, _start(user, name), prompts)


def terminal(user: User, name: str, prompts: int) -> None:
    ours, its = pty.openpty()
    termios.tcsetwinsize(its, (24, 80))
    session = _start(user, name)
    screen = user.start("attach", session, stdin=its, stdout=its, stderr=its, preexec_fn=_take_terminal)
    threading.Thread(target=_discard, args=(ours,), daemon=True).start()
    _follow(user, session, prompts)
    _end(screen)


def window(user: User, name: str, prompts: int) -> None:
    import aiohttp

    async def page(address: str) -> None:
        async with aiohttp.ClientSession() as client, client.ws_connect(address, max_msg_size=0) as link:
            async for _ in link:
                pass

    server, session = Window(user), _start(user, name)
    address = f"http://{server.host}{server.url(f'/api/link?session={session}')}"
    threading.Thread(target=asyncio.run, args=(page(address),), daemon=True).start()
    _follow(user, session, prompts)
    _end(server.process)


def chat(user: User, _: str, prompts: int) -> None:
    """Its session has the default model."""
    app = user.keep(Telegram())
    serve = paired(user, app)
    app.say(app.OWNER, "/mode bypass")
    for number in range(1, prompts + 1):
        app.say(app.OWNER, "Go on.")
        eventually(lambda number=number: app.text().count("Done.") >= number, _RUN_SECONDS)
    serve.stop()


SCREENS: dict[str, Callable[[User, str, int], None]] = {one.__name__: one for one in (bare, terminal, window, chat)}


def _start(user: User, name: str) -> str:
    ran = user.talos("--bg", "Work.", "--mode", "bypass", "--model", f"test/{name}")
    assert ran.status == 0, ran.err
    return ran.out.strip()


def _follow(user: User, session: str, prompts: int) -> None:
    """Stays joined, and gives each next prompt."""
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(user.data / "run" / f"{session}.sock"))
        for line in link.makefile("rb"):
            if line.startswith(b'{"type":"reported"'):
                assert json.loads(line)["status"] == "done", line
                if not (prompts := prompts - 1):
                    return
                link.sendall(b'{"number":1,"command":{"type":"queue","text":"Go on."}}\n')
    raise AssertionError("the session's process ended early")


def _take_terminal() -> None:
    os.close(os.open(os.ttyname(0), os.O_RDWR))


def _discard(descriptor: int) -> None:
    while os.read(descriptor, 65536):
        pass


def _end(screen: subprocess.Popen[bytes]) -> None:
    assert screen.poll() is None, "the screen ended early"
    screen.terminate()
    screen.wait()
