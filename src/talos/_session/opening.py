"""From the settings and the caller's wishes to a session that is ready."""

import os

from talos._base.errors import UsageError
from talos._base.paths import project_root
from talos._base.words import shorten, suggestion
from talos._gateways.gateway import open_model
from talos._home.folder import Home
from talos._home.keys import key_variables
from talos._home.settings import Settings
from talos._protocol.effects import Mode, as_mode
from talos._protocol.model import Model
from talos._session.records import Records
from talos._session.session import Session, Setup
from talos._store import sessions
from talos._tools.builtin import NAMES


def working_folder() -> str:
    try:
        return os.path.realpath(os.getcwd())
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to one that does.") from None


def find_session(home: Home, name: str | None) -> str:
    """The named session, or else this folder's newest."""
    if name is not None:
        return sessions.named(home, name)
    cwd = working_folder()
    return sessions.newest(home, cwd, project_root(cwd))


def open_session(
    home: Home, settings: Settings, session: str | None, model: str | None, mode: Mode | None, attended: bool
) -> Session:
    """A wrong setting is found before a new session leaves anything on disk."""
    mode = mode or _default_mode(settings)
    disabled, cwd = _disabled_tools(settings), working_folder()
    hidden = key_variables(settings)
    environment = {name: value for name, value in os.environ.items() if name not in hidden}

    def model_named(name: str | None) -> Model:
        if not name:
            raise UsageError(
                f"No model is set. Give --model GATEWAY/MODEL, or set one in {settings.path} (see the README)."
            )
        return open_model(name, settings, home)

    chosen = None if session else model_named(model or settings.values.model)
    records = Records(home, cwd, session)
    try:
        chosen = chosen or model_named(model or records.journal.state.model or settings.values.model)
        opened = Session(records, Setup(chosen, model_named, mode, attended, environment, disabled))
    except BaseException:
        records.journal.close()
        raise
    return opened


def _default_mode(settings: Settings) -> Mode:
    try:
        return as_mode(settings.values.mode)
    except UsageError as error:
        raise settings.error(("mode",), str(error)) from None


def _disabled_tools(settings: Settings) -> tuple[str, ...]:
    for name in settings.values.tools.disabled:
        if name not in NAMES:
            hint = suggestion(name, NAMES) or f" The tools are: {', '.join(NAMES)}."
            raise settings.error(("tools", "disabled"), f"there is no tool {shorten(name)}.{hint}")
    return settings.values.tools.disabled
