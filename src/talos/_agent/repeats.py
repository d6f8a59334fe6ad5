"""Notices a model that keeps making the same failing call."""

import json

from talos._agent.history import arguments_of
from talos._protocol.messages import Call

WARN_AT = 3
STOP_AT = 5
_REMEMBERED = 500


class Repeats:
    def __init__(self) -> None:
        self._failures: dict[int, float] = {}
        self._waited = False
        self._tried: set[int] = set()

    def failed(self, call: Call) -> int:
        """How often this call has failed with nothing new done in between."""
        key = _key(call)
        # Waiting for something to come up takes more tries, but not endless ones.
        self._failures[key] = self._failures.get(key, 0) + (0.25 if self._waited else 1)
        self._waited = False
        return int(self._failures[key])

    def succeeded(self, call: Call, changed_something: bool) -> None:
        key = _key(call)
        self._failures.pop(key, None)
        self._waited |= "sleep " in call.arguments
        if changed_something and key not in self._tried:
            if len(self._tried) >= _REMEMBERED:
                self._tried.clear()
            self._tried.add(key)
            self._failures.clear()


def _key(call: Call) -> int:
    arguments = arguments_of(call)
    return hash((call.name, None if arguments is None else json.dumps(arguments, sort_keys=True)))
