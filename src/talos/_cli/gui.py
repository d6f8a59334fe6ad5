import asyncio
import contextlib
import importlib.util
import sys

from talos._base.android import ON_ANDROID
from talos._base.extras import command_that_adds
from talos._base.signals import ENDINGS, on_signals
from talos._cli.arguments import Parser, require_a_person
from talos._cli.printing import emit, say
from talos._home.folder import Home
from talos._machine.tabs import can_open_tab
from talos._session.wishes import working_folder

# These stand for a folder, since there is one kept server for all of them. Asking the second also opens a tab.
_KEPT, _KEPT_TAB = "--keep --no-open", "--keep"


def main(words: list[str]) -> int:
    parser = Parser("talos gui", "Open the window. Sessions go on when it is closed.")
    parser.add_argument("--no-open", action="store_true", help="only serve, and print the address")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="by default any free one")
    parser.add_argument("--keep", action="store_true", help="use a lasting port, so that it can be installed")
    options = parser.parse_args(words)
    if not 0 <= options.port < 65536:
        parser.error("--port takes a number up to 65535")
    require_a_person()
    from talos._window.sharing import ask_for_tab

    home, folder = Home(), working_folder()
    if not words and can_open_tab() and (address := ask_for_tab(home, folder)):
        emit(f"{address}\n".encode())
        say("Talos is serving this folder already, and opens another tab.")
    elif options.keep and (address := ask_for_tab(home, _KEPT)):
        if options.port and f":{options.port}/" not in address:
            parser.error("`talos gui --keep` is running already. End it before you give it another port")
        if not options.no_open:
            ask_for_tab(home, _KEPT_TAB)
        emit(f"{address}\n".encode())
        say("Talos is serving at this address already.")
    else:
        asyncio.run(_serve(home, folder, options.port, not options.no_open, options.keep))
    return 0


async def _serve(home: Home, folder: str, port: int, show: bool, keep: bool) -> None:
    from talos._window.server import serving

    over, loaded = asyncio.Event(), asyncio.Event()
    on_signals(over.set, *ENDINGS)
    async with serving(home, folder, port, loaded.set, keep) as address:
        if keep:
            showing = asyncio.create_task(_keep(home, folder, address, loaded, show))
        else:
            emit(f"{address}\n".encode())
            showing = asyncio.create_task(_show(home, folder, address, loaded) if show else _forever())
        showing.add_done_callback(lambda _: over.set())
        await over.wait()
        showing.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await showing


async def _show(home: Home, folder: str, address: str, loaded: asyncio.Event) -> None:
    """Ends when Talos's own window is closed."""
    from talos._window.opening import Opener
    from talos._window.sharing import shared

    opener, asked = Opener(home, folder, address, loaded), asyncio.Event()
    if not can_open_tab():
        say("There is no display, so Talos only serves. Open the address above in a browser. Ctrl+C ends it.")
        await _forever()
    if await opener.own_window():
        return
    if not ON_ANDROID and importlib.util.find_spec("webview") is None:
        needs = "Chrome, or the extra window" + " with WebKitGTK and PyGObject" * (sys.platform == "linux")
        say(f"A window of its own needs a browser such as {needs}. Add it with: {command_that_adds('window')}")
    async with shared(home, folder, address, asked.set):
        while True:
            opened = "Talos is open in a tab" if await opener.tab() else "No browser opened. Use the address above"
            say(f"{opened}. Ctrl+C ends the server, and sessions go on.")
            await asked.wait()
            asked.clear()


async def _keep(home: Home, folder: str, address: str, loaded: asyncio.Event, show: bool) -> None:
    """Only ever a tab: Talos's own window has a throwaway profile, from which nothing can be installed."""
    from talos._window.opening import Opener
    from talos._window.sharing import shared

    opener, asked = Opener(home, folder, address, loaded), asyncio.Event()
    if show:
        asked.set()
    async with shared(home, _KEPT, address, bool), shared(home, _KEPT_TAB, address, asked.set):
        emit(f"{address}\n".encode())
        say("To install the window, open this address in Chrome and choose Add to Home screen. Ctrl+C ends the server.")
        while await asked.wait():
            asked.clear()
            if can_open_tab():
                await opener.tab()


async def _forever() -> None:
    await asyncio.Event().wait()
