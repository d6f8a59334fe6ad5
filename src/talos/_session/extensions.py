"""A session's extensions. The code for each kind loads only if the user has one."""

import asyncio
import functools
import importlib
import io
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from talos._extend.extension import Extension, Host, Shortcut
from talos._extend.project import passed_over
from talos._gate.places import Places
from talos._home.settings import Values
from talos._protocol.effects import names_service
from talos._protocol.events import Ask, Notice
from talos._protocol.hooks import Hooks
from talos._protocol.messages import Json, Picture
from talos._protocol.tool import Offer
from talos._session.records import Records
from talos._tools import documents
from talos._tools.base import Workspace

if TYPE_CHECKING:
    from talos._agent.hooking import Hooking
    from talos._home.plugins import Plugin
    from talos._machine.programs import Programs


class Extensions:
    def __init__(
        self, records: Records, settings: Values, places: Places, ask: Ask | None, changed: Callable[[], None]
    ) -> None:
        self._records, self._environment, home = records, places.environment, records.home
        plugins: list[Plugin] = []
        self._warnings: list[str] = []
        if os.path.isdir(home.file("plugins")):
            from talos._home.plugins import active

            plugins, self._warnings = active(home)
        cwd = places.root if records.on else records.cwd
        self.host = Host(
            home, settings, records.id, cwd, places, records.journal, plugins, lambda: self._programs,
            self._picture, changed, ask, records.private,
        )  # fmt: skip
        self._loaded: dict[str, Extension] = {}
        has_servers = any(os.path.lexists(home.file(name)) for name in ("mcp.json", "mcp.json.txt"))
        wanted = {
            "skills.extension:Skills": True,
            "commands:Commands": os.path.isdir(home.file("commands")) or any(one.commands for one in plugins),
            "mcp.extension:Servers": has_servers or any(one.servers for one in plugins),
            "hooks.extension:Hooks": bool(settings.hooks) or any(one.hooks for one in plugins),
            "plugins.tools:PluginTools": any(one.tools for one in plugins),
        }
        for place in filter(wanted.get, wanted):
            module, _, name = place.partition(":")
            self._loaded[name] = getattr(importlib.import_module(f"talos._extend.{module}"), name)(self.host)

    def add_servers(self, entries: dict[str, Json]) -> None:
        """MCP servers for this session alone."""
        from talos._extend.mcp.extension import Servers

        if not isinstance(servers := self.named("Servers"), Servers):
            servers = Servers(self.host)
            self._loaded = {**self._loaded, "Servers": servers}  # A run may be going through the old one.
            servers.start()
        servers.add(entries)

    def named(self, name: str) -> Extension | None:
        return self._loaded.get(name)

    @property
    def hooks(self) -> Hooks | None:
        return cast(Hooks | None, self.named("Hooks"))

    def hooking(self, workspace: Workspace) -> "Hooking | None":
        """For one run."""
        if self.hooks is None:
            return None
        from talos._agent.hooking import Hooking
        from talos._tools.adopting import adopting

        cwd = self.host.cwd if self._records.on else workspace.cwd  # Hooks run on this computer.
        return Hooking(workspace.journal, self.hooks, cwd, functools.partial(adopting, workspace))

    def start(self) -> None:
        for warning in filter(None, [*self._warnings, passed_over(self.host)]):
            self.host.journal.record(Notice(warning))
        for extension in self._loaded.values():
            extension.start()

    async def before_run(self) -> None:
        for extension in self._loaded.values():
            await extension.before_run()

    def after_run(self) -> None:
        for extension in self._loaded.values():
            extension.after_run()

    def offers(self) -> list[Offer]:
        disabled = self.host.settings.tools.disabled
        offers = [offer for extension in self._loaded.values() for offer in extension.offers()]
        return [offer for offer in offers if not any(names_service(name, offer.spec.name) for name in disabled)]

    async def wait_for(self, tool: str) -> None:
        for extension in self._loaded.values():
            await extension.wait_for(tool)

    def shortcuts(self) -> dict[str, Shortcut]:
        return {name: one for extension in self._loaded.values() for name, one in extension.shortcuts().items()}

    async def close(self) -> None:
        await asyncio.gather(*(extension.close() for extension in self._loaded.values()), return_exceptions=True)
        if "_programs" in vars(self):
            self._programs.close()

    @functools.cached_property
    def _programs(self) -> "Programs":
        from talos._machine.programs import Programs

        return Programs(self._environment)

    def _picture(self, data: bytes) -> Picture:
        return documents.fit_picture(io.BytesIO(data)).stored_in(self._records.blobs)
