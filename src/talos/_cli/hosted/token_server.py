"""What a talos-cloud server says of its token. Nothing that it says is signed as it stands."""

import asyncio
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from talos._base.addresses import host_of
from talos._base.errors import TalosError, UsageError
from talos._base.words import harmless, shorten
from talos._gateways.hosted import Server, ServerError
from talos._wallet.seam import Keys
from talos._wallet.staking import challenge

T = TypeVar("T")
_Address = Annotated[str, Meta(pattern=r"^0x[0-9a-fA-F]{40}\Z")]


class _Price(Struct):
    usd: Annotated[str, Meta(pattern=r"^[0-9]{1,40}(\.[0-9]{1,90})?\Z")] | None
    waits: str


class _Terms(Struct):
    chain: Annotated[str, Meta(pattern=r"^eip155:[0-9]{1,19}\Z")]
    address: _Address
    till: _Address
    staking: _Address
    yearly_reward: float
    figures: _Price | None


class _Links(Struct):
    email: Annotated[str, Meta(pattern=r"^\S{1,320}\Z")]
    in_team: bool
    addresses: list[str]
    waiting: list[Any]


class _Challenge(Struct):
    nonce: Annotated[str, Meta(pattern=r"^[0-9a-f-]{1,100}\Z")]
    site: str


class TokenServer:
    def __init__(self, server: Server) -> None:
        self._server, self.site = server, host_of(server.gateway.base_url)
        self.terms, self.links = self._ask(_Terms, "/token"), self._ask(_Links, "/token/links")

    def link(self, owner: str, keys: Keys) -> None:
        from eth_account import Account
        from eth_account.messages import encode_defunct

        asked = self._ask(_Challenge, "/token/challenges", {"address": owner})
        if asked.site.lower() != self.site.lower():
            raise UsageError(
                f"You are signed in to {self.site}, but it calls itself {harmless(shorten(asked.site))}, so nothing "
                f"was signed. If you trust that address, run `talos login` with it."
            )
        text = encode_defunct(text=challenge(asked.site, self.links.email, owner, asked.nonce))
        signature = Account.sign_message(text, keys.evm).signature.to_0x_hex()
        self._ask(_Links, "/token/links", {"address": owner, "nonce": asked.nonce, "signature": signature})

    def _ask(self, shape: type[T], path: str, value: object = None) -> T:
        try:
            return msgspec.convert(asyncio.run(self._server.call(path, value)), shape)
        except msgspec.ValidationError:
            raise TalosError("The server's answer about the token makes no sense. Tell its operator.") from None
        except ServerError as error:
            if error.status == 404:
                raise UsageError("This server has no token. Use `talos credit top-up`, or ask its operator.") from None
            raise
