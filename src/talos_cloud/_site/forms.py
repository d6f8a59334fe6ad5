"""What the usage page's forms do. An API key can do none of it, so one that leaks cannot make another."""

from aiohttp import web
from msgspec import Struct

from talos_cloud._accounts import keys, people, plans, teams
from talos_cloud._core.config import Plan
from talos_cloud._core.money import parse_usd, shown
from talos_cloud._core.refusal import Refused
from talos_cloud._site.pages import go_to, page
from talos_cloud._web.visit import Route, Visit


class _Fields(Struct):
    name: str = ""
    email: str = ""
    usd: str = ""
    answer: str = ""


class _Plan(Struct):
    plan: Plan
    seats: int = 1


async def _make_key(visit: Visit) -> web.Response:
    name = people.as_name((await visit.form(_Fields)).name, "Unnamed")
    secret = await visit.database.write(keys.issue, visit.caller.account, "api", name)
    return page(visit, "key", name=name, secret=secret, address=visit.cloud.address)


async def _revoke_key(visit: Visit) -> web.Response:
    if not await visit.database.write(keys.revoke, visit.caller.account, visit.part("id")):
        raise Refused(404, "You have no such key. It may have been revoked already.")
    return go_to("/#keys")


async def _top_up(visit: Visit) -> web.Response:
    amount = parse_usd((await visit.form(_Fields)).usd)
    return go_to(await visit.cloud.checkout.begin(visit.caller, amount, visit.cloud.address))


async def _choose_plan(visit: Visit) -> web.Response:
    fields, cloud = await visit.form(_Plan), visit.cloud
    choice = plans.Choice(fields.plan, fields.seats)
    try:
        await visit.database.write(plans.choose, cloud.values.plans, visit.caller.account, choice)
    except plans.Short as short:
        if not cloud.values.stripe:
            raise
        if short.missing > cloud.checkout.most:
            raise Refused(402, f"{short} One top-up is at most {shown(cloud.checkout.most)}.") from None
        return go_to(await cloud.checkout.begin(visit.caller, short.missing, cloud.address, choice))
    return go_to("/#plan")


async def _invite(visit: Visit) -> web.Response:
    await visit.database.write(teams.invite, visit.caller.account, (await visit.form(_Fields)).email)
    return go_to("/#team")


async def _remove(visit: Visit) -> web.Response:
    await visit.database.write(teams.remove, visit.caller.account, (await visit.form(_Fields)).email)
    return go_to("/#team")


async def _answer(visit: Visit) -> web.Response:
    join = (await visit.form(_Fields)).answer == "join"
    await visit.database.write(teams.answer, visit.caller.account, visit.part("owner"), join)
    return go_to("/")


async def _leave(visit: Visit) -> web.Response:
    await visit.database.write(teams.leave, visit.caller.account)
    return go_to("/")


_FORMS = {
    "/keys": _make_key, "/keys/{id}/revoke": _revoke_key, "/top-up": _top_up, "/plan": _choose_plan,
    "/team/invite": _invite, "/team/remove": _remove, "/team/leave": _leave, "/invitations/{owner}": _answer,
}  # fmt: skip
ROUTES = [Route("POST", path, "person", answer) for path, answer in _FORMS.items()]
