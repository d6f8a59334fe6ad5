"""Which built-in tools a session gets."""

from collections.abc import Collection
from typing import Any

from talos._home.memory import Memory
from talos._protocol.events import Ask
from talos._tools.ask_user import AskUser
from talos._tools.base import Tool, Workspace
from talos._tools.browser.tool import Browser
from talos._tools.computer.tool import Computer
from talos._tools.delete import Delete
from talos._tools.edit import Edit
from talos._tools.jobs import Jobs
from talos._tools.media.tools import Image, Speech, Video
from talos._tools.memory import Remember
from talos._tools.read import Read
from talos._tools.recall import Recall
from talos._tools.rest import Rest
from talos._tools.running import Running
from talos._tools.schedule import Schedule
from talos._tools.search import Search
from talos._tools.send_file import SendFile
from talos._tools.shell import Shell
from talos._tools.todo import Todo
from talos._tools.wallet.tool import WalletTool
from talos._tools.web.fetch import Fetch
from talos._tools.web.search import WebSearch
from talos._tools.write import Write

_LOCAL = (Read, Search, Write, Edit, Delete, Shell, Jobs, Todo, Remember, Recall, Rest, AskUser)
_OUTWARD = (Fetch, WebSearch, Browser, Computer, Image, Speech, Video, WalletTool, SendFile, Schedule)
NAMES = (*(kind.name for kind in (*_LOCAL, *_OUTWARD)), "cloud")


def builtin_tools(
    workspace: Workspace, running: Running, ask: Ask | None, memory: Memory | None, disabled: Collection[str]
) -> list[Tool[Any]]:
    """`ask` is None where nobody is there to answer."""
    tools: list[Tool[Any]] = [kind(workspace) for kind in (Read, Search, Write, Edit, Delete)]
    if Shell.name not in disabled:
        tools += [Shell(workspace, running), Jobs(workspace, running)]
    tools += [
        Todo(workspace),
        Recall(workspace),
        Rest(workspace),
        *([Remember(workspace, memory)] if memory else []),
        *([AskUser(workspace, ask)] if ask else []),
    ]
    tools += [kind(workspace) for kind in _OUTWARD]
    if workspace.gateways.hosted():
        from talos._tools.cloud.tool import Cloud

        tools.append(Cloud(workspace))
    return [tool for tool in tools if tool.name not in disabled]
