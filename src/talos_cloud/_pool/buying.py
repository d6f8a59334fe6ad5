"""One thing at a known price: a search, a picture, some speech or a video."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from decimal import Decimal

from talos._gateways import faults
from talos._gateways.once import Answer, exchange
from talos._protocol.model import ModelError
from talos_cloud._books.holds import Need
from talos_cloud._books.meter import Hold
from talos_cloud._core.money import DOLLAR, exact
from talos_cloud._pool.providers import for_the_caller, note_fault, require_plan
from talos_cloud._web.visit import Visit

_SECONDS = 290  # The agent waits for 300.


def cost_of(price: float, units: Decimal | int = 1) -> Decimal:
    return exact(price) * DOLLAR * units


def holding(visit: Visit, cost: Decimal) -> AbstractAsyncContextManager[Hold]:
    require_plan(visit)
    caller, price = visit.caller, visit.cloud.meter.price(cost)
    return visit.cloud.meter.holding(caller.payer, caller.account, Need(price, price), caller.workload)


async def ask(
    name: str, key: str | None, url: str, headers: Mapping[str, str], body: bytes | None, most: int
) -> Answer:
    """Once only, since the provider may charge. Raises unless it says yes."""
    try:
        answer = await exchange(url, headers, body, _SECONDS, most)
        if answer.status >= 300:
            raise faults.from_response(name, *answer)
    except ModelError as error:
        note_fault(name, error)
        raise for_the_caller(error, key) from error
    return answer
