"""Where the program is, and how it is started so that it can do nothing but talk to the model."""

import json
import os
import shutil
import sys
from typing import NamedTuple

from talos._base.errors import UsageError, not_on_windows
from talos._gateways.gateways import Gateway, Gateways
from talos._protocol.messages import Effort

SERVER = "talos"
OLDEST = (2, 1, 248)  # An older one reads any file that a message names with @, past the gate.
LONGEST_HOLD_SECONDS = 2_000_000  # A card may wait for days. Its timers take no more than this.

_OPTIONS = (
    "--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages",
    "--tools=", "--setting-sources=", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands",
    "--no-session-persistence", "--permission-mode=dontAsk", "--thinking-display=summarized",
)  # fmt: skip
# Nothing else is passed on: a key or a cloud's switch in the environment would win over the plan, and be billed.
_INHERITED = frozenset({
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE",
    "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN",
})  # fmt: skip
_SET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",  # Replies are read from the stream.
    "CLAUDE_CODE_MAX_RETRIES": "4",
    # Tools keep their names, are all listed, take as long as they take, and have their results passed on whole.
    "CLAUDE_AGENT_SDK_MCP_NO_PREFIX": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "MCP_TOOL_TIMEOUT": str(LONGEST_HOLD_SECONDS * 1000),
    "CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH": "100000",  # One description lists all the skills.
    "MAX_MCP_OUTPUT_TOKENS": "1000000",
}


class Launch(NamedTuple):
    words: list[str]
    environment: dict[str, str]
    scratch: str  # Where its own folder is made.


def find(gateway: Gateway) -> str:
    if sys.platform == "win32":
        raise not_on_windows("A Claude plan")
    name = os.path.expanduser(gateway.config.program or "claude")
    # A relative path would let a project bring a program of its own.
    folders = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    if "\0" not in name and (os.path.isabs(name) or os.sep not in name) and (path := shutil.which(name, path=folders)):
        return path
    raise UsageError(
        f"The gateway {gateway.name} needs the program {name}, which was not found. Install Claude Code and sign in "
        f"to it, or give its absolute path: talos config set gateways.{gateway.name}.program PATH"
    )


def key(gateways: Gateways, gateway: Gateway) -> str | None:
    """Only one that the user has named for this very gateway."""
    return gateways.key(gateway) if gateway.config.api_key_env else None


def launch(gateways: Gateways, gateway: Gateway, model: str, effort: Effort = "default", tools: bool = False) -> Launch:
    words = [find(gateway), *_OPTIONS, f"--model={model}"]
    words += [f"--{name}={level}" for name, level in gateway.kind.efforts.get(effort, {}).items()]
    if tools:  # This type of server is reached over the program's own input and output, so by nobody else.
        servers = {"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}}
        words += [f"--mcp-config={json.dumps(servers)}", f"--allowedTools=mcp__{SERVER}"]
    environment = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED} | _SET
    config = gateway.config
    if config.base_url:
        environment["ANTHROPIC_BASE_URL"] = gateway.base_url
    if named := key(gateways, gateway):
        environment["ANTHROPIC_API_KEY"] = named
    if config.context_window:
        environment["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(config.context_window)
    gateways.home.make()
    return Launch(words, environment, gateways.home.file("cache"))
