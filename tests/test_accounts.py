"""Failover, limits and the ChatGPT plan."""

import pytest
from support.chat import Chat
from support.chatgpt_auth import sign_in
from support.server import Raw, Refusal
from support.user import READ
from support.vendors import Anthropic, ChatGPT, DeepSeek, OpenAI, OpenRouter, gateways

SPENT = Refusal(
    429, {"type": "error", "error": {"message": "Limit", "details": {"error_code": "enforced_spend_limit_reached"}}}
)
PLAN_LIMIT = {"code": "subscription_sharing_usage_limit_exceeded", "message": "Limit"}


def test_a_spent_account_hands_over_to_the_next_with_its_provider_and_then_to_the_fallback(user):
    work, personal, spare, stranger = Anthropic(READ, SPENT), Anthropic(READ, SPENT), Chat(READ, "Done."), OpenAI("No.")
    gateways(user, work=(work, 'fallback = "spare/other"'), stranger=stranger, personal=personal, spare=spare)
    ran = user.run()
    assert [len(server.requests) for server in (work, personal, spare, stranger)] == [2, 2, 2, 0]
    assert (ran["answer"], personal.requests[0]["model"], spare.requests[0]["model"]) == ("Done.", "m", "other")
    assert ran.err.splitlines()[1:] == [
        "The gateway work answered 429: Limit. Moving to personal/m.",
        "The gateway personal answered 429: Limit. Moving to spare/other.",
    ]


def test_an_account_that_is_down_hands_over_after_its_attempts(user):
    down = Chat(Refusal(503, {}))
    gateways(user, a=(down, 'fallback = "b"'), b=Chat("From b."))
    assert (user.run()["answer"], len(down.requests)) == ("From b.", 5)


def test_work_never_goes_to_a_provider_that_was_not_named(user):
    other = user.keep(Anthropic("No."))
    user.env |= {"ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_BASE_URL": other.url}
    gateways(user, a=Chat(Refusal(402, {})), b=(second := Chat("No.")))
    assert (user.run().status, other.requests, second.requests) == (1, [], [])


def test_a_bad_key_is_neither_retried_nor_handed_over_and_circles_end(user):
    a, b = Chat(Refusal(401, {}), Refusal(402, {})), Chat(Refusal(402, {}))
    gateways(user, a=(a, 'fallback = "b"'), b=(b, 'fallback = "a"'))
    assert (user.run().status, len(a.requests), len(b.requests)) == (1, 1, 0)
    assert (user.run().status, len(a.requests), len(b.requests)) == (1, 2, 1)


def test_a_wrong_fallback_is_named_at_the_start(user):
    gateways(user, a=(Chat("Hello."), 'fallback = "nowhere"'))
    ran = user.run()
    assert (ran.status, "line 5: the fallback is wrong" in ran["error"]) == (2, True)


def test_a_budget_keeps_work_from_a_fallback_with_no_price(user):
    gateways(user, a=(Chat(Refusal(402, {})), 'fallback = "b"\nprice = {input = 1, output = 1}'), b=(b := Chat("No.")))
    assert (user.run("--budget", "1").status, b.requests) == (1, [])


def test_limits_shows_what_is_reported_and_says_what_is_not(user):
    headers = {f"anthropic-ratelimit-input-tokens-{part}": value for part, value in (("limit", 80), ("remaining", 30))}
    gateways(user, a=Anthropic(Refusal(400, {}, headers)), b=OpenAI(), c=OpenRouter(), d=DeepSeek(), e=Chat())
    user.run()
    out = user.talos("-p", "/limits").out
    for words in (
        "a\n  input tokens: 30 of 80 left",
        "b\n  not known yet",
        "$7.00 of $10.00",
        "7.50 USD",
        "e\n  this provider has not",
    ):
        assert words in out


def test_a_plan_renews_its_token_and_costs_nothing_more(user):
    auth = sign_in(user)

    def expiring(_):
        auth.end_access_tokens()
        return READ

    def guarded(_):
        accepted = auth.accepts(server.headers[-1]["authorization"].removeprefix("Bearer "))
        return "Hello." if accepted else Refusal(401, {"detail": "Unauthorized"})

    gateways(user, chatgpt=(server := ChatGPT(expiring, guarded)))
    ran = user.run()
    assert (ran["answer"], ran["cost_usd"], ran["spending"].endswith("on your plan")) == ("Hello.", 0, True)
    assert server.headers[0]["user-agent"].startswith("talos/")
    assert user.talos("models").out.split()[-5:] == ["chatgpt/m", "unknown", "on", "your", "plan"]


@pytest.mark.parametrize(
    "limit",
    [Refusal(429, {"error": PLAN_LIMIT}), Raw([{"type": "response.failed", "response": {"error": PLAN_LIMIT}}])],
)
def test_a_plan_at_its_limit_pauses_and_never_moves_to_another_plan(user, limit):
    sign_in(user, "one"), sign_in(user, "two")
    one, two = ChatGPT(READ, limit), ChatGPT("By hand.")
    gateways(user, one=(one, 'fallback = "two"'), two=two)
    ran = user.run()
    assert (ran.status, "terms forbid" in ran["error"], len(one.requests), two.requests) == (3, True, 2, [])
    assert user.run("--continue", "--model", "two/m")["answer"] == "By hand."


def test_a_bad_key_on_a_stand_in_account_does_not_block_the_fallback(user):
    gateways(user, a=(DeepSeek(Refusal(402, {})), 'fallback = "c"'), b=DeepSeek(Refusal(401, {})), c=Chat("From c."))
    assert user.run()["answer"] == "From c."


def test_a_budget_holds_across_retries(user):
    costly = Raw([{"usage": {"prompt_tokens": 10**6}}, {"error": {"code": 503}}])
    gateways(user, a=(server := Chat(costly), "price = {input = 1, output = 1}"))
    assert (user.run("--budget", "0.5").status, len(server.requests)) == (3, 1)


def test_keep_alives_without_end_count_as_a_stall(user):
    gateways(user, a=(Chat(Raw([b": wait\n\n", 0.05] * 2000), "Whole."), "stall_seconds = 0.5"))
    assert user.run()["answer"] == "Whole."
