"""Staying inside the window."""

import json

import pytest
from support.chat import Chat
from support.server import Refusal, sh, use
from support.user import READ
from support.vendors import VENDORS, gateways

WINDOW = "context_window = 16000"


def small(vendor=Chat, limit=16_000, summary="Earlier work."):
    """A server that counts honestly, refuses what does not fit, and keeps requests without tools apart."""

    class Small(vendor):
        summaries = 0

        def pick(self, request, exchange):
            if len(exchange.raw) > limit * 4:
                self.overflows = getattr(self, "overflows", 0) + 1
                return Refusal(400, {"error": {"code": "context_length_exceeded", "message": "Too long"}})
            if "tools" in request:
                return super().pick(request, exchange)
            self.summaries += 1
            return summary

    return Small


def chatter(steps):
    return [[f"Step {n}. " + "Some thoughts. " * 250, sh(f"seq {n}000 {n}700")] for n in range(1, steps + 1)]


def test_old_output_goes_first_and_the_user_sees_it(user):
    gateways(user, a=(server := small()(*[sh(f"seq {n}000 {n}900") for n in range(1, 16)], "Done."), WINDOW))
    ran = user.run()
    assert (ran["answer"], server.summaries, hasattr(server, "overflows")) == ("Done.", 0, False)
    assert "Compacted the conversation: dropped old tool output" in ran.err
    assert ("dropped" in server.results()[0], "15900" in server.results()[-1]) == (True, True)


@pytest.mark.parametrize("vendor", VENDORS)
def test_rules_plan_and_the_users_words_survive_word_for_word(user, vendor):
    user.put("AGENTS.md", "Rule of the project.")
    user.put("sub/AGENTS.md", "Rule of the folder.")
    start = [use("todo", items=[{"text": "An open step"}]), use("read", path="sub")]
    gateways(user, a=(server := small(vendor)(start, "Begun.", *chatter(24), "Done."), WINDOW))
    user.run(prompt="Rule of the chat.")
    ran = user.run("--continue", "--check", "true", prompt="Second words.")
    assert (ran["answer"], hasattr(server, "overflows")) == ("Done.", False)
    assert 2 <= server.summaries <= 10
    assert ran["usage"]["output"] == 50 * (25 + server.summaries)
    for index in range(2, len(server.requests)):
        for words in (
            "Rule of the project.",
            "Rule of the folder.",
            "Rule of the chat.",
            "Second words.",
            "An open step",
            "`true`",
        ):
            assert server.shown(index).count(words) == 1
    assert "Earlier work." in server.shown()


def test_an_overflow_error_compacts_and_the_window_is_remembered(user):
    gateways(user, a=(server := small(limit=12_000)(*chatter(20), "Done.")))
    assert user.run()["answer"] == "Done."
    assert user.run("--continue")["answer"] == "Done."
    assert server.overflows <= 2


def test_switching_to_a_far_smaller_window(user):
    large, little = Chat(*chatter(40), "Done."), small()("Fits.")
    gateways(user, a=large, b=(little, WINDOW))
    user.run(prompt="First words.")
    assert user.run("--continue", "--model", "b/m", prompt="Last words.")["answer"] == "Fits."
    assert ("First words." in little.shown(), "Last words." in little.shown(), hasattr(little, "overflows")) == (
        True,
        True,
        False,
    )


def test_a_fallback_with_a_smaller_window_gets_a_request_that_fits(user):
    little = small()("Fits.")
    gateways(user, a=(Chat(*chatter(15), Refusal(402, {})), 'fallback = "b"'), b=(little, WINDOW))
    assert (user.run()["answer"], hasattr(little, "overflows")) == ("Fits.", False)


def test_when_the_users_words_alone_crowd_the_window_the_middle_can_be_read_back(user):
    prompts = [f"Prompt {n}: " + f"word{n} " * 1500 for n in range(1, 9)]
    gateways(user, a=(server := small()("Noted."), WINDOW))
    for index, prompt in enumerate(prompts):
        user.run(*["--continue"] * bool(index), prompt=prompt)
    assert [prompt.strip() in server.shown() for prompt in (prompts[0], prompts[1], prompts[-1])] == [True, False, True]
    assert 'tool="recall"' in server.shown()
    server.script = [use("more", tool="recall", arguments={"message": 2}), "Read."]
    user.run("--continue")
    assert prompts[1][:2000] in server.results()[-1]


def test_one_prompt_or_one_turn_larger_than_the_window(user):
    user.put("big", "a line of text\n" * 3000)
    gateways(user, a=(server := small()([use("read", path="big", offset=n) for n in range(1, 20)], "Done."), WINDOW))
    ran = user.talos("-p", "Look.", stdin=b"start " + b"filler " * 100_000 + b"finish")
    assert (ran.out, hasattr(server, "overflows"), len(server.results())) == ("Done.\n", False, 19)
    assert all(words in server.shown() for words in ("start filler", "filler finish", "recall"))


@pytest.mark.parametrize("summary", [Refusal(400, {}), "", "endless " * 50_000], ids=["refused", "empty", "endless"])
def test_a_bad_summary_does_not_end_the_run(user, summary):
    gateways(user, a=(server := small(summary=summary)(*chatter(16), "Done."), WINDOW))
    assert (user.run()["answer"], hasattr(server, "overflows")) == ("Done.", False)


def test_it_never_loops(user):
    user.put("AGENTS.md", "A long rule. " * 2000)
    gateways(user, a=(server := small()(READ), "context_window = 8000"))
    assert ("Shorten AGENTS.md" in user.run()["error"], server.summaries) == (True, 0)
    (user.project / "AGENTS.md").unlink()
    gateways(user, a=(server := small(limit=10)(READ)))
    ran = user.run()
    assert (ran.status, "Compacting cannot help" in ran["error"], server.overflows < 10) == (1, True, True)


def test_compact_and_context_on_request(user):
    gateways(user, a=(server := small(limit=10**6)(*chatter(6), "Done.")))
    user.run(prompt="First words.")
    before = user.talos("-p", "/context", "--continue").out
    assert all(words in before for words in ("of 128,000 tokens", "Tool output"))
    assert "Compacted from about" in user.talos("-p", "/compact", "--continue").out
    user.run("--continue")
    assert len(json.dumps(server.requests[-1])) < len(json.dumps(server.requests[-2])) / 3
    assert all(words in server.shown() for words in ("First words.", "Earlier work."))


def test_an_outage_during_a_summary_gives_nothing_up(user):
    gateways(user, a=(server := small(limit=10**6, summary=Refusal(401, {}))(*chatter(6), "Done.")))
    user.run()
    assert user.talos("-p", "/compact", "--continue").status == 1
    user.run("--continue")
    assert "Step 1." in server.shown()


def test_a_limit_on_bytes_teaches_no_window(user):
    gateways(user, a=small(limit=10**6)(*chatter(6), Refusal(413, {}), "Done."))
    assert user.run()["answer"] == "Done."
    assert "of 128,000 tokens" in user.talos("-p", "/context", "--continue").out
