"""How much credit a chat request must hold, and how long a reply that allows."""

from decimal import Decimal

from talos_cloud._books.holds import Need
from talos_cloud._books.meter import Meter
from talos_cloud._core.money import exact
from talos_cloud._pool.conversation import Conversation
from talos_cloud._pool.upstreams import Upstream

SHORTEST_REPLY = 256
_PICTURE_TOKENS = (1600, 8000)  # The usual, and the most.
_PROVIDERS_OWN_TOKENS = 1000  # What it adds to a prompt, for tools above all.


class Sizing:
    def __init__(self, meter: Meter, chain: list[Upstream], conversation: Conversation, wished: int | None) -> None:
        self._meter = meter
        text, pictures = conversation.text_bytes, conversation.pictures
        self.usual_input = text // 4 + pictures * _PICTURE_TOKENS[0]
        likely = text // 3 + pictures * _PICTURE_TOKENS[0]
        most = text + pictures * _PICTURE_TOKENS[1] + _PROVIDERS_OWN_TOKENS  # No token is shorter than a byte.
        rates = [one.rates(min(most, one.facts.window or most)) for one in chain]
        self._each_output = max(exact(one.output) for one in rates)
        each_input = max(exact(max(one.input, one.written)) for one in rates)
        self._likely_input = likely * each_input
        self._longest = min(wished or min(_room(one, most) for one in chain), max(one.max_output for one in chain))
        self._shortest = self._longest if wished else min(SHORTEST_REPLY, self._longest)
        least = self._likely_input + self._shortest * self._each_output
        self.need = Need(meter.price(least), meter.price(most * each_input + self._longest * self._each_output))

    def max_tokens(self, held: int) -> int:
        if held >= self.need.most or not self._each_output:
            return self._longest
        room = (Decimal(held) / (1 + self._meter.margin) - self._likely_input) / self._each_output
        return max(self._shortest, min(self._longest, int(room)))


def _room(upstream: Upstream, prompt: int) -> int:
    """Many servers refuse a prompt and a `max_tokens` that together exceed the window."""
    window = upstream.facts.window
    return max(window - prompt, window // 10, 1) if window else 10**9
