"""Sessions that outlast their screen."""

import asyncio
import re

from support.background import crash, start, state_of
from support.live import joined, live
from support.server import sh, use
from support.user import BUGGY, FIX, READ, eventually

from talos._session.serving import Serving


def test_cards_wait_and_are_answered_from_outside(user):
    model = user.model(sh("touch one"), sh("touch two"), "Done.")
    session, reaches = start(user)
    reaches("waiting")
    assert user.talos("approve", session, "--card", "nonsense").status == 1
    assert user.talos("approve", session).out == "Allowed: Create or touch one: touch one\n"
    eventually(lambda: user.has("one") and len(model.requests) == 2)
    reaches("waiting")
    user.talos("deny", session, "-m", "One is enough")
    reaches("idle")
    assert (user.has("two"), "One is enough" in model.results()[1], user.talos("approve", session).status) == (
        False,
        True,
        1,
    )
    eventually(lambda: not user.processes())


def test_a_waiting_card_outlives_a_crash_with_its_model_mode_and_limits(user):
    steps = [[use("write", path="early", content=""), sh("tee -a count <<< once"), READ], FIX, READ]
    model = user.model(*steps, top="sandbox.ask_in_accept_edits = true")
    session, reaches = start(user, "--mode", "accept-edits", "--model", "test/other", "--max-steps", "2")
    reaches("waiting")
    crash(user)
    assert (state_of(user, session), user.talos("approve", session).status) == ("waiting", 0)
    eventually(lambda: not user.processes())
    assert (user.get("count"), b"a + b" in user.get("calc.py")) == (b"once\n", True)
    assert [request["model"] for request in model.requests] == ["other"] * 2
    user.talos("undo", session)
    assert (user.has("early"), user.has("count"), user.get("calc.py").decode()) == (False, False, BUGGY)


def test_an_answer_does_not_carry_over_to_a_call_that_has_changed(user):
    model = user.model(READ, FIX, "Done.")
    session, reaches = start(user)
    reaches("waiting")
    crash(user)
    user.put("calc.py", BUGGY + "# mine\n")
    assert user.talos("approve", session).status == 1
    reaches("idle")
    assert (user.get("calc.py").decode(), "has changed" in model.results()[1]) == (BUGGY + "# mine\n", True)


def test_stop_ends_a_run_its_jobs_and_a_dead_sessions_card(user):
    user.model(sh("touch began; sleep 600"))
    session, reaches = start(user, "--mode", "bypass")
    eventually(lambda: user.has("began"))
    user.talos("sessions", "rename", session, "While it runs")
    assert (state_of(user, session), user.talos("stop", session).status, state_of(user, session)) == (
        "running",
        0,
        "interrupted",
    )
    eventually(lambda: not user.processes())
    assert "While it runs" in user.talos("sessions").out
    session, reaches = start(user)
    reaches("waiting")
    crash(user)
    user.talos("stop", session)
    assert state_of(user, session) == "interrupted"


def test_a_run_with_p_can_be_stopped_too(user):
    user.model(sh("touch began; sleep 600"))
    process = user.start("-p", "Go", "--mode", "bypass")
    eventually(lambda: user.has("began"))
    user.talos("stop", user.journal().stem)
    assert user.finish(process).status == 130


def test_wrong_calls(user):
    user.model("Hello.")
    for words in (["approve", "nonsense"], ["stop", "nonsense"], ["attach", "nonsense"]):
        assert "Session not found" in user.talos(*words).err
    wrong = (["--bg", "x", "--private"], ["--bg", "x", "--model", "nowhere/m"], ["hello there"], ["sesions"])
    assert [user.talos(*words).status for words in wrong] == [2] * 4


def test_a_worktree_keeps_the_run_apart_and_shares_the_projects_rules(user):
    user.talos("gate", "allow", "touch")
    user.model(sh("touch made"), "Done.")
    ran = user.run("--worktree", mode="ask")
    (made,) = user.folder.glob("project.worktrees/*/made")
    assert (ran["changed"], user.has("made"), str(made.parent) in ran.err, user.git("status", "--porcelain")) == (
        ["made"],
        False,
        True,
        "",
    )


def test_a_session_that_is_quick_to_rest_waits_for_its_first_viewer(as_user):
    async def main():
        async with live() as session:
            serving = Serving(session)
            session.on_rest()
            await asyncio.sleep(0.05)
            assert not serving.over.is_set()

    as_user.model("Done.")
    asyncio.run(main())


def test_a_command_that_a_session_does_not_know_is_answered_and_a_job_is_stopped(user):
    user.model(sh("touch began; sleep 600", background=True), sh("sleep 600"))
    session = user.talos("--bg", "Go.", "--mode", "bypass").out.strip()
    eventually(lambda: user.has("began"))
    with joined(user, session) as until:
        told = until("told", type="from_a_later_release")[-1]
        assert (told["number"], told["failure"], "resume it" in told["text"]) == (1, 2, True)
        assert re.search("1.*stopped.*touch began", until("told", type="slash", text="/jobs stop 1")[-1]["text"])
    assert user.talos("stop", session).status == 0
