"""The balance, the charges, estimates and top-ups."""

import math
from decimal import Decimal

from msgspec import Struct

from talos._protocol.messages import Json
from talos_cloud._accounts import people
from talos_cloud._books import statement
from talos_cloud._core.money import FREE_GB, GB_HOUR, GB_MONTH, parse_usd, usd
from talos_cloud._core.refusal import Refused
from talos_cloud._web.visit import Route, Visit

_LARGEST_EVENT = 1_000_000


class _Workload(Struct):
    gb: Decimal = Decimal(0)
    hours: Decimal = Decimal(0)
    stored_gb: Decimal = Decimal(0)


class _TopUp(Struct):
    usd: str


async def _credit(visit: Visit) -> Json:
    caller = visit.caller
    payer = await visit.database.read(people.get, caller.payer)
    team = payer.email if caller.plan == "team" else None
    facts = {"email": caller.email, "plan": caller.plan, "team": team, "page": f"{visit.cloud.address}/"}
    models = visit.cloud.values.plans.has_models(caller.plan)
    return {"usd": usd(payer.balance), "held_usd": usd(payer.held), **facts, "models": models}


async def _charges(visit: Visit) -> Json:
    rows, older = await visit.database.read(statement.page, visit.caller.account, visit.query(statement.Asked))
    fields = ("id", "at", "kind", "label", "email", "input", "cached", "output", "estimated", "workload", "seconds")
    listed = [{name: getattr(row, name) for name in fields} | {"usd": usd(row.amount)} for row in rows]
    return {"data": listed, "before": older}


async def _estimate(visit: Visit) -> Json:
    asked = visit.query(_Workload)
    if not all(one.is_finite() and 0 <= one <= 10**7 for one in (asked.gb, asked.hours, asked.stored_gb)):
        raise Refused(400, "gb, hours and stored_gb are numbers from 0 to 10,000,000. Correct them.")
    storage = max(Decimal(0), asked.stored_gb - FREE_GB) * GB_MONTH
    return {"usd": usd(math.ceil(asked.gb * asked.hours * GB_HOUR + storage))}


async def _top_up(visit: Visit) -> Json:
    amount = parse_usd((await visit.json(_TopUp)).usd)
    return {"url": await visit.cloud.checkout.begin(visit.caller, amount, visit.cloud.address)}


async def _webhook(visit: Visit) -> Json:
    await visit.cloud.checkout.hear(await visit.body(_LARGEST_EVENT), visit.request.headers.get("stripe-signature", ""))
    return {}


ROUTES = [
    Route("GET", "/v1/credit", "key", _credit),
    Route("GET", "/v1/charges", "key", _charges),
    Route("GET", "/v1/estimate", "anyone", _estimate),
    Route("POST", "/v1/top-ups", "key", _top_up),
    Route("POST", "/stripe/webhook", "probe", _webhook),
]
