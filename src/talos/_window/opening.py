"""Puts the window on the screen. Its address is never on a command line, where other users could read it."""

import asyncio
import contextlib
import html
import importlib.util
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from aiohttp import web

from talos._base.android import ON_ANDROID
from talos._base.children import APART
from talos._base.files import open_descriptor, write_atomically
from talos._base.locks import try_lock
from talos._base.paths import project_root
from talos._base.threads import in_thread
from talos._base.waiting import within
from talos._home.folder import Home
from talos._machine import tabs
from talos._machine.browsers import find_browser, flags_for_root

WIDTH, HEIGHT = 1200, 820
_PATIENCE_SECONDS = 60
_PREFIX = "talos-window-"
_FLAGS = """
    --class=Talos --no-first-run --no-default-browser-check --disable-background-networking --disable-sync
    --disable-component-update --disable-extensions --disable-background-mode --disable-search-engine-choice-screen
    --password-store=basic --use-mock-keychain --disable-features=Translate,MediaRouter
    --incognito --inprivate
""".split()  # The last two keep the address out of the profile's history.


class Opener:
    def __init__(self, home: Home, folder: str, address: str, loaded: asyncio.Event) -> None:
        """`loaded` is set whenever the page is asked for."""
        self._home, self._folder, self._address, self._loaded = home, folder, address, loaded

    async def own_window(self) -> bool:
        """Lasts until the window is closed. False if none could be opened."""
        for way in (self._web_view, self._app_mode) if tabs.has_display() else ():
            with contextlib.suppress(OSError):  # The next way may work.
                if await way():
                    return True
        return False

    async def tab(self) -> bool:
        if ON_ANDROID:  # There a browser cannot read our files.
            async with _redirect_once(self._address) as address:
                return await self._tab_at(address)
        # A browser that is a snap can read neither hidden folders nor /tmp.
        confined = os.path.isdir(os.path.expanduser("~/snap"))
        with _scratch(os.path.expanduser("~") if confined else self._home.make("run")) as folder:
            return await self._tab_at(self._redirect(folder).as_uri())

    async def _tab_at(self, address: str) -> bool:
        self._loaded.clear()
        opened = in_thread(lambda: tabs.open_tab(address))
        if await self._comes(opened) or not opened.done():
            return self._loaded.is_set()
        return opened.result() and await self._comes(asyncio.Future())

    async def _web_view(self) -> bool:
        if importlib.util.find_spec("webview") is None:
            return False
        async with _running(sys.executable, "-P", "-m", "talos._window.web_view", str(WIDTH), str(HEIGHT)) as child:
            assert child.stdin
            child.stdin.write(f"{self._address}\n".encode())
            if shown := await self._comes(closed := asyncio.ensure_future(child.wait())):
                await closed
            return shown

    async def _app_mode(self) -> bool:
        """With a profile of its own the browser is our child, so its end is the window's."""
        if (program := find_browser(None, os.environ, project_root(self._folder))) is None:
            return False
        snap = snap_of(program)
        with _scratch(os.path.expanduser(f"~/snap/{snap}/common") if snap else self._home.make("run")) as folder:
            page = self._redirect(folder)
            flags = [f"--app={page.as_uri()}", f"--user-data-dir={folder}/profile", f"--window-size={WIDTH},{HEIGHT}"]
            flags += flags_for_root()
            async with _running(program, *_FLAGS, *flags) as child:
                if shown := await self._comes(closed := asyncio.ensure_future(child.wait())):
                    page.unlink()
                    await closed
                return shown

    def _redirect(self, folder: str) -> Path:
        page, address = Path(folder, "open.html"), html.escape(self._address)
        text = '<!doctype html><meta name="color-scheme" content="light dark"><title>Talos</title>'
        text += f'<meta http-equiv="refresh" content="0;url={address}">'
        write_atomically(str(page), text.encode(), 0o600)
        return page

    async def _comes(self, gave_up: "asyncio.Future[Any]") -> bool:
        """Whether the page is asked for in time."""
        loaded = asyncio.ensure_future(self._loaded.wait())
        try:
            await asyncio.wait([loaded, gave_up], timeout=_PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            loaded.cancel()
        return self._loaded.is_set()


def snap_of(program: str) -> str:
    """The snap that this program starts, by a link or by a small script, or nothing."""
    if os.path.basename(os.path.realpath(program)) == "snap":
        return os.path.basename(program).removesuffix("-browser").partition(".")[0]
    with contextlib.suppress(OSError), open(program, "rb") as file:
        if (script := file.read(8192)).startswith(b"#!") and (found := re.search(rb"exec /snap/bin/([\w-]+)", script)):
            return found[1].decode()
    return ""


@contextlib.asynccontextmanager
async def _redirect_once(target: str) -> AsyncIterator[str]:
    """An address that may stand on a command line, since it is spent as soon as the browser has used it."""
    ticket, left = secrets.token_hex(24), [target]

    async def answer(request: web.BaseRequest) -> web.Response:
        if left and secrets.compare_digest(request.path.encode(errors="replace"), f"/{ticket}".encode()):
            return web.Response(status=303, headers={"Location": left.pop(), "Cache-Control": "no-store"})
        return web.Response(status=404, text="This address is spent. Use the one that `talos gui` prints.")

    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/{ticket}"
    finally:
        await runner.cleanup()


@contextlib.asynccontextmanager
async def _running(*words: str) -> AsyncIterator[asyncio.subprocess.Process]:
    # A browser puts a socket in TMPDIR, and gives up if its address is too long.
    environment = {name: value for name, value in os.environ.items() if name != "TMPDIR" or len(value) <= 55}
    child = await asyncio.create_subprocess_exec(
        *words, cwd="/", env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        **APART,
    )  # fmt: skip
    try:
        yield child
    finally:
        for end in (child.terminate, child.kill):
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                end()
                await within(child.wait(), 5)


@contextlib.contextmanager
def _scratch(parent: str) -> Iterator[str]:
    """A private folder. It is locked while in use, so that one left by a killed Talos can be told and removed."""
    os.makedirs(parent, exist_ok=True)
    for old in Path(parent).glob(f"{_PREFIX}*/in-use"):
        with contextlib.suppress(OSError), open(old, opener=open_descriptor) as lock:
            if try_lock(lock.fileno()):
                shutil.rmtree(old.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder,
        open(f"{folder}/new", "w", opener=open_descriptor) as lock,
    ):
        try_lock(lock.fileno())
        os.rename(lock.name, f"{folder}/in-use")
        yield folder
