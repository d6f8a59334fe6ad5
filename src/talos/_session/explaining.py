"""What the gate would decide, with nothing run and nothing written."""

from typing import Any

from talos._base import jsonl
from talos._base.errors import UsageError
from talos._base.paths import project_root
from talos._base.threads import in_thread
from talos._crew.tools import WORKFLOW, approval_of
from talos._gate.gate import Decision, decide
from talos._gateways.gateways import Gateways
from talos._home.memory import Memory
from talos._machine.machine import Machine
from talos._protocol.effects import Effect, Mode, Use, names_service
from talos._protocol.events import CardAnswered, CardRaised
from talos._protocol.messages import Json
from talos._protocol.tool import Refused, ToolError
from talos._store.blobs import Blobs
from talos._store.checkpoints import Checkpoints
from talos._store.journal import MemoryJournal
from talos._store.objects import Objects
from talos._tools.base import Tool, Workspace
from talos._tools.builtin import builtin_tools
from talos._tools.guards import Guards, command_environment
from talos._tools.running import Running
from talos._tools.toolbox import Toolbox


def idle_tools(gateways: Gateways, cwd: str, phone: Machine | None = None) -> tuple[Guards, Workspace, list[Tool[Any]]]:
    """Every built-in tool, in no session."""
    home, root, environment = gateways.home, cwd if phone else project_root(cwd), command_environment(gateways)
    guards = Guards(gateways, root, environment, machine := phone or Machine(environment))
    workspace = Workspace(
        cwd, machine, MemoryJournal(), Objects(home, root), Blobs(home, "none"), guards.searchable, lambda: 1 << 20,
        guards.confining, gateways, lambda: gateways.settings.values.model or "",
    )  # fmt: skip
    return guards, workspace, builtin_tools(workspace, Running(workspace), _nobody, Memory(home, root), ())


async def explain(
    gateways: Gateways, cwd: str, mode: Mode, tool: str, arguments: Json, phone: Machine | None = None
) -> tuple[Decision, str]:
    """The decision, and the call in plain words."""
    guards, workspace, tools = idle_tools(gateways, cwd, phone)
    (journal := workspace.journal).state.mode = mode
    if any(names_service(name, tool) for name in gateways.settings.values.tools.disabled):
        return Decision("deny", f"the tool {tool} is disabled in your settings"), tool
    effects: tuple[Effect, ...]
    if tool == WORKFLOW:
        effects = (approval_of(str(arguments.get("script", ""))),)
        return decide(effects, await guards.situation(journal.state, _never, effects)), "Run a workflow"
    if tool in ("skill", "helper") or tool.startswith(("mcp__", "plugin__")):
        # Only the running server could say that its tool is read-only.
        effects = () if "__" not in tool else (Use(tool, detail=jsonl.wire(arguments).decode()),)
        return decide(effects, await guards.situation(journal.state, _never, effects)), f"Use {tool}"
    try:
        proposal = await Toolbox(tools, workspace).prepare(tool, arguments)
        effects, words = proposal.effects, proposal.words
    except Refused as refusal:
        return Decision("deny", refusal.reason), tool
    except ToolError as error:
        if not error.effects:
            raise UsageError(str(error)) from None
        effects, words = error.effects, tool
    situation = await guards.situation(
        journal.state, lambda: in_thread(Checkpoints(workspace.objects).would_cover), effects
    )
    return decide(effects, situation), words


async def _never() -> bool:
    return False


async def _nobody(card: CardRaised) -> CardAnswered:
    return CardAnswered(card.card, "deny")
