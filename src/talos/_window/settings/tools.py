"""Which tools the model gets."""

from aiohttp import web
from msgspec import Struct

from talos._base.locks import locked
from talos._home.saving import save_setting
from talos._home.settings import Settings
from talos._window.calls import HOME
from talos._window.settings.common import NamedSwitch, Said, blocking, gateways_of, project_of, taking

routes = web.RouteTableDef()


class ToolRow(Struct):
    name: str
    description: str
    on: bool
    why_not: str = ""


@routes.get("/api/settings/tools")
@blocking
def listed(request: web.Request) -> list[ToolRow]:
    from talos._protocol.effects import names_service
    from talos._session.offered import offered

    gateways = gateways_of(request)
    disabled = gateways.settings.values.tools.disabled
    rows = []
    for name, description, why_not in offered(gateways, project_of(request)):
        wider = [f"{one} is switched off." for one in disabled if one != name and names_service(one, name)]
        rows.append(ToolRow(name, description, name not in disabled, why_not or "".join(wider)))
    known = {row.name for row in rows}
    return rows + [ToolRow(name, "From an MCP server or a plugin.", False) for name in disabled if name not in known]


@routes.put("/api/settings/tools")
@taking(NamedSwitch)
def switched(request: web.Request, switch: NamedSwitch) -> Said:
    from talos._session.opening import check_settings

    (home := request.app[HOME]).make()
    with locked(home.file("tools")):  # Two quick clicks must both count.
        others = [name for name in Settings.load(home).values.tools.disabled if name != switch.name]
        save_setting(home, ("tools", "disabled"), others + [switch.name] * (not switch.on), check_settings)
    return Said(f"{switch.name} is {'on' if switch.on else 'off'} in new sessions.")
