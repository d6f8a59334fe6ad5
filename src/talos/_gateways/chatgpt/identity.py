"""Verifies the ID token, which says who signed in."""

import re
from typing import Any

from talos._base.errors import TalosError
from talos._gateways.chatgpt import service

_CLOCK_SKEW_SECONDS = 120


def verify(id_token: object, client_id: str, nonce: str) -> dict[str, Any]:
    """The token's claims."""
    import jwt

    if not isinstance(id_token, str):
        raise _invalid("it is missing")
    try:
        key = jwt.PyJWKSet.from_dict(service.signing_keys())[jwt.get_unverified_header(id_token)["kid"]]
        claims: dict[str, Any] = jwt.decode(
            id_token,
            key.key,
            algorithms=["RS256"],
            audience=client_id,
            issuer=service.issuer(),
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
    except KeyError:
        raise _invalid("unknown key") from None
    except (jwt.PyJWTError, ValueError, TypeError) as error:
        # The class says enough, and the message may quote the token.
        raise _invalid(" ".join(re.findall("[A-Z][a-z]+", type(error).__name__)).lower()) from None
    if claims.get("nonce") != nonce:
        raise _invalid("wrong nonce")
    if claims.get("azp", client_id) != client_id:
        raise _invalid("issued to another client")
    return claims


def _invalid(reason: str) -> TalosError:
    return TalosError(f"ChatGPT's ID token is not valid ({reason}). Check this computer's clock, and sign in again.")
