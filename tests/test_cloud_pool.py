"""The pool, through the real server."""

import base64
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from support import vendors
from support.chat import DONE, USAGE, Chat, chunk
from support.cloud import HELLO, ONE_REPLY, PRICE, held_back
from support.media import picture
from support.server import Raw, Refusal, Server, require, use
from support.user import FIX, READ, eventually

ENDING = [chunk("stop"), {"choices": [], "usage": USAGE}, DONE]
TOOL = {"type": "function", "function": {"name": "look", "parameters": {"type": "object", "properties": {}}}}


def events(lines):
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def test_the_official_client_works_and_each_reply_carries_its_cost(cloud):
    import openai

    cloud.start(fast=(model := Chat("Whole.", ["In ", "parts."], "Plain.", use("look", at="x"), "Seen.")))
    client = (person := cloud.add()).openai()
    (listed,) = client.models.list()
    assert (listed.id, listed.pricing["prompt"], client.models.retrieve("fast").id) == ("fast", "0.00000315", "fast")
    whole = client.chat.completions.create(**HELLO, temperature=0.5, stop="END", service_tier="priority")
    assert (whole.choices[0].message.content, whole.usage.cost) == ("Whole.", float(ONE_REPLY))
    sent = model.requests[0]
    assert (sent["temperature"], sent["stop"], sent["max_tokens"], "service_tier" in sent) == (0.5, ["END"], 100, False)
    *parts, last = client.chat.completions.create(**HELLO, stream=True, stream_options={"include_usage": True})
    assert "".join(one.choices[0].delta.content or "" for one in parts) == "In parts."
    assert (last.choices, last.usage.prompt_tokens_details.cached_tokens) == ([], 900)
    plain = list(client.chat.completions.create(**HELLO, stream=True))
    assert (all(one.choices for one in plain), plain[-1].usage.cost) == (True, float(ONE_REPLY))
    with client.chat.completions.stream(**HELLO, tools=[TOOL]) as stream:
        message = stream.get_final_completion().choices[0].message
    (call,) = message.tool_calls
    assert json.loads(call.function.arguments) == {"at": "x"}
    history = [*HELLO["messages"], message, {"role": "tool", "tool_call_id": call.id, "content": "A cat."}]
    assert client.chat.completions.create(model="fast", messages=history).choices[0].message.content == "Seen."
    assert (model.results(), person.credit, person.held) == (["A cat."], 5 - 5 * ONE_REPLY, 0)
    with pytest.raises(openai.NotFoundError, match="It has: fast"):
        client.chat.completions.create(**HELLO | {"model": "other"})
    stored = repr([cloud.sql(f"SELECT * FROM {table}") for table in ("entries", "keys", "holds")])
    assert not any(secret in stored + repr(cloud.replicas[0].events()) for secret in ("private-words", person.key))


def test_the_agent_works_on_every_kind_of_upstream_and_pays_what_it_shows(cloud, user):
    kinds = {one.__name__.lower(): one for one in (vendors.Anthropic, vendors.OpenAI, vendors.DeepSeek, vendors.Gemini)}
    kinds |= {"router": vendors.OpenRouter, "llama": vendors.Ollama}
    cloud.env |= dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "made-up-key")
    cloud.start(**{name: kind(READ, FIX, "Mended.") for name, kind in kinds.items()})
    (person := cloud.add()).uses(user)
    for name in kinds:
        before = person.credit
        ran = user.run("--model", f"talos/{name}", "--effort", "high", "--budget", "1")
        assert (ran["answer"], ran["changed"]) == ("Mended.", ["calc.py"]), name
        assert ran["cost_usd"] == pytest.approx(float(before - person.credit), abs=1e-9) != 0
        user.git("checkout", ".")
    replies = user.servers[0].requests[-1]["messages"][1::2]
    assert {reply["content"][0]["type"] for reply in replies} == {"thinking"}  # The stand-in checks each signature.
    assert f"credit: ${person.credit}" in user.talos("-p", "/limits").out


def test_options_and_pictures_reach_each_wire_in_its_own_words(cloud):
    servers = {"a": vendors.Anthropic("A"), "o": vendors.OpenAI("O"), "l": vendors.Ollama("L")}
    cloud.start(**servers)
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(picture()).decode()}"}}
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
    asked = {"messages": [{"role": "user", "content": [{"type": "text", "text": "See."}, image]}], "stop": ["END"]}
    asked |= {"temperature": 0, "tools": [TOOL], "tool_choice": "auto", "response_format": form}
    person = cloud.add()
    assert [person.chat(model=name, **asked).status_code for name in servers] == [200] * 3
    a, o, llama = (server.requests[0] for server in servers.values())
    assert (a["max_tokens"], a["stop_sequences"], a["output_config"]["format"]["type"]) == (100, ["END"], "json_schema")
    assert (o["max_output_tokens"], o["temperature"], o["text"]["format"]["name"]) == (100, 0, "n")
    assert (llama["options"]["num_predict"], llama["format"]) == (100, {"type": "object"})
    assert all(image["image_url"]["url"][-40:] in server.shown() for server in servers.values())


def test_a_providers_own_parts_come_back_only_signed_and_from_their_account(cloud):
    cloud.start(fast=(model := vendors.OpenAI("Thought through.")))
    first, second = cloud.add(), cloud.add("b@example.com")
    message = first.chat().json()["choices"][0]["message"]
    (detail,) = message["reasoning_details"]
    made_up = base64.b64encode(b'["fast/m", [{"type": "item_reference", "id": "x"}]]').decode()
    forged = message | {"reasoning_details": [detail | {"data": f"{detail['data'][:64]}.{made_up}"}]}
    for person, reply in ((first, message), (second, message), (first, forged)):
        assert person.chat(messages=[*HELLO["messages"], reply, *HELLO["messages"]]).status_code == 200
    assert [any("id" in item for item in request["input"]) for request in model.requests[1:]] == [True, False, False]


def test_bad_requests_are_told_why_and_cost_nothing(cloud):
    cloud.start("[limits]\nrequest_mb = 0.1", fast=(model := Chat("Fine.")))
    person = cloud.add()
    fetched = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": model.url}}]}]
    orphan = [{"role": "tool", "tool_call_id": "x", "content": "y"}]
    cases = [{"n": 2}, {"max_tokens": -1}, {"messages": []}, {"messages": fetched}, {"messages": orphan}]
    cases += [{"tools": [{"type": "web_search"}]}, {"logprobs": True}]
    told = [person.chat(**case) for case in cases]
    told += [person.post("/v1/chat/completions", content=body) for body in (b"{", b"[" * 50_000, b"\xff")]
    assert {(one.status_code, one.json()["error"]["code"]) for one in told} == {(400, "invalid_request")}
    assert person.post("/v1/chat/completions", content=iter([b" " * 60_000] * 2)).status_code == 413
    assert [person.get(path).status_code for path in ("/v1/chat/completions", "/v1/nothing")] == [405, 404]
    assert (person.credit, model.requests) == (5, [])


def test_failover_charges_once_at_the_price_of_the_one_that_answered(cloud):
    broken = Raw([chunk(role="assistant"), {"error": {"message": "overloaded", "code": 503}}])
    spent = Refusal(402, {"error": {"message": "insufficient credit in org-secret"}})
    first, second, third = Chat(spent), Chat(broken), Chat("From the third.")
    cheap = "price = { input = 1, cached = 1, output = 1 }\nhidden = true"
    cloud.start(fast=(first, f'{PRICE}\nfallback = "b"'), b=(second, f'{PRICE}\nfallback = "c"'), c=(third, cheap))
    person = cloud.add()
    assert [one["id"] for one in person.get("/v1/models").json()["data"]] == ["fast", "b"]
    for _ in range(2):
        with person.stream() as response:
            assert "From the third." in response.read().decode()
    assert person.credit == 5 - 2 * Decimal("0.001103")  # 1,050 tokens and 5% are 1,102.5 millionths.
    assert [len(server.requests) for server in (first, second, third)] == [1, 1, 2]  # Those that failed rest.
    third.script = [spent]
    told = person.chat()
    assert (told.status_code, "org-secret" in told.text, person.held, len(person.charges)) == (503, False, 0, 3)


def test_a_callers_fault_is_passed_on_and_not_tried_elsewhere(cloud):
    cloud.env["UP_KEY"] = key = "made-up-key-0123456789"
    long = Chat(Refusal(400, {"error": {"message": f"prompt is too long for {key}"}}))
    cloud.start(fast=(long, f'{PRICE}\nfallback = "b"\napi_key_env = "UP_KEY"'), b=(other := Chat("No.")))
    told = cloud.add().chat()
    assert (told.status_code, told.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert (key in told.text, other.requests, long.headers[0]["authorization"]) == (False, [], f"Bearer {key}")


def test_a_reply_that_breaks_off_ends_with_an_error_and_is_not_begun_again(cloud):
    cloud.start(fast=(Chat(Raw([chunk(content="Half"), None])), f'{PRICE}\nfallback = "b"'), b=(other := Chat("No.")))
    with (person := cloud.add()).stream() as response:
        first, last = events(response.iter_lines())
    assert (first["choices"][0]["delta"]["content"], last["error"]["status"], other.requests) == ("Half", 503, [])
    assert (person.credit, person.held) == (5, 0)


def test_a_hang_up_settles_on_the_providers_count_or_else_on_the_length(cloud):
    go, never = threading.Event(), threading.Event()
    cloud.start(fast=Chat(*(held_back(event, [chunk(content="x" * 200)], ENDING) for event in (go, never))))
    person = cloud.add()
    for count, event in ((2, go), (3, threading.Event())):
        with person.stream() as response:
            next(response.iter_lines())
        event.set()
        eventually(lambda count=count: len(person.charges) == count)
    never.set()
    cut, whole, _ = person.charges
    assert (whole["usd"], whole["estimated"], cut["estimated"], cut["output"]) == (f"-{ONE_REPLY}", False, True, 50)
    assert (1000 < cut["input"] < 1100, person.held) == (True, 0)


def test_hanging_up_does_not_dodge_what_the_provider_charges(cloud):
    import httpx

    go = threading.Event()
    count = {"type": "response.completed", "response": {"usage": {"input_tokens": 1000, "output_tokens": 20_000}}}
    thinker = vendors.OpenAI(held_back(go, [{"type": "response.output_text.delta", "delta": "42"}], [count]))
    slow = Chat(lambda request: go.wait(90) and "Hi.")
    failing = Chat(lambda request: go.wait(90) and Refusal(500, {}))
    cloud.start(thinker=thinker, slow=slow, failing=(failing, f'{PRICE}\nfallback = "b"'), b=(other := Chat("No.")))
    with (person := cloud.add()).stream(model="thinker", max_tokens=None) as response:
        next(response.iter_lines())
    for name in ("slow", "failing"):
        with pytest.raises(httpx.ReadTimeout):
            person.post("/v1/chat/completions", HELLO | {"model": name}, timeout=httpx.Timeout(60, read=1))
    time.sleep(2.5)  # Longer than the server listens where it can estimate.
    go.set()
    eventually(lambda: person.held == 0)
    charged = {one["label"]: one["output"] for one in person.charges if one["kind"] == "model"}
    assert (charged, other.requests) == ({"thinker": 20_000, "slow": 50}, [])


def test_a_reply_that_a_filter_stops_is_charged_by_its_bytes(cloud):
    veto = {"error": {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}}
    cloud.start(fast=Chat(Raw([chunk(content="字" * 100), veto]), Raw([chunk(role="assistant"), veto])))
    with (person := cloud.add()).stream() as response:
        last = events(response.iter_lines())[-1]
    assert (last["error"]["status"], last["usage"]["completion_tokens"]) == (400, 75)
    assert (person.chat().status_code, person.credit) == (400, 5 - Decimal(str(last["usage"]["cost"])))


def test_an_absurd_count_is_replaced_by_the_estimate(cloud):
    cloud.start(fast=Chat(Raw([chunk("stop", content="Hi."), {"usage": {"prompt_tokens": 10**19}}, DONE])))
    person = cloud.add()
    assert (person.chat().status_code, person.charges[0]["estimated"], person.held) == (200, True, 0)


def test_the_agent_works_on_a_small_window_and_waits_for_held_credit(cloud, user):
    class Small(Chat):
        def validate(self, request, headers):
            require(len(json.dumps(request)) // 4 + request["max_tokens"] <= 32_768, "maximum context length is 32768")

    go = threading.Event()
    slow = Chat(held_back(go, [chunk(content="Half")], ENDING))
    replica = cloud.start(fast=(Small("Fits."), f"{PRICE}\ncontext_window = 32768"), slow=slow)
    (person := cloud.add(credit="0.5")).uses(user)
    with ThreadPoolExecutor() as pool, person.stream(model="slow", max_tokens=None):
        running = pool.submit(user.run)
        eventually(lambda: any(one["status"] == 402 for one in replica.events("request")), 60)
        go.set()
        assert running.result()["answer"] == "Fits."


def test_the_agent_drops_stale_signatures_and_compacts(cloud, user):
    stale = Refusal(400, {"error": {"message": "thinking is bound to a different conversation"}})
    long = Refusal(400, {"error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}})
    model = vendors.Anthropic(["Much. " * 30_000, READ], stale, READ, long, "The summary.", "Done.")
    cloud.start(fast=model)
    (person := cloud.add()).uses(user)
    ran = user.run()
    assert (ran["answer"], ran["cost_usd"]) == ("Done.", pytest.approx(float(5 - person.credit), abs=1e-9))
    assert ["signature" in json.dumps(request["messages"]) for request in model.requests[1:3]] == [True, False]
    assert "The summary." in json.dumps(model.requests[-1])


def test_a_picture_without_words_reaches_anthropic(cloud, user):
    cloud.start(fast=(model := vendors.Anthropic(use("read", path="a.png"), "Seen.")))
    (person := cloud.add()).uses(user)
    user.put("a.png", picture())
    assert (user.run()["answer"], '"type": "image"' in json.dumps(model.requests[-1])) == ("Seen.", True)
    call = {"id": "c", "function": {"name": "look"}}
    blank = [{"role": "assistant", "content": "\n", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c"}]
    assert person.chat(messages=HELLO["messages"] + blank, tools=[TOOL]).status_code == 200


def test_strict_tools_stay_strict(cloud):
    servers = {"c": Chat("C"), "o": vendors.OpenAI("O"), "a": vendors.Anthropic("A")}
    cloud.start(**servers)
    person, tools = cloud.add(), [TOOL, {"type": "function", "function": {"name": "exact", "strict": True}}]
    messages = [{"role": "user", "content": "Hi.", "tool_call_id": None}]
    for name, server in servers.items():
        assert person.chat(model=name, tools=tools, messages=messages).status_code == 200
        assert [one.get("function", one)["strict"] for one in server.requests[0]["tools"]] == [False, True]


def test_a_sweep_neither_counts_a_charge_twice_nor_frees_a_videos_hold(cloud, monkeypatch, capfd):
    import asyncio

    from talos_cloud._books import holds
    from talos_cloud._books.meter import Meter

    payer, need, meter = cloud.add().id, holds.Need(10, 10), Meter(cloud.database, Decimal(0), 30)
    settle, look, go = holds.settle, holds.to_look_at, threading.Event()
    monkeypatch.setattr(holds, "settle", lambda *given: go.wait(60) and settle(*given))

    async def buy():
        async with meter.holding(payer, payer, need) as hold:
            paying.append(hold)
            await meter.settle(hold, holds.Used("search", "search", Decimal(1)))

    async def main():
        await meter.report_alive()
        async with meter.holding(payer, payer, need) as video:
            buying = asyncio.gather(buy(), buy())
            while len(paying) < 2:
                await asyncio.sleep(0.01)

            def look_too_early(db, replica):
                names = look(db, replica)
                cloud.do(holds.outlast_request, video.name)
                meter.hand_over(video)
                return names

            monkeypatch.setattr(holds, "to_look_at", look_too_early)
            asyncio.get_running_loop().call_soon(go.set)
            await meter.sweep()
            await buying

    paying = []
    asyncio.run(main())
    assert (capfd.readouterr().err.count('"charge"'), cloud.audit().held) == (2, 10)


def test_a_burst_never_overdraws_and_spends_nearly_all(cloud):
    cloud.start(fast=Chat("Hello."))
    person = cloud.add(credit="0.03")
    with ThreadPoolExecutor(40) as pool:
        statuses = list(pool.map(lambda _: person.chat().status_code, range(40)))
    assert (set(statuses), person.held) == ({200, 402}, 0)
    assert 0 <= person.credit == Decimal("0.03") - statuses.count(200) * ONE_REPLY


def test_a_reply_is_kept_within_the_credit(cloud):
    class Greedy(Chat):
        def usage(self, request):
            return {"prompt_tokens": 10**6, "completion_tokens": 1}

    cloud.start(fast=(model := Greedy("Hello.")))
    person = cloud.add(credit="0.02")
    assert "needs $" in person.chat(max_tokens=2000).json()["error"]["message"]
    assert person.chat(max_tokens=None).json()["usage"]["cost"] == 0.02
    assert 256 <= model.requests[0]["max_tokens"] < 1270
    assert (person.credit, cloud.audit().books["losses"]) == (0, 20_000 - 3_000_015)
    assert person.chat().status_code == 402


def test_prices_follow_the_providers_lists(cloud, user):
    class Router(Chat):
        kind, each = "openrouter", "0.000002"

        def serve_other(self, exchange):
            exchange.answer(200, {"data": [{"id": "m", "pricing": {"prompt": self.each, "completion": "0.00001"}}]})

        def usage(self, request):
            return USAGE | {"cost": 0.001}

    listed = {"id": "gpt-x", "match": {"equals": "gpt-x"}, "prices": {"input_mtok": 10, "output_mtok": 20}}
    providers = [{"id": "openai", "name": "OpenAI", "api_pattern": "https://api\\.openai\\.com", "models": [listed]}]
    prices = user.keep(Server(lambda exchange: exchange.answer(200, providers)))
    pool = {
        "fast": (router := Router("Hi."), ""),
        "big": (vendors.OpenAI("Hi."), 'model = "gpt-x"'),
        "unknown": (Chat(), ""),
    }
    cloud.start(top=f'price_list = "{prices.url}"\nprice_seconds = 0.2', **pool)
    person = cloud.add()

    def shown():
        return {one["id"]: one["pricing"]["prompt"] for one in person.get("/v1/models").json()["data"]}

    eventually(lambda: shown() == {"fast": "0.0000021", "big": "0.0000105"}, 60)
    router.each, listed["prices"]["input_mtok"] = "0.000004", 1
    eventually(lambda: shown() == {"fast": "0.0000042", "big": "0.00000105"}, 60)
    assert [person.chat(model=name).json()["usage"]["cost"] for name in ("fast", "big")] == [0.00105, 0.0021]


def test_a_crash_leaks_no_hold(cloud):
    go = threading.Event()
    replica = cloud.start(top="lease_seconds = 3", fast=Chat(held_back(go, [chunk(content="Half")], ENDING)))
    with (person := cloud.add()).stream():
        assert person.held > 0
        replica.kill()
    go.set()
    cloud.start()
    eventually(lambda: person.held == 0)
    assert person.credit == 5


@pytest.mark.parametrize("patient", [True, False])
def test_shutting_down_lets_streams_end_or_settles_them(cloud, patient):
    go = threading.Event()
    model = Chat(held_back(go, [chunk(content="Half")], ENDING))
    replica = cloud.start(top=f"shutdown_seconds = {60 if patient else 0.1}", fast=model)
    with cloud.add().stream() as response:
        replica.process.send_signal(signal.SIGTERM)
        eventually(lambda: replica.events("stopping"))
        if patient:
            go.set()
            assert response.read().endswith(DONE)
        assert replica.process.wait(30) == 0
    go.set()
    assert [bool(one) for (one,) in cloud.sql("SELECT estimated FROM entries WHERE kind = 'model'")] == [not patient]
    assert cloud.sql("SELECT * FROM holds") == cloud.sql("SELECT * FROM replicas") == []


def test_limits_are_each_accounts_own(cloud):
    go = threading.Event()
    limits = "[limits]\nrequests_a_minute = 6\nat_once = 1\nstrangers_a_minute = 2"
    cloud.start(limits, top="proxies = 1", fast=Chat(held_back(go, [chunk(content="Half")], ENDING)))
    first, second = cloud.add(), cloud.add("b@example.com")
    with first.stream():
        assert ("at once" in first.chat().text, second.credit) == (True, 5)
        go.set()
    told = [second.get("/v1/credit") for _ in range(12)][-1]
    assert (told.status_code, 1 <= int(told.headers["retry-after"]) <= 10) == (429, True)
    stranger = cloud.client()

    def status(forwarded):
        return stranger.get(f"{cloud.url}/v1/credit", headers={"x-forwarded-for": forwarded}).status_code

    assert [status(f"{n}.0.0.1, 192.0.2.1") for n in (1, 2, 3)] + [status("192.0.2.2")] == [401, 401, 429, 401]


def test_monitors_see_health_and_metrics_but_no_account(cloud):
    cloud.env["METRICS"] = "made-up-token"
    cloud.start(top='metrics_token_env = "METRICS"', fast=Chat("Hi."))
    (person := cloud.add()).chat()
    assert [person.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 403]
    text = cloud.client().get(f"{cloud.url}/metrics", headers={"authorization": "Bearer made-up-token"}).text
    assert f'talos_charged_dollars_total{{kind="model",model="fast"}} {ONE_REPLY}' in text
    assert ('route="POST /v1/chat/completions",status="200"} 1' in text, person.id in text) == (True, False)
    (charge,) = cloud.replicas[0].events("charge")
    assert (charge["account"], charge["model"], charge["input"]) == (person.id, "fast", 1000)
