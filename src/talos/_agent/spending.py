"""Tokens and dollars."""

from collections.abc import Sequence

from talos._protocol import events as e
from talos._protocol.messages import Billing, Usage
from talos._protocol.state import unwrapped


class Spending:
    """A running total of the events from `start` on, with those of helpers."""

    def __init__(self, events: Sequence[e.Event], start: int = 0) -> None:
        self._events, self._read = events, start
        self.usage = Usage()
        self.known_cost = self.dearest = 0.0
        self.replies = self.largest = 0  # `dearest` and `largest` are one reply's dollars and tokens.
        self.unpriced = self.uncounted = False
        self.billing: set[Billing] = set()
        self.payments: dict[str, e.Paid] = {}  # Each as it stands.
        self.update()

    def update(self) -> "Spending":
        for event in map(unwrapped, self._events[self._read :]):
            if isinstance(event, e.Replied | e.Spent):
                self.usage += event.usage or Usage()
                self.known_cost += event.cost_usd or 0
                self.unpriced |= event.cost_usd is None
                self.uncounted |= event.usage is None
                self.billing.add(event.billing)
                if isinstance(event, e.Replied):
                    self.replies += 1
                    self.dearest = max(self.dearest, event.cost_usd or 0)
                    self.largest = max(self.largest, event.usage.input + event.usage.output if event.usage else 0)
            elif isinstance(event, e.Paid):
                self.known_cost += _dollars(event) - _dollars(self.payments.get(event.payment))
                self.payments[event.payment] = event
                self.billing.add("metered")
        self._read = len(self._events)
        return self

    @property
    def cost(self) -> float | None:
        return None if self.unpriced or not self.billing else round(self.known_cost, 12)

    @property
    def price(self) -> str:
        """Unknown is never shown as zero."""
        amount = "under $0.0001" if 0 < self.known_cost < 0.0001 else f"${self.known_cost:.4f}"
        if self.unpriced:
            amount = f"${self.known_cost:.4f}, and a part with price unknown" if self.known_cost else "price unknown"
        words = {"metered": amount, "plan": "on your plan", "local": "free, local"}
        return " + ".join(text for billing, text in words.items() if billing in self.billing) or "no reply came"

    def __str__(self) -> str:
        usage = self.usage
        cache = [
            f"{number:,} {what}"
            for number, what in ((usage.cached, "cached"), (usage.written, "written to cache"))
            if number
        ]
        detail = f" ({', '.join(cache)})" if cache else ""
        return f"{usage.input:,} tokens in{detail}, {usage.output:,} out; {self.price}"


def _dollars(payment: e.Paid | None) -> float:
    spent = payment.millionths if payment and payment.state in ("unknown", "paid") else 0
    return min(max(spent, 0), 2**256) / 1e6  # A damaged journal may hold more than a float can.
