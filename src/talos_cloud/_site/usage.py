"""The usage page."""

from typing import Annotated, Any

from aiohttp import web
from msgspec import Meta, Struct
from sqlalchemy import Connection

from talos_cloud._accounts import keys, people, teams
from talos_cloud._accounts.keys import Caller
from talos_cloud._accounts.plans import Choice
from talos_cloud._books import statement
from talos_cloud._core.clock import DAY, now
from talos_cloud._core.money import millionths
from talos_cloud._site.chart import DAYS, chart_of
from talos_cloud._site.pages import page
from talos_cloud._web.visit import Route, Visit


class _Query(Struct):
    before: Annotated[int, Meta(gt=0, lt=2**62)] | None = None
    workload: str = ""


def _gather(db: Connection, caller: Caller, asked: _Query) -> dict[str, Any]:
    first_day = now() // DAY - DAYS + 1
    payer, charges = (
        people.get(db, caller.payer),
        statement.page(db, caller.account, asked.before, asked.workload, True),
    )
    return {
        "payer": payer,
        "plan": Choice(payer.plan, payer.seats),
        "next_plan": Choice(payer.next_plan, payer.next_seats),
        "chart": chart_of(statement.by_day(db, caller.account, first_day), first_day),
        "charges": charges,
        "workloads": statement.by_workload(db, caller.account, first_day * DAY),
        "older": charges[-1].id if len(charges) == statement.PAGE else None,
        "keys": keys.listed(db, caller.account),
        "team": teams.of(db, caller.payer) if caller.plan == "team" else None,
        "inviting": teams.inviting(db, caller.email),
    }


async def _usage(visit: Visit) -> web.Response:
    values, asked = visit.cloud.values, visit.query(_Query)
    facts = await visit.database.read(_gather, visit.caller, asked)
    offers = {
        name: Choice(name).amounts(values.plans) for name in ("pro", "team") if values.plans.of(name).price is not None
    }
    return page(
        visit, "usage", **facts, offers=offers, asked=asked, paid="paid" in visit.request.query,
        pays=visit.caller.payer == visit.caller.account, has_models=values.plans.has_models(visit.caller.plan),
        top_up=values.stripe and (millionths(values.stripe.least), millionths(values.stripe.most)),
        has_token=bool(values.token),
    )  # fmt: skip


ROUTES = [Route("GET", "/", "person", _usage)]
