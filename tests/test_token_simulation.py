"""A hundred days on anvil with Uniswap's pool and the real server, against figures worked out apart."""

import random
from fractions import Fraction

import pytest
from support.chat import Chat
from support.contracts import (
    ALL,
    DAY,
    DEAD,
    DEAR,
    HOUR,
    ISSUER,
    ONE,
    RESERVE,
    TRADER,
    TREASURY,
    USD,
    Market,
    Relay,
    link,
)
from support.reckoning import Reckoning
from support.user import eventually

pytestmark = [pytest.mark.token, pytest.mark.timeout(600)]
COST, MARGIN = 1320 * USD, 66 * USD  # Of one reply: 100 fresh, 900 cached and 50 output tokens, and 5% of that.
GRANT = 100_000 * USD


class Story:
    """Does each thing on the chain, and in the reckoning."""

    def __init__(self, cloud, market):
        self.cloud, self.market, self.day = cloud, market, 0
        self.keys = {name: market.holder(2_000_000) for name in ("payer", "staker", "quitter", "latecomer")}
        self.people = {name: cloud.add(f"{name}@example.com", "0") for name in self.keys}
        self.places = {name: key.address.lower() for name, key in self.keys.items()} | market.buyers
        self.places |= {name: getattr(market, name).address for name in ("till", "staking", "pool", "router")}
        self.places |= {"issuer": ISSUER, "trader": TRADER, "treasury": TREASURY, "reserve": RESERVE, "dead": DEAD}
        self.bought = []
        self.book = Reckoning(market.pool.slot0()[0], market.pool.liquidity(), market.token_first, *self.balances())

    def balances(self):
        coins = (self.market.token, self.market.dollar)
        return [{name: coin.balanceOf(place) for name, place in self.places.items()} for coin in coins]

    def at(self, hour):
        return self.market.start + self.day * DAY + round(hour * HOUR)

    def trade(self, hour, dollars):
        """A negative amount is sold, as about that much."""
        given = {"dollars": dollars * USD} if dollars > 0 else {"tokens": -dollars * 50 * ONE}
        self.market.trade(self.market.dollar if dollars > 0 else self.market.token, *given.values(), at=self.at(hour))
        self.book.swap(self.at(hour), "trader", "trader", **given)

    def pay(self, hour, who, units, priced=None):
        self.market.till.pay(units, by=self.places[who], at=self.at(hour))
        self.book.pay(who, units, self.at(priced or hour))

    def stake(self, hour, who, number, units):
        self.market.staking.stake(units, by=self.places[who], at=self.at(hour))
        self.book.stake(who, number, units, self.at(hour))

    def leave(self, hour, who, number):
        self.market.staking.leave(number, by=self.places[who], at=self.at(hour))
        self.book.leave(who, number, self.at(hour))

    def withdraw(self, hour, who, number):
        self.market.staking.withdraw(number, ALL, by=self.places[who], at=self.at(hour))
        self.book.withdraw(who, number, self.at(hour))

    def arrive(self, job, dollars):
        self.market.dollar.mint(self.places[job], dollars * USD, by=ISSUER)
        self.book.dollars[job] += dollars * USD

    def buys(self, job, *amounts):
        """The server chooses only when."""
        for amount in amounts:
            query = 'SELECT "transaction" FROM buy_backs ORDER BY time'
            (transaction,) = eventually(lambda query=query: self.cloud.sql(query)[len(self.bought) :], 90)[0]
            block = self.market.call("eth_getBlockByNumber", self.market.mined(transaction)["blockNumber"], False)
            receiver = "reserve" if job == "margin" else "dead"
            self.bought.append(self.book.swap(int(block["timestamp"], 16), job, receiver, dollars=amount))
            self.market.mine()

    def settle(self, hour=None):
        self.market.mine(4, at=hour and self.at(hour))
        return self.market.seen_by(self.cloud)

    def credit(self):
        return {name: int(person.credit * USD) for name, person in self.people.items()}

    def reorganise(self):
        """Both payments are credited. The chain then loses one for good, and mines the other in another place."""
        market, before = self.market, self.book.credit["payer"]
        fork = market.call("evm_snapshot")
        market.till.pay(7000 * ONE, by=self.places["quitter"], at=self.at(13))
        market.mined(
            market.call(
                "eth_sendRawTransaction", raw := market.signed(self.keys["payer"], market.till, "pay", 900 * ONE)
            )
        )
        self.book.pay("payer", 900 * ONE, self.at(13) + 1)
        self.settle()
        shown = self.credit()
        assert shown["payer"] == self.book.credit["payer"] > before
        assert shown["quitter"] == self.book.credit["quitter"] + self.book.worth(7000 * ONE, self.at(13))
        market.call("evm_revert", fork)
        market.mine(1, at=self.at(13.1))
        market.mine(2)
        market.mined(market.call("eth_sendRawTransaction", raw))
        self.settle()


def test_a_hundred_days(cloud, user, database_url):
    market = user.keep(Market(token_first=not database_url))
    node, chance = user.keep(Relay(market, most_blocks=7)), random.Random(16)
    buying = market.buy_back_settings(cloud, "every_seconds = 1")
    cloud.configure(market.cloud_settings(buying, rpc=node.url, poll_seconds=0.3), fast=(Chat("Yes.", "Yes."), DEAR))
    story, customer = Story(cloud, market), cloud.add("customer@example.com", str(GRANT // USD))

    def start():
        return [cloud.start() for _ in range(2 if database_url else 1)]

    servers = start()
    for name in ("payer", "staker", "quitter"):
        link(story.people[name], story.keys[name])
    for story.day in range(100):
        day = story.day
        story.trade(11.9, chance.choice([-1, 1]) * chance.randrange(500, 4000))
        if day % 3 == 0:
            story.pay(12, "payer", chance.randrange(ONE, 20_000 * ONE))
        if day % 7 == 6:
            market.till.burn(by=TRADER, at=story.at(12.1))
            story.book.burn()
        match day:
            case 0:
                story.stake(13, "staker", 1, 500_000 * ONE + 7)
                story.stake(14, "quitter", 1, 300_000 * ONE + 9)
            case 4:
                story.stake(13, "staker", 2, 40_000 * ONE)  # It renews on day 94.
                story.stake(14, "latecomer", 1, 123_456 * ONE)
                story.pay(15, "latecomer", 5000 * ONE)
            case 10 | 70:
                story.settle(13)
                if day == 10:
                    story.arrive("margin", 500)
                assert customer.chat().status_code == 200
                story.buys("margin", MARGIN // 2)
            case 15 | 80:
                story.settle(13)
                story.arrive("fees", 2500 if day == 15 else 40)
                story.buys("fees", *([1000 * USD, 1000 * USD, 500 * USD] if day == 15 else [40 * USD]))
            case 20 | 61:
                for server in servers:
                    server.kill()
            case 35 | 62:
                servers = start()
            case 30:
                story.withdraw(15.5, "quitter", 1)
            case 40:  # The price jumps by a tenth, so this payment waits for the mean to catch up.
                story.trade(13, 50_000)
                before = story.book.credit["payer"]
                story.pay(13.01, "payer", 1000 * ONE, priced=14)
                assert "from its mean" in story.settle()["waits"]
                assert story.credit()["payer"] == before
                story.settle(14)
            case 45:  # Lost before its confirmations.
                story.settle(12.5)
                fork = market.call("evm_snapshot")
                market.till.pay(9999 * ONE, by=story.places["payer"])
                market.seen_by(cloud)
                market.call("evm_revert", fork)
            case 50:
                story.reorganise()
            case 55:
                story.leave(13, "staker", 1)
                story.settle()
                assert story.credit()["latecomer"] == 0
                link(story.people["latecomer"], story.keys["latecomer"])
            case 93:
                story.withdraw(13, "staker", 1)
        story.trade(23.75, chance.choice([-1, 1]) * chance.randrange(500, 4000))
        story.book.close_day(story.at(24))
    figures, book = story.settle(24), story.book

    assert story.balances() == [dict(book.tokens), dict(book.dollars)]
    assert story.credit() == dict(book.credit)
    assert customer.credit * USD == GRANT - 2 * (COST + MARGIN)
    in_units = {name: Fraction(figures[name]) * ONE for name in ("supply", "burned", "staked")}
    assert in_units == {"supply": 10**9 * ONE, "burned": book.tokens["dead"], "staked": book.tokens["staking"]}
    done = cloud.sql("SELECT units FROM buy_backs WHERE state = 'done' ORDER BY time")
    assert [int(units) for (units,) in done] == story.bought
    listed = cloud.sql("SELECT units FROM token_events WHERE kind = 'burned'")
    assert sum(int(units) for (units,) in listed) == book.tokens["dead"]
    kinds = dict(cloud.sql("SELECT kind, COUNT(*) FROM entries WHERE kind NOT IN ('grant', 'included') GROUP BY kind"))
    assert kinds == {"token": 34 + 4, "token-reversal": 1, "reward": 100 + 31 + 96, "model": 2}
    assert (node.refused > 10, cloud.command("audit").status) == (True, 0)
    assert not [event for server in cloud.replicas for event in server.events("upkeep failed")]
