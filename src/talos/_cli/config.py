import json
import tomllib
from typing import Any

from talos._base.errors import TalosError
from talos._cli.arguments import Parser, require_a_person
from talos._home.folder import Home
from talos._home.settings import Settings, split_key


def main(words: list[str]) -> int:
    usage = "talos config path | get KEY | set KEY VALUE | unset KEY"
    parser = Parser("talos config", "Show or change a setting. The rest of config.toml stays as you wrote it.", usage)
    parser.add_argument("action", choices=("path", "get", "set", "unset"))
    parser.add_argument("key", nargs="?", default="", metavar="KEY", help="such as gateways.work.base_url")
    parser.add_argument("value", nargs="?", metavar="VALUE", help="text, or a TOML number, list or table")
    options = parser.parse_args(words)
    home, key = Home(), split_key(options.key)
    if bool(key) == (options.action == "path") or (options.value is None) == (options.action == "set"):
        parser.error(f"write it as {usage}")
    if options.action == "path":
        print(home.settings)
    elif options.action == "get":
        value: Any = Settings.load(home).table
        for name in key:
            if not isinstance(value, dict) or name not in value:
                raise TalosError(f"{options.key} is not set in {home.settings}.")
            value = value[name]
        print(value if isinstance(value, str) else json.dumps(value, default=str))
    else:
        from talos._home.saving import save_setting

        require_a_person()
        save_setting(
            home, key, None if options.value is None else _value(options.value), lambda new: _check(home, new, key)
        )
    return 0


def _check(home: Home, settings: Settings, key: tuple[str, ...]) -> None:
    """A gateway is set up one key at a time, so it may still lack its address."""
    from talos._gateways.gateways import Gateways
    from talos._session.opening import check_settings

    check_settings(settings)
    gateway = settings.values.gateways.get(key[1]) if key[0] == "gateways" and len(key) > 1 else None
    if gateway and (gateway.base_url is not None or gateway.kind not in (None, "openai-compatible")):
        Gateways(home, settings).named(key[1])


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
