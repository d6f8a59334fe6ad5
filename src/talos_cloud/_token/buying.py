"""Swaps dollars for the token. Each swap is stored, signed, before a node sees it, and is never signed twice."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Literal, NamedTuple

import sqlalchemy as sa
from eth_account import Account
from eth_keys.constants import SECPK1_N
from sqlalchemy import Connection

from talos._base import jsonl
from talos._wallet.evm_node import Block
from talos._wallet.evm_sending import Message, WouldFail, fee_for, gas_for, sign_message
from talos._wallet.money import MOST_UNITS, format_units
from talos._wallet.seam import Signed
from talos._wallet.staking import DEAD
from talos_cloud._core.clock import now
from talos_cloud._core.config import BuyBack, Config, FeeBuyer, MarginBuyer
from talos_cloud._core.database import Database, Row, lock
from talos_cloud._core.money import exact, millionths, shown
from talos_cloud._core.tables import buy_backs
from talos_cloud._token.margin import Margin
from talos_cloud._token.market import Market
from talos_cloud._token.price import Unsound, present_price
from talos_cloud._token.swaps import GOOD_SECONDS, broadcast, follow

Job = Literal["margin", "fees"]
_TABLE = ("token", "buy_back")


class Outcome(NamedTuple):
    state: Literal["sent", "dry run", "waiting", "idle"]
    words: str
    transaction: str = ""


class _Plan(NamedTuple):
    amount: int
    expected: int
    least: int


class Buyer:
    def __init__(self, config: Config, market: Market, database: Database, terms: BuyBack, job: Job) -> None:
        wish: MarginBuyer | FeeBuyer = getattr(terms, job)
        if terms.least > terms.most:
            raise config.error((*_TABLE, "least"), "least is above most, so no swap would do. Correct them.")
        self.job, self.dry_run, self._market, self._database = job, wish.dry_run, market, database
        self._terms, self._margin = terms, Margin()
        self._router = market.address(terms.router, "buy_back", "router")
        self._key = _key(config, job, wish.key_env)
        self.address = str(Account.from_key(self._key).address)
        self._to, self._share = DEAD, Decimal(1)
        if isinstance(wish, MarginBuyer):
            self._to, self._share = market.address(wish.to, "buy_back", job, "to"), exact(wish.share)
            if self._to in (market.token, market.staking, market.dollar.address, market.pool, self._router):
                raise config.error((*_TABLE, job, "to"), "what is sent to that contract is lost. Correct it.")

    def run(self, dry_run: bool, at_once: bool = False) -> Outcome:
        """A dry run signs, sends and stores nothing."""
        self._market.check()
        confirmed = self._market.confirmed()
        if not dry_run:
            follow(self._market, self._database, self.job, confirmed)
        head = self._market.node.block("latest")
        with self._database.transaction("snapshot") as db:
            before = self._swaps(db)
        if open_ones := [row for row in before if row.state == "unknown" and confirmed.time <= row.time + GOOD_SECONDS]:
            return Outcome("idle", "The last swap is not confirmed yet.", open_ones[0].transaction)
        if not at_once and any(head.time < row.time + self._terms.every_seconds for row in before):
            return Outcome("idle", "The next swap is not due.")
        held = self._market.dollar.number("balanceOf(address)", self.address) // self._market.millionth
        owed = self._margin_owed(before) if self.job == "margin" else held
        if owed < (least := millionths(self._terms.least)):
            return Outcome("idle", f"{shown(max(owed, 0))} is to be spent, and a swap takes at least {shown(least)}.")
        if held < least:
            return Outcome(
                "waiting", f"{shown(owed)} is to be spent, and {self.address} has {shown(held)}. Add dollars."
            )
        try:
            plans = self._plans(head, min(owed, held, millionths(self._terms.most)), least)
        except Unsound as unsound:
            return Outcome("waiting", f"There is no sound price: {unsound}.")
        if not plans:
            return Outcome("waiting", f"Even {shown(least)} would slip by more than the limit.")
        self._market.exchange.check_router(self._router)
        if dry_run:
            return Outcome("dry run", f"It would spend {self._told(plans[0])}.")
        return self._approve(plans[0]) or self._swap(head, plans, before)

    def _swaps(self, db: Connection) -> list[Row]:
        told = (buy_backs.c[name] for name in ("transaction", "state", "time", "amount", "share"))
        return list(db.execute(sa.select(*told).where(buy_backs.c.job == self.job).order_by(buy_backs.c.transaction)))

    def _margin_owed(self, swaps: list[Row]) -> int:
        """A swap whose outcome is unknown counts as spent. A new share applies to the margin not yet used."""
        with self._database.transaction("read") as db:
            margin = self._margin.total(db)
        used = sum(row.amount / Fraction(row.share) for row in swaps if row.state != "lapsed")
        return math.floor((margin - used) * Fraction(self._share))

    def _plans(self, head: Block, amount: int, least: int) -> list[_Plan]:
        """The amount and its halves, as far as they stay within the slippage limit. The largest comes first."""
        market, found = self._market, []
        price = Fraction(present_price(market, head, head.time))
        after_fee, kept = Fraction(1 - market.exchange.fee), Fraction(1 - exact(self._terms.slippage))
        for part in dict.fromkeys(max(amount >> halved, least) for halved in range((amount // least).bit_length() + 1)):
            expected = market.exchange.quote(head, part * market.millionth)
            plan = _Plan(part, expected, math.ceil(max(part / price * after_fee, Fraction(expected)) * kept))
            found += [plan] * (plan.expected >= plan.least)
        return found

    def _approve(self, plan: _Plan) -> Outcome | None:
        """Twice does no harm, so it is not stored."""
        dollar, node = self._market.dollar, self._market.node
        allowed = dollar.number("allowance(address,address)", self.address, self._router)
        if allowed >= plan.amount * self._market.millionth:
            return None
        signed = self._signed(dollar.message("approve(address,uint256)", self._router, MOST_UNITS))
        broadcast(node, signed.payload["raw"])
        return Outcome(
            "waiting", "The router is being allowed to take the dollars. The swap comes next.", signed.transaction
        )

    def _swap(self, head: Block, plans: list[_Plan], before: list[Row]) -> Outcome:
        market, (plan, *smaller) = self._market, plans
        time = max(head.time, now())  # On a chain that makes blocks only on demand, the newest may be old.
        dollars, deadline = plan.amount * market.millionth, time + GOOD_SECONDS
        try:
            signed = self._signed(market.exchange.swap(self._router, dollars, plan.least, self._to, deadline))
        except WouldFail:  # The liquidity may end just beyond the present price.
            if smaller:
                return self._swap(head, smaller, before)
            raise
        with self._database.transaction() as db:
            lock(db, "token")
            if self._swaps(db) != before:
                return Outcome("idle", "Another replica has made the swap.")
            made = {
                "transaction": signed.transaction, "job": self.job, "state": "unknown", "raw": signed.payload["raw"],
                "proof": jsonl.wire(signed.proof).decode(), "recipient": self._to, "time": time,
                "amount": plan.amount, "share": str(self._share),
            }  # fmt: skip
            db.execute(buy_backs.insert(), made)
        broadcast(market.node, signed.payload["raw"])
        return Outcome("sent", f"It spends {self._told(plan)}.", signed.transaction)

    def _signed(self, message: Message) -> Signed:
        node = self._market.node
        fee = fee_for(node, gas := gas_for(node, self.address, message))
        if node.number("eth_getBalance", self.address, "latest") < fee:
            raise WouldFail(f"{self.address} has too little {node.chain.coin.symbol or 'coin'} for gas. Add some.")
        return sign_message(node, self._key, message, gas, fee, after="latest")

    def _told(self, plan: _Plan) -> str:
        asset = self._market.deployment.asset
        where = "burned" if self._to == DEAD else f"sent to {self._to}"
        bought = f"about {asset.shown(plan.expected)} (at least {format_units(plan.least, asset.decimals)})"
        return f"{shown(plan.amount)} of {self.address} on {bought}, to be {where}"


def buyers(config: Config, market: Market, database: Database) -> list[Buyer]:
    jobs: tuple[Job, ...] = ("margin", "fees")
    terms = market.settings.buy_back
    found = [Buyer(config, market, database, terms, job) for job in jobs if terms and getattr(terms, job)]
    if len({one.address for one in found}) < len(found):
        problem = "the job for fees spends all that its address holds, so it needs a key of its own. Give it another."
        raise config.error((*_TABLE, "fees", "key_env"), problem)
    return found


def _key(config: Config, job: Job, variable: str) -> bytes:
    place = (*_TABLE, job, "key_env")
    text = config.secret(variable, *place).removeprefix("0x")
    if not re.fullmatch("[0-9a-fA-F]{64}", text) or not 0 < int(text, 16) < SECPK1_N:
        raise config.error(place, "that variable must hold a private key, as 64 hexadecimal digits. Correct it.")
    return bytes.fromhex(text)
