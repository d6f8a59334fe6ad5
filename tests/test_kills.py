"""The short form of bench/kills.py."""

import pytest
from support.kills import Ordeal


@pytest.mark.parametrize(("kind", "kills"), [("plain", 8), ("compaction", 8), ("helpers", 8), ("payments", 4)])
def test_kills_at_random_points_lose_nothing_and_repeat_nothing(user, kind, kills):
    Ordeal(user, kind, seed=1).run(kills)


@pytest.mark.parametrize(("plant", "complaint"), [("late-write", "not in the journal"), ("rerun", "twice")])
def test_a_planted_fault_is_found(user, plant, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Ordeal(user, "plain", seed=1, plant=plant).run(200)  # It ends at the first kill that shows the fault.
