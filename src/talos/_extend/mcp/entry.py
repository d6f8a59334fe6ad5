"""One entry of mcp.json, checked and with its variables filled in."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from talos._base.errors import UsageError
from talos._base.words import shorten
from talos._gateways.gateways import is_web_address
from talos._home.saved import has_eaten_backslash, read_saved
from talos._protocol.messages import Json

Transport = Literal["stdio", "http", "sse"]
_TYPES: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_ALIASES = {
    "serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type", "auth": "oauth",
    "CLIENT_ID": "clientId", "CLIENT_SECRET": "clientSecret",
    "tool_timeout_sec": "timeout", "startup_timeout_sec": "startupTimeout",
}  # fmt: skip
_VARIABLE = re.compile(r"\$\{(?:(env|input|command|config):([^}:]+)|([A-Za-z_]\w*|/))(?::-([^}]*))?\}")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?([\w.]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(.*))""", re.MULTILINE)


class UnsetError(UsageError):
    """The entry may be right, and work in another shell."""


class Verbatim(dict[str, Any]):
    """An entry from another program, which has filled in its variables already."""


class OAuth(Struct, frozen=True, rename="camel"):
    client_id: str = ""
    client_secret: str = ""
    private_key: str = ""
    signing_algorithm: str = "RS256"
    client_metadata_url: str = ""
    issuer: str = ""
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    scopes: list[str] | str | None = None
    callback_port: int = 0
    check_issuer: bool = True


class Entry(Struct, rename="camel"):
    type: str = ""  # Empty leaves the choice between the two HTTP transports open.
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    env_file: str = ""
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuth = OAuth()
    timeout: float = 300
    startup_timeout: float = 60

    @property
    def transports(self) -> tuple[Transport, ...]:
        if self.type:
            return (_TYPES[self.type],)
        return ("sse", "http") if urlsplit(self.url).path.rstrip("/").endswith("/sse") else ("http", "sse")


def is_disabled(raw: Any) -> bool:
    return isinstance(raw, dict) and (_switch(raw.get("disabled")) is True or _switch(raw.get("enabled")) is False)


def _switch(value: Any) -> bool | None:
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    return words.get(str(value).strip().lower()) if isinstance(value, str | int) else None


def read_entry(raw: Any, root: str, environment: Mapping[str, str]) -> Entry:
    """Keys that only other programs know are passed over."""
    if not isinstance(raw, dict):
        raise UsageError('its entry should read {"command": ...} or {"url": ...}')
    _refuse_slips(raw)
    try:
        given = _tidied(raw) if isinstance(raw, Verbatim) else _filled(_tidied(raw), root, environment)
        entry = msgspec.convert(given, Entry, strict=False)
    except (msgspec.ValidationError, RecursionError, UnicodeError) as error:
        raise UsageError(f"its entry is wrong: {str(error).replace('$.', '')}") from None
    entry.type = re.sub(r"[-_\s]", "", entry.type.lower()) or "stdio" * bool(entry.command)
    if entry.type and entry.type not in _TYPES:
        raise UsageError(f"its type is {shorten(entry.type)}, and not stdio, http or sse")
    if not (entry.timeout > 0 and entry.startup_timeout > 0):
        raise UsageError("its time limits must be above 0")
    # Some agents count in milliseconds and some in seconds.
    entry.timeout, entry.startup_timeout = (
        n / 1000 if n >= 1000 else n for n in (entry.timeout, entry.startup_timeout)
    )
    if entry.type == "stdio":
        _complete_program(entry, root)
    else:
        _check_address(entry)
    return entry


def _refuse_slips(raw: Json) -> None:
    """Those that would otherwise start a server in another way than was meant."""
    meant = {_bare(key): key for key in (*Entry.__struct_encode_fields__, "disabled", "enabled")}
    meant |= {"argument": "args"} | ({"environment": "env"} if isinstance(raw.get("environment"), dict) else {})
    for key, value in raw.items():
        if (right := meant.get(_bare(key), key)) not in raw:
            raise UsageError(f"its entry has {shorten(key)} where {right} belongs")
        if key in ("disabled", "enabled") and value is not None and _switch(value) is None:
            raise UsageError(f"its {key} is neither true nor false")
        texts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        if any(map(has_eaten_backslash, texts)):
            raise UsageError(f"a backslash in its {shorten(key)} would be lost. Write each one twice")


def _bare(key: str) -> str:
    return re.sub(r"[-_\s]", "", key.lower()).removesuffix("s")


def _tidied(raw: Json) -> Json:
    given = {_ALIASES.get(key, key): value for key, value in raw.items() if value is not None}
    for key in ("env", "headers"):
        if isinstance(given.get(key), dict):
            given[key] = {name: _as_text(value) for name, value in given[key].items() if value is not None}
    if isinstance(given.get("args"), list):
        given["args"] = list(map(_as_text, given["args"]))
    oauth = given.get("oauth")
    given["oauth"] = {_ALIASES.get(key, key): value for key, value in oauth.items()} if isinstance(oauth, dict) else {}
    return {key: value for key, value in given.items() if key in Entry.__struct_encode_fields__}


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, int | float) else value


def _filled(value: Any, root: str, environment: Mapping[str, str]) -> Any:
    def fill(found: re.Match[str]) -> str:
        kind, name, default = found[1], found[2] or found[3], found[4]
        if kind not in (None, "env"):
            raise UsageError(f"only VS Code can fill in {shorten(found[0])}. Write ${{VARIABLE}} there, and export it")
        places = {"workspaceFolder": root, "workspaceFolderBasename": os.path.basename(root), "pathSeparator": "/"}
        places |= {"userHome": os.path.expanduser("~"), "/": "/", "CLAUDE_PROJECT_DIR": root}
        if name == "TALOS_WALLET_PASSPHRASE":
            raise UsageError("its entry asks for the wallet's passphrase, which no server gets")
        text = places[name] if not kind and name in places else environment.get(name)
        if text is None and default is None:
            raise UnsetError(f"the variable {shorten(name)} is not set. Export it")
        return text or default or ""

    if isinstance(value, dict):
        return {key: _filled(item, root, environment) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, root, environment) for item in value]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def _complete_program(entry: Entry, root: str) -> None:
    entry.command = entry.command.strip()
    if not entry.command:
        raise UsageError("its entry has no command")
    if "\0" in "".join([entry.command, *entry.args, entry.cwd, entry.env_file, *entry.env, *entry.env.values()]):
        raise UsageError("its entry holds a NUL character")
    if " " in entry.command and not entry.args and not os.path.exists(os.path.expanduser(entry.command)):
        try:  # Cursor takes a whole command line here.
            entry.command, *entry.args = shlex.split(entry.command)
        except ValueError:
            raise UsageError("its command has an unclosed quote") from None
    entry.command = os.path.expanduser(entry.command)
    entry.cwd = entry.cwd and os.path.join(root, os.path.expanduser(entry.cwd))
    if entry.env_file:
        if (saved := read_saved(path := os.path.join(root, os.path.expanduser(entry.env_file)))) is None:
            raise UsageError(f"its envFile {path} does not exist")
        assignments = _ASSIGNMENT.findall(saved.text)
        entry.env = {
            name: a or b or re.sub(r"\s+#.*", "", bare).strip() for name, a, b, bare in assignments
        } | entry.env


def _check_address(entry: Entry) -> None:
    entry.url = entry.url.strip()
    if not entry.url:
        raise UsageError("its entry has no url" if entry.type else "its entry has neither a command nor a url")
    if not (is_web_address(entry.url) and entry.url.isprintable()):
        raise UsageError("its url is not an http:// or https:// address")
    entry.headers = {name: value.strip() for name, value in entry.headers.items()}
    for name, value in entry.headers.items():
        if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
            raise UsageError(f"its header {shorten(name)} holds a line break or an odd character")
    oauth = entry.oauth
    if oauth.grant == "client_credentials" and not (oauth.client_id and oauth.issuer):
        raise UsageError("the grant client_credentials needs oauth.clientId and oauth.issuer")
