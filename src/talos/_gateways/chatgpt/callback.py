"""The loopback listener that the browser returns to."""

import contextlib
import hmac
import html
import queue
import socketserver
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from talos._base.errors import TalosError, describe
from talos._gateways.chatgpt import USAGE_PAGE

_PATH = "/auth/callback"
_HEADERS = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",  # The page's address holds the code.
}
Finish = Callable[[dict[str, str]], str]


class Listener(socketserver.ThreadingTCPServer):
    """A thread for each connection, because browsers open spare ones and leave them idle."""

    daemon_threads = True

    def __init__(self, state: str, finish: Finish) -> None:
        """`finish` gets the query of the first request with this state, and returns a sentence for the user."""
        try:
            super().__init__(("127.0.0.1", 0), _Page)
        except OSError as error:
            raise TalosError(f"Cannot listen on 127.0.0.1 ({describe(error)}). Allow that and try again.") from None
        self.address = f"http://127.0.0.1:{self.server_address[1]}{_PATH}"
        self.finish = finish
        self.outcome: queue.Queue[str | Exception] = queue.Queue()
        self._state, self._claimed = state.encode(), threading.Lock()

    def claim(self, state: str) -> bool:
        return hmac.compare_digest(state.encode(), self._state) and self._claimed.acquire(blocking=False)

    def wait(self, seconds: float) -> str | None:
        """What `finish` returned or raised, or None if the browser did not come in time."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        try:
            outcome = self.outcome.get(timeout=seconds)
        except queue.Empty:
            if self._claimed.acquire(blocking=False):
                return None
            outcome = self.outcome.get()  # It came at the last moment.
        finally:
            self.shutdown()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A stray connection that breaks is of no interest."""


class _Page(BaseHTTPRequestHandler):
    server: Listener
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """The usual log would print the code."""

    def do_GET(self) -> None:
        path, _, text = self.path.partition("?")
        query = dict(parse_qsl(text))
        if path != _PATH:
            self._show(404, "There is nothing here.")
        elif not self.server.claim(query.get("state", "")):
            self._show(400, "Talos is not waiting for this sign-in. Use the newest address in the terminal.")
        else:
            self.server.outcome.put(self._finish(query))

    def _finish(self, query: dict[str, str]) -> str | Exception:
        try:
            sentence = self.server.finish(query)
        except Exception as error:
            self._show(400, str(error) if isinstance(error, TalosError) else "The sign-in failed. See the terminal.")
            return error
        self._show(200, f"{sentence} You can close this tab.")
        return sentence

    def _show(self, status: int, text: str) -> None:
        link = f'<p><a href="{USAGE_PAGE}">Manage usage</a></p>' if status == 200 else ""
        page = f'<!doctype html><html lang="en"><title>Talos</title><p>{html.escape(text)}</p>{link}</html>'
        with contextlib.suppress(OSError):  # A closed tab does not undo the sign-in.
            self.send_response(status)
            for name, value in _HEADERS.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page.encode(errors="replace"))
