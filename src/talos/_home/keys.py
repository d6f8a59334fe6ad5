"""API keys."""

import os

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._home.saved import parse_json, read_saved


def find_key(home: Home, gateway: str, variable: str | None, usual: str = "") -> str | None:
    """From the variable that the settings name, else from keys.json, else from the provider's usual variable."""
    key = os.environ.get(variable or "", "").strip() or _stored(home).get(gateway, "").strip()
    key = key or ("" if variable else os.environ.get(usual, "").strip())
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
