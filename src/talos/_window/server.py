"""Serves the web app and its routes on loopback."""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import web

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._home.window import window_file
from talos._window import lasting, reviewing, sessions, settings
from talos._window.access import Access, LastingSecret
from talos._window.calls import FOLDER, HOME, MAX_BODY_BYTES, answer, errors
from talos._window.keeping import Keepers
from talos._window.settings.chores import CHORES
from talos._window.settings.cloud import OFFERS

STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".webmanifest": "application/manifest+json",
}
_MANIFEST = b'<link rel="manifest" href="app.webmanifest" />'


@contextlib.asynccontextmanager
async def serving(
    home: Home, folder: str, port: int, loaded: Callable[[], object] = bool, keep: bool = False
) -> AsyncIterator[str]:
    """Gives the address, with the secret in it. Port 0 is any free one. `loaded` hears of each page load."""
    try:
        listener, kept = lasting.listen(home, port) if keep else (socket.create_server(("127.0.0.1", port)), "")
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give --port another."
        ) from None
    access = Access(port := listener.getsockname()[1], kept)
    app = web.Application(middlewares=[access.check, errors], client_max_size=MAX_BODY_BYTES)
    app[HOME], app[FOLDER], app[sessions.VIEWERS] = home, folder, set()
    app[CHORES], app[OFFERS], app[sessions.KEEPERS] = {}, {}, Keepers(home)
    app.on_response_prepare.append(access.add_headers)
    app.add_routes(sessions.routes)
    app.add_routes(reviewing.routes)
    app.add_routes(settings.routes)

    async def static(request: web.Request) -> web.Response:
        path = STATIC / (request.match_info["name"] or "index.html")
        if path.suffix not in _TYPES or not path.is_file():
            raise web.HTTPNotFound
        data = path.read_bytes()
        if path.suffix == ".html":
            if keep:  # Anyone can ask for this page.
                data = data.replace(b"?secret={secret}", b"").replace(b"<!-- manifest -->", _MANIFEST)
            else:  # The page's own files need the secret too.
                data = data.replace(b"{secret}", access.secret.encode())
            loaded()
        return web.Response(
            body=data, content_type=_TYPES[path.suffix], charset=None if path.suffix == ".png" else "utf-8"
        )

    async def hello(request: web.Request) -> web.Response:
        return answer(access.greeting(request.query.get("challenge", "")))

    async def lasting_secret(_: web.Request) -> web.Response:
        return answer(LastingSecret(kept))

    app.router.add_get(r"/{name:([\w-]+\.\w+)?}", static, name="static")
    if keep:
        app.add_routes([web.get("/hello", hello, name="hello"), web.get("/api/lasting", lasting_secret)])
    home.make("run")
    marker = Path(window_file(home, port))
    marker.touch()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    try:
        await runner.setup()
        await web.SockSite(runner, listener).start()
        yield access.address
    finally:
        await asyncio.gather(*(viewer.leave() for viewer in list(app[sessions.VIEWERS])))
        await runner.cleanup()
        marker.unlink(missing_ok=True)
