"""Who may use the window: only a caller with the secret, from the window's own address."""

import hmac
import secrets
from collections.abc import Awaitable, Callable

from aiohttp import web
from msgspec import Struct

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; manifest-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",  # The secret is in the address.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
PUBLIC = ("static", "hello")  # The routes that an installed window needs before it has this server's secret.


class Greeting(Struct):
    run: str
    proof: str


class LastingSecret(Struct):
    secret: str


class Access:
    """There is no cookie, since a browser would send that to every other server on this machine too."""

    def __init__(self, port: int, lasting: str = "") -> None:
        """A window with the `lasting` secret can work out each server's own, so it never has to send the lasting one.

        Whoever takes the port after a server has died then hears only a secret that died with it.
        """
        self.lasting, self._run = lasting, secrets.token_hex(24)
        self.secret = self._signed(f"window {self._run}") if lasting else secrets.token_hex(24)
        self.address = f"http://127.0.0.1:{port}/?secret={self.secret}"
        self._hosts = [f"{name}:{port}" for name in ("127.0.0.1", "localhost")]

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if host not in self._hosts or origin not in (None, f"http://{host}"):
            raise web.HTTPForbidden(text="Talos answers only its own window.")
        if self.lasting and request.match_info.route.name in PUBLIC:
            return await handler(request)
        if not hmac.compare_digest(request.query.get("secret", "").encode(errors="replace"), self.secret.encode()):
            raise web.HTTPUnauthorized(
                text="The secret is missing or out of date. Use the address that `talos gui` prints."
            )
        return await handler(request)

    def greeting(self, challenge: str) -> Greeting:
        return Greeting(self._run, self._signed(f"server {self._run} {challenge}"))

    def _signed(self, text: str) -> str:
        return hmac.new(self.lasting.encode(), text.encode(errors="replace"), "sha256").hexdigest()

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
