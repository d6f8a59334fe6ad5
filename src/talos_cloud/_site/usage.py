"""The usage page."""

from typing import Any

from aiohttp import web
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


def _gather(db: Connection, caller: Caller, asked: statement.Asked) -> dict[str, Any]:
    first_day, payer = now() // DAY - DAYS + 1, people.get(db, caller.payer)
    charges, older = statement.page(db, caller.account, asked, brief=True)
    return {
        "payer": payer,
        "plan": Choice(payer.plan, payer.seats),
        "next_plan": Choice(payer.next_plan, payer.next_seats),
        "chart": chart_of(statement.by_day(db, caller.account, first_day), first_day),
        "charges": charges,
        "workloads": statement.by_workload(db, caller.account, first_day * DAY),
        "older": older,
        "keys": keys.listed(db, caller.account),
        "team": teams.of(db, caller.payer) if caller.plan == "team" else None,
        "inviting": teams.inviting(db, caller.email),
    }


async def _usage(visit: Visit) -> web.Response:
    values, asked = visit.cloud.values, visit.query(statement.Asked)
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
