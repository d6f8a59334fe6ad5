import importlib.metadata
import json
import shlex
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
