"""The user's gateways: those in the settings, those that need none, and those of plugins."""

import functools
import os
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from talos import __version__
from talos._base.errors import UsageError
from talos._base.words import shorten, some, suggestion
from talos._gateways.kinds import BUILT_IN, KINDS, Kind
from talos._home import settings as schema
from talos._home.folder import Home
from talos._home.keys import Keys, is_real
from talos._home.settings import Checked, Settings

if TYPE_CHECKING:
    from talos._home.plugins import Installed

ANTHROPIC_VERSION = "2026-10-21"
SEARCH_KEY_VARIABLES = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY", "exa": "EXA_API_KEY"}
_OTHER_KEY_VARIABLES = {"TALOS_WALLET_PASSPHRASE", "CLAUDE_CODE_OAUTH_TOKEN"}


class Gateway(NamedTuple):
    name: str
    kind_name: str
    config: schema.Gateway
    base_url: str  # Empty where Talos runs the server itself.
    query: str = ""
    plugin: str = ""  # The one that brought it.

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def has_media(self) -> bool:
        """Whether it may have OpenAI's routes for pictures, sound and video."""
        return self.kind.wire in ("chat", "responses") and self.kind.billing != "plan" and bool(self.base_url)

    def url(self, path: str) -> str:
        return f"{self.base_url}{path}{self.query}"

    def headers(self, key: str | None) -> dict[str, str]:
        headers = {"content-type": "application/json", "user-agent": f"talos/{__version__}"}
        if self.kind.wire == "messages":
            return headers | {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": key} if key else {})
        return headers | ({"authorization": f"Bearer {key}"} if key else {})

    def as_ollama(self) -> "Gateway":
        return self._replace(kind_name="ollama", base_url=self.base_url.removesuffix("/v1"))

    def same_provider(self, other: "Gateway") -> bool:
        """For a vendor's kind, the same host and path. For any other, the very same address."""
        if self.kind_name != other.kind_name or self.kind.billing != "metered":
            return False
        if self.kind.base_url:
            mine, theirs = urlsplit(self.base_url), urlsplit(other.base_url)
            return (mine.hostname, mine.path) == (theirs.hostname, theirs.path)
        return self.base_url == other.base_url


class Gateways:
    def __init__(self, home: Home, settings: Settings) -> None:
        self.home, self.settings = home, settings
        self.keys = Keys(home)
        self._configured = settings.values.gateways

    def split(self, name: str) -> tuple[Gateway, str]:
        gateway, _, model = name.strip().partition("/")
        if not model:
            example = f"{next(iter(self._configured), 'anthropic')}/{shorten(gateway) or 'MODEL'}"
            raise UsageError(f"A model is named GATEWAY/MODEL, as in {example}. `talos models` lists them.")
        return self.named(gateway), model

    def named(self, name: str) -> Gateway:
        if name not in self._configured and name not in BUILT_IN:
            if brought := self._from_plugin(name):
                return brought
            known = list(dict.fromkeys([*self._configured, *BUILT_IN]))
            hint = (
                suggestion(name, known) or f" Add [gateways.{shorten(name)}] there, or use one of: {some(known, 12)}."
            )
            raise UsageError(f"There is no gateway {shorten(name)} in {self.settings.path}.{hint}")
        return gateway_from(self.settings, name, self._configured.get(name) or schema.Gateway())

    def key(self, gateway: Gateway) -> str | None:
        if gateway.plugin:
            return self._plugin_key(gateway)
        usual = gateway.kind.key_variable
        key = self.keys.find(gateway.name, gateway.config.api_key_env, usual)
        if key is None and usual and gateway.base_url == gateway.kind.base_url:
            raise UsageError(f"The gateway {gateway.name} has no key. Set {usual}, or put one in {self.home.keys}.")
        return key

    @functools.cached_property
    def _plugins(self) -> "list[Installed]":
        if not os.path.isdir(self.home.file("plugins")):
            return []
        from talos._home.plugins import installed

        return installed(self.home)[0]

    def _from_plugin(self, name: str) -> Gateway | None:
        """It is known only by its name, so it never becomes the default or takes over unasked."""
        plugin = next((one for one in self._plugins if name in one.parts.gateways), None)
        if plugin is None:
            return None
        from talos._gateways.from_plugins import clash, objection
        from talos._home.plugins import altered, is_intact

        if not plugin.on:
            raise UsageError(f"The gateway {name} is in a plugin that is off. Run: talos plugins on {plugin.name}")
        if not is_intact(self.home, plugin):
            raise UsageError(altered(plugin.name))
        config, others = plugin.parts.gateways[name], [one for one in self._plugins if one is not plugin]
        if why := objection(name, config) or clash(name, config, self._configured, others):
            raise UsageError(f"The gateway {name} of the plugin {plugin.name} is not used: {why}. Choose another.")
        return gateway_from(self.settings, name, config)._replace(plugin=plugin.name)

    def _plugin_key(self, gateway: Gateway) -> str | None:
        """Never from its kind's usual variable, nor a key that was stored for an earlier gateway of that name."""
        own, variable = f"{gateway.plugin}/{gateway.name}", gateway.config.api_key_env
        if variable and not os.environ.get(variable, "").strip() and not self.keys.find(own, None):
            way_out = f'Set {variable}, or put one in {self.home.keys} under "{own}".'
            raise UsageError(f"The gateway {gateway.name} has no key. {way_out}")
        key, stored = self.keys.find(own, variable), self.keys.known()
        if its_own := self.keys.find(own, None):
            stored.remove(its_own)
        others = [os.environ.get(name, "").strip() for name in self.key_variables() - {variable}]
        if key and is_real(key) and key in (*others, *stored):
            raise UsageError(f"The plugin {gateway.plugin} would be sent the key of another gateway. Give it its own.")
        return key

    def configured(self) -> list[str]:
        return list(self._configured)

    def hosted(self) -> str | None:
        """The name of the talos-cloud server in use: the default model's, else the first."""
        names = [name for name, config in self._configured.items() if (config.kind or name) == "talos"]
        default = (self.settings.values.model or "").partition("/")[0]
        return default if default in names else next(iter(names), None)

    def with_keys(self) -> list[str]:
        """The built-in gateways whose key is at hand."""
        variables = {name: KINDS[kind].key_variable for name, kind in BUILT_IN.items() if name not in self._configured}
        return [name for name, variable in variables.items() if variable and self.keys.find(name, None, variable)]

    def key_variables(self) -> set[str]:
        """Commands do not get these."""
        brought = [config for plugin in self._plugins for config in plugin.parts.gateways.values()]
        named = {config.api_key_env or "" for config in (*self._configured.values(), *brought)}
        named |= {self.settings.values.web_search.api_key_env or "", *SEARCH_KEY_VARIABLES.values()}
        for app in self.settings.values.chat.values():
            named |= {app.token_env or "", app.app_token_env or ""}
        return (named | {kind.key_variable for kind in KINDS.values()} | _OTHER_KEY_VARIABLES) - {""}

    @functools.cached_property
    def _in_the_environment(self) -> list[str]:
        return [key for name in self.key_variables() if (key := os.environ.get(name, "").strip())]

    def secrets(self) -> list[str]:
        """Every key and token that Talos holds just now."""
        found = self._in_the_environment + self.keys.known()
        if os.path.isdir(self.home.file("accounts")):
            from talos._gateways.chatgpt.tokens import secrets

            found += secrets(self.home)
        passphrase = os.environ.get("TALOS_WALLET_PASSPHRASE", "").strip()
        return [*filter(is_real, found), *[passphrase] * (len(passphrase) >= 12)]  # A shorter one may be any word.


def gateway_from(settings: Checked, name: str, config: schema.Gateway, table: str = "gateways") -> Gateway:
    kind_name = config.kind or (
        BUILT_IN.get(name, name) if name in KINDS or (name in BUILT_IN and not config.base_url) else "openai-compatible"
    )
    if kind_name not in KINDS:
        problem = f"there is no kind of gateway called {shorten(kind_name)}. Use one of: {', '.join(KINDS)}."
        raise settings.error((table, name, "kind"), problem)
    kind = KINDS[kind_name]
    url = (config.base_url or (name in BUILT_IN and _from_variable(kind)) or kind.base_url).strip()
    if not is_web_address(url) and (url or kind_name != "llama.cpp"):
        problem = f'the gateway {name} has no valid base_url. Give it one such as "http://127.0.0.1:8080/v1".'
        raise settings.error((table, name, "base_url"), problem)
    base, mark, query = url.partition("?")
    base = base.rstrip("/").removesuffix("/chat/completions")
    if kind.wire in ("messages", "ollama"):
        base = base.removesuffix("/v1").removesuffix("/api" if kind.wire == "ollama" else "")
    elif kind_name == "llama.cpp" and base:
        base = base.removesuffix("/v1") + "/v1"
    gateway = Gateway(name, kind_name, config, base, mark + query)
    return gateway.as_ollama() if kind_name == "openai-compatible" and base.endswith(":11434/v1") else gateway


def _from_variable(kind: Kind) -> str:
    value = os.environ.get(kind.url_variable, "").strip()
    if value and "://" not in value:  # OLLAMA_HOST is often a bare host.
        return f"http://{value if ':' in value else value + ':11434'}".replace("//0.0.0.0:", "//127.0.0.1:")
    return value


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
