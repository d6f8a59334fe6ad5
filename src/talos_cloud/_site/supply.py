"""The token's public page."""

import typing
from typing import Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct
from sqlalchemy import Connection

from talos._wallet.money import format_units
from talos_cloud._core.refusal import Refused
from talos_cloud._site.pages import page
from talos_cloud._token import figures
from talos_cloud._token.market import Market
from talos_cloud._web.visit import Route, Visit


class _Query(Struct):
    part: figures.Part | None = None
    page: Annotated[int, Meta(ge=0, le=10**6)] = 0


def _gather(db: Connection, asked: _Query) -> dict[str, Any]:
    if (found := figures.stored(db)) is None:
        raise Refused(503, "The server has not read the chain yet. Look again in a minute.")
    lines = {part: figures.lines(db, part, asked.page * (part == asked.part)) for part in typing.get_args(figures.Part)}

    def tokens(amount: int | str) -> str:
        """To four decimals, unless that would show nothing."""
        whole, _, rest = (amount if isinstance(amount, str) else format_units(amount, found.decimals)).partition(".")
        rest = rest[:4].rstrip("0") or rest * (whole == "0")
        return f"{int(whole):,}" + f".{rest}" * bool(rest)

    return {"figures": found, "lines": lines, "bought": figures.bought_back(db), "tokens": tokens}


def routes(market: Market) -> list[Route]:
    async def supply(visit: Visit) -> web.Response:
        asked = visit.query(_Query)
        facts = await visit.database.read(_gather, asked)
        return page(visit, "supply", **facts, asked=asked, market=market, size=figures.PAGE)

    return [Route("GET", "/token", "guest", supply)]
