"""All that is known of the exchange: a Uniswap v3 pool, and its SwapRouter. Another exchange needs only this file."""

import bisect
import functools
from decimal import Context, Decimal, localcontext
from typing import NamedTuple

from talos._base.errors import TalosError
from talos._wallet.evm_contract import Contract
from talos._wallet.evm_node import Block, Node
from talos._wallet.evm_sending import Message

PRECISE = Context(prec=80)
_SWAP = "exactInputSingle((address,address,uint24,address,uint256,uint256,uint256,uint160))"
_SLOT = "uint160,int24,uint16,uint16"  # Forks differ in what follows.


class Reading(NamedTuple):
    """Prices are the dollar token's units for one unit of the token."""

    mean: Decimal
    last: Decimal  # In the window's last second.
    moved: int  # When the price or the liquidity last changed.
    depth: Decimal  # The dollar units that a pool without ranges would hold, to be as hard to move.


class Uniswap:
    def __init__(self, node: Node, pool: str, token: str, dollar: str) -> None:
        self._pool, self._token, self._dollar = Contract(node, pool), token, dollar
        pair = [self._pool.text("token0()"), self._pool.text("token1()")]
        if sorted(pair) != sorted([token, dollar]):
            raise TalosError(f"The pool at {pool} trades {' and '.join(pair)}. Name that of the token and the dollar.")
        self._side = 1 if pair[0] == token else -1
        self._fee = self._pool.number("fee()")
        self.fee = Decimal(self._fee).scaleb(-6)

    def reading(self, head: Block, moment: int, window: int) -> Reading | None:
        """For the window that ends at `moment`, if the pool remembers so far back. It needs no old state."""
        pool, ago = self._pool._replace(at=head), head.time - moment
        _, _, newest, kept = pool.read_all("slot0()", _SLOT)

        @functools.cache
        def age(back: int) -> int:
            time, _, _, written = pool.read_all(
                "observations(uint256)", "uint32,int56,uint160,bool", (newest - back) % kept
            )
            return int((head.time - time) % 2**32 if written else 2**32)

        def first_older(seconds: int) -> int | None:
            back = 0 if kept and age(0) >= seconds else bisect.bisect_left(range(kept), seconds, key=age)
            return back if back < kept and age(back) < 2**32 else None

        if ago < 0 or first_older(ago + window) is None:
            return None
        ticks, thinness = pool.read_all("observe(uint32[])", "int56[],uint160[]", [ago + window, ago + 1, ago])
        with localcontext(PRECISE):
            mean = self._price(Decimal(ticks[2] - ticks[0]) / window)
            liquidity = Decimal(window << 128) / max((thinness[2] - thinness[0]) % 2**160, 1)
            moved = head.time - age(first_older(ago + 1) or 0)
            return Reading(mean, self._price(Decimal(ticks[2] - ticks[1])), moved, liquidity * mean.sqrt())

    def quote(self, head: Block, dollars: int) -> int:
        """What these units would buy, if the liquidity stays as it is at the present price."""
        pool = self._pool._replace(at=head)
        with localcontext(PRECISE):
            root, liquidity = (Decimal(pool.number("slot0()")) / 2**96) ** self._side, pool.number("liquidity()")
            given = dollars * (1 - self.fee)
            return int(liquidity / root * given / (liquidity * root + given))

    def check_router(self, router: str) -> None:
        if Contract(self._pool.node, router).text("factory()") != self._pool.text("factory()"):
            raise TalosError(f"The router at {router} belongs to another exchange than the pool. Correct it.")

    def swap(self, router: str, dollars: int, least: int, to: str, deadline: int) -> Message:
        terms = (self._dollar, self._token, self._fee, to, deadline, dollars, least, 0)
        return Contract(self._pool.node, router).message(_SWAP, terms)

    def _price(self, tick: Decimal) -> Decimal:
        return Decimal("1.0001") ** (tick * self._side)
