"""Requests to OpenAI's sign-in service. All of them block."""

import asyncio
import os
import re
import time
from typing import Any
from urllib.parse import urlencode

import msgspec

from talos import __version__
from talos._base.errors import TalosError, UsageError
from talos._gateways.chatgpt.accounts import Account
from talos._gateways.http import Client
from talos._gateways.once import Answer
from talos._protocol.model import ModelError

RESOURCE = "https://api.openai.com/v1"
_ISSUER = "https://auth.openai.com"
_OVERRIDE = "TALOS_CHATGPT_AUTH_URL"
_SECONDS = 30
_USUAL_LIFETIME = 3600
_SERVICE = "ChatGPT's sign-in service"


class Refused(TalosError):
    """The service understood the request and said no."""

    def __init__(self, code: str) -> None:
        super().__init__(f"{_SERVICE} refused the request ({code}). Try again.")
        self.code = code


def issuer() -> str:
    address = os.environ.get(_OVERRIDE, "").rstrip("/")
    # The whole text is matched, so that no two parsers can disagree about the host.
    if address and not re.fullmatch(r"https?://(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", address):
        raise UsageError(f"{_OVERRIDE} is for tests and takes only a loopback address. Unset it.")
    return address or _ISSUER


def grant(grant_type: str, client_id: str, **form: str) -> dict[str, Any]:
    form |= {"grant_type": grant_type, "client_id": client_id, "resource": RESOURCE}
    return _ask("/api/accounts/oauth/token", form)


def with_tokens(account: Account, granted: dict[str, Any]) -> Account:
    """Takes what is usable, since a rotated refresh token must be kept even from an otherwise faulty answer."""
    lifetime = granted.get("expires_in")
    if not (isinstance(lifetime, int | float) and 0 < lifetime < 1e9):
        lifetime = _USUAL_LIFETIME
    if access := _token(granted.get("access_token")):
        account = msgspec.structs.replace(account, access_token=access, expires_at=time.time() + lifetime)
    return msgspec.structs.replace(account, refresh_token=_token(granted.get("refresh_token")) or account.refresh_token)


def revoke(account: Account) -> None:
    form = {"token": account.refresh_token, "token_type_hint": "refresh_token", "client_id": account.client_id}
    _ask("/api/accounts/oauth/revoke", form)


def signing_keys() -> dict[str, Any]:
    return _ask("/.well-known/jwks.json", None)


def _token(value: object) -> str:
    """Only what can go into a header, whose own complaint would quote the token."""
    return value if isinstance(value, str) and re.fullmatch(r"[!-~]+", value) else ""


def _ask(path: str, form: dict[str, str] | None) -> dict[str, Any]:
    try:
        answer = asyncio.run(_exchange(issuer(), path, form))
    except TimeoutError:
        raise ModelError(f"{_SERVICE} did not answer within {_SECONDS} s. Try again.", "passing") from None
    except ModelError as error:  # Its advice is about a gateway's settings, which play no part here.
        cause = str(error).rpartition(". ")[0]
        check = "the network and HTTPS_PROXY" if error.kind == "passing" else "HTTPS_PROXY and SSL_CERT_FILE"
        raise ModelError(f"{cause}. Check {check}, and try again.", error.kind) from None
    status, wait, body = answer.status, answer.headers.get("retry-after", ""), answer.json()
    if 200 <= status < 300:
        return body
    if 400 <= status < 500 and status not in (408, 429) and (code := _code(body)):
        raise Refused(code)
    # Without a code, even a 403 is more likely a firewall's page than a verdict on the account.
    seconds = float(wait) if re.fullmatch(r"[0-9]{1,6}", wait) else None
    raise ModelError(f"{_SERVICE} failed (HTTP {status}). Try again later.", "passing", seconds)


def _code(body: dict[str, Any]) -> str:
    """Only the code is ever shown. A description may quote the token."""
    error = body.get("error") or body.get("detail") or body
    code = error.get("code") if isinstance(error, dict) else error
    return code if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,60}", code) else ""


async def _exchange(base: str, path: str, form: dict[str, str] | None) -> Answer:
    headers = {"accept": "application/json", "user-agent": f"talos/{__version__}"}
    if form:
        headers["content-type"] = "application/x-www-form-urlencoded"
    client, body = Client(base, _SECONDS), urlencode(form).encode() if form else None
    try:
        async with asyncio.timeout(_SECONDS), client.request(base + path, headers, body) as response:
            return Answer(response.status, response.headers, await response.whole())
    finally:
        client.close()
