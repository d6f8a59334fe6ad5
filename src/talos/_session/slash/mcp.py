from typing import TYPE_CHECKING

from talos._base.errors import UsageError
from talos._extend.mcp.extension import Servers
from talos._extend.mcp.roster import NONE

if TYPE_CHECKING:
    from talos._session.session import Session


async def mcp(session: "Session", argument: str) -> str:
    action, _, name = argument.strip().partition(" ")
    if action and (action != "restart" or not name):
        raise UsageError("Write it as /mcp, or /mcp restart NAME.")
    servers = session.extensions.named("Servers")
    if not isinstance(servers, Servers):
        return f"{NONE} Then start a new session."
    if action:
        session.require_idle()
        await servers.restart(name.strip())
    elif not session.setup.attended:  # With -p there is no second look.
        await session.interruptibly(servers.settle())
    return servers.status()
