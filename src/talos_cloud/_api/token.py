"""The token's terms, and linking an address."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct, to_builtins

from talos._protocol.messages import Json
from talos._wallet.staking import challenge
from talos_cloud._core.clock import now
from talos_cloud._core.refusal import Refused
from talos_cloud._token import dues, figures, links
from talos_cloud._token.market import Market
from talos_cloud._web.cloud import same
from talos_cloud._web.visit import Route, Visit

_CHALLENGE_SECONDS = 600


class _Address(Struct):
    address: Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]


class _Answer(_Address):
    nonce: Annotated[str, Meta(pattern=r"^[0-9]{1,12}-[0-9a-f]{64}\Z")]
    signature: Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{130}\Z")]


def routes(market: Market) -> list[Route]:
    async def terms(visit: Visit) -> Json:
        found = await visit.database.read(figures.stored)
        return {
            "chain": market.chain.id, "address": market.token, "till": market.till, "staking": market.staking,
            "yearly_reward": market.settings.yearly_reward, "figures": to_builtins(found),
        }  # fmt: skip

    return [
        Route("GET", "/v1/token", "anyone", terms),
        Route("GET", "/v1/token/links", "key", _links),
        Route("POST", "/v1/token/challenges", "key", _challenge),
        Route("POST", "/v1/token/links", "key", _link),
    ]


async def _links(visit: Visit) -> Json:
    caller = visit.caller
    rows = await visit.database.read(dues.waiting, caller.account)
    return {
        "email": caller.email,
        "in_team": caller.payer != caller.account,
        "addresses": await visit.database.read(links.addresses, caller.account),
        "waiting": [{"kind": row.kind, "label": row.label, "address": row.address} for row in rows],
    }


def _nonce(visit: Visit, address: str, expires: int, replaces: str) -> str:
    """It covers the link that it would replace, so it works once."""
    return f"{expires}-{visit.cloud.sign('link', visit.caller.account, address, str(expires), replaces)}"


def _site(visit: Visit) -> str:
    return urlsplit(visit.cloud.address).netloc


async def _challenge(visit: Visit) -> Json:
    address = (await visit.json(_Address)).address.lower()
    replaces = await visit.database.read(links.last_nonce, address)
    nonce = _nonce(visit, address, now() + _CHALLENGE_SECONDS, replaces)
    return {
        "nonce": nonce,
        "site": _site(visit),
        "message": challenge(_site(visit), visit.caller.email, address, nonce),
    }


async def _link(visit: Visit) -> Json:
    answer = await visit.json(_Answer)
    address, expires = answer.address.lower(), int(answer.nonce.partition("-")[0])
    replaces = await visit.database.read(links.last_nonce, address)
    if expires < now() or not same(answer.nonce, _nonce(visit, address, expires, replaces)):
        raise Refused(400, "That challenge has expired, has been used or is another account's. Ask for a new one.")
    if links.signer(challenge(_site(visit), visit.caller.email, address, answer.nonce), answer.signature) != address:
        raise Refused(
            403, "That address did not sign the challenge. Sign its message as it stands, with personal_sign."
        )
    await visit.database.write(links.link, address, visit.caller.account, answer.nonce, replaces)
    return await _links(visit)
