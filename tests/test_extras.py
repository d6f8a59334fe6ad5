import importlib.metadata
import json
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from talos._base.extras import command_that_adds


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "file:///my%20code/talos", "dir_info": {"editable": True}}, ["-e", "/my code/talos[wallet]"]),
        ({"url": "file:///my%20code/talos.whl"}, ["talos-agent[wallet] @ file:///my%20code/talos.whl"]),
        (
            {"url": "https://git.example/talos", "vcs_info": {"commit_id": "abc"}},
            ["talos-agent[wallet] @ git+https://git.example/talos@abc"],
        ),
    ],
)
def test_the_command_names_where_this_copy_came_from(monkeypatch, origin, wanted):
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr(importlib.metadata, "distribution", lambda _: installed)
    assert shlex.split(command_that_adds("wallet"))[-len(wanted) :] == wanted


def test_a_clone_fetches_no_extra_for_the_demo(user):
    root = Path(__file__).parents[1]
    shutil.copytree(root / "scripts", user.project / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(root / name, user.project)
    for name in ("python", "talos"):
        user.put(f".venv/bin/{name}", '#!/bin/sh\necho "$@" >>calls\n').chmod(0o755)
    for word in ("demo", "demo", "doctor", "demo"):
        subprocess.run(["scripts/talos", word], cwd=user.project, env=user.env, check=True)
    calls = [line.rpartition(" -e ")[2] for line in user.get("calls").decode().splitlines() if "--version" not in line]
    assert calls == [str(user.project), "demo", "demo", f"{user.project}[all]", "doctor", "demo"]
