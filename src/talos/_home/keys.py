"""API keys."""

import os

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved
from talos._home.settings import Settings


def key_variables(settings: Settings) -> set[str]:
    """The environment variables that hold gateways' keys. Commands do not get them."""
    return {gateway.api_key_env for gateway in settings.values.gateways.values() if gateway.api_key_env}


def find_key(home: Home, gateway: str, variable: str | None) -> str | None:
    """From the variable, else from keys.json. None means that the gateway is used without one."""
    key = (os.environ.get(variable, "").strip() if variable else "") or _stored(home).get(gateway, "").strip()
    if variable and not key:
        named = variable if variable.isidentifier() and variable.isupper() else "that api_key_env names"
        raise UsageError(f"The gateway {gateway} has no key: the variable {named} is not set. Export it and try again.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key for the gateway {gateway} holds a line break or an odd character. Copy it again.")
    return key or None


def _stored(home: Home) -> dict[str, str]:
    saved = read_saved(home.keys)
    keys = parse_json(saved.text, home.keys) if saved and saved.text.strip() else {}
    if not isinstance(keys, dict) or not all(isinstance(key, str) for key in keys.values()):
        raise UsageError(f'{home.keys}, line 1: it should read {{"GATEWAY": "KEY"}}. Correct it.')
    return keys
