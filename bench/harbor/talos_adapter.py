"""Talos as an agent for Harbor: `harbor run --agent talos_adapter:Talos`, with this folder on PYTHONPATH."""

import json
import re
import shlex
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any, Literal

from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field, field_validator

_HERE = Path(__file__).resolve().parent
_CHECKOUT = _HERE.parents[1]

# In the task's environment. The data folder holds the key, so it is not among the logs, which Harbor keeps.
_FOLDER = "/installed-agent/talos"
_DATA, _PID = f"{_FOLDER}/data", f"{_FOLDER}/pid"
_TALOS = f"{_FOLDER}/venv/bin/python -I -m talos"  # -I: the task's PYTHONPATH and modules are not for Talos.
_EVENTS = "talos.jsonl"

_CHAT, _RESPONSES = ModelApiFormat.OPENAI_CHAT_COMPLETIONS, ModelApiFormat.OPENAI_RESPONSES
_MESSAGES = ModelApiFormat.ANTHROPIC_MESSAGES
_KINDS = {_MESSAGES: "anthropic", _RESPONSES: "openai", _CHAT: "openai-compatible"}
_CHAT_DIALECTS = ("openrouter", "deepseek", "gemini")

# The verifier comes after Talos has ended its jobs, and many tasks ask for a server that stays up.
_INSTRUCTIONS = """\
Every process that you start is ended when you give your answer, daemons included. Start one that must keep running
afterwards like this: `env -u TALOS_JOB setsid COMMAND >/tmp/NAME.log 2>&1 </dev/null &`
"""


class Options(InstalledAgentOptions):
    source: str = Field(str(_CHECKOUT), description="What to install: a checkout, a wheel, or git+URL[@REF].")
    reasoning_effort: Literal["off", "low", "medium", "high", "xhigh", "max"] | None = None
    budget: float | None = Field(None, gt=0, description="Dollars after which a trial makes no further model call.")
    max_steps: int | None = Field(None, gt=0, description="The most model calls in a trial.")
    review: bool = Field(False, description="Have a tester and a reviewer check the work.")
    version: None = Field(None, description="Not used: `source` chooses the version.")

    @field_validator("source")
    @classmethod
    def _never_a_name(cls, source: str) -> str:
        if re.match(r"git\+\w+://", source):
            return source
        path = Path(source).expanduser().resolve()
        if (path.suffix == ".whl" and path.is_file()) or (path / "src/talos").is_dir():
            return str(path)
        raise ValueError("give a checkout of Talos, a wheel, or git+URL. The package named talos is someone else's.")


class Talos(BaseInstalledAgent):
    options: Options
    options_model = Options
    capabilities = AgentCapabilities(base_url=True, reasoning_effort=True, native_web_tools=True)
    MODEL_CONNECTION = ModelConnectionSpec(
        supported_api_formats=list(_KINDS),
        default_api_format_by_provider={"anthropic": _MESSAGES, "openai": _RESPONSES, "default": _CHAT},
        base_url_overrides={("gemini", _CHAT): "https://generativelanguage.googleapis.com/v1beta/openai"},
        inject_default_base_url=True,
    )

    @staticmethod
    def name() -> str:
        return "talos"

    @classmethod
    def check_model_credentials(cls, connection: ResolvedModelConnection, **_: Any) -> None:
        _require_address(connection)
        require_api_key_for_default_endpoint(connection, cls.name())

    def get_version_command(self) -> str:
        return f"{_TALOS} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[1]

    async def install(self, environment: BaseEnvironment) -> None:
        source = self.options.source
        from_git = source.startswith("git+")
        trust = await environment.exec("test -s /etc/ssl/certs/ca-certificates.crt -o -s /etc/pki/tls/cert.pem")
        needed = ["curl", *["git"] * from_git, *["ca_certificates"] * bool(trust.return_code)]
        await self.ensure_system_dependencies(environment, tuple(needed))
        with tempfile.TemporaryDirectory() as folder:
            for file in (_HERE / "install-in-task.sh", _CHECKOUT / "constraints.txt"):
                shutil.copy(file, folder)
            if not from_git:
                source = f"{_FOLDER}/{_copy_package(Path(source), Path(folder))}"
            await self._upload(environment, folder, _FOLDER)
        await self.exec_as_agent(environment, shlex.join(["sh", f"{_FOLDER}/install-in-task.sh", source]))

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        # Both go as files: a command line or a variable would show in the host's process list.
        key = self.model_connection.api_key
        files = {
            "instruction.md": instruction,
            "keys.json": json.dumps({"harbor": key} if key else {}),
            "config.toml": self._settings(),
            "AGENTS.md": _INSTRUCTIONS,
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            await self._upload(environment, folder, _DATA)
        events = shlex.quote(str(self.environment_logs_dir / _EVENTS))
        talos = f"echo $$ >{_PID}; exec {_TALOS} -p {shlex.join(self._flags())} <{_DATA}/instruction.md >{events}"
        # Status 3 is a limit that the user set, so it is no fault of the trial.
        command = f"sh -c {shlex.quote(talos)}; status=$?; rm {_PID}; [ $status = 3 ] || exit $status"
        try:
            await self.exec_as_agent(environment, command, env={"TALOS_HOME": _DATA, "TALOS_WARM": "off"})
        finally:
            await self._interrupt(environment)

    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            result = json.loads((self.logs_dir / _EVENTS).read_bytes().splitlines()[-1])
            usage, cost = result["usage"], result["cost_usd"]
            metadata = {field: result[field] for field in ("status", "error", "verified", "refused")}
        except (OSError, IndexError, ValueError, KeyError):
            self.logger.warning("Talos left no result in %s, so this trial's tokens and cost are unknown.", _EVENTS)
            return
        context.n_input_tokens, context.n_cache_tokens = usage["input"], usage["cached"]
        context.n_output_tokens, context.cost_usd, context.metadata = usage["output"], cost, metadata

    def _settings(self) -> str:
        connection = self.model_connection
        kind = _KINDS[connection.model_api_format]
        if connection.model_api_format == _CHAT and connection.provider in _CHAT_DIALECTS:
            kind = connection.provider
        settings = {
            "model": f"harbor/{connection.model_id}",
            "gateways.harbor.kind": kind,
            "gateways.harbor.base_url": _require_address(connection),
            "tools.disabled": ["web_search", "fetch", "browser"] if self.options.disable_web_search else [],
        }
        return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())

    def _flags(self) -> list[str]:
        options = self.options
        given = {"--effort": options.reasoning_effort, "--budget": options.budget, "--max-steps": options.max_steps}
        flags = [f"{flag}={value}" for flag, value in given.items() if value] + ["--review"] * options.review
        return ["--mode=bypass", "--output=stream-json", "--wait-stdin", *flags]

    async def _upload(self, environment: BaseEnvironment, folder: str, target: str) -> None:
        """Uploads arrive as root's, and the task may have another user."""
        owner = (await self.exec_as_agent(environment, "id -u")).stdout.split()[-1]
        await self.exec_as_root(environment, f"mkdir -p {target} && chmod 700 {target}")
        await environment.upload_dir(folder, target)
        await self.exec_as_root(environment, f"chown -R {int(owner)} {target}")

    async def _interrupt(self, environment: BaseEnvironment) -> None:
        """At its time limit Harbor only stops waiting. Talos would work on, and never print what it had spent."""
        await environment.exec(
            f"[ -e {_PID} ] && kill $(cat {_PID}) || exit 0; "
            f"for _ in $(seq 30); do sleep 1; [ -e {_PID} ] || exit 0; done; kill -9 $(cat {_PID})"
        )


def _require_address(connection: ResolvedModelConnection) -> str:
    if not connection.model_id:
        raise ValueError("Talos needs a model. Give one as --model PROVIDER/MODEL.")
    if not connection.candidate_base_url:
        raise ValueError(f"Harbor knows no address for the provider of {connection.model_id}. Give it with --base-url.")
    return connection.candidate_base_url


def _copy_package(source: Path, folder: Path) -> str:
    """Copies a wheel, or only what one is built from, so that no .env or .git reaches a task. Returns its name."""
    if source.is_file():
        return Path(shutil.copy(source, folder)).name
    settings = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))
    project, wheel = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    copy = folder / "source"
    for package in wheel["packages"]:
        shutil.copytree(source / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
    shared = (*wheel["shared-scripts"], *wheel.get("shared-data", ()), *wheel.get("extra-metadata", ()))
    for name in ("pyproject.toml", project["readme"], *project["license-files"], *shared):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, copy / name)
    return copy.name
