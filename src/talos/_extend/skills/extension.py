"""A session's skills. While there are none, nothing more is loaded until the model writes or runs something."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from talos._extend.extension import Extension, Host, Shortcut
from talos._extend.skills import lent_to_commands, markers, own_bases, project_bases
from talos._protocol import events as e
from talos._protocol.effects import Read, Write
from talos._protocol.state import unwrapped
from talos._protocol.tool import Offer, ToolError

if TYPE_CHECKING:
    from talos._extend.skills.shelf import Shelf
    from talos._extend.skills.watch import Watch


class Skills(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._bases = [*own_bases(host.home, host.places.user), *project_bases(host.places.root)]
        self._watch: Watch | None = None
        self._jobs: set[int] = set()  # The model's. They can write after its run has ended.
        self._shelf: Shelf | None = None

    def start(self) -> None:
        self.host.journal.follow(self._see)
        self.host.places.lent = lent_to_commands(self.host.plugins)
        self.refresh()

    async def before_run(self) -> None:
        self.refresh(last=not self.host.journal.state.running and not self._jobs)

    def after_run(self) -> None:
        if self._watch:
            self.refresh(last=not self._jobs)

    async def close(self) -> None:
        if self._watch:
            self.refresh(last=True)
        if self._watch:
            self._watch.abandon()

    def offers(self) -> Sequence[Offer]:
        return self._shelf.offers if self._shelf else ()

    async def wait_for(self, tool: str) -> None:
        if tool == "skill" and not self.offers():
            raise ToolError("No skill is switched on. Only the user can switch one on.")

    def shortcuts(self) -> Mapping[str, Shortcut]:
        return self._shelf.shortcuts if self._shelf else {}

    def refresh(self, last: bool = False) -> None:
        """Looks at the disk again. `last` says that the model can write no more."""
        if not self._shelf and self._may_have_skills():
            from talos._extend.skills.shelf import Shelf

            self._shelf = Shelf(self.host, self.refresh)
        settled = self._shelf.refresh(self._watch) if self._shelf else True
        if self._watch and last and settled:
            self._watch.end()
            self._watch = None

    def _may_have_skills(self) -> bool:
        watch = self._watch
        return (
            any(map(os.path.lexists, watch.before if watch else self._bases))
            or any(plugin.skills for plugin in self.host.plugins)
            or (not watch and bool(markers(self.host.home)))
        )

    def _see(self, event: e.Event | e.Delta) -> None:
        """The journal announces each call before it runs, which is the moment to note how the skills stand."""
        event = unwrapped(event)
        running = self.host.journal.state.running
        if isinstance(event, e.CallStarted) and not all(isinstance(effect, Read) for effect in event.effects):
            self._watch_over([effect.path for effect in event.effects if isinstance(effect, Write)])
        elif isinstance(event, e.CommandStarted) and running:
            self._jobs.add(event.job)
            self._watch_over([])
        elif isinstance(event, e.JobEnded) or (isinstance(event, e.CommandEnded) and not event.lingers):
            self._jobs.discard(event.job)

    def _watch_over(self, written: list[str]) -> None:
        if not self._watch:
            from talos._extend.skills.watch import Watch

            self._watch = Watch(self.host.home, self.host.private)
        self._watch.cover(self._bases, written)
