"""Races, kills and a damaged ledger."""

import csv
import io
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from decimal import Decimal

import pytest
from msgspec.structs import replace
from support.crew import results
from support.seller import BASE, GOODS, PAY_TO, USDC, Seller, fund
from support.server import use
from support.user import eventually

from talos._base.errors import UsageError
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet import ledger
from talos._wallet.limits import NotPaid, why_ask
from talos._wallet.limits import Seller as Site
from talos._wallet.money import format_units, parse_dollars, parse_units
from talos._wallet.policy import covers
from talos._wallet.seam import Signed, Transfer
from talos._wallet.signing import row_for, sign_once
from talos._wallet.views import as_csv, entries
from talos._wallet.wallet import Wallet

SITE = Site("example.com", 443)
# Runs the real talos, and kills it halfway through its Nth write from the ledger's first on.
KILLED = """
import os, sys
left, write, begun = int(sys.argv.pop(1)), os.write, False
def dying(descriptor, data):
    global left, begun
    path = os.readlink(f"/proc/self/fd/{descriptor}")
    begun = begun or path.endswith("ledger.jsonl")
    left -= begun and path.endswith(".jsonl")
    if not left:
        write(descriptor, data[: len(data) // 2])
        os.kill(os.getpid(), 9)
    return write(descriptor, data)
os.write = dying
from talos._cli.main import main
sys.exit(main())
"""


@pytest.fixture
def wallet(tmp_path):
    made = Wallet(Home(str(tmp_path / "data")), Settings("", ""))
    made.set_policy("mode", "auto")
    return made


def draft(wallet, units=100_000, thing=None):
    chain = wallet.chains().named(BASE)
    token = next(one for one in chain.payable if one.address == USDC)
    return row_for(chain, Transfer(token, PAY_TO, units), "x402", thing or os.urandom(8).hex())


def pay(wallet, row=None, sign=lambda: Signed({}, {"nonce": "1"})):
    return sign_once(wallet, row or draft(wallet), SITE, "", sign)[0]


def nonces(user):
    return {row.proof["nonce"] for row in ledger.Ledger(Home(str(user.data))).read().payments}


@pytest.mark.timeout(400)
def test_twenty_processes_racing_for_the_last_of_a_cap_never_pass_it(user):
    seller, items, together = user.keep(Seller()), itertools.count(), threading.Barrier(20, timeout=55)

    def buy(request):
        return "Done." if results(request) else use("fetch", url=f"{seller.url}/100000?{next(items)}")

    user.model(buy, gateway=fund(user, mode="auto", daily="0.35"))
    seller.demand = lambda http: (together.wait(), Seller.demand(seller, http))
    racers = [user.start("-p", "Buy.", "--mode", "bypass", "--output", "json") for _ in range(20)]
    reports = [json.loads(racer.communicate(timeout=350)[0]) for racer in racers]
    assert sorted(len(report["payments"]) for report in reports) == [0] * 17 + [1] * 3
    assert sum("cap of $0.35 a day" in str(report["refused"]) for report in reports) == 17
    assert {one["nonce"] for one in seller.paid} == nonces(user)


def test_twenty_signers_that_have_all_seen_room_get_only_what_is_left(wallet):
    wallet.set_policy("daily", "0.35")
    script = """
import sys
from test_wallet_faults import *
wallet = Wallet(Home(sys.argv[1]), Settings("", ""))
go, rows = os.pipe(), [draft(wallet) for _ in range(20)]
for row in rows:
    if not os.fork():
        os.close(go[1]), os.read(go[0], 1)
        try:
            pay(wallet, row, lambda: (time.sleep(0.05), Signed({}, {}))[1])
            os.write(1, b"paid ")
        except NotPaid:
            os.write(1, b"refused ")
        os._exit(0)
os.close(go[1])
for _ in rows:
    os.wait()
"""
    data = os.path.dirname(os.path.dirname(wallet.ledger.path))
    out = subprocess.check_output([sys.executable, "-c", script, data], cwd=os.path.dirname(__file__), env={})
    assert sorted(out.split()) == [b"paid"] * 3 + [b"refused"] * 17
    assert wallet.left("day") == 50_000


# The writes are: reserved, signed, the journal's Paid, the receipt, Paid again, the result, delivered, and the next.
@pytest.mark.parametrize("step", [*range(1, 9), "sent"])
def test_a_kill_at_any_step_neither_pays_twice_nor_loses_the_row(user, step):
    seller = user.keep(Seller())

    def buy_until_it_arrives(request):
        done = any(GOODS in one or "Refused" in one for one in results(request))
        return "Done." if done else use("fetch", url=f"{seller.url}/50000")

    user.model(buy_until_it_arrives, gateway=fund(user, mode="auto"))
    words = [sys.executable, "-c", KILLED, "99" if step == "sent" else str(step), "-p", "Buy.", "--mode", "bypass"]
    with subprocess.Popen(words, cwd=user.project, env=user.env, stdin=subprocess.DEVNULL) as first:
        if step == "sent":
            seller.deliver = lambda http: (first.kill(), first.wait(), Seller.deliver(seller, http))
    assert first.returncode == -signal.SIGKILL
    assert len(seller.paid) == (step not in (1, 2, 3))
    assert user.run("--continue").status == 0
    assert len(seller.paid) == (step not in (2, 3))  # What may have been signed asks, and nobody is there.
    assert {one["nonce"] for one in seller.paid} <= nonces(user)
    assert not ledger.Ledger(Home(str(user.data))).read().damaged


def test_an_interrupt_while_the_seller_is_silent_leaves_an_unknown_payment_in_the_report(user):
    seller, released = user.keep(Seller()), threading.Event()
    seller.deliver = lambda http: released.wait(60)
    user.model(use("fetch", url=f"{seller.url}/5"), gateway=fund(user, mode="auto"))
    process = user.start("-p", "Buy.", "--mode", "bypass")
    eventually(lambda: seller.paid, 60)
    process.send_signal(signal.SIGINT)
    ran = user.finish(process)
    released.set()
    assert ran.status == 130
    assert "outcome unknown and counted as spent" in ran.err


def test_a_reservation_counts_until_it_lapses_and_then_cannot_be_signed(wallet, monkeypatch):
    def slow():
        assert wallet.left("day") == 4_900_000
        monkeypatch.setattr(ledger, "RESERVATION_SECONDS", 0)
        assert wallet.left("day") == 5_000_000
        return Signed({}, {})

    with pytest.raises(NotPaid, match="given up"):
        pay(wallet, sign=slow)
    assert wallet.ledger.read().payments == []


def test_a_failure_to_sign_gives_the_money_back_to_the_caps(wallet):
    with pytest.raises(ZeroDivisionError):
        pay(wallet, sign=lambda: 1 / 0)
    assert (wallet.left("day"), wallet.ledger.read().payments) == (5_000_000, [])


def test_a_send_that_is_signed_again_to_the_same_transaction_has_one_row(wallet):
    for transaction in ("0x1", "0x2", "0x1"):
        pay(wallet, replace(draft(wallet), kind="send"), lambda transaction=transaction: Signed({}, {}, transaction))
    assert [row.transaction for row in wallet.ledger.read().payments] == ["0x1", "0x2"]


def test_the_caps_go_by_the_calendar_and_leave_out_the_person_and_what_expired(wallet, monkeypatch):
    def at(*when):
        return time.mktime((*when, 0, 0, 0, -1))

    now, base = time.localtime(at(2027, 3, 15, 0, 5)), replace(draft(wallet, 1), state="paid")
    rows = [
        replace(base, at=at(2027, 2, 28, 23, 59), millionths=1),
        replace(base, at=at(2027, 3, 14, 23, 59), millionths=20),
        replace(base, at=at(2027, 3, 15, 0, 0), millionths=300, state="unknown"),
        replace(base, at=at(2027, 4, 1, 0, 0), millionths=4_000),  # The clock has been put back.
        replace(base, at=at(2027, 3, 15, 0, 1), millionths=50_000, by="person"),
        replace(base, at=at(2027, 3, 15, 0, 1), millionths=600_000, state="expired"),
    ]
    with wallet.ledger.held() as book:
        for number, row in enumerate(rows):
            book.add(replace(row, id=str(number)))
    monkeypatch.setattr(time, "localtime", lambda *_: now)
    assert (wallet.left("day"), wallet.left("month")) == (5_000_000 - 4_300, 25_000_000 - 4_320)


def test_a_damaged_line_stops_payments_and_hides_no_other_row(wallet):
    pay(wallet)
    with open(wallet.ledger.path, "ab") as file:
        file.write(b'{"id": "x", "mill\n')
    with pytest.raises(NotPaid, match=r"Line 4 of .* is damaged"):
        pay(wallet)
    assert len(wallet.ledger.read().payments) == 1


def test_a_ledger_that_an_editor_saved_loses_no_row(wallet):
    pay(wallet)
    with open(wallet.ledger.path, "r+b") as file:
        text = b"\xef\xbb\xbf" + file.read().rstrip().replace(b"\n", b"\r\n")
        file.seek(0), file.write(text), file.truncate()
    pay(wallet)
    assert [row.state for row in wallet.ledger.read().payments] == ["unknown"] * 2


def test_terms_that_came_unencrypted_always_ask(wallet):
    arguments = wallet.policy(), wallet.ledger.read(), draft(wallet)
    assert not why_ask(*arguments, SITE)
    assert "without encryption" in why_ask(*arguments, Site("example.com", 80, exposed=True))


@pytest.mark.parametrize(
    ("typed", "host", "covered"),
    [
        ("Example.COM.", "api.example.com", True),
        ("https://example.com/path", "example.com", True),
        ("*.example.com", "example.com", True),
        ("example.com", "notexample.com", False),
        ("example.com", "example.com.evil.test", False),
        ("example.com:8443", "example.com", False),
        ("bücher.example", "xn--bcher-kva.example", True),
        ('["a.test", "[::1]"]', "::1", True),
    ],
)
def test_a_site_covers_its_subdomains_and_nothing_else(wallet, typed, host, covered):
    assert any(covers(one, host, 443) for one in wallet.set_policy("block_sites", typed).block_sites) == covered


def test_amounts_are_exact():
    chance = random.Random(11)
    for _ in range(500):
        units, decimals = chance.getrandbits(chance.randint(1, 200)), chance.randint(0, 18)
        text = format_units(units, decimals)
        assert parse_units(text, decimals) == units
        assert Decimal(text) == Decimal(f"{units}e-{decimals}")
    for wrong in ("", ".", "-1", "1e3", "nan", "1,50", "0.0000001", "٣", "1_0"):
        with pytest.raises(UsageError):
            parse_dollars(wrong)


def test_no_cell_of_the_export_is_a_formula(wallet):
    pay(wallet, replace(draft(wallet), site="=1+1", token=" @SUM(A1)", url='http://a/;=cmd|"x",\n-2'))
    head, row = csv.reader(io.StringIO(as_csv(entries(wallet.ledger.read())), newline=""))
    cells = dict(zip(head, row, strict=True))
    assert (cells["site"], cells["token"], cells["amount_usd"]) == ("'=1+1", "' @SUM(A1)", "0.10")
    assert cells["url"] == "http://a/;'=cmd|\"x\",\n'-2"
