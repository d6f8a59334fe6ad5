"""From the settings and the caller's wishes to a session that is ready."""

from collections.abc import Callable

from talos._base.errors import UsageError
from talos._base.words import shorten, suggestion
from talos._crew import tools as crew_tools
from talos._gateways.chain import Chain
from talos._gateways.gateways import Gateways
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._protocol.effects import as_mode
from talos._protocol.model import as_effort
from talos._session.records import Records, runs_a_script
from talos._session.session import Session, Setup
from talos._session.wishes import Wishes, working_folder
from talos._tools.builtin import NAMES
from talos._tools.guards import command_environment


async def open_session(home: Home, settings: Settings, wishes: Wishes) -> Session:
    check_settings(settings)
    values, gateways = settings.values, Gateways(home, settings)
    environment = command_environment(gateways)
    cwd = wishes.cwd or ""  # An old session has its own folder, and the caller's may be gone.
    if not wishes.session:
        cwd = _workspace(home, settings) if wishes.on else cwd or working_folder()
    if wishes.worktree:
        from talos._session.worktree import new_worktree

        cwd = new_worktree(cwd, environment)  # Its hooks get no keys.
    records = Records(home, cwd, wishes.session, wishes.private, wishes.on)
    try:
        if wishes.on and not records.on:
            raise UsageError(f"Session {records.id} works on this computer. Leave out --on, or start a new session.")
        machine = records.machine(settings, environment)
        state = records.journal.state
        name = wishes.model or state.model or values.model
        if not name:
            from talos._gateways.survey import default_model

            name = await default_model(gateways)
        model = Chain(gateways, name)
        await model.ready()
        waits = state.cards or any(helper.live for helper in state.helpers.values()) or runs_a_script(records.journal)
        mode, effort = (
            wishes.mode or (state.mode if waits and wishes.attended else as_mode(values.mode)),
            wishes.effort or state.effort or as_effort(values.effort),
        )
        return Session(records, Setup(gateways, model, mode, effort, wishes.attended, environment, machine))
    except BaseException:
        records.close()
        raise


def _workspace(home: Home, settings: Settings) -> str:
    from talos._session.phone import workspace_of

    return workspace_of(home, settings)


def check_settings(settings: Settings) -> None:
    """The values that only the floors above the data folder can judge."""
    _check(settings, "mode", as_mode)
    _check(settings, "effort", as_effort)
    for name in settings.values.tools.disabled:
        if name not in (*NAMES, *crew_tools.NAMES, "skill") and not name.startswith(("mcp__", "plugin__")):
            hint = suggestion(name, NAMES) or f" The tools are: {', '.join(NAMES)}."
            raise settings.error(("tools", "disabled"), f"there is no tool {shorten(name)}.{hint}")


def _check(settings: Settings, key: str, read: Callable[[str], object]) -> None:
    try:
        read(getattr(settings.values, key))
    except UsageError as error:
        raise settings.error((key,), str(error)) from None
