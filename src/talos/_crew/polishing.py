"""What follows an edit in one workspace: formatters change the file, then language servers check it."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from talos._base import text as texts
from talos._base.errors import describe
from talos._base.paths import inside
from talos._base.threads import in_thread
from talos._extend.language.choosing import Chooser, Program
from talos._home.settings import Values
from talos._protocol.events import FileSeen, Notice
from talos._store.objects import blob_id
from talos._tools.base import Workspace
from talos._tools.changing import apply
from talos._tools.diffing import diff

if TYPE_CHECKING:
    from talos._extend.language.server import Server
    from talos._extend.language.starting import Starter

MAX_FILE_BYTES = 2_000_000
_MAX_DIFF_CHARACTERS = 3000
_MAX_HANGS = 2


class Polishing:
    def __init__(self, workspace: Workspace, settings: Values, checks: bool) -> None:
        self.checks = checks
        self._workspace, self._journal, self._places = workspace, workspace.journal, workspace.confining.places
        self._chooser = Chooser(settings, self._places, self._tell)
        self._servers: dict[str, Server] = {}
        self._told: set[str] = set()
        self._hangs: dict[str, int] = {}

    async def after(self, path: str, old: bytes | None, new: bytes) -> str:
        if not inside(path, self._places.root) or max(len(new), len(old or b"")) > MAX_FILE_BYTES:
            return ""
        remarks: list[str] = []
        formatters = self._chooser.formatters(path)
        # What runs later was approved as it was shown, and a formatter obeys the project.
        if formatters and not self._places.runs_later(path):
            new, remarks = await self._format(formatters, path, new)
        if self.checks and (servers := self._startable(self._chooser.servers(path))):
            before, after = None if old is None else _text(old), _text(new)
            remarks += await asyncio.gather(*(self._check(one, path, before, after) for one in servers))
        return "\n".join(filter(None, remarks))

    async def close(self) -> None:
        for server in self._servers.values():
            await server.close()
        if "_starter" in vars(self):
            self._starter.processes.close()

    @cached_property
    def _starter(self) -> "Starter":
        from talos._extend.language.starting import Starter

        confining, journal = self._workspace.confining, self._journal
        return Starter(
            self._places,
            lambda: journal.state.mode == "bypass",
            lambda: confining.sandbox() if confining.kind else None,
        )

    def _tell(self, subject: str, words: str) -> None:
        if subject not in self._told:
            self._told.add(subject)
            self._journal.record_fact(Notice(f"{subject} {words}"))

    def _startable(self, servers: list[Program]) -> list[Program]:
        if not servers or self._chooser.is_configured(servers[0]):
            return servers
        if allowed := next(filter(self._starter.may_start, servers), None):
            return [allowed]
        self._tell(
            str(servers[0]),
            "was not started: it can run the project's code, and no sandbox works here. "
            f"To use it anyway, add [language_servers.{servers[0].name}] to config.toml.",
        )
        return []

    async def _check(self, program: Program, path: str, old: str | None, new: str) -> str:
        from talos._extend.language.problems import listing
        from talos._extend.language.server import Server

        if program.name not in self._servers:
            self._servers[program.name] = Server(program, self._starter, self._tell)
        found = await self._servers[program.name].check(path, old, new)
        return listing(program.name, {self._workspace.shown(one): problems for one, problems in found.items()})

    async def _format(self, formatters: list[Program], path: str, written: bytes) -> tuple[bytes, list[str]]:
        from talos._extend.language.formatting import Hung, content, formatted
        from talos._extend.language.starting import Fault

        files, data, names, remarks = self._workspace.machine.files, written, [], []
        for program in formatters:
            if self._hangs.get(program.name, 0) >= _MAX_HANGS:
                continue
            try:
                result = await formatted(program, self._starter, files, path, data)
                self._hangs.pop(program.name, None)
                if content(files, path) != data:
                    remarks.append(f"The file changed while {program.name} ran. Read it again.")
                    break
                if result != data:
                    apply(self._workspace, {path: result})
                    self._journal.record_fact(FileSeen(path, blob_id(result)))
                    data = result
                    names.append(program.name)
            except (Fault, OSError) as fault:
                cause = f"failed ({describe(fault)})" if isinstance(fault, OSError) else str(fault)
                remarks.append(f"{program} {cause}. The edit stands without it.")
                self._tell(str(program), f"{cause}, so it did not format {self._workspace.shown(path)}.")
                if isinstance(fault, Hung):
                    self._hangs[program.name] = self._hangs.get(program.name, 0) + 1
            finally:
                self._workspace.guard_sandbox()
        if data != written:
            remarks.insert(0, await in_thread(lambda: _reformatted(names, written, data)))
        return data, remarks


def _text(data: bytes) -> str:
    decoded = texts.decode(data)
    return texts.readable(texts.with_line_feeds(decoded[0])) if decoded else ""


def _reformatted(formatters: list[str], written: bytes, data: bytes) -> str:
    who = " and ".join(formatters)
    hunks = "\n".join(diff("", _text(written), _text(data), context=0).split("\n")[2:])
    if len(hunks) > _MAX_DIFF_CHARACTERS:
        return f"Then {who} reformatted much of it. Read the part that you want to change next."
    return f"Then {who} reformatted it:\n{hunks}" if hunks else f"Then {who} changed only its last line end."
