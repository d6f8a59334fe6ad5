"""The routes behind `talos team`. Seats and members are changed in a browser only."""

from talos._protocol.messages import Json
from talos_cloud._accounts import teams
from talos_cloud._core.refusal import Refused
from talos_cloud._web.visit import Route, Visit


async def _show(visit: Visit) -> Json:
    if visit.caller.plan != "team":
        raise Refused(404, "You are in no team. Start or join one on your usage page.")
    team = await visit.database.read(teams.of, visit.caller.payer)
    return {"owner": team.owner, "seats": team.seats, "members": team.members, "shares": team.shares}


async def _share(visit: Visit) -> Json:
    await visit.database.write(teams.share, visit.caller.account, await visit.json(teams.Share))
    return await _show(visit)


async def _unshare(visit: Visit) -> Json:
    if not await visit.database.write(teams.unshare, visit.caller.account, visit.part("name")):
        raise Refused(404, "Your team shares nothing of that name. `talos team` lists what it does.")
    return await _show(visit)


ROUTES = [
    Route("GET", "/v1/team", "key", _show),
    Route("POST", "/v1/team/shares", "key", _share),
    Route("POST", "/v1/team/shares/{name}/remove", "key", _unshare),
]
