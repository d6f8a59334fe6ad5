"""The parts of `talos mcp` that talk to servers."""

import asyncio
import contextlib
import json
import os
import sys
import threading
from urllib.parse import urlsplit

from talos._base import typed
from talos._base.errors import UsageError
from talos._cli.printing import say
from talos._extend.mcp import roster
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._machine.tabs import offer_tab
from talos._session import mcp_servers


def show_list(home: Home, as_json: bool) -> int:
    rows, problem = asyncio.run(mcp_servers.rows(home))
    if as_json:
        print(json.dumps(rows))
    elif rows or not problem:
        say(roster.table(rows, Settings.load(home).values.tools.token_budget), sys.stdout)
    if problem:
        raise UsageError(problem)
    return 0


def login(home: Home, name: str, browser: bool) -> int:
    async def show(address: str, start: str) -> None:
        say(f"Sign in to {name} at this address:\n\n{address}\n")
        say("If the browser is on another computer, paste here the address at which it ends up.")
        threading.Thread(target=_pass_on_pasted, args=(start,), daemon=True).start()
        if browser:
            offer_tab(start)

    say(asyncio.run(mcp_servers.login(home, name, show)), sys.stdout)
    return 0


def logout(home: Home, name: str) -> int:
    say(asyncio.run(mcp_servers.logout(home, name)), sys.stdout)
    return 0


def remove(home: Home, name: str) -> int:
    asyncio.run(mcp_servers.remove(home, name))
    say(f"Removed {name}.", sys.stdout)
    return 0


def _pass_on_pasted(start: str) -> None:
    """Only the path and query are used, and they go to our own listener, which checks them."""
    from http.client import HTTPConnection, HTTPException

    with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as lines:
        if os.isatty(0) and not typed.in_foreground():
            return
        for line in lines:
            with (
                contextlib.suppress(ValueError, HTTPException),
                contextlib.closing(HTTPConnection(urlsplit(start).netloc, timeout=10)) as listener,
            ):
                pasted = urlsplit(line.decode().strip())
                listener.request("GET", f"{pasted.path or '/'}?{pasted.query}")
                if listener.getresponse().status == 200:
                    return
            say("That is not the address of this sign-in. Paste all of it.")
