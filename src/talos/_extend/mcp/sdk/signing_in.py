"""OAuth. A connection only uses and refreshes tokens; `sign_in` alone involves a browser."""

import contextlib
import time
import uuid
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._extend.mcp.entry import Entry, OAuth
from talos._extend.mcp.sdk.failures import causes
from talos._extend.mcp.sdk.tokens import Tokens
from talos._extend.mcp.shapes import Surroundings

WAITING_SECONDS = 300
Show = Callable[[str, str], Awaitable[None]]  # Gets the page's address, and a loopback one that leads there.


async def auth_for(entry: Entry, around: Surroundings) -> oauth.UserAuth | None:
    """None if the entry brings its own credentials."""
    if urlsplit(entry.url).username or "authorization" in map(str.lower, entry.headers):
        return None
    issuer = entry.oauth.issuer
    if entry.oauth.client_id and not issuer and (tokens := await _auth(entry, around).get_tokens()):
        issuer = tokens.authorization_server.issuer  # A client's secret only goes where the user signed in.
    return _auth(entry, around, issuer)


async def remember_challenge(error: BaseException, entry: Entry, around: Surroundings) -> None:
    """The next `talos mcp login` asks for the permissions that the server missed."""
    for cause in causes(error):
        if isinstance(cause, oauth.AuthorizationRequiredError) and cause.challenge and not around.private:
            store, key = Tokens(around.home, around.mask), f"challenge/{entry.url}"
            with contextlib.suppress(OSError, TalosError):
                await store.compare_and_set(key, await store.get(key), cause.challenge.model_dump_json(), 86_400)


async def sign_in(entry: Entry, around: Surroundings, show: Show) -> None:
    async def open_url(start: str) -> None:
        async with httpx2.AsyncClient(trust_env=False) as client:
            await show((await client.get(start)).headers["location"], start)

    if await auth_for(entry, around) is None or entry.oauth.grant != "authorization_code":
        raise UsageError("That server's entry holds its own credentials. To sign in instead, take them out.")
    store, key = Tokens(around.home, around.mask), f"challenge/{entry.url}"
    remembered = await store.get(key)
    challenge = oauth.Challenge.model_validate_json(remembered) if remembered else None
    try:
        issuer = entry.oauth.issuer
        if entry.oauth.client_id and not issuer:
            issuer = (await _auth(entry, around).discover()).authorization_server.issuer
        auth = _auth(entry, around, issuer)
        await oauth.authorize_in_browser(auth, challenge, open_url=open_url, timeout=WAITING_SECONDS)
    except oauth.PreRegistrationRequiredError:
        raise TalosError("That server takes only registered clients. Put oauth.clientId into its entry.") from None
    except oauth.OAuthError as error:
        hint = " If you trust this server, set oauth.checkIssuer to false." * (error.reason == "issuer_mismatch")
        if error.reason in ("network_error", "timeout"):
            hint = " Check the entry's url, and that the server is running."
        cause = shorten(around.mask(str(error.__cause__ if error.reason == "store_failed" else error)), 400)
        raise TalosError(f"The sign-in failed: {cause.rstrip('.')}.{hint}") from None
    if remembered:
        await store.compare_and_set(key, remembered, None, None)


async def sign_out(entry: Entry, around: Surroundings) -> bool | None:
    """Whether the tokens were revoked as well as deleted, or None if there were none."""
    try:
        auth = await auth_for(entry, around) or _auth(entry, around)
        return await auth.delete_tokens() if await auth.get_tokens() else None
    except oauth.OAuthError as error:
        raise TalosError(f"Could not sign out: {shorten(str(error.__cause__ or error), 400)}") from None


def _auth(entry: Entry, around: Surroundings, issuer: str = "") -> oauth.UserAuth:
    given, client = entry.oauth, None
    if given.client_id and issuer:
        client = oauth.RegisteredClient(
            issuer=issuer,
            client_id=given.client_id,
            client_secret=given.client_secret or None,
            assertion_provider=_signer(given) if given.private_key else None,
        )
    unattended = given.grant == "client_credentials"
    scopes = given.scopes.split() if isinstance(given.scopes, str) else given.scopes

    async def look_up(context: oauth.AuthContext) -> oauth.ServerSettings:
        return settings

    store, document = Tokens(around.home, around.mask), given.client_metadata_url or None
    try:
        settings = oauth.ServerSettings(
            client=client,
            issuer=given.issuer or None,
            scopes=(scopes or []) if unattended else scopes,
            grant=oauth.client_credentials if unattended else None,
            # The address that people have registered for Claude Code.
            redirect_uri=f"http://localhost:{given.callback_port}/callback" if given.callback_port else None,
            allow_fixed_redirect_uri=bool(given.callback_port),
            skip_issuer_metadata_validation=not given.check_issuer,
        )
        app = oauth.OAuthApp("Talos", store=store, server_settings=look_up, client_metadata_url=document)
        return app.auth(entry.url, user_id="local")
    except ValueError as error:
        raise UsageError(f"The entry's oauth is wrong: {error}.") from None


def _signer(given: OAuth) -> Callable[[str], Awaitable[str]]:
    async def sign(audience: str) -> str:
        import jwt

        now = int(time.time())
        claims = {"iss": given.client_id, "sub": given.client_id, "aud": audience, "iat": now, "exp": now + 300}
        return jwt.encode(claims | {"jti": str(uuid.uuid4())}, given.private_key, given.signing_algorithm)

    return sign
