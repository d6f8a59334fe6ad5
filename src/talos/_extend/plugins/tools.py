"""Plugins' tools. Each call is a process of its own."""

import functools
import hashlib
import os
import sys
from collections.abc import Sequence

from talos._base import android, jsonl
from talos._base.errors import TalosError, describe
from talos._base.paths import which
from talos._base.threads import in_thread
from talos._base.words import plain, shorten, size
from talos._extend.extension import Extension
from talos._home.plugins import Plugin, altered, is_intact, read_record
from talos._protocol.effects import Use
from talos._protocol.messages import Json, ToolSpec
from talos._protocol.tool import Offer, Proposal, Result, ToolError

MAX_RESULT_BYTES = 1_000_000
_PRINTED_CHARACTERS = 2000
_HERE = os.path.dirname(__file__)
# Node's result comes on descriptor 3, so nothing that the tool or its children print can mix with it.
_OWN_CHANNEL = ("/bin/sh", "-c", 'exec "$@" 3>&1 1>&2', "sh")


def tool_name(plugin: str, tool: str) -> str:
    """Providers take up to 64 letters, digits, _ and -. A name that has to change gets a hash, to stay unique."""
    name = f"plugin__{plugin}__{tool}"
    if len(name) <= 64 and "." not in name:
        return name
    return f"{name.replace('.', '-')[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class PluginTools(Extension):
    def offers(self) -> Sequence[Offer]:
        return self._offers

    @functools.cached_property
    def _offers(self) -> list[Offer]:
        return [
            Offer(
                ToolSpec(tool_name(plugin.name, tool["name"]), tool["description"], tool["parameters"]),
                functools.partial(self._prepare, plugin, tool),
                f"the plugin {plugin.name}",
                tool["read_only"],
            )
            for plugin in self.host.plugins
            for tool in plugin.tools
        ]

    async def _prepare(self, plugin: Plugin, tool: Json, arguments: Json) -> Proposal:
        name, required = tool_name(plugin.name, tool["name"]), tool["parameters"].get("required", ())
        arguments = {key: value for key, value in arguments.items() if value is not None or key in required}
        detail = jsonl.wire(arguments).decode()
        if self.host.journal.mask(detail) != detail:
            raise ToolError(f"The arguments for {name} hold a key, so it was not called. Leave the key out.")
        if android.lacks("jsonschema"):  # No tool gets arguments that were not checked.
            raise ToolError(f"Calling a plugin's tool {android.unavailable('jsonschema')} Do without {name}.")
        if problem := await in_thread(lambda: _problem(tool["parameters"], arguments)):
            takes = ", ".join(tool["parameters"]["properties"]) or "nothing"
            raise ToolError(f"Wrong arguments for {name}: {problem}. It takes: {takes}.")
        program = self._program(name, tool["file"])

        async def run() -> Result:
            if why := await in_thread(lambda: self._withdrawn(plugin)):
                return Result(why, failed=True)
            request = jsonl.wire({"file": tool["file"], "function": tool["function"], "arguments": arguments})
            text, failed = await self._call(plugin, program, request, tool["timeout"])
            return Result(text, failed, foreign=f"the plugin {plugin.name}")

        words = f"Use {tool['name']} of the plugin {plugin.name} with {detail}"
        return Proposal(name, words, (Use(name, not tool["read_only"], detail),), run)

    def _program(self, name: str, file: str) -> tuple[str, ...]:
        if file.endswith(".py"):
            return (sys.executable, "-I", "-B", "-X", "utf8", os.path.join(_HERE, "runner.py"))
        if sys.platform == "win32":
            raise ToolError(f"{name} is written in JavaScript, and on Windows only Python tools run. Tell the user.")
        # A relative entry would find a `node` in the project.
        folders = filter(os.path.isabs, self.host.places.environment.get("PATH", "").split(os.pathsep))
        if node := which("node", os.pathsep.join(folders) or os.defpath):
            return (*_OWN_CHANNEL, node, os.path.join(_HERE, "runner.mjs"))
        raise ToolError(
            f"{name} is written in JavaScript, and there is no `node` on PATH. The user must install Node.js."
        )

    def _withdrawn(self, plugin: Plugin) -> str | None:
        """A session may outlast the user's yes."""
        home = self.host.home
        try:
            record = read_record(home, plugin.name)
        except TalosError as error:
            return str(error)
        if record is None or not record.on:
            return f"The user has removed the plugin {plugin.name}, or switched it off."
        if record.folder(home) != plugin.folder:
            return f"The plugin {plugin.name} has been updated. Its tools work again once the session is restarted."
        return None if is_intact(home, record) else altered(plugin.name)

    async def _call(self, plugin: Plugin, program: Sequence[str], request: bytes, seconds: float) -> tuple[str, bool]:
        try:
            done = await self.host.programs().run(program, self.host.cwd, request, seconds, plugin.variables)
        except OSError as error:
            return f"The tool could not start: {describe(error)}.", True
        verdict, mask = done.out[:1], self.host.journal.mask
        data = mask.data(done.out[1 : MAX_RESULT_BYTES * 2])  # Before a cut can split a key.
        text = data[:MAX_RESULT_BYTES].decode(errors="replace")
        if len(data) > MAX_RESULT_BYTES:
            text = f"[Only the first {size(MAX_RESULT_BYTES)} of the result was kept.]\n{text}"
        printed = plain(mask(done.err[-MAX_RESULT_BYTES:].decode(errors="replace"))).strip()[-_PRINTED_CHARACTERS:]
        if done.status == 0 and verdict == b"+":
            return text or printed or "The tool returned nothing.", False
        if done.status is None:
            text = f"The tool was stopped after {seconds:g} s."
        elif verdict != b"-":
            text = f"The tool ended with status {done.status} and no result."
        return text + f"\nIt printed:\n{printed}" * bool(printed), True


def _problem(schema: Json, arguments: Json) -> str | None:
    import jsonschema
    import referencing.exceptions

    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())  # It fetches nothing.
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(arguments))
    except (referencing.exceptions.Unresolvable, RecursionError):
        return "the tool's own schema is broken"
    return error and "".join(f"{part}: " for part in error.absolute_path) + shorten(error.message, 300)
