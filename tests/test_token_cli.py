"""`talos credit` with the token, at a terminal."""

import json
import time
from unittest import mock

import pytest
from support.contracts import DAY, DEAD, ISSUER, LOCK, ONE, TREASURY, WEEK, Market, Relay
from support.seller import EVM, PASSPHRASE, PHRASE
from support.terminal import Terminal
from support.user import eventually

pytestmark = pytest.mark.parametrize("database_url", [""])
OWNER = EVM.lower()


@pytest.fixture
def market(request, user, cloud):
    """Its parameter is how far in the past the chain begins."""
    with mock.patch("support.contracts.time", wraps=time) as clock:
        clock.time.return_value = time.time() - getattr(request, "param", 0)
        made = user.keep(Market())
    made.token.transfer(OWNER, 10_000 * ONE, by=ISSUER)
    made.give_gas(OWNER)
    made.mine(4, at=made.start)
    cloud.start(made.cloud_settings())
    made.person = cloud.add(credit="0")
    made.person.uses(user, made.settings)
    user.env["TALOS_WALLET_PASSPHRASE"] = PASSPHRASE
    assert user.talos("wallet", "import", stdin=PHRASE.encode()).status == 0
    made.seen_by(cloud)
    return made


def answered(user, words, answer="y", status=0):
    """What was shown before the question, and after it."""
    terminal = Terminal(user, "credit", *words.split())
    if answer:
        terminal.answer("[y/N]", f"{answer}\n")
    assert terminal.end() == status, terminal.screen
    before, _, after = " ".join(terminal.screen.split()).partition("[y/N]")
    return before, after


@pytest.mark.token
def test_paying_links_the_address_and_is_outside_the_agents_caps(user, cloud, market):
    user.talos("wallet", "pause")
    block = market.call("eth_blockNumber")
    shown, after = answered(user, "pay 5000", "n", 1)
    for words in ("Pay 5,000 TALOS", "about $100.0", "10% of it is burned", "a@example.com", "unaudited", "HYPE"):
        assert words in shown.replace("$99.9", "$100.0"), shown
    assert ("Nothing was signed" in after, market.call("eth_blockNumber")) == (True, block)
    assert market.person.get("/v1/token/links").json()["addresses"] == []
    assert "Paid: https://" in answered(user, "pay 5000")[1]
    market.mine()
    assert 99.9 < eventually(lambda: market.person.credit) < 100.1
    assert (market.token.balanceOf(TREASURY), market.token.allowance(OWNER, market.till.address)) == (4500 * ONE, 0)
    (row,) = json.loads(user.talos("wallet", "ledger", "--json").out)
    assert [row[name] for name in ("state", "by", "amount", "token")] == ["paid", "person", "5000", "TALOS"]
    assert "Try again from" in answered(user, "burn", None, 1)[0]
    market.mine(1, at=market.start + WEEK)
    assert "Burn the 500 TALOS" in answered(user, "burn")[0]
    assert market.token.balanceOf(DEAD) == 500 * ONE


@pytest.mark.token
def test_staking_shows_the_lock_and_the_penalty_first(user, market):
    shown, _ = answered(user, "stake 1000")
    for words in ("locked for 90 days", "renews by itself", "burns 10%: 100 TALOS", "20% a year"):
        assert words in shown, shown
    answered(user, "stake 2000.5")
    assert "Give a stake's number: 1, 2" in answered(user, "unstake", None, 2)[0]
    assert "burns 200.05 TALOS and gives you 1,800.45 TALOS" in answered(user, "unstake 2 --now")[0]
    shown, after = answered(user, "unstake")
    assert ("stops the lock from renewing" in shown, "It is free from" in after) == (True, True)
    told = json.loads(user.talos("credit", "stakes", "--json").out)
    (stake,) = told["stakes"]
    assert (told["linked"], stake["state"], stake["penalty"], stake["lock_ends"] - stake["start"]) == (
        True,
        "leaving",
        "100",
        LOCK,
    )
    market.mine(1, at=stake["lock_ends"] - DAY)
    assert "Run this again then" in answered(user, "unstake 1", None)[0]
    market.mine(1, at=stake["lock_ends"])
    assert "1,000 TALOS, free since" in user.talos("credit", "stakes").out
    assert "There is no penalty" in answered(user, "unstake 1 --now")[0]
    assert (market.token.balanceOf(DEAD), market.token.balanceOf(market.staking.address)) == (20_005 * ONE // 100, 0)


@pytest.mark.token
@pytest.mark.parametrize("market", [LOCK + 30 * DAY], indirect=True)
def test_a_lock_ends_though_the_chain_has_made_no_block_since(user, market):
    market.token.approve(market.staking.address, 300 * ONE, by=OWNER)
    market.staking.stake(100 * ONE, by=OWNER)
    market.staking.stake(200 * ONE, by=OWNER)
    market.staking.leave(1, by=OWNER)
    left, renewed = json.loads(user.talos("credit", "stakes", "--json").out)["stakes"]
    assert (left["state"], renewed["lock_ends"] - renewed["start"]) == ("free", 2 * LOCK)

    def mines_at_the_real_time(method, params):
        if method == "eth_sendRawTransaction":
            market.call("evm_setNextBlockTimestamp", int(time.time()))

    relay = user.keep(Relay(market))
    relay.fault = mines_at_the_real_time
    user.settings((user.data / "config.toml").read_text().replace(market.url, relay.url))
    assert "There is no penalty" in answered(user, "unstake 1")[0]
    assert (market.token.balanceOf(OWNER), market.token.balanceOf(DEAD)) == (9800 * ONE, 0)


@pytest.mark.token
def test_ctrl_c_says_what_may_still_happen_and_a_repeat_warns(user, market):
    def interrupted(*words):
        market.call("evm_setAutomine", False)
        terminal = Terminal(user, "credit", *words).answer("[y/N]", "y\n")
        eventually(lambda: market.call("txpool_status")["pending"] != "0x0", 60)
        assert terminal.answer("Sending", "\x03").end() != 0
        market.mine(1)
        return terminal.screen

    market.token.approve(market.staking.address, 100 * ONE, by=OWNER)
    assert "may still go through" in interrupted("stake", "100")
    assert "second payment for the same thing" in answered(user, "stake 100", "n", 1)[0]
    assert "may still go through" in interrupted("unstake", "--now")
    assert market.token.balanceOf(OWNER) == 9990 * ONE


@pytest.mark.token
def test_contracts_with_impossible_terms_are_refused(user, market):
    relay, asked = user.keep(Relay(market)), market.staking.data("lock_seconds")
    user.settings((user.data / "config.toml").read_text().replace(market.url, relay.url))
    relay.fault = lambda method, params: (
        method == "eth_call" and params[0]["data"] == asked and {"result": "0x" + "f" * 64}
    )
    assert "impossible terms" in answered(user, "stake 1", None, 1)[0]


@pytest.mark.token
def test_what_cannot_work_is_refused_before_any_question(user, cloud, market):
    for words, told in (
        ("pay 10001", "has 10000 TALOS"),
        ("pay $5", "not in dollars"),
        ("stake 1,000", "not an amount"),
        ("stake 0", "is 0"),
        ("unstake", "no stakes"),
    ):
        assert told in answered(user, words, None, 2)[0]
    market.call("anvil_setBalance", OWNER, "0x0")
    assert "HYPE" in answered(user, "pay 1", None, 2)[0]
    user.settings(
        (user.data / "config.toml").read_text().replace(cloud.url, cloud.url.replace("127.0.0.1", "localhost"))
    )
    assert "calls itself 127.0.0.1" in answered(user, "link", "y", 2)[1]
    assert cloud.sql("SELECT * FROM token_links") == []


def test_it_is_for_a_person_at_a_terminal(user, cloud):
    cloud.start()
    cloud.add().uses(user)
    calls = ("pay 1", "stake 1", "unstake 1 --now", "link", "burn")
    for words in calls:
        ran = user.talos("credit", *words.split(), stdin=b"y\n")
        assert (ran.status, "only at a terminal" in ran.err) == (2, True)
        command = json.dumps({"command": f"talos credit {words}"})
        assert user.talos("gate", "check", "--mode", "bypass", "--json", "shell", command)["decision"] == "deny"
    assert "has no token" in user.talos("credit", "stakes").err
    user.env["TALOS_JOB"] = "1"
    assert "A command that Talos runs may not" in answered(user, "pay 1", None, 2)[0]
