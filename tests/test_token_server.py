"""The server's side of the token, when things go wrong."""

import contextlib
import itertools
import json
import re
import signal
import threading
import time

import httpx
import pytest
import test_window
from eth_account import Account
from eth_account.messages import encode_defunct
from playwright.sync_api import expect
from support.chat import Chat
from support.cloud import without_a_chain
from support.contracts import ALL, DAY, DEAD, DEAR, HOUR, ISSUER, ONE, RESERVE, TRADER, USD, Market, Relay, link
from support.user import eventually

from talos_cloud._books import ledger
from talos_cloud._token.margin import Margin

browser, page = test_window.browser, test_window.page
token = pytest.mark.token
sqlite = pytest.mark.parametrize("database_url", [""])


@pytest.fixture
def market(user):
    made = user.keep(Market())
    made.mine(4, at=made.start)
    return made


def paying(cloud, market):
    person, key = cloud.add(credit="0"), market.holder()
    link(person, key)
    return person, key.address.lower()


def said(cloud, words):
    return eventually(lambda: [one for one in cloud.replicas[-1].events() if words in one.get("state", "")], 60)


@sqlite
def test_the_token_is_off_until_it_is_configured(cloud, user):
    cloud.start()
    person = cloud.add()
    assert [person.get(path).status_code for path in ("/token", "/v1/token", "/v1/token/links")] == [404] * 3
    assert "/token" not in person.browser.get().text
    ran = cloud.command("buy-back", "fees")
    assert (ran.status, "the token is off" in ran.err) == (2, True)


@sqlite
@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"0x' + "2" * 40, '"0x22', "line 6: '0x22' is not an address"),
        ("2" * 40, "aB" * 20, "checksum"),
        ("3" * 40, "0" * 40, "zero address"),
        ("first_block = 0", "", "first_block"),
        ("first_block = 0", "first_block = 0\nyearly_reward = 20", "yearly_reward is wrong"),
        ("first_block = 0", 'first_block = 0\nchain = "elysium"', "eip155:99901"),
        ("first_block = 0", 'first_block = 0\nexplorer = "javascript:{}"', "explorer must"),
        ('rpc = "http', 'rpc = "ws', "http or https"),
        ('"FEES_KEY"', '"MARGIN_KEY"', "a key of its own"),
        ('"FEES_KEY"', '"SHORT_KEY"', "64 hexadecimal"),
        ('"FEES_KEY"', '"NO_KEY"', "NO_KEY is not set"),
        (f'to = "{RESERVE}', 'to = "0x' + "1" * 40, "is lost"),
    ],
)
def test_wrong_settings_name_their_cause(cloud, old, new, told):
    cloud.env |= {"MARGIN_KEY": "0x" + "a1" * 32, "FEES_KEY": "b2" * 32, "SHORT_KEY": "c3" * 31}
    jobs = [
        f'[token.buy_back]\nrouter = "0x{"6" * 40}"',
        f'[token.buy_back.margin]\nkey_env = "MARGIN_KEY"\nto = "{RESERVE}"',
        '[token.buy_back.fees]\nkey_env = "FEES_KEY"',
    ]
    cloud.configure(without_a_chain("\n".join(jobs)).replace(old, new, 1))
    ran = cloud.command("buy-back", "fees", "--dry-run")
    assert (ran.status, told in ran.err, "c3c3" in ran.err) == (2, True, False), ran.err


def test_only_the_holder_of_an_address_links_it_and_a_challenge_works_once(cloud):
    cloud.start(without_a_chain())
    one, other, key = cloud.add(), cloud.add("other@example.com"), Account.create()
    asked = other.post("/v1/token/challenges", {"address": key.address}).json()
    assert all(part in asked["message"] for part in (cloud.url[7:], other.email, key.address))
    answer = {"address": key.address, "nonce": asked["nonce"]}
    forged = Account.create().sign_message(encode_defunct(text=asked["message"])).signature.to_0x_hex()
    for signature, status in ((forged, 403), ("0x" + "00" * 65, 403), ("0x" + "ff" * 65, 403), ("0x12", 400)):
        assert other.post("/v1/token/links", answer | {"signature": signature}).status_code == status
    used = link(one, key)
    later = used | {"nonce": re.sub(r"^\d+", "9999999999", used["nonce"])}
    assert [who.post("/v1/token/links", sent).status_code for who in (one, other) for sent in (used, later)] == [
        400
    ] * 4
    link(other, key)
    assert (one.get("/v1/token/links").json()["addresses"], one.post("/v1/token/links", used).status_code) == ([], 400)
    assert (one.get("/token").status_code, one.get("/v1/token").json()["figures"]) == (503, None)
    assert said(cloud, "rpc under [token] in cloud.toml")


@token
@sqlite
def test_crediting_waits_while_the_price_is_stale_thin_or_too_young(cloud, market):
    first = cloud.start(market.cloud_settings("[token.price]\nwindow_seconds = 172_800"))
    person, payer = paying(cloud, market)
    market.till.pay(1000 * ONE, by=payer)
    market.mine()
    assert ("does not remember 48 h" in market.seen_by(cloud)["waits"], person.credit) == (True, 0)
    market.mine(4, at=market.start + DAY + HOUR)  # The pool is over 48 hours old by then.
    assert ("has not moved" in market.seen_by(cloud)["waits"], person.credit) == (True, 0)
    assert len(person.get("/v1/token/links").json()["waiting"]) == 1
    first.kill()
    second = cloud.start(market.cloud_settings("[token.price]\nleast_depth = 1_100_000"))
    market.trade(market.dollar, 100 * USD)
    market.mine(5)
    assert ("too shallow" in market.seen_by(cloud)["waits"], person.credit) == (True, 0)
    assert "Crediting waits, since the pool is too shallow" in person.get("/token").text
    second.kill()
    cloud.start(market.cloud_settings())
    assert 19.99 < eventually(lambda: person.credit) < 20.01


@token
@sqlite
def test_a_payment_counts_once_it_is_final_and_with_any_decimals(cloud, user):
    market = user.keep(Market(dollar_decimals=18))
    market.mine(70, at=market.start)
    cloud.start(market.cloud_settings(confirmations=None))
    person, payer = paying(cloud, market)
    block = int(market.till.pay(1000 * ONE, by=payer)["blockNumber"], 16)
    market.mine(63)  # anvil calls a block final after 64 more.
    eventually(lambda: (person.get("/v1/token").json()["figures"] or {}).get("confirmed") == block - 1)
    assert person.credit == 0
    market.mine(1)
    assert 19.99 < eventually(lambda: person.credit) < 20.01


@token
@sqlite
def test_events_that_a_node_left_out_are_read_again(cloud, user, market):
    node = user.keep(Relay(market))
    cloud.start(market.cloud_settings(rpc=node.url))
    person, payer = paying(cloud, market)
    market.till.pay(1000 * ONE, by=payer)
    market.mine()
    market.seen_by(cloud)

    def leaves_out(method, params):
        if method == "eth_call" and params[0]["data"] == market.till.data("serial"):
            return {"error": {"message": "missing trie node"}}
        return method == "eth_getLogs" and {"result": []}

    node.fault = leaves_out
    market.till.pay(2000 * ONE, by=payer)
    market.mine()
    market.seen_by(cloud)
    node.fault = lambda method, _: method == "eth_getLogs" and {"result": [{"data": 5}]}
    market.till.pay(4000 * ONE, by=payer)
    market.mine()
    assert said(cloud, "makes no sense")
    node.fault = lambda *_: None
    market.seen_by(cloud)
    assert ([round(float(one["usd"])) for one in person.charges[:3]], round(person.credit)) == ([80, 40, 20], 140)


@token
@sqlite
def test_an_event_left_out_is_noticed_without_a_later_one(cloud, user, market):
    node = user.keep(Relay(market))
    node.fault = lambda method, _: method == "eth_getLogs" and {"result": []}
    cloud.start(market.cloud_settings(rpc=node.url))
    person, payer = paying(cloud, market)
    market.till.pay(1000 * ONE, by=payer)
    market.mine()
    assert said(cloud, "events are missing")
    node.fault = lambda *_: None
    market.seen_by(cloud)
    assert round(person.credit) == 20


@token
@sqlite
def test_a_backlog_is_credited_through_a_node_that_limits_its_rate(cloud, user, market):
    node, key, asked = user.keep(Relay(market)), market.holder(), itertools.count(1)
    for _ in range(30):
        market.till.pay(1000 * ONE, by=key.address.lower())
    market.mine()

    def limits(method, params):
        counts = method == "eth_getBlockByNumber" or (method == "eth_call" and params[0]["data"].startswith(observe))
        return counts and next(asked) % 25 == 0 and {"error": {"message": "too many requests"}}

    observe, node.fault = market.pool.data("observe", [])[:10], limits
    cloud.start(market.cloud_settings(rpc=node.url))
    link(person := cloud.add(credit="0"), key)
    eventually(lambda: round(person.credit) == 600, 60)


@token
@sqlite
def test_a_day_keeps_its_rate_when_the_chain_is_read_again(cloud, market):
    first = cloud.start(market.cloud_settings(yearly_reward=0))
    person, staker = paying(cloud, market)
    market.staking.stake(365_000 * ONE, by=staker)
    for day in (1, 2):
        if day == 2:
            first.kill()
            cloud.start(market.cloud_settings(first_block=1))
        market.trade(market.dollar, 100 * USD, at=market.start + day * DAY - HOUR)
        market.mine(4, at=market.start + day * DAY)
        market.seen_by(cloud)
    assert round(person.credit) == 4


@token
@sqlite
def test_a_new_till_is_followed_and_another_token_is_refused(cloud, market):
    cloud.start(market.cloud_settings(staking=market.pool.address))
    assert said(cloud, "another kind of contract")
    cloud.replicas[-1].kill()
    cloud.start(market.cloud_settings())
    person, payer = paying(cloud, market)
    for new in (False, True):
        if new:
            cloud.replicas[-1].kill()
            market.till = market.deploy("till", market.token.address, RESERVE, 2000, DAY)
            market.token.approve(market.till.address, ALL, by=payer)
            cloud.start(market.cloud_settings())
        market.till.pay(1000 * ONE, by=payer)
        market.mine()
        market.seen_by(cloud)
    assert round(person.credit) == 40
    cloud.replicas[-1].kill()
    market.staking = market.deploy("staking", market.token.address, DAY, 0)
    cloud.start(market.cloud_settings())
    assert said(cloud, "cannot change")


def test_the_margin_counts_each_entry_on_models_once(cloud, monkeypatch):
    cloud.configure(without_a_chain())
    cloud.add()
    ((payer,),), margin, found = cloud.sql("SELECT id FROM accounts"), Margin(), []
    for number, (age, kind, legs) in enumerate([
        (9000, "model", {"providers": 1000, "margin": 50}), (8000, "search", {"margin": 7}),
        (7000, "model", {"providers": 9, "losses": -3}), (0, "model", {"margin": 100}), (0, "model", {"margin": 200}),
    ]):  # fmt: skip
        monkeypatch.setattr(ledger, "now", lambda age=age: int(time.time()) - age)
        cloud.do(ledger.post, ledger.Entry(str(number), kind, "", payer), legs)
        found.append(cloud.do(margin.total))
    assert (found, cloud.do(Margin().total)) == ([50, 50, 47, 147, 347], 347)


def buy(cloud, *words):
    ran = cloud.command("buy-back", *words, "--json")
    assert ran.out, ran.err
    return json.loads(ran.out)


def allowed(market, job):
    market.dollar.approve(market.router.address, ALL, by=market.buyers[job])


@token
@sqlite
def test_a_dry_run_says_what_it_would_do_and_does_nothing(cloud, market):
    buying = market.buy_back_settings(cloud, each="dry_run = true")
    cloud.start(market.cloud_settings(buying), fast=(Chat("Yes."), DEAR))
    cloud.add(credit="100000").chat()
    assert said(cloud, "$33.00 is to be spent")
    for job in market.buyers.values():
        market.dollar.mint(job, 200 * USD, by=ISSUER)
    before = market.call("eth_blockNumber")
    assert "to be sent to " + RESERVE in said(cloud, "It would spend $33.00")[0]["state"]
    assert re.search(
        r"would spend \$200.00 .* about 9968\.\d+ TALOS \(at least 9871\.\d+\), to be burned",
        buy(cloud, "fees")["words"],
    )
    cloud.replicas[0].kill()
    cloud.configure(market.cloud_settings(buying.replace("dry_run = true", "")))
    assert buy(cloud, "margin", "--dry-run")["state"] == "dry run"
    assert (market.call("eth_blockNumber"), cloud.sql("SELECT * FROM buy_backs")) == (before, [])


@token
@sqlite
def test_a_swap_stays_within_its_slippage_limit(cloud, market):
    cloud.configure(market.cloud_settings(market.buy_back_settings(cloud, "most = 50_000")))
    market.dollar.mint(buyer := market.buyers["fees"], 32_000 * USD, by=ISSUER)
    assert "being allowed" in buy(cloud, "fees")["words"]
    market.call("evm_setAutomine", False)
    sent = buy(cloud, "fees")
    assert "It spends $8,000.00" in sent["words"]  # 16,000 would move the price too far.
    terms = (market.dollar.address, market.token.address, 3000, TRADER, ALL, 9000 * USD, 0, 0)
    ahead = {"from": TRADER, "to": market.router.address, "data": market.router.data("exactInputSingle", terms)}
    market.call("eth_sendTransaction", ahead | {"gasPrice": hex(10**12), "gas": hex(10**6)})
    market.mine(4)
    assert market.call("eth_getTransactionReceipt", sent["transaction"])["status"] == "0x0"
    assert "would slip" in buy(cloud, "fees")["words"]
    assert (cloud.sql("SELECT state FROM buy_backs"), market.dollar.balanceOf(buyer)) == ([("lapsed",)], 32_000 * USD)
    market.call("evm_setAutomine", True)
    market.trade(market.token, 5_000_000 * ONE)
    market.mine(1)
    assert "no sound price" in buy(cloud, "fees")["words"]


@token
@sqlite
def test_a_swap_on_a_quiet_chain_is_in_time_and_keeps_to_a_quote_below_the_mean(cloud, user):
    market = user.keep(Market(start=int(time.time()) - HOUR))
    cloud.configure(market.cloud_settings(market.buy_back_settings(cloud)))
    market.dollar.mint(market.buyers["fees"], 200 * USD, by=ISSUER)
    allowed(market, "fees")
    market.trade(market.token, 1_000_000 * ONE, at=market.start)  # The price falls by 4%.
    market.call("evm_setNextBlockTimestamp", int(time.time()))
    sent = buy(cloud, "fees")
    market.mined(sent["transaction"])
    least = float(re.search(r"at least ([\d.]+)", sent["words"])[1])
    assert least == pytest.approx(market.token.balanceOf(DEAD) / ONE * 0.99)


@token
@pytest.mark.parametrize("fate", ["never left", "answer lost", "too late", "reorganised", "receipt forgotten"])
def test_a_swap_that_is_cut_off_is_made_once(cloud, user, market, fate):
    node, reached = user.keep(Relay(market)), threading.Event()
    buying = market.buy_back_settings(cloud, "every_seconds = 1")
    market.dollar.mint(buyer := market.buyers["margin"], 1000 * USD, by=ISSUER)
    allowed(market, "margin")
    fork = market.call("evm_snapshot")

    def cut_off(method, params):
        if method == "eth_sendRawTransaction":
            if fate not in ("never left", "too late"):
                market.mined(market.call(method, *params))
            cloud.replicas[0].process.send_signal(signal.SIGKILL)
            reached.set()
            return {"result": None}
        return None

    node.fault = cut_off
    cloud.start(market.cloud_settings(buying, rpc=node.url), fast=(Chat("Yes."), DEAR))
    customer = cloud.add(credit="100000")
    threading.Thread(target=lambda: _quietly(customer.chat)).start()
    assert reached.wait(60)
    cloud.replicas[0].kill()
    forgets = fate == "receipt forgotten"
    node.fault = lambda method, _: forgets and method == "eth_getTransactionReceipt" and {"result": None}
    if fate in ("too late", "receipt forgotten"):
        market.mine(70, at=market.time + 601)
    cloud.start()
    eventually(lambda: market.token.balanceOf(RESERVE), 60)  # Before `ends` moves the clock towards the deadline.

    def ends(*states):
        market.mine(1)
        return [state for (state,) in cloud.sql("SELECT state FROM buy_backs ORDER BY time")] == list(states)

    if forgets:
        market.seen_by(cloud)
        assert "$0.00 is to be spent" in buy(cloud, "margin")["words"]
        forgets = False
    eventually(lambda: ends(*["lapsed"] * (fate == "too late"), "done") and market.seen_by(cloud), 60)
    if fate == "reorganised":
        blocks = int(market.call("eth_blockNumber"), 16)
        market.call("evm_revert", fork)
        market.mine(blocks - int(market.call("eth_blockNumber"), 16) + 1)
        eventually(lambda: market.token.balanceOf(RESERVE), 60)
        eventually(lambda: ends("done"), 60)
    assert (market.dollar.balanceOf(buyer), 1600 < market.token.balanceOf(RESERVE) / ONE < 1650) == (967 * USD, True)


def _quietly(ask):
    with contextlib.suppress(httpx.HTTPError):  # The server may be killed before its answer is out.
        ask()


@token
@pytest.mark.peer
@sqlite
def test_the_public_page_shows_each_figure_with_its_transactions(cloud, market, page):
    cloud.start(market.cloud_settings(market.buy_back_settings(cloud)))
    _, holder = paying(cloud, market)
    market.dollar.mint(market.buyers["fees"], 200 * USD, by=ISSUER)
    eventually(lambda: market.token.balanceOf(DEAD), 60)
    for _ in range(26):
        market.staking.stake(1000 * ONE, by=holder)
    early = market.staking.withdraw(1, ALL, by=holder)["transactionHash"]
    market.till.pay(5000 * ONE, by=holder)
    market.mine()
    market.seen_by(cloud)
    eventually(lambda: cloud.sql("SELECT 1 FROM buy_backs WHERE state = 'done'"))
    page.goto(f"{cloud.url}/token")
    expect(page.get_by_text("The contracts are unaudited")).to_be_visible()
    for part, figure, rows in (
        ("supply", "1,000,000,000 ", 1),
        ("burned", "10,068.0", 2),
        ("staked", "25,000 ", 25),
        ("bought", "9,968.0", 1),
    ):
        expect(page.locator(f"#{part} .figure")).to_contain_text(figure)
        expect(page.locator(f"#{part} tbody tr")).to_have_count(rows)
    expect(page.locator("#burned")).to_contain_text("500 waits")
    expect(page.locator("#burned tbody a").first).to_have_attribute("href", f"https://elysium.kinetiq.xyz/tx/{early}")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("#staked tbody tr")).to_have_count(2)
