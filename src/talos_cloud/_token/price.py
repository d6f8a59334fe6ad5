"""The token's price, and whether it can be trusted."""

from decimal import Decimal

from talos._base.errors import TalosError
from talos._base.words import duration
from talos._wallet.evm_node import Block
from talos_cloud._core.clock import now
from talos_cloud._core.money import exact, millionths
from talos_cloud._token.market import Market
from talos_cloud._token.uniswap import PRECISE


class Unsound(TalosError):
    """Its message can be shown to anyone."""


def price_at(market: Market, head: Block, moment: int, fresh_at: int = 0) -> Decimal:
    """Millionths of a dollar for one unit: the mean of the window that ends at that moment."""
    bounds = market.settings.price
    if (found := market.exchange.reading(head, moment, bounds.window_seconds)) is None:
        raise Unsound(f"the pool does not remember {duration(bounds.window_seconds)} of prices")
    if max(moment, fresh_at) - found.moved > bounds.stale_seconds:
        raise Unsound(f"the pool's price has not moved for over {duration(bounds.stale_seconds)}")
    if abs(found.last / found.mean - 1) > exact(bounds.deviation):
        raise Unsound(f"the pool's price is over {bounds.deviation * 100:g}% from its mean")
    if found.depth < millionths(bounds.least_depth) * market.millionth:
        raise Unsound("the pool is too shallow to give a price")
    return PRECISE.divide(found.mean, market.millionth)


def present_price(market: Market, head: Block, moment: int) -> Decimal:
    """A node that has stopped still tells its last price, so this computer's clock counts too."""
    return price_at(market, head, moment, now())


def worth(units: int, price: Decimal) -> int:
    return int(PRECISE.multiply(units, price))
