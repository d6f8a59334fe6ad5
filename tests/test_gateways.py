"""Each vendor's wire, switching between them, effort and cost."""

import io
import itertools
import json

import pytest
from PIL import Image
from support.chat import DONE, Chat, chunk
from support.server import Raw, Refusal, sh, use
from support.user import FIX, READ, RUN_TESTS
from support.vendors import (
    THOUGHT,
    VENDORS,
    Anthropic,
    Compatible,
    DeepSeek,
    Gemini,
    Ollama,
    OpenAI,
    OpenRouter,
    gateways,
)

PRICE = "price = { input = 4, cached = 1, output = 20 }"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_whole_fix_with_pictures_and_reasoning(user, vendor):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    user.put("shot.png", picture.getvalue())
    server = vendor(["Looking.", READ, use("read", path="shot.png")], use("nonsense"), FIX, RUN_TESTS, "Fixed.")
    gateways(user, a=server)
    ran = user.run("--effort", "high")
    assert (ran["answer"], ran["verified"], ran["usage"]["output"]) == ("Fixed.", "passed", 250)
    assert user.run("--continue")["answer"] == "Fixed."
    assert "iVBOR" in server.shown()
    assert server.shown().count(THOUGHT) == (0 if vendor is Gemini else 5)


@pytest.mark.parametrize(("first", "second"), list(itertools.product(VENDORS, repeat=2)))
def test_switching_there_and_back(user, first, second):
    plan = use("todo", items=[{"text": "Mend the sum"}])
    here, there = (
        first([plan, READ], "Read.", RUN_TESTS, "Checked."),
        second(["Now mending.", FIX], sh("true"), "Mended."),
    )
    gateways(user, a=here, b=there)
    (user.project / "test_calc.py").unlink()
    user.run(prompt="First words.")
    assert user.run("--continue", "--model", "b/m")["changed"] == ["calc.py"]
    assert all(words in there.shown(0) for words in ("First words.", "Mend the sum", "a - b"))
    assert THOUGHT not in there.shown(0)
    assert user.run("--continue", "--model", "a/m")["answer"] == "Checked."
    assert "Now mending." in here.shown()
    assert here.shown().count(THOUGHT) == (0 if first is Gemini else 3)


@pytest.mark.parametrize(
    ("vendor", "model", "effort", "fields"),
    [
        (Anthropic, "claude-opus-5-6", "max", {"output_config": {"effort": "max"}}),
        (Anthropic, "claude-opus-5-6", "off", {"thinking": {"type": "adaptive", "display": "summarized"}}),
        (Anthropic, "claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        (OpenAI, "m", "xhigh", {"reasoning": {"summary": "auto", "effort": "xhigh"}}),
        (OpenRouter, "anthropic/x", "low", {"reasoning": {"effort": "low"}, "cache_control": {"type": "ephemeral"}}),
        (DeepSeek, "m", "medium", {"reasoning_effort": "high"}),
        (DeepSeek, "m", "off", {"thinking": {"type": "disabled"}}),
        (Gemini, "m", "max", {"reasoning_effort": "high"}),
        (Ollama, "m", "off", {"think": False, "options": {"num_ctx": 65_536}}),
    ],
)
def test_effort_is_mapped_and_kept_by_the_session(user, vendor, model, effort, fields):
    gateways(user, a=(server := vendor("Hello.")))
    user.run("--model", f"a/{model}")
    assert user.talos("-p", f"/effort {effort}", "--continue").out == f"Effort: {effort}\n"
    user.run("--continue")
    assert {name: server.requests[-1].get(name) for name in fields} == fields


def test_a_field_that_a_server_turns_down_is_left_out(user):
    def fussy(request):
        field = next((name for name in ("stream_options", "reasoning_effort") if name in request), None)
        return Refusal(400, {"error": {"message": f"Unrecognized argument: {field}"}}) if field else "Hello."

    user.model(fussy)
    ran = user.run("--effort", "high")
    assert (ran["answer"], "does not take the effort high" in ran.err) == ("Hello.", True)


def test_reasoning_is_not_echoed_to_a_server_that_forbids_it(user):
    def forbids(request):
        return (
            Refusal(400, {"message": "property 'reasoning_content' is unsupported"})
            if THOUGHT in str(request)
            else "Done."
        )

    thinking = Raw([chunk(reasoning_content=THOUGHT), chunk("stop", content="Hi"), DONE])
    for setting, requests in (("", 3), ("echo_reasoning = false", 2)):
        model = user.model(thinking, forbids, gateway=setting)
        user.run()
        assert (user.run("--continue")["answer"], len(model.requests)) == ("Done.", requests)


def test_signatures_that_are_no_longer_accepted_are_dropped(user):
    gateways(user, a=Anthropic(READ, "Read."))
    user.run()
    gateways(user, a=(other_account := Anthropic("Again.")))
    assert user.run("--continue")["answer"] == "Again."
    assert other_account.invalid.pop() == "thinking is bound to a different conversation"


CALL = '<tool_call>\n{"name": "write", "arguments": {"path": "a", "content": "x"}}\n</tool_call>'


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        (CALL, True),
        (f"<think>Hm.</think>\n{CALL}\n", True),
        ("<tool_call>\n<function=delete>\n<parameter=path>\ncalc.py\n</parameter>\n</function>\n</tool_call>", True),
        (f"For example:\n{CALL}", False),
        (f"```\n{CALL}\n```", False),
        (f"{CALL} is how it looks.", False),
        (CALL.replace("write", "launch"), False),
    ],
)  # fmt: skip
def test_a_call_left_in_the_text_is_recovered_but_an_example_is_not(user, text, runs):
    user.model(text, "Done.")
    assert (bool(user.run(mode="ask")["refused"]), user.has("a"), user.has("calc.py")) == (runs, False, True)


@pytest.mark.parametrize(
    ("vendor", "model", "more", "usage", "cost"),
    [
        (Anthropic, "m", PRICE, (1000, 700, 50), (100 * 4 + 700 * 1 + 200 * 5 + 50 * 20) / 1e6),
        (Anthropic, "claude-opus-5-6", "", (1000, 700, 50), (100 * 4 + 700 * 0.2 + 200 * 5 + 50 * 20) / 1e6),
        (Anthropic, "claude-haiku-5-5", "", (1000, 700, 50), (100 * 0.1 + 700 * 0.01 + 200 * 0.125 + 50 * 0.5) / 1e6),
        (Anthropic, "m", "", (1000, 700, 50), None),
        (OpenAI, "gpt-6.2-sol", "", (1000, 700, 50), (100 * 2 + 700 * 0.1 + 200 * 2.5 + 50 * 10) / 1e6),
        (OpenRouter, "m", PRICE, (1000, 0, 50), 0.0125),
        (DeepSeek, "m", PRICE, (1000, 900, 50), (100 * 4 + 900 * 1 + 50 * 20) / 1e6),
        (Gemini, "m", PRICE, (1000, 0, 50), (1000 * 4 + 50 * 20) / 1e6),
    ],
)
def test_each_token_is_priced_once(user, vendor, model, more, usage, cost):
    gateways(user, a=(vendor("Hello."), more))
    for _ in range(2):  # The second time, from the cache.
        ran = user.run("--model", f"a/{model}")
        assert (tuple(ran["usage"].values()), ran["cost_usd"]) == (usage, cost and pytest.approx(cost))
        assert ran["spending"].endswith("price unknown") == (cost is None)


def test_a_long_request_is_priced_at_its_tier(user):
    server = Anthropic("Hello.")
    server.usage = lambda _: {"input_tokens": 200_000}
    gateways(user, a=server)
    assert user.run("--model", "a/claude-haiku-5-5")["cost_usd"] == pytest.approx((200_000 * 0.5 + 50 * 2.5) / 1e6)


def test_a_reply_that_fails_after_its_tokens_were_counted_is_paid_for(user):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 5000}}}
    gateways(user, a=Anthropic(Raw([start, {"type": "error", "error": {"type": "overloaded_error"}}]), "Hello."))
    assert user.run()["usage"]["input"] == 6000


def test_free_and_unknown_are_told_apart(user):
    gateways(user, a=Ollama("Hello."), b=Chat("Hello."))
    ran = user.run()
    assert (ran["cost_usd"], ran["spending"].endswith("; free, local")) == (0, True)
    user.run("--continue", "--model", "b/m")
    assert user.talos("-p", "/cost", "--continue").out.endswith("price unknown + free, local\n")


def test_a_budget_stops_the_run_and_needs_a_price(user):
    model = user.model(*[sh(f"echo {n}") for n in range(9)], gateway=PRICE)
    ran = user.run("--budget", "0.005")
    assert (ran.status, ran["status"], len(model.requests), ran["cost_usd"]) == (3, "limit", 3, pytest.approx(0.0069))
    model = user.model("Hello.")
    assert (user.run("--budget", "1").status, model.requests) == (2, [])
    model = user.model(Raw([chunk(tool_calls=[{"function": {"name": "search"}}]), chunk("stop"), DONE]), gateway=PRICE)
    assert (user.run("--budget", "1").status, len(model.requests)) == (3, 1)


@pytest.mark.parametrize(
    ("vendor", "model", "more", "words"),
    [
        (OpenRouter, "talker", "", "cannot call tools"),
        (OpenRouter, "tiny", "", "4,096 tokens is too small"),
        (Ollama, "talker", "", "cannot call tools"),
        (Ollama, "absent", "", "does not have it"),
        (Compatible, "m", "context_window = 2000", "too small"),
    ],
)
def test_a_model_that_cannot_drive_a_session_is_refused_when_chosen(user, vendor, model, more, words):
    gateways(user, fine=Chat("Hello."), a=(server := vendor("Hello."), more))
    session = user.run()["session"]
    for call in (["Hi", "--model", f"a/{model}"], [f"/model a/{model}", "--continue"]):
        ran = user.talos("-p", *call)
        assert (ran.status, words in ran.err, server.requests) == (2, True, [])
    assert (user.talos("-p", "/model", "--resume", session).out, len(list(user.data.glob("sessions/*")))) == (
        "Model: fine/m\n",
        1,
    )


@pytest.mark.parametrize("kind", ["ollama", "openai-compatible"])
def test_ollama_is_spoken_to_natively_even_at_its_v1_address(user, kind):
    server = Ollama("Hello.")
    server.kind, server.base = kind, "/v1"
    gateways(user, a=server)
    assert [user.run()["answer"] for _ in range(2)] == ["Hello."] * 2


def test_truncation_by_an_old_ollama_is_noticed(user):
    gateways(user, a=(server := Ollama("Hello.")))
    server.counted = lambda _: 2048
    assert "may have truncated" in user.run(prompt="word " * 10_000)["notes"][0]


def test_with_no_settings_a_key_or_ollama_is_found_or_a_local_model_offered(user):
    ran = user.run()
    assert (ran.status, "talos models pull" in ran["error"], "talos setup" in ran["error"]) == (2, True, True)
    user.env["OLLAMA_HOST"] = user.keep(Ollama("From Ollama.")).url
    assert user.run()["answer"] == "From Ollama."
    server = user.keep(Anthropic(sh("echo [$ANTHROPIC_API_KEY]"), "From Claude."))
    user.env |= {"ANTHROPIC_API_KEY": "made-up-key", "ANTHROPIC_BASE_URL": server.url}
    assert user.run()["answer"] == "From Claude."
    assert (server.headers[0]["x-api-key"], "[]\n[exit 0]" in server.shown()) == ("made-up-key", True)


def test_models_lists_windows_and_prices_and_names_a_gateway_that_is_down(user):
    gateways(user, router=OpenRouter(), own=Ollama(), broken=Chat())
    ran = user.talos("models")
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in ran.out.splitlines()[1:]}
    assert (rows["router/m"], rows["own/m"]) == ("200,000 3, 15", "65,536 free, local")
    assert rows["router/tiny"].startswith("4,096 price unknown (not usable")
    assert (ran.status, ran.err.startswith("broken: ")) == (0, True)
    assert json.loads(user.talos("models", "router", "--json").out)[0]["price"] == {
        "input": 3,
        "cached": 3,
        "output": 15,
    }
