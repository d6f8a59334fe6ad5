"""Signing in by OpenID Connect: the authorization code flow, with PKCE."""

import base64
import hashlib
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import jwt

from talos._base.addresses import is_loopback
from talos._gateways.once import exchange
from talos._protocol.model import ModelError
from talos_cloud._core.config import OpenId
from talos_cloud._core.log import log
from talos_cloud._core.refusal import Refused
from talos_cloud._web.cloud import Cloud

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"]


class Person(NamedTuple):
    subject: str
    email: str


class Provider:
    """`state` is random and lies in the browser's cookie. The nonce and the verifier follow from it."""

    def __init__(self, cloud: Cloud, wish: OpenId) -> None:
        self._cloud, self._wish, self._back = cloud, wish, f"{cloud.address}/sign-in/back"
        variable = wish.client_secret_env
        self._secret = variable and cloud.config.secret(variable, "oidc", "client_secret_env")
        if not (wish.issuer.startswith("https://") or (wish.issuer.startswith("http://") and is_loopback(wish.issuer))):
            raise cloud.config.error(("oidc", "issuer"), "the issuer must be an https address. Correct it.")

    def takes_sign_ups_from(self, email: str) -> bool:
        domains = [one.lower().lstrip("@") for one in self._wish.domains]
        return not domains or email.rpartition("@")[2] in domains

    async def address_for(self, state: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(self._cloud.sign("verifier", state).encode()).digest())
        query = {
            "response_type": "code", "client_id": self._wish.client_id, "redirect_uri": self._back,
            "scope": "openid email", "state": state, "nonce": self._cloud.sign("nonce", state),
            "code_challenge": challenge.decode().rstrip("="), "code_challenge_method": "S256",
        }  # fmt: skip
        endpoint = (await self._described())["authorization_endpoint"]
        return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"

    async def person(self, state: str, code: str) -> Person:
        described = await self._described()
        tokens = await self._exchange(described, state, code)
        claims = self._verified(str(tokens.get("id_token")), await _json(described["jwks_uri"]), described["issuer"])
        if claims.get("nonce") != self._cloud.sign("nonce", state):
            raise _failed("the nonce differs")
        if "email" not in claims and isinstance(described.get("userinfo_endpoint"), str):
            more = await _json(
                described["userinfo_endpoint"], {"authorization": f"Bearer {tokens.get('access_token')}"}
            )
            claims = more if more.get("sub") == claims["sub"] else claims
        if claims.get("email_verified") not in (True, "true") or not isinstance(claims.get("email"), str):
            raise Refused(403, "Your provider has not verified your email address. Verify it there, and try again.")
        return Person(f"{described['issuer']} {claims['sub']}", claims["email"])

    async def _described(self) -> dict[str, Any]:
        issuer = self._wish.issuer.rstrip("/")
        described = await _json(f"{issuer}/.well-known/openid-configuration")
        names = ("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri")
        if not all(isinstance(described.get(name), str) for name in names) or described["issuer"].rstrip("/") != issuer:
            raise _failed("its description names another issuer, or lacks an endpoint")
        return described

    async def _exchange(self, described: dict[str, Any], state: str, code: str) -> dict[str, Any]:
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._back}
        form |= {"client_id": self._wish.client_id, "code_verifier": self._cloud.sign("verifier", state)}
        headers = {"content-type": "application/x-www-form-urlencoded"}
        if self._secret and "client_secret_post" in (described.get("token_endpoint_auth_methods_supported") or ()):
            form["client_secret"] = self._secret
        elif self._secret:
            login = f"{quote(self._wish.client_id, safe='')}:{quote(self._secret, safe='')}"
            headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        return await _json(described["token_endpoint"], headers, urlencode(form).encode())

    def _verified(self, token: str, keys: dict[str, Any], issuer: str) -> dict[str, Any]:
        try:
            named = jwt.get_unverified_header(token).get("kid")
            key = next(one for one in jwt.PyJWKSet.from_dict(keys).keys if named in (None, one.key_id))
            return jwt.decode(
                token, key.key, _ALGORITHMS, audience=self._wish.client_id, issuer=issuer, leeway=60,
                options={"require": ["exp", "sub", "aud", "iss"]},
            )  # fmt: skip
        except (jwt.PyJWTError, StopIteration, TypeError) as error:
            raise _failed(f"its token is not valid: {type(error).__name__}") from None


async def _json(url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> dict[str, Any]:
    try:
        answer = await exchange(url, {"accept": "application/json", **(headers or {})}, body, 15, 1_000_000)
    except ModelError:
        raise _failed("it cannot be reached") from None
    if answer.status != 200:
        raise _failed(f"it answered {answer.status}")
    return answer.json()


def _failed(why: str) -> Refused:
    log("sign-in failed", "warning", why=why)
    return Refused(502, f"Signing in at the provider failed ({why}). Try again, or tell this server's operator.")
