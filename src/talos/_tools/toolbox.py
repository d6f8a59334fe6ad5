"""A session's tools, and the dispatcher that keeps the rarely used ones out of every request."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from talos._base import jsonl
from talos._base.words import shorten, some, suggestion
from talos._protocol.effects import Use
from talos._protocol.messages import Json, ToolSpec
from talos._protocol.tool import Offer, Proposal, Result, ToolError
from talos._tools import catalogue
from talos._tools.base import Tool, Workspace, schema_of
from talos._tools.rest import first_page

DISPATCHER = "more"
# Names that models learnt from other agents.
ALIASES = {"file_path": "path", "cmd": "command", "workdir": "cwd", "old_str": "old_string", "new_str": "new_string"}


class _Dispatch(msgspec.Struct):
    tool: str
    arguments: Json | None = None


class Outside(Protocol):
    """Where the tools come from that are not built in."""

    def offers(self) -> Sequence[Offer]: ...

    async def wait_for(self, tool: str) -> None: ...


class Toolbox:
    def __init__(self, tools: Sequence[Tool[Any]], workspace: Workspace, outside: Outside | None = None) -> None:
        self._tools = {tool.name: tool for tool in tools if not _is_elsewhere(tool) and tool.works_here()}
        self._unusable = {tool.name: tool for tool in tools if tool.name not in self._tools}
        workspace.enabled = set(self._tools)
        self._workspace, self._outside = workspace, outside

    def specs(self, budget: int) -> list[ToolSpec]:
        """If the outside tools together take more tokens than the budget, all of them stay behind the dispatcher."""
        offers = self._offers().values()
        fit = sum(offer.tokens for offer in offers if offer.listed is None) <= budget
        specs = [tool.spec() for tool in self._tools.values() if not tool.summary]
        specs += [offer.spec for offer in offers if (fit if offer.listed is None else offer.listed)]
        rare = "; ".join(f"{tool.name} ({tool.summary})" for tool in self._tools.values() if tool.summary)
        description = f"Call a further tool, or omit `arguments` to see what it takes.{f' Tools: {rare}.' * bool(rare)}"
        if rare or self._outside:
            specs.append(ToolSpec(DISPATCHER, description, schema_of(_Dispatch)))
        return specs

    def names(self) -> list[str]:
        """Of the built-in ones."""
        return list(self._tools)

    def unlisted(self, listed: Sequence[ToolSpec]) -> str:
        """Tells the model of the outside tools that its requests do not carry as they are now."""
        return catalogue.overview([offer for offer in self._offers().values() if offer.spec not in listed])

    def side_by_side(self, name: str) -> bool:
        tool = self._tools.get(name) or self._offers().get(name)
        return tool is not None and tool.only_reads

    def meant(self, name: str, arguments: Json) -> tuple[str, Json]:
        if name == DISPATCHER and (dispatch := _convert(name, arguments, _Dispatch)).arguments is not None:
            name, arguments = dispatch.tool, dispatch.arguments
        return name, _renamed(arguments, self._tools[name].arguments) if name in self._tools else arguments

    async def prepare(self, name: str, arguments: Json) -> Proposal:
        name, arguments = self.meant(name, arguments)
        if name == DISPATCHER:
            return await self._describe(arguments["tool"])
        if tool := self._tools.get(name):
            return await tool.prepare(_convert(name, arguments, tool.arguments))
        if offer := await self._offer(name):
            proposal = await offer.prepare(arguments)
            effects = (replace(one, files=one.changes) if isinstance(one, Use) else one for one in proposal.effects)
            return self._paged(proposal._replace(effects=tuple(effects)))
        raise self._unknown(name)

    def get(self, name: str) -> Tool[Any] | None:
        return self._tools.get(name)

    async def close(self) -> None:
        for tool in self._tools.values():
            await tool.close()

    def _offers(self) -> dict[str, Offer]:
        offers = self._outside.offers() if self._outside else ()
        return {one.spec.name: one for one in offers if one.spec.name not in (DISPATCHER, *self._tools)}

    async def _offer(self, name: str) -> Offer | None:
        if self._outside and name not in self._offers():
            await self._outside.wait_for(name)
        return self._offers().get(name)

    def _unknown(self, name: str) -> ToolError:
        if tool := self._unusable.get(name):
            why = "This session works on the phone." if _is_elsewhere(tool) else tool.why_not()
            return ToolError(f"There is no tool {name} here. {why}")
        known = [*self._tools, *self._offers()]
        return ToolError(f"There is no tool {shorten(name)}.{suggestion(name, known)} Tools: {some(known, 40)}.")

    async def _describe(self, name: str) -> Proposal:
        offer = None if name in self._tools else await self._offer(name)
        if spec := offer.spec if offer else self._tools[name].spec() if name in self._tools else None:
            text = f"{spec.description}\nArguments: {jsonl.wire(spec.parameters).decode()}"
        elif not (text := catalogue.search(list(self._offers().values()), name)):
            raise self._unknown(name)

        async def run() -> Result:
            return Result(text)

        return self._paged(Proposal(DISPATCHER, f"Look up the tool {shorten(name)}", (), run))

    def _paged(self, proposal: Proposal) -> Proposal:
        async def run() -> Result:
            result = await proposal.run()
            return result._replace(text=first_page(self._workspace, result.text))

        return proposal._replace(run=run)


def _is_elsewhere(tool: Tool[Any]) -> bool:
    return tool.needs_this_computer and not tool.files.local


def _renamed(arguments: Json, shape: Any) -> Json:
    given = {
        key if key in shape.__struct_fields__ else ALIASES.get(key, key): value for key, value in arguments.items()
    }
    return {key: value for key, value in given.items() if value is not None}


def _convert(name: str, arguments: Json, shape: Any) -> Any:
    """Forgives the slips whose meaning is plain: nulls, numbers as text, and JSON inside a string."""
    fields, given = shape.__struct_fields__, _renamed(arguments, shape)
    # An unknown argument may have been meant to narrow the call, so it is not passed over. A remark does no harm.
    unknown = [key for key in given if key not in fields and key not in ("description", "reason", "explanation")]
    problem = f"it has no argument {shorten(unknown[0])}" if unknown else ""
    while not problem:
        try:
            return msgspec.convert(given, shape, strict=False)
        except msgspec.ValidationError as error:
            problem = str(error).replace("$.", "").replace(" | null", "").replace("Object missing", "missing")
            if packed := re.fullmatch(r"Expected `(?:array|object)`, got `str` - at `(\w+)`", problem):
                with contextlib.suppress(ValueError, RecursionError):
                    given[packed[1]], problem = msgspec.json.decode(given[packed[1]]), ""
    raise ToolError(f"Wrong arguments for {name}: {problem}. It takes: {', '.join(fields)}.")
