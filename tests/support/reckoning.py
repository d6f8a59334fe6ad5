"""The token's rules, worked out from a story alone. It shares no code with the product, and reads no chain."""

from collections import Counter
from decimal import Decimal, localcontext

DAY, WINDOW = 86_400, 1800


class Reckoning:
    """One position over the whole range, so a swap is one step of the Uniswap v3 paper's formulas."""

    def __init__(self, root, liquidity, token_first, tokens, dollars):
        self.root, self.liquidity, self.token_first = root, liquidity, token_first
        self.tokens, self.dollars, self.credit = Counter(tokens), Counter(dollars), Counter()
        self.ticks, self.stakes = [(0, self.tick())], {}

    def tick(self):
        with localcontext(prec=100):
            return ((Decimal(self.root) / 2**96).ln() * 2 / Decimal("1.0001").ln()).__floor__()

    def swap(self, at, buyer, receiver, dollars=0, tokens=0):
        net, root, big = (dollars + tokens) * 997 // 1000, self.root, self.liquidity << 96
        if bool(tokens) == self.token_first:
            self.root = -(-big * root // (big + net * root))
            out = self.liquidity * (root - self.root) >> 96
        else:
            self.root = root + (net << 96) // self.liquidity
            out = big * (self.root - root) // self.root // root
        given, taken = (self.tokens, self.dollars) if tokens else (self.dollars, self.tokens)
        move(given, buyer, "pool", dollars + tokens)
        move(taken, "pool", receiver, out)
        self.ticks.append((at, self.tick()))
        return out

    def worth(self, units, at):
        """In millionths, at the geometric mean of each second's price in the half hour before."""
        recent = self.ticks[-12:][::-1]
        total = sum(next(tick for since, tick in recent if since <= second) for second in range(at - WINDOW, at))
        with localcontext(prec=100):
            price = (Decimal("1.0001").ln() * total / WINDOW).exp()
            return int(units * price if self.token_first else units / price)

    def pay(self, who, units, priced_at):
        move(self.tokens, who, "till", units // 10)
        move(self.tokens, who, "treasury", units - units // 10)
        self.credit[who] += self.worth(units, priced_at)

    def burn(self):
        move(self.tokens, "till", "dead", self.tokens["till"])

    def stake(self, who, number, units, at):
        move(self.tokens, who, "staking", units)
        self.stakes[who, number] = [units, at, 2**62]

    def leave(self, who, number, at):
        stake = self.stakes[who, number]
        stake[2] = next(end for end in range(stake[1], 2**62, 90 * DAY) if end > at)

    def withdraw(self, who, number, at):
        units, _, end = stake = self.stakes[who, number]
        move(self.tokens, "staking", "dead", burned := units // 10 * (at < end))
        move(self.tokens, "staking", who, units - burned)
        stake[2] = min(end, at)

    def close_day(self, end):
        staked = Counter()
        for (who, _), (units, start, until) in self.stakes.items():
            staked[who] += units * len(range(max(start, end - DAY), min(until, end)))
        for who, unit_seconds in staked.items():
            self.credit[who] += self.worth(unit_seconds // (5 * 365 * DAY), end)


def move(book, source, target, units):
    book[source] -= units
    book[target] += units
