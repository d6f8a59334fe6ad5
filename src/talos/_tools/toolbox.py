"""A session's tools, and the dispatcher that keeps the rarely used ones out of every request."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from talos._base import jsonl
from talos._base.words import shorten, suggestion
from talos._protocol.messages import Json, ToolSpec
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool, schema_of

DISPATCHER = "more"
# Names that models learnt from other agents.
_ALIASES = {"file_path": "path", "cmd": "command", "workdir": "cwd", "old_str": "old_string", "new_str": "new_string"}


class _Dispatch(msgspec.Struct):
    tool: str
    arguments: Json | None = None


class Toolbox:
    def __init__(self, tools: Sequence[Tool[Any]]) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def specs(self) -> list[ToolSpec]:
        specs = [tool.spec() for tool in self._tools.values() if not tool.summary]
        if rare := [f"{tool.name} ({tool.summary})" for tool in self._tools.values() if tool.summary]:
            description = f"Call a further tool, or omit `arguments` to see what it takes. Tools: {'; '.join(rare)}."
            specs.append(ToolSpec(DISPATCHER, description, schema_of(_Dispatch)))
        return specs

    def names(self) -> list[str]:
        return list(self._tools)

    def only_reads(self, name: str) -> bool:
        return name in self._tools and self._tools[name].only_reads

    async def prepare(self, name: str, arguments: Json) -> Proposal:
        if name == DISPATCHER:
            dispatch = _convert(name, arguments, _Dispatch)
            if dispatch.arguments is None:
                return self._describe(self._find(dispatch.tool))
            name, arguments = dispatch.tool, dispatch.arguments
        tool = self._find(name)
        return await tool.prepare(_convert(name, arguments, tool.arguments))

    def _find(self, name: str) -> Tool[Any]:
        if name not in self._tools:
            known = list(self._tools)
            raise ToolError(f"There is no tool {shorten(name)}.{suggestion(name, known)} Tools: {', '.join(known)}.")
        return self._tools[name]

    def _describe(self, tool: Tool[Any]) -> Proposal:
        async def run() -> Result:
            spec = tool.spec()
            return Result(f"{spec.description}\nArguments: {jsonl.wire(spec.parameters).decode()}")

        return Proposal(DISPATCHER, f"Look up the tool {tool.name}", (), run)


def _convert(name: str, arguments: Json, shape: Any) -> Any:
    """Forgives the slips whose meaning is plain: nulls, numbers as text, and JSON inside a string."""
    fields = shape.__struct_fields__
    given = {key if key in fields else _ALIASES.get(key, key): value for key, value in arguments.items()}
    given = {key: value for key, value in given.items() if value is not None}
    # An unknown argument may have been meant to narrow the call, so it is not passed over. A remark does no harm.
    unknown = [key for key in given if key not in fields and key not in ("description", "reason", "explanation")]
    problem = f"it has no argument {shorten(unknown[0])}" if unknown else ""
    while not problem:
        try:
            return msgspec.convert(given, shape, strict=False)
        except msgspec.ValidationError as error:
            problem = str(error).replace("$.", "").replace(" | null", "").replace("Object missing", "missing")
            if packed := re.fullmatch(r"Expected `(?:array|object)`, got `str` - at `(\w+)`", problem):
                with contextlib.suppress(ValueError):
                    given[packed[1]], problem = msgspec.json.decode(given[packed[1]]), ""
    raise ToolError(f"Wrong arguments for {name}: {problem}. It takes: {', '.join(fields)}.")
