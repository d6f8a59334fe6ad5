"""The apps. Each module has `connect(config, tokens) -> App`, which reaches no service yet."""

import importlib
import logging
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.extras import require_extra
from talos._base.words import shorten, suggestion
from talos._chat.seam import App
from talos._home.folder import Home
from talos._home.keys import Keys
from talos._home.settings import Settings


class Kind(NamedTuple):
    title: str
    library: str
    tokens: tuple[str, ...] = ("token",)


KINDS = {
    "telegram": Kind("Telegram", "telegram"),
    "discord": Kind("Discord", "discord"),
    "slack": Kind("Slack", "slack_sdk", ("token", "app_token")),
}


def connect(home: Home, settings: Settings, name: str) -> App:
    if name not in KINDS:
        hint = suggestion(name, list(KINDS)) or f" There are: {', '.join(KINDS)}."
        raise settings.error(("chat", name), f"there is no chat app {shorten(name)}.{hint}")
    require_extra("chat", KINDS[name].title, KINDS[name].library)
    logging.disable()  # The libraries would print tracebacks, and addresses that hold tokens.
    tokens = [_token(home, settings, name, which) for which in KINDS[name].tokens]
    app: App = importlib.import_module(f"{__name__}.{name}").connect(settings.values.chat[name], *tokens)
    return app


def _token(home: Home, settings: Settings, name: str, which: str) -> str:
    stored, variable = f"chat.{name}.{which}", getattr(settings.values.chat[name], f"{which}_env")
    try:
        token = Keys(home).find(stored, variable)
    except UsageError as error:
        problem = str(error).replace(f"gateway {stored}", f"{KINDS[name].title} bot")
        raise settings.error(("chat", name, f"{which}_env"), problem[0].lower() + problem[1:]) from None
    if not token:
        way_out = f"Name its variable in {which}_env, or run `talos serve token {name}`."
        raise settings.error(("chat", name), f"the {KINDS[name].title} bot has no {which}. {way_out}")
    return token
