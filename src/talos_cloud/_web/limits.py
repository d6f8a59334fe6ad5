"""How often, and how many at once. Each replica counts for itself."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator

from talos_cloud._core.refusal import Refused


class Rate:
    """A token bucket for each name, which holds a minute's worth."""

    def __init__(self, each_minute: int) -> None:
        self._most = each_minute
        self._buckets: dict[str, tuple[float, float]] = {}
        self._tidied = time.monotonic()

    def take(self, name: str) -> None:
        moment = time.monotonic()
        if moment - self._tidied > 60:  # One that has rested for a minute is full again.
            self._buckets = {key: one for key, one in self._buckets.items() if moment - one[1] < 60}
            self._tidied = moment
        left, then = self._buckets.get(name, (self._most, moment))
        left = min(self._most, left + (moment - then) * self._most / 60)
        if left < 1:
            wait = math.ceil((1 - left) * 60 / self._most)
            raise Refused(429, f"The limit is {self._most:,} requests a minute. Try again in {wait} s.", wait=wait)
        self._buckets[name] = (left - 1, moment)


class AtOnce:
    def __init__(self, most: int) -> None:
        self._most = most
        self._open: Counter[str] = Counter()

    @contextlib.contextmanager
    def counted(self, name: str) -> Iterator[None]:
        if self._open[name] >= self._most:
            raise Refused(429, f"The limit is {self._most:,} requests at once. Let some end.", wait=1)
        self._open[name] += 1
        try:
            yield
        finally:
            self._open[name] -= 1
            if not self._open[name]:
                del self._open[name]
