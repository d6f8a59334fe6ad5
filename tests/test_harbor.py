"""The adapter in bench/harbor, run by the real Harbor. Each trial installs Talos anew, through uv."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.chat import Chat
from support.server import sh
from support.vendors import Anthropic, OpenAI

from talos import __version__

pytestmark = [pytest.mark.peer, pytest.mark.timeout(600)]

ROOT = Path(__file__).parents[1]
TASK = ROOT / "bench/harbor/task"
KEY = "not-a-real-key-0123456789"
SOLVE = sh((TASK / "solution/solve.sh").read_text())


def harbor_folder():
    """It has bin/harbor and bin/uv."""
    return Path(os.environ.get("TALOS_TEST_HARBOR") or pytest.skip("TALOS_TEST_HARBOR names no Harbor"))


def harbor(user, *words):
    env = user.env | {"HARBOR_TELEMETRY": "off", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "COLUMNS": "500"}
    env |= {"PYTHONPATH": f"{TASK.parent}:{ROOT / 'tests'}", "ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}
    command = [harbor_folder() / "bin/harbor", "run", "--path", TASK, "--job-name", "job", "--quiet", *words]
    return subprocess.run(command, cwd=user.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_harbor_scores_talos_and_counts_what_it_spent(user):
    (cache := harbor_folder() / "uv-cache").mkdir(exist_ok=True)
    (programs := user.folder / "sources").mkdir()
    uv = shutil.copy(harbor_folder() / "bin/uv", programs)
    variables = {name: os.environ[name] for name in ("SSL_CERT_FILE", "UV_DEFAULT_INDEX") if name in os.environ}
    variables |= {"PATH": f"{programs}:/usr/bin:/bin", "TALOS_PYTHON": "/usr/bin/python3"}
    variables |= {"UV_CACHE_DIR": str(cache), "UV_LINK_MODE": "symlink"}
    subprocess.run([uv, "build", "-q", "--wheel", "-o", programs, ROOT], env=user.env | variables, check=True)
    for name in ("bin", "src"):
        shutil.copytree(ROOT / name, user.project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in filter(Path.is_file, ROOT.glob("[!.]*")):
        shutil.copy(path, user.project)
    user.commit()

    solver = user.keep(Anthropic(SOLVE, "Done."))
    bungler = user.keep(Chat(sh("env; echo {} >totals.json")))
    dawdler = user.keep(OpenAI(sh("touch /tmp/time-is-up; sleep 500", timeout=600), "Too late."))
    wheel, repository = str(next(programs.glob("*.whl"))), f"git+file://{user.project}@main"
    agents = [
        {"model_name": "anthropic/claude-sonnet-5-6", "base_url": solver.url, "kwargs": {"reasoning_effort": "low"}},
        {"model_name": "openai/bungler", "base_url": f"{bungler.url}/v1", "model_api_format": "openai_chat_completions",
         "kwargs": {"source": wheel, "disable_web_search": True, "max_steps": 2}},
        {"model_name": "openai/dawdler", "base_url": f"{dawdler.url}/v1", "kwargs": {"source": repository}},
    ]  # fmt: skip
    namespace = {"shared": [str(cache), str(programs), str(user.project)], "variables": variables}
    job = {
        "agents": [{"import_path": "talos_adapter:Talos", **agent} for agent in agents],
        "environment": {"import_path": "support.harbor_namespace:Namespace", "kwargs": namespace},
    }
    (user.folder / "job.json").write_text(json.dumps(job))

    ran = harbor(user, "--config", "job.json")

    assert ran.returncode == 0, ran.stdout + ran.stderr
    results = [json.loads(path.read_text()) for path in user.folder.glob("jobs/job/*/result.json")]
    trials = {result["agent_info"]["model_info"]["name"]: result for result in results}
    solved, bungled, dawdled = trials["claude-sonnet-5-6"], trials["bungler"], trials["dawdler"]
    assert (solved["exception_info"], bungled["exception_info"]) == (None, None)
    assert dawdled["exception_info"]["exception_type"] == "AgentTimeoutError", dawdled["exception_info"]
    assert [trial["verifier_result"]["rewards"]["reward"] for trial in (solved, bungled, dawdled)] == [1, 0, 0]
    assert {trial["agent_info"]["version"] for trial in results} == {__version__}

    spent = solved["agent_result"]
    assert (spent["n_input_tokens"], spent["n_cache_tokens"], spent["n_output_tokens"]) == (2000, 1400, 100)
    assert spent["cost_usd"] > 0
    assert (bungled["agent_result"]["metadata"]["status"], len(bungler.requests)) == ("limit", 2)
    assert bungled["agent_result"]["cost_usd"] is None  # Nobody knows this model's price.
    assert dawdled["agent_result"]["metadata"]["status"] == "interrupted"
    assert (dawdled["agent_result"]["n_input_tokens"], len(dawdler.requests)) == (1000, 1)

    assert (TASK / "instruction.md").read_text().strip() in solver.shown(0)
    assert "env -u TALOS_JOB setsid" in solver.shown(0)
    assert solver.requests[0]["output_config"] == {"effort": "low"}
    assert "web_search" in solver.shown(0)
    assert "web_search" not in bungler.shown(0)
    assert (solver.headers[0]["x-api-key"], bungler.headers[0]["authorization"]) == (KEY, f"Bearer {KEY}")
    assert "PATH=" in bungler.results()[0]
    assert "[masked key]" not in bungler.results()[0]
    for commands in user.folder.glob("jobs/job/*/commands.txt"):
        assert "--mode=bypass" in commands.read_text()
        assert "[REDACTED]" not in commands.read_text()  # Harbor puts that wherever it finds the key.
    assert not [path for path in user.folder.glob("jobs/**/*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_talos_is_never_installed_by_name(user):
    agent = ("--agent", "talos_adapter:Talos", "--model", "anthropic/m", "--base-url", user.keep(Anthropic("No.")).url)

    ran = harbor(user, *agent, "--ak", "source=talos", "--env", "support.harbor_namespace:Namespace")

    assert ran.returncode != 0
    assert "give a checkout of Talos, a wheel, or git+URL" in ran.stdout + ran.stderr
    assert not list(user.folder.glob("root-*"))
