"""The prompts that run by themselves."""

from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError
from talos._home.settings import Settings
from talos._session.scheduling import start
from talos._store.schedule import ScheduleRow, Wanted
from talos._store.schedules import Schedules, is_served
from talos._store.timing import zone_named
from talos._window.calls import HOME, answer
from talos._window.settings.common import Said, blocking, project_of, taking

routes = web.RouteTableDef()


class SchedulesPage(Struct):
    rows: list[ScheduleRow]
    served: bool
    chats: list[str]
    zone: str
    folder: str


@routes.get("/api/settings/schedules")
@blocking
def listed(request: web.Request) -> SchedulesPage:
    store, chats = Schedules(home := request.app[HOME]), list(Settings.load(home).values.chat)
    return SchedulesPage(store.rows(), is_served(home), chats, _zone(), project_of(request))


@routes.post("/api/settings/schedules")
@taking(Wanted)
def added(request: web.Request, wanted: Wanted) -> Said:
    return Said(Schedules(request.app[HOME]).add(wanted.checked()))


@routes.delete("/api/settings/schedules/{id}")
@blocking
def removed(request: web.Request) -> Said:
    Schedules(request.app[HOME]).remove(name := request.match_info["id"])
    return Said(f"Removed {name}.")


@routes.post("/api/settings/schedules/{id}/run")
async def started(request: web.Request) -> web.Response:
    if (go := await start(request.app[HOME], request.match_info["id"])) and go.problem:
        raise TalosError(go.problem)
    return answer(Said("Started."))


def _zone() -> str:
    try:
        return zone_named("").key
    except TalosError:
        return ""
