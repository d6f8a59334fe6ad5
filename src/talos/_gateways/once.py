"""A request that is sent exactly once and read whole, since it may cost money."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from talos._base.addresses import host_of
from talos._base.jsonl import dig
from talos._base.words import size
from talos._gateways.http import Client
from talos._protocol.model import ModelError


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes

    def json(self) -> dict[str, Any]:
        """Empty unless the body is a JSON object."""
        try:
            value = json.loads(self.data)
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


class NoAnswer(ModelError):
    def __init__(self, message: str, sent: bool = True, passing: bool = True) -> None:
        super().__init__(message, "passing" if passing else "final")
        self.sent = sent  # If so, the service may have done the work and charged for it.


class _Client(Client):
    def _explain(self, error: Exception, url: str, connected: bool) -> ModelError:
        told = super()._explain(error, url, connected)
        return NoAnswer(str(told).removesuffix(" Try again."), connected, told.kind == "passing")


async def exchange(url: str, headers: Mapping[str, str], body: bytes | None, seconds: float, limit: int) -> Answer:
    """POST if there is a body, else GET. It follows no redirect."""
    client, pieces, total = _Client(url, seconds + 5), [], 0
    try:
        async with asyncio.timeout(seconds), client.request(url, headers, body) as response:
            while piece := await response.read():
                if (total := total + len(piece)) > limit:
                    raise NoAnswer(f"The answer of {host_of(url)} is over the limit of {size(limit)}.", passing=False)
                pieces.append(piece)
    except TimeoutError:
        raise NoAnswer(f"{host_of(url)} did not answer within {seconds:g} s.") from None
    finally:
        client.close()
    return Answer(response.status, response.headers, b"".join(pieces))


def tables(value: Any, *path: str) -> list[dict[str, Any]]:
    """The objects in the list at this path."""
    found = dig(value, *path)
    return [one for one in found if isinstance(one, dict)] if isinstance(found, list) else []


def amount(value: Any) -> float | None:
    """A count, a wait or a charge, if it is a believable one."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 and not isinstance(value, bool) else None


def whole(value: Any, *path: str) -> int:
    return int(amount(dig(value, *path)) or 0)
