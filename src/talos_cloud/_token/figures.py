"""What anyone may see. The server's own job asks the chain, so no visitor causes a question to the node."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy import Connection

from talos._wallet.evm_node import Block
from talos._wallet.money import format_units
from talos._wallet.staking import DEAD
from talos_cloud._core.database import fact, set_fact
from talos_cloud._core.tables import buy_backs, token_events
from talos_cloud._token.market import Market

Part = Literal["supply", "burned", "staked", "bought"]
PAGE = 25
_KINDS = {"supply": ("minted",), "burned": ("burned",), "staked": ("staked", "withdrawn")}


class Figures(Struct):
    """Amounts are whole tokens, as text."""

    block: int
    time: int
    confirmed: int  # The last block whose payments have been seen to.
    symbol: str
    decimals: int
    supply: str
    burned: str
    to_burn: str
    staked: str
    next_burn: int
    burn_share: int
    lock_seconds: int
    penalty_share: int
    usd: str | None  # For one token.
    waits: str  # Why there is no price.


class Line(NamedTuple):
    time: int
    kind: str
    address: str
    units: int
    transaction: str
    amount: int | None = None  # The dollars spent.


def read_figures(market: Market, head: Block, confirmed: int, price: Decimal | None, waits: str) -> Figures:
    made = market.deployment
    token, till, staking = (one._replace(at=head) for one in (made.token, made.till, made.staking))
    held = [token.number("balanceOf(address)", one) for one in (DEAD, till.address)]
    supply, burned, to_burn, staked = (
        format_units(one, made.asset.decimals)
        for one in (token.number("totalSupply()"), *held, staking.number("total()"))
    )
    usd = None if price is None else f"{Decimal(f'{price.scaleb(made.asset.decimals - 6):.11e}').normalize():f}"
    return Figures(
        head.number, head.time, confirmed, made.asset.symbol, made.asset.decimals, supply, burned, to_burn, staked,
        till.number("next_burn()"), made.burn_share, made.lock_seconds, made.penalty_share, usd, waits,
    )  # fmt: skip


def store(db: Connection, figures: Figures) -> None:
    set_fact(db, "token figures", msgspec.json.encode(figures).decode())


def stored(db: Connection) -> Figures | None:
    text = fact(db, "token figures")
    return msgspec.json.decode(text, type=Figures) if text else None


def bought_back(db: Connection) -> tuple[int, int]:
    """Units, and what they cost."""
    rows = db.execute(sa.select(buy_backs.c.units, buy_backs.c.amount).where(buy_backs.c.state == "done")).all()
    return sum(int(row.units) for row in rows), sum(row.amount for row in rows)


def lines(db: Connection, part: Part, page: int) -> Sequence[Line]:
    """Newest first, and one more than a page if there are older ones."""
    if part == "bought":
        query = sa.select(buy_backs).where(buy_backs.c.state == "done")
        query = query.order_by(buy_backs.c.block.desc(), buy_backs.c.transaction)
    else:
        query = sa.select(token_events).where(token_events.c.kind.in_(_KINDS[part]))
        query = query.order_by(token_events.c.block.desc(), token_events.c.position.desc())
    rows = db.execute(query.offset(page * PAGE).limit(PAGE + 1))
    if part == "bought":
        return [Line(row.time, row.job, row.recipient, int(row.units), row.transaction, row.amount) for row in rows]
    return [Line(row.time, row.kind, row.address, int(row.units), row.transaction) for row in rows]
