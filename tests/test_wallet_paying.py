"""`fetch` meets a 402."""

import asyncio
import base64
import gzip
import json
import time

import pytest
from support import background
from support.crew import Cast
from support.live import answer, live, next_card
from support.seller import BASE, EVM, GOODS, PASSPHRASE, PAY_TO, USDC, Node, Seller, encoded, fund, hang_up, offer
from support.server import Server, sh, use
from support.user import eventually

from talos._protocol import commands

PRICED = "price = { input = 0, output = 0 }\n"


def fetch(seller, units, query="", **more):
    return use("fetch", url=f"{seller.url}/{units}{query}", **more)


def ledger(user):
    return json.loads(user.talos("wallet", "ledger", "--json").out)


def shop(user, *calls, flags=(), balance=10**9, **policy):
    model = user.model(*calls, "Done.", gateway=PRICED + fund(user, balance, **{"mode": "auto"} | policy))
    return user.run(*flags), model


def reasons(ran):
    return [one["reason"] for one in ran["refused"]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_small_price_is_paid_once_and_shows_everywhere(user, version):
    seller = user.keep(Seller(version))
    ran, model = shop(user, fetch(seller, 50_000))
    site, transaction = seller.url.removeprefix("http://"), "0x" + "ab" * 32
    assert [one["value"] for one in seller.paid] == ["50000"]
    assert "Paid $0.05 (0.05 USDC on Base)" in model.results()[0]
    assert GOODS in model.results()[0]
    [row] = ledger(user)
    assert (row["site"], row["amount_usd"], row["network"], row["state"]) == (site, "0.05", BASE, "paid")
    assert (row["session"], row["transaction"]) == (ran["session"], transaction)
    assert row["link"].endswith(f"/tx/{transaction}")
    assert [(one["payee"], one["amount_usd"], one["link"]) for one in ran["payments"]] == [(site, "0.05", row["link"])]
    assert ran["cost_usd"] == 0.05
    assert f"$0.05 to {site}" in user.talos("sessions", "export", ran["session"]).out.replace("\\", "")


def test_a_paid_post_is_sent_again_whole_and_the_report_has_the_payment(user):
    seller = user.keep(Seller())
    user.model(fetch(seller, 1, method="POST", body={"q": "é"}), "Done.", gateway=fund(user, mode="auto"))
    ran = user.talos("-p", "Go.", "--mode", "bypass")
    assert [(one.command, json.loads(one.raw)) for one in seller.requests] == [("POST", {"q": "é"})] * 2
    assert "$0.000001 to 127.0.0.1" in ran.err.partition("\nPaid")[2]


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ({"mode": "ask"}, "asks before each payment, which needs approval"),
        ({"mode": "off"}, "the wallet is off"),
        ({"paused": "true"}, "the wallet is paused"),
        ({"auto_limit": "0.049999"}, "over the $0.049999 that the wallet pays unasked"),
        ({"per_call": "0.049999"}, "cap of $0.049999 a call"),
        ({"daily": "0.04"}, "cap of $0.04 a day"),
        ({"monthly": "0.04"}, "cap of $0.04 a month"),
        ({"block_sites": "http://127.0.0.1/x", "allow_sites": "127.0.0.1"}, "blocklist"),
        ({"allow_sites": "example.com, 127.0.0.1:1"}, "allowlist"),
        ({"saved_addresses_only": "yes"}, "saved addresses only"),
        ({"balance": 49_999}, "the wallet holds 0.049999 there"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_the_policy_refuses_also_in_bypass(user, policy, reason):
    seller = user.keep(Seller())
    ran, _ = shop(user, fetch(seller, 50_000), **policy)
    assert reason in reasons(ran)[0]
    assert (seller.paid, ledger(user), ran["payments"]) == ([], [], [])


def test_limits_are_inclusive_and_a_saved_address_is_paid(user):
    seller, limits = user.keep(Seller()), dict.fromkeys(("auto_limit", "per_call", "daily", "monthly"), "0.30")
    settings = fund(user, mode="auto", saved_addresses_only="true", allow_sites="127.0.0.1", **limits)
    user.model(*(fetch(seller, 100_000, f"?{n}") for n in range(3)), fetch(seller, 1), "Done.", gateway=settings)
    assert user.talos("wallet", "addresses", "add", "shop", PAY_TO).status == 0
    assert "of which $0.00 is left" in reasons(user.run())[0]
    assert len(seller.paid) == 3


def test_terms_that_the_wallet_cannot_meet_are_refused_before_signing(user):
    cases = {
        "asset": (offer(1, asset="0x" + "22" * 20), "no payable token 0x2222"),
        "network": (offer(1, network="eip155:31337"), "does not know the network eip155:31337"),
        "testnet": (offer(1, network="eip155:84532"), "Base Sepolia is switched off"),
        "scheme": (offer(1, scheme="upto"), "cannot pay by upto"),
        "permit": (offer(1, extra={"assetTransferMethod": "permit2"}), "cannot pay by permit2"),
        "address": (offer(1, payTo="0x" + "0" * 40), "is not one that can be paid"),
        "huge": (offer(2**255), "cap of $1.00 a call"),
        **{
            f"n{at}": (offer(1, amount=amount), "whole number")
            for at, amount in enumerate(("-5", "0", "1e3", 0.5, "٣"))
        },
        "nothing": (None, "makes no offer"),
    }
    seller = user.keep(Seller(offers=lambda path: [cases[path[1:]][0]]))
    newer = user.keep(Server(lambda http: http.answer(402, {"x402Version": 3, "accepts": [offer(1)]})))
    garbled = user.keep(Server(lambda http: http.answer(402, {}, {"PAYMENT-REQUIRED": "%%%"})))
    ran, _ = shop(user, *(fetch(seller, name) for name in cases), fetch(newer, 1), fetch(garbled, 1))
    expected = [*(reason for _, reason in cases.values()), "version 3", "cannot be read"]
    assert [part for part, reason in zip(expected, reasons(ran), strict=True) if part not in reason] == []
    assert (seller.paid, ledger(user)) == ([], [])


def test_a_402_that_is_not_x402_is_an_ordinary_answer_and_one_without_a_wallet_is_refused(user):
    plain, seller = user.keep(Server(lambda http: http.answer(402, {"error": "Subscribe."}))), user.keep(Seller())
    model = user.model(fetch(plain, 1), fetch(seller, 1), "Done.")
    assert ["talos wallet create" in reason for reason in reasons(user.run())] == [True]
    assert "Subscribe." in model.results()[0]


def test_compressed_terms_are_read_and_a_signature_runs_out_soon(user):
    seller = user.keep(Seller(1, offers=lambda _: [offer(7, 1, maxTimeoutSeconds=10**9)]))
    body = gzip.compress(json.dumps({"x402Version": 1, "accepts": seller.offers("")}).encode())
    seller.demand = lambda http: http.answer(402, body, {"content-encoding": "gzip"})
    shop(user, fetch(seller, 7))
    assert int(seller.paid[0]["validBefore"]) <= time.time() + 900


@pytest.mark.parametrize(
    ("preferred", "held", "taken"), [("", 10**20, BASE), ("eip155:777", 10**20, "eip155:777"), ("eip155:777", 0, BASE)]
)
def test_the_first_payable_offer_is_taken_with_preferred_networks_first(user, preferred, held, taken):
    node, token = user.keep(Node(held, chain=777)), "0x" + "33" * 20
    own = f'[chains."eip155:777"]\nname = "Own"\nrpc = "{node.url}"\ncoin = "OWN"\n'
    own += f'[chains."eip155:777".tokens.OUSD]\naddress = "{token}"\ndecimals = 18\nworth = "1"\nx402 = true\n'
    offers = [offer(1, asset=PAY_TO), offer(2_000_000), offer(5), offer(10**12 + 1, network="eip155:777", asset=token)]
    seller = user.keep(Seller(offers=lambda _: offers))
    user.model(fetch(seller, 0), "Done.", gateway=fund(user, mode="auto") + own)
    assert user.talos("wallet", "policy", "set", "preferred_networks", preferred).status == 0
    [payment] = user.run()["payments"]
    assert [one["network"] for one in seller.paid] == [taken]
    assert payment["amount_usd"] == (
        "0.000005" if taken == BASE else "0.000002"
    )  # A part of a millionth counts as one.


def test_a_node_that_is_down_does_not_stop_a_purchase(user):
    seller = user.keep(Seller())
    user.model(fetch(seller, 1), "Done.", gateway=fund(user, mode="auto"))
    user.node.serve = hang_up
    assert len(user.run()["payments"]) == len(seller.paid) == 1


def test_an_unknown_row_without_its_proof_still_counts(user):
    seller = user.keep(Seller(deliver=hang_up))
    Cast(user, fund(user, mode="auto", daily="0.05"), lead=[fetch(seller, 30_000), "Done."])
    user.run()
    path = user.data / "wallet/ledger.jsonl"
    path.write_text(path.read_text().replace('"proof"', '"lost"'))
    assert "of which $0.02 is left" in reasons(user.run())[0]


def test_plan_mode_a_wrong_passphrase_and_a_damaged_policy_pay_nothing(user):
    seller = user.keep(Seller())
    Cast(user, fund(user, mode="auto"), lead=[fetch(seller, 1), "Done."])
    user.talos("gate", "allow", "--use", f"the site {seller.url.removeprefix('http://')}")
    assert reasons(user.run(mode="plan")) == ["Plan mode pays for nothing"]
    user.env["TALOS_WALLET_PASSPHRASE"] = "another one"
    assert "passphrase" in reasons(user.run())[0]
    user.env["TALOS_WALLET_PASSPHRASE"] = PASSPHRASE
    (user.data / "wallet/policy.json").write_text('{"mode": "auto", "dayly": "1"}')
    assert "dayly" in reasons(user.run())[0]
    assert not seller.paid


def test_payments_count_towards_the_budget_with_helpers(user):
    seller, helper = user.keep(Seller()), use("helper", task="buyer")
    seller.deliver = lambda http: (time.sleep(0.3), Seller.deliver(seller, http))
    items = iter(range(99))
    buyer = [lambda _: fetch(seller, 40_000, f"?{next(items)}"), "Done."]
    Cast(user, PRICED + fund(user, mode="auto"), lead=[[helper] * 5, "Done."], buyer=buyer)
    ran = user.run("--budget", "0.10")
    assert (len(seller.paid), len(ran["payments"]), ran["cost_usd"]) == (2, 2, 0.08)
    assert reasons(ran) == ["its price of $0.04 would pass the budget of $0.1"] * 3
    assert {row["session"] for row in ledger(user)} == {ran["session"]}


def test_the_payment_follows_no_redirect_and_never_reaches_the_model(user):
    elsewhere, seller = user.keep(Seller()), user.keep(Seller())

    def deliver(http):
        header = http.headers["PAYMENT-SIGNATURE"]
        if "echo" in http.path:
            return http.answer(200, {"got": header, "as": json.loads(base64.b64decode(header))}, seller.receipt())
        return http.answer(307, {}, {"location": f"{elsewhere.url}/5"} | seller.receipt())

    seller.deliver = deliver
    ran, model = shop(user, fetch(seller, 1), fetch(seller, 2, "?echo"))
    assert ["PAYMENT-SIGNATURE" in one.headers for one in elsewhere.requests] == [False]
    assert "second payment within one fetch" in reasons(ran)[0]
    assert "Paid $0.000001" in model.results()[0]
    header = seller.requests[-1].headers["PAYMENT-SIGNATURE"]
    kept = json.dumps(model.requests) + user.stored().decode("latin-1")
    for secret in (header, json.loads(base64.b64decode(header))["payload"]["signature"][2:], "abandon", PASSPHRASE):
        assert secret not in kept


def test_a_redirect_to_a_seller_pays_that_seller(user):
    seller = user.keep(Seller())
    front = user.keep(Server(lambda http: http.answer(302, {}, {"location": f"{seller.url}/9"})))
    shop(user, fetch(front, 1))
    assert [row["site"] for row in ledger(user)] == [seller.url.removeprefix("http://")]


FAULTS = {
    "hangs up": (lambda seller, http: hang_up(http), "unknown"),
    "asks again": (lambda seller, http: seller.demand(http, error="insufficient_funds"), "unknown"),
    "pending": (
        lambda seller, http: http.answer(200, {}, seller.receipt(success=False, errorReason="settlement_pending")),
        "unknown",
    ),
    "no receipt": (lambda seller, http: http.answer(200, {}), "unknown"),
    "fails after": (lambda seller, http: http.answer(500, {}, seller.receipt()), "paid"),
    "breaks off": (
        lambda seller, http: (http.answer(200, b"{", {"content-length": 99} | seller.receipt()), hang_up(http)),
        "paid",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_after_a_fault_the_payment_counts_and_a_repeat_asks(user, fault):
    seller, (deliver, state) = user.keep(Seller()), FAULTS[fault]
    seller.deliver = lambda http: deliver(seller, http)
    ran, _ = shop(user, fetch(seller, 30_000), fetch(seller, 30_000), fetch(seller, 30_001), daily="0.06")
    assert len(seller.paid) == 1
    assert "second payment for the same thing" in reasons(ran)[0]
    assert "of which $0.03 is left" in reasons(ran)[1]
    assert [one["state"] for one in ledger(user)] == [one["state"] for one in ran["payments"]] == [state]


def test_what_arrived_may_be_bought_again_and_a_receipt_cannot_forge_a_link(user):
    seller = user.keep(Seller())
    seller.deliver = lambda http: http.answer(200, {}, seller.receipt(transaction="=cmd|../../x"))
    shop(user, fetch(seller, 5), fetch(seller, 5))
    assert [(row["state"], row["transaction"], row["link"]) for row in ledger(user)] == [("paid", None, None)] * 2


def test_a_private_session_leaves_the_row_and_not_the_address(user):
    seller = user.keep(Seller())
    shop(user, fetch(seller, 5, "?private-matter"), flags=["--private"])
    assert [(row["amount_usd"], row["session"]) for row in ledger(user)] == [("0.000005", None)]
    assert "private-matter" not in (user.data / "wallet/ledger.jsonl").read_text()


def test_no_tool_or_command_reaches_the_policy_or_the_passphrase(user):
    policy = str(user.data / "wallet/policy.json")
    tries = [
        use("write", path=policy, content="{}"),
        use("read", path=str(user.data / "wallet/wallet.json")),
        sh("talos wallet policy set daily 1000"),
        sh("python3 -m talos wallet addresses add me 0x1"),
        sh(f"rm {user.data}/wallet/ledger.jsonl"),
    ]
    ran, model = shop(user, *tries, sh("env"))
    assert len(ran["refused"]) == len(tries)
    assert "PASSPHRASE" not in model.results()[-1]


def test_a_card_shows_the_terms_offers_no_always_and_the_caps_hold_after_a_yes(as_user, monkeypatch):
    seller = as_user.keep(Seller())
    calls = [fetch(seller, 700_000), fetch(seller, 700_000), fetch(seller, 200_000)]
    model = as_user.model(*calls, "Done.", gateway=fund(as_user, daily="2"))
    monkeypatch.setenv("TALOS_WALLET_PASSPHRASE", PASSPHRASE)

    async def scene():
        async with live(mode="bypass") as session:
            await session.send(commands.Prompt("Go."))
            first = await answer(session, "always")
            second = await next_card(session)
            await asyncio.to_thread(as_user.talos, "wallet", "policy", "set", "daily", "1")
            await answer(session, "once")
            await answer(session, "deny")
            while session.journal.state.running:
                await asyncio.sleep(0.01)
            return first, second

    first, second = asyncio.run(scene())
    site = seller.url.removeprefix("http://")
    assert first.words == f"Pay {site} $0.70 (0.7 USDC on Base) for {seller.url}/700000. $2.00 is left today"
    assert (first.always, first.effects[0].address) == ((), PAY_TO)
    assert "$1.30 is left today" in second.words
    assert "cap of $1.00 a day" in model.results()[1]
    assert "the user said no" in model.results()[2]
    assert len(seller.paid) == 1


def test_a_waiting_payment_survives_a_crash_and_is_made_once(user):
    seller = user.keep(Seller())
    model = user.model(fetch(seller, 5), "Done.", gateway=fund(user))
    session, reaches = background.start(user, "--mode", "bypass")
    reaches("waiting")
    background.crash(user)
    assert user.talos("approve", session).status == 0
    eventually(lambda: len(model.requests) == 2)
    assert GOODS in model.results()[0]
    assert len(seller.paid) == 1


def test_the_wallet_tool_is_there_only_with_a_wallet_and_tells_the_balance(user):
    assert "talos wallet create" in user.results_of(use("wallet"))[0]
    _, model = shop(user, use("more", tool="wallet", arguments={}), balance=1_230_000)
    assert all(part in model.results()[0] for part in (EVM, "Base: 1.23 USDC", "Left today: $5.00"))
    assert USDC not in model.results()[0]


def test_terms_in_a_header_win_over_the_body(user):
    seller = user.keep(Seller())
    terms = {"x402Version": 2, "accepts": [offer(3)]}
    body = {"x402Version": 1, "accepts": [offer(4, 1)]}
    seller.demand = lambda http: http.answer(402, body, {"payment-required": encoded(terms)})
    shop(user, fetch(seller, 3))
    assert [one["value"] for one in seller.paid] == ["3"]
