"""Plans each action for the windows that it would reach, and then keeps it to those."""

import asyncio
import functools
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from talos._base.errors import TalosError
from talos._base.paths import inside, main_checkout
from talos._base.threads import in_thread
from talos._base.words import count
from talos._gate.places import Places
from talos._machine.desktop.opening import open_desktop
from talos._machine.desktop.seam import Desktop, Point, Window
from talos._protocol.effects import Effect, Use
from talos._protocol.tool import Refused, Result, ToolError
from talos._tools.base import Workspace
from talos._tools.computer import keys, looking
from talos._tools.computer.apps import App, Apps
from talos._tools.computer.guard import Guard
from talos._tools.computer.tool import Arguments

T = TypeVar("T")
Step = Callable[[Desktop], None]
SCREEN = "the screen"
_LOOK = Use(SCREEN, changes=False, users_call="that shows the model every app on it", standing=True)
_ANY_APP = "it can do there whatever you can"
_A_TERMINAL = "that is or holds a terminal: what is typed there can run anything, outside the gate and the sandbox"
_SETTLE_SECONDS = 0.1  # For the focus, or a title, to follow a key or a click.
_DRAW_SECONDS = 0.6  # For an app to show what an action did.
_FOCUS_SECONDS = 2


class Plan(NamedTuple):
    words: str
    effects: tuple[Effect, ...]
    run: Callable[[], Awaitable[Result]]


class Target(NamedTuple):
    window: Window
    app: App
    point: Point | None  # None for the keyboard.

    def receiver(self, desktop: Desktop) -> Window | None:
        return desktop.at(self.point) if self.point else desktop.focused()

    def matches(self, window: Window | None) -> bool:
        return window is not None and (window.id, window.pid) == (self.window.id, self.window.pid)


class Actions:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._guard = workspace, Guard(workspace)
        self._seen: looking.Scale | None = None
        self._drawn_at = 0.0

    async def plan(self, given: Arguments) -> Plan:
        if given.action == "screenshot":
            return Plan("Take a screenshot", (_LOOK,), self._screenshot)
        if given.action == "windows":
            return Plan("List the windows", (_LOOK,), self._windows)
        by_keyboard = given.action in ("focus", "type", "keys")
        plan = await self._with_desktop(functools.partial(self._keyboard if by_keyboard else self._pointer, given))

        async def in_turn() -> Result:
            async with self._guard.turn:
                return await plan.run()

        return plan._replace(run=in_turn)

    async def _screenshot(self) -> Result:
        await asyncio.sleep(self._drawn_at - time.monotonic())
        self._seen, fitted = await self._with_desktop(lambda desktop: looking.screenshot(desktop, self._guard))
        picture = fitted.stored_in(self._workspace.blobs)
        return Result(f"The screenshot ({fitted.remark}) follows.", pictures=(picture,), foreign=SCREEN)

    async def _windows(self) -> Result:
        await asyncio.sleep(self._drawn_at - time.monotonic())
        text = await self._with_desktop(lambda desktop: looking.window_list(desktop, self._guard))
        return Result(text, foreign=SCREEN)

    def _pointer(self, given: Arguments, desktop: Desktop) -> Plan:
        scale, apps, targets = looking.Scale(desktop.size()), Apps(desktop), []
        if self._seen not in (None, scale):
            raise ToolError("The screen's size has changed. Take a new screenshot.")
        for x, y in [(given.x, given.y), *[(given.to_x, given.to_y)] * (given.action == "drag")]:
            if x is None or y is None:
                raise ToolError(f"{given.action} needs x and y" + ", and to_x and to_y" * (given.action == "drag"))
            point = scale.to_screen(x, y)
            targets.append(Target(*self._guard.app_of(desktop.at(point), apps), point))
        if given.window not in (None, targets[0].window.id):
            raise ToolError(f"Another window than {given.window} is at that point. Focus it first.")
        start, end = targets[0].point, targets[-1].point
        assert start is not None
        assert end is not None
        times, notches = given.count or 1, given.count or 3
        if given.action == "click" and times > 3:
            raise ToolError("A click's count is 1, 2 or 3.")
        kind = ("", "double-", "triple-")[min(times, 3) - 1] + f"{given.button}-" * (given.button != "left")
        place = f"({given.x}, {given.y}) in {targets[0].app.name}"
        goal = f"({given.to_x}, {given.to_y}) in {targets[-1].app.name}"
        choices: dict[str, tuple[str, Step]] = {
            "click": (f"{kind}click at".capitalize() + f" {place}", lambda it: it.click(start, given.button, times)),
            "move": (f"Move the pointer to {place}", lambda it: it.move(start)),
            "drag": (f"Drag from {place} to {goal}", lambda it: it.drag(start, end, given.button)),
            "scroll": (f"Scroll {given.direction} at {place}", lambda it: it.scroll(start, given.direction, notches)),
        }
        words, step = choices[given.action]

        async def run() -> Result:
            await self._step(targets, step, first=True)
            return Result(f"Done: {words}.")

        return Plan(words, _effects(targets, ""), run)

    def _keyboard(self, given: Arguments, desktop: Desktop) -> Plan:
        if given.x is not None or given.y is not None or (given.action == "focus" and given.window is None):
            raise ToolError(f"{given.action} takes `window`, an id from the action windows, and no x or y.")
        detail = {"type": given.text, "keys": given.keys}.get(given.action, "")
        strokes = [] if given.action == "focus" else (keys.of_text if given.action == "type" else keys.of_keys)(detail)
        window = desktop.focused()
        if given.window is not None and (window is None or window.id != given.window):
            window = next((one for one in desktop.windows() if one.id == given.window), None)
            if window is None:
                raise ToolError(f"No window {given.window} is on the screen. The action windows lists them.")
        target = Target(*self._guard.app_of(window, Apps(desktop)), None)
        self._guard.check_text(target.window, target.app, keys.written(strokes))
        what = {"type": f"Type {count(len(detail), 'character')} into", "keys": "Press keys in", "focus": "Switch to"}
        words = f"{what[given.action]} {target.app.name}"

        def send(stroke: keys.Stroke, desktop: Desktop) -> None:
            self._guard.note_text(target.window, keys.written([stroke]))
            if isinstance(stroke, str):
                desktop.type(stroke)
            else:
                desktop.press(stroke)
                time.sleep(_SETTLE_SECONDS)

        async def run() -> Result:
            self._guard.check_text(target.window, target.app, keys.written(strokes))  # A helper may have typed since.
            if not strokes:
                await self._step([target], lambda it: it.focus(target.window), first=True)
            for index, stroke in enumerate(strokes):
                try:
                    await self._step([target], functools.partial(send, stroke), first=not index)
                except (Refused, ToolError) as error:
                    if not index:
                        raise
                    typed = sum(len(one) if isinstance(one, str) else 1 for one in strokes[:index])
                    sent = f"stopped after {count(typed, 'key')}"
                    if isinstance(error, Refused):
                        raise Refused(f"{error.reason} ({sent})", "Look at the screen before you go on.") from None
                    raise ToolError(f"{error} It {sent}.") from None
            return Result(f"Done: {words}.")

        return Plan(words, _effects([target], detail), run)

    async def _step(self, targets: Sequence[Target], act: Step, first: bool) -> None:
        """The checks and the act stand as close together as they can."""

        def checked(desktop: Desktop) -> None:
            if first:
                self._bring_back(desktop, targets[0])
            self._guard.require_no_card(apps := Apps(desktop))
            for target in targets:
                window, app = self._guard.app_of(target.receiver(desktop), apps)
                if not target.matches(window) or app.name != target.app.name:
                    raise Refused(f"another window has taken the place of {target.app.name}'s", "Look again.")
            act(desktop)
            if targets[0].point:
                time.sleep(_SETTLE_SECONDS)

        await self._with_desktop(checked)
        self._drawn_at = time.monotonic() + _DRAW_SECONDS

    def _bring_back(self, desktop: Desktop, target: Target) -> None:
        """To answer the card, the user went to Talos, which now has the focus and may cover the window."""
        if target.matches(target.receiver(desktop)):
            return
        self._guard.require_no_card(apps := Apps(desktop))
        if (window := next(filter(target.matches, desktop.windows()), None)) is None:
            raise ToolError(f"That window of {target.app.name} is no longer on the screen. Look again.")
        desktop.focus(self._guard.app_of(window, apps)[0])
        deadline = time.monotonic() + _FOCUS_SECONDS
        while not target.matches(target.receiver(desktop)) and time.monotonic() < deadline:
            time.sleep(0.02)

    async def _with_desktop(self, work: Callable[[Desktop], T]) -> T:
        def opened() -> T:
            try:
                with open_desktop(_environment(self._workspace.confining.places)) as desktop:
                    return work(desktop)
            except TalosError as error:
                raise ToolError(str(error)) from None

        return await in_thread(opened)


def _environment(places: Places) -> dict[str, str]:
    """The desktop's programs run outside the sandbox, so none may come from where the agent writes."""
    project = (places.root, main_checkout(places.root))
    folders = os.get_exec_path(places.environment)
    kept = (one for one in folders if not any(inside(os.path.realpath(one), root) for root in project))
    return {**places.environment, "PATH": os.pathsep.join(kept)}


def _effects(targets: Sequence[Target], detail: str) -> tuple[Effect, ...]:
    # A card gives the reason of its first effect, so a terminal comes first.
    apps = sorted({target.app.name: target.app for target in targets}.values(), key=lambda app: not app.is_terminal)
    return tuple(
        Use(app.service, detail=detail, users_call=_A_TERMINAL if app.is_terminal else _ANY_APP, standing=True)
        for app in apps
    )
