"""Where a session stands, as an editor's pickers, plan and meters show it."""

import asyncio
import contextlib
from typing import Any

from acp import schema as s

from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._gateways.facts import unfit
from talos._gateways.gateways import Gateways
from talos._gateways.survey import default_model, offers
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.commands import Switch
from talos._protocol.effects import Mode, as_mode
from talos._protocol.link import Glance
from talos._protocol.messages import Json
from talos._protocol.model import EFFORTS, as_effort

EDITORS_OWN = ("new", "resume")  # These commands move a screen to another session, which only the editor can do.
_MODES: dict[Mode, tuple[str, str]] = {
    "ask": ("Ask", "Asks before each change and command"),
    "accept-edits": ("Accept edits", "Changes the project and runs sandboxed commands without asking"),
    "auto": ("Auto", "Changes the project; a model judges the commands"),
    "plan": ("Plan", "Reads and plans, and changes nothing"),
    "bypass": ("Bypass", "Asks nothing and uses no sandbox. For disposable machines"),
}


class Models:
    """What the user's gateways offer. They are asked in the background, since one may be slow."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.names: list[str] = []
        self.looking: asyncio.Task[None] | None = None

    def look(self) -> None:
        if self.looking is None or self.looking.done():
            self.looking = asyncio.create_task(self._look())

    async def require_one(self) -> None:
        if not (settings := Settings.load(self._home)).values.model:
            await default_model(Gateways(self._home, settings))

    async def _look(self) -> None:
        with contextlib.suppress(TalosError):  # Opening the session names what is wrong.
            found = await offers(Gateways(self._home, Settings.load(self._home)))
            self.names = [
                f"{one.gateway}/{name}" for one in found for name in sorted(one.models) if not unfit(one.models[name])
            ]


def switch(option: str, value: str) -> Switch:
    match option:
        case "mode":
            return Switch(mode=as_mode(value))
        case "effort":
            return Switch(effort=as_effort(value))
        case "model":
            return Switch(model=value)
    raise UsageError(f"There is no option {shorten(option)}. Choose one of: mode, model, effort.")


def config(glance: Glance, models: list[str]) -> list[s.SessionConfigOptionSelect]:
    def select(name: str, category: str, now: str, choices: dict[Any, tuple[str, str | None]]) -> Any:
        listed = [s.SessionConfigSelectOption(value=one, name=a, description=b) for one, (a, b) in choices.items()]
        return s.SessionConfigOptionSelect(
            id=name, name=name.title(), category=category, current_value=now, options=listed
        )

    return [
        select("mode", "mode", glance.mode, {**_MODES}),
        select("model", "model", glance.model, {name: (name, None) for name in (*models, glance.model)}),
        select("effort", "thought_level", glance.effort, {name: (name.title(), None) for name in EFFORTS}),
    ]


def opening(glance: Glance, models: list[str]) -> Json:
    """Editors from before config options read `modes` and `models`."""
    modes = [{"id": mode, "name": name, "description": what} for mode, (name, what) in _MODES.items()]
    offered = [{"modelId": name, "name": name} for name in dict.fromkeys([*models, glance.model])]
    return {
        "configOptions": [one.model_dump(by_alias=True, exclude_none=True) for one in config(glance, models)],
        "modes": {"currentModeId": glance.mode, "availableModes": modes},
        "models": {"currentModelId": glance.model, "availableModels": offered},
    }


def changes(old: Glance | None, new: Glance, models: list[str]) -> list[Any]:
    """With no `old`, all that the opening of a session does not tell."""
    updates: list[Any] = []
    if new.commands:
        hint = s.AvailableCommandInput(s.UnstructuredCommandInput(hint="arguments, if any"))
        offered = {name: summary for name, summary in new.commands.items() if name not in EDITORS_OWN}
        commands = [s.AvailableCommand(name=name, description=summary, input=hint) for name, summary in offered.items()]
        updates.append(s.AvailableCommandsUpdate(available_commands=commands))
    if old and old.mode != new.mode:
        updates.append(s.CurrentModeUpdate(current_mode_id=new.mode))
    if old and (old.mode, old.model, old.effort) != (new.mode, new.model, new.effort):
        updates.append(s.ConfigOptionUpdate(config_options=[*config(new, models)]))
    if _plan(new) != (_plan(old) if old else []):
        updates.append(s.AgentPlanUpdate(entries=_plan(new)))
    if new.title != (old.title if old else ""):
        updates.append(s.SessionInfoUpdate(title=new.title))
    if new.window and (new.tokens, new.window) != ((old.tokens, old.window) if old else (0, new.window)):
        updates.append(s.UsageUpdate(used=new.tokens, size=new.window))
    return updates


def _plan(glance: Glance) -> list[s.PlanEntry]:
    now = next((item for item in glance.todo if not item.done and glance.busy), None)
    return [
        s.PlanEntry(
            content=item.text,
            priority="medium",
            status="completed" if item.done else "in_progress" if item is now else "pending",
        )
        for item in glance.todo
    ]
