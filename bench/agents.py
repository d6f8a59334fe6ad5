"""How each agent is pointed at the scripted model. `$URL`, `$HOME` and `$KEY` are filled in.

The peers' update checks and telemetry are off, because without a network they would time a failing look-up.
"""

import json
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Agent:
    name: str
    program: str  # Under the peers' folder.
    headless: tuple[str, ...]  # The prompt follows.
    settings_path: str  # Under HOME.
    settings: str
    chat: tuple[str, ...] = ()
    tool: str = "bash"
    argument: str = "command"
    environment: dict[str, str] = field(default_factory=dict)
    resident: bool = False


CODEX = Agent(
    "Codex",
    "codex/node_modules/.bin/codex",
    ("exec", "--dangerously-bypass-approvals-and-sandbox"),
    ".codex/config.toml",
    """
    model_provider = "bench"
    model = "m"
    model_providers.bench = { name = "bench", wire_api = "responses", base_url = "$URL", env_key = "BENCH_KEY" }
    projects."$HOME/project".trust_level = "trusted"
    analytics.enabled = false
    check_for_update_on_startup = false
    """,
    tool="exec_command",
    argument="cmd",
)
_PI_PROVIDER = {"api": "openai-completions", "baseUrl": "$URL", "apiKey": "$KEY", "models": [{"id": "m"}]}
PI = Agent(
    "pi",
    "pi/node_modules/.bin/pi",
    ("--model", "bench/m", "-p"),
    ".pi/agent/models.json",
    json.dumps({"providers": {"bench": _PI_PROVIDER}}),
    environment={"PI_OFFLINE": "1"},
)
VIBE = Agent(
    "Vibe",
    "vibe/bin/vibe",
    ("--trust", "--auto-approve", "-p"),
    ".vibe/config.toml",
    """
    providers = [{ name = "bench", api_base = "$URL", api_key_env_var = "BENCH_KEY" }]
    models = [{ provider = "bench", name = "m", alias = "m" }]
    active_model = "m"
    enable_auto_update = false
    enable_update_checks = false
    enable_telemetry = false
    """,
    chat=("--trust",),
    environment={"MISTRAL_API_KEY": "$KEY"},  # Keeps it from asking the system's keyring.
)
COLD = Agent(
    "Talos cold",
    "",
    ("--model", "bench/m", "--mode", "bypass", "-p"),
    ".talos/config.toml",
    """
    [gateways.bench]
    kind = "openai-compatible"
    base_url = "$URL"
    api_key_env = "BENCH_KEY"
    """,
    chat=("--model", "bench/m"),
    tool="shell",
    environment={"TALOS_WARM": "off"},
)
WARM = replace(COLD, name="Talos warm", environment={"TALOS_WARM": "on"}, resident=True)
