"""The short form of bench/kills.py."""

import signal

import pytest
from support.kills import Ordeal
from support.user import FIX, READ


@pytest.mark.parametrize(("kind", "kills"), [("plain", 8), ("compaction", 8), ("helpers", 8), ("payments", 4)])
def test_kills_at_random_points_lose_nothing_and_repeat_nothing(user, kind, kills):
    Ordeal(user, kind, seed=1).run(kills)


@pytest.mark.parametrize(("plant", "complaint"), [("late-write", "not in the journal"), ("rerun", "twice")])
def test_a_planted_fault_is_found(user, plant, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Ordeal(user, "plain", seed=1, plant=plant).run(200)  # It ends at the first kill that shows the fault.


def test_a_kill_in_the_middle_of_an_edit_leaves_nothing_in_the_project(user):
    (user.programs / "sitecustomize.py").write_text(
        "import os\nreplace = os.replace\n"
        "os.replace = lambda old, new: os.kill(os.getpid(), 9) if new.endswith('calc.py') else replace(old, new)\n"
    )
    user.env["PYTHONPATH"] = str(user.programs)
    user.model(READ, FIX, "Back.")
    assert (user.run().status, ".talos-" in user.git("status", "--porcelain")) == (-signal.SIGKILL, True)
    assert (user.run("--continue")["answer"], user.git("status", "--porcelain")) == ("Back.", "")
