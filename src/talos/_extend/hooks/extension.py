"""Runs the hooks of an event side by side, and puts their answers together."""

import asyncio
from collections.abc import Sequence

from talos._base import jsonl
from talos._base.errors import TalosError, describe
from talos._base.words import plain, shorten
from talos._extend.extension import Extension, Host
from talos._extend.hooks import claude
from talos._extend.hooks.answers import together, understood
from talos._home.settings import HOOK_EVENTS, Hook
from talos._machine import shells
from talos._protocol.events import Noted, Notice
from talos._protocol.hooks import Said
from talos._protocol.messages import Json
from talos._protocol.tool import Result


class Hooks(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        plugins = [(hook, plugin.variables) for plugin in host.plugins for hook in plugin.hooks]
        self._hooks = [*((hook, {}) for hook in dict.fromkeys(host.settings.hooks)), *plugins]
        self._opening: asyncio.Task[Said] | None = None

    def start(self) -> None:
        source = "resume" if self.host.journal.state.configured else "startup"
        self._opening = asyncio.create_task(self._run("session_start", {"source": source}, [source]))

    async def before_run(self) -> None:
        if self._opening:
            said, self._opening = await asyncio.shield(self._opening), None
            if said.context:
                self.host.journal.record(Noted(f"From the user's hook:\n{said.context}", "session hook"))
            if said.block or said.halt:
                self.host.journal.record(Notice(f"A session_start hook says: {said.block or said.halt}"))

    async def close(self) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])

    async def prompt(self, text: str) -> Said:
        said = await self._run("prompt", {"prompt": text})
        if said.block or said.halt:
            raise TalosError(f"Your hook blocked this prompt: {said.block or said.halt}")
        return said

    async def before_tool(self, call: str, tool: str, arguments: Json, cwd: str) -> Said:
        fields, names = _about(call, tool, arguments, cwd)
        said = await self._run("before_tool", fields, names)
        if said.arguments is None:
            return said
        return said._replace(arguments=claude.from_claudes_arguments(tool, said.arguments, fields["tool_input"]))

    async def after_tool(self, call: str, tool: str, arguments: Json, cwd: str, result: Result) -> Said:
        fields, names = _about(call, tool, arguments, cwd)
        response = {"success": not result.failed, "output": result.text}
        if tool == "shell":
            response |= {"stdout": result.text, "stderr": "", "interrupted": False}
        if path := fields["tool_input"].get("file_path"):
            response["filePath"] = path
        return await self._run("after_tool", fields | {"tool_response": response}, names)

    async def stop(self, answer: str, again: bool) -> Said:
        return await self._run("stop", {"stop_hook_active": again, "last_assistant_message": answer})

    async def _run(self, event: str, fields: Json, names: Sequence[str] = ()) -> Said:
        """`names` are what `match` is held against: Talos's own name first, then Claude Code's."""
        host, work = self.host, []
        common = {
            "session_id": host.session, "transcript_path": host.journal.path, "cwd": host.cwd,
            "permission_mode": claude.MODES[host.journal.state.mode], "hook_event_name": HOOK_EVENTS[event],
        }  # fmt: skip
        for hook, variables in self._hooks:
            matched = [name for name in names if claude.matches(hook, name)]
            if hook.event in (event, HOOK_EVENTS[event]) and (matched or not names):
                in_claudes_words = "tool_name" in fields and (hook.event != event or names[0] not in matched)
                given = common | fields | ({"tool_name": names[1]} if in_claudes_words else {})
                work.append(self._one(hook, variables, event, given))
        said = together(await asyncio.gather(*work))
        if said.notice:
            host.journal.record(Notice(said.notice))
        return said

    async def _one(self, hook: Hook, variables: dict[str, str], event: str, given: Json) -> Said:
        host = self.host
        variables = variables | dict.fromkeys(("CLAUDE_PROJECT_DIR", "TALOS_PROJECT_DIR"), host.places.root)
        data = host.journal.mask.data(jsonl.line(given))
        try:
            words, needed = shells.running(shells.sh(host.programs().environment), hook.command)
            finished = await host.programs().run(words, given["cwd"], data, hook.timeout, variables | needed)
        except OSError as error:
            return self._unanswered(hook, event, f"could not start ({describe(error)})")
        if finished.status is None:
            return self._unanswered(hook, event, f"gave no answer in {hook.timeout:g} s")
        if finished.status in (0, 2):
            return understood(finished, event)
        if not 0 <= finished.status <= 128 and finished.status != 255:  # A shell adds 128 to a signal's number.
            return self._unanswered(hook, event, f"was killed or crashed (status {finished.status})")
        last = shorten(plain(finished.err[-2000:].decode(errors="replace")).strip().rpartition("\n")[2], 200)
        self._warn(hook, event, f"failed with exit {finished.status}" + f" ({last})" * bool(last))
        return Said()

    def _unanswered(self, hook: Hook, event: str, problem: str) -> Said:
        """It might have blocked the call, so the user decides."""
        self._warn(hook, event, problem)
        return Said(leave="ask", why=f"it {problem}")

    def _warn(self, hook: Hook, event: str, problem: str) -> None:
        journal = self.host.journal
        journal.record(Notice(f"The {event} hook `{shorten(hook.command, 60)}` {problem}.", journal.state.running))


def _about(call: str, tool: str, arguments: Json, cwd: str) -> tuple[Json, list[str]]:
    given = claude.with_claudes_arguments(tool, arguments, cwd)
    fields = {"cwd": cwd, "tool_name": tool, "tool_input": given, "tool_use_id": call}
    return fields, [tool, *claude.tool_names(tool, arguments)]
