"""The wallet in the window: its routes, its page and its cards."""

import csv
import io
import json
import threading
import time

import pytest
import test_window
from playwright.sync_api import expect
from support.seller import BASE, EVM, GOODS, PAY_TO, PHRASE, Seller, fund
from support.server import Server, use
from test_window import click, idle, say, scan, talk
from test_window_settings import Settings

browser, page = test_window.browser, test_window.page
AT = "/api/settings/wallet"
HOSTILE = "=1+1<img src=x>\u202e.example"


def write_ledger(user, *changes):
    usual = {"at": time.time(), "state": "paid", "kind": "x402", "by": "agent", "site": "shop.example", "thing": "t"}
    usual |= {"network": BASE, "token": "USDC", "asset": "", "decimals": 6, "units": "1", "millionths": 1, "to": PAY_TO}
    rows = [{"format": 1}, *(usual | {"id": str(number)} | one for number, one in enumerate(changes))]
    (user.data / "wallet").mkdir(exist_ok=True)
    (user.data / "wallet/ledger.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def policy(user):
    return json.loads((user.data / "wallet/policy.json").read_text())


def open_page(page, user):
    page.goto(Settings(user).address + "#/settings/wallet")


def item(page, text):
    return page.get_by_role("listitem").filter(has_text=text)


def edit(page, title, text):
    click(page, f"Change: {title}")
    page.get_by_role("dialog").get_by_role("textbox").fill(text)
    click(page, "Save")


def test_the_routes_ask_no_node_unasked_and_refuse_bad_input(user):
    user.settings(fund(user, daily="2"))
    window, before = Settings(user), policy(user)
    shown = window.ok("GET", AT)
    assert (shown["addresses"]["evm"], shown["policy"]["daily"], shown["problems"]) == (EVM, "2.00", [])
    assert PHRASE.split()[0] not in json.dumps(shown)
    assert window.ok("GET", f"{AT}/ledger")["rows"] == user.node.asked == []
    for key, text in (("daily", "1,5"), ("daily", "-1"), ("mode", "yolo"), ("addresses", "x"), ("allow_sites", "<b>")):
        window.refused("PUT", f"{AT}/policy", {"key": key, "text": text})
    window.refused("POST", f"{AT}/addresses", {"name": "shop", "address": "0x12"})
    window.refused("GET", f"{AT}/balances?network=nowhere")
    window.refused("GET", f"{AT}/ledger?skip=-1")
    assert policy(user) == before
    window.ok("POST", f"{AT}/addresses", {"name": "shop", "address": PAY_TO})
    assert "changed" in window.refused("POST", f"{AT}/addresses/remove", {"name": "shop", "address": EVM})
    assert policy(user)["addresses"] == {"shop": PAY_TO}


def test_an_agents_command_gets_no_window(user):
    user.env["TALOS_JOB"] = "1"
    ran = user.talos("gui", "--no-open")
    assert (ran.status, ran.out) == (2, "")
    assert "your own shell" in ran.err


def test_each_damaged_part_is_named_and_the_rest_works(user):
    user.settings(fund(user) + "[chains.nonsense]\nenabled = false\n")
    write_ledger(user, {}, {"state": "?"})
    window = Settings(user)
    shown = window.ok("GET", AT)
    assert "Line 3" in shown["problems"][0]
    assert "nonsense" in shown["problems"][1]
    assert (shown["used"], shown["chains"], shown["policy"]["mode"]) == (None, [], "ask")
    window.ok("PUT", f"{AT}/policy", {"key": "paused", "text": "true"})
    assert [row["network"] for row in window.ok("GET", f"{AT}/ledger")["rows"]] == [BASE]
    (user.data / "wallet/policy.json").write_text("{")
    shown = window.ok("GET", AT)
    assert (shown["policy"], shown["addresses"]["evm"], len(shown["problems"])) == (None, EVM, 2)
    assert "policy.json" in window.refused("PUT", f"{AT}/policy", {"key": "paused", "text": "false"})
    assert (user.data / "wallet/policy.json").read_text() == "{"


def test_a_missing_extra_is_named(user):
    (user.programs / "sitecustomize.py").write_text("import sys\nsys.modules['segno'] = None\n")
    user.env["PYTHONPATH"] = str(user.programs)
    window = Settings(user)
    assert "needs the extra wallet" in window.ok("GET", AT)["problems"][0]
    assert "needs the extra wallet" in window.refused("GET", f"{AT}/qr/evm")


@pytest.mark.peer
def test_with_no_wallet_the_page_gives_the_commands(user, page):
    user.model()
    open_page(page, user)
    click(page, "Copy talos wallet create")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "talos wallet create"
    expect(page.get_by_text("No payments yet.")).to_be_visible()
    scan(page)


@pytest.mark.peer
def test_addresses_balances_and_policy(user, page):
    go = threading.Event()
    stuck = user.keep(Server(lambda http: (go.wait(60), http.answer(500, {}))))
    off = '[chains."eip155:99901"]\nenabled = false'
    user.model(gateway=fund(user, 12_500_001).replace(off, f'[chains."eip155:99901"]\nrpc = "{stuck.url}"'))
    open_page(page, user)
    click(page, "Copy the address for Ethereum and other EVM chains")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == EVM
    click(page, "QR code for Solana")
    expect(page.get_by_role("img", name="QR code of the address")).to_be_visible()
    click(page, "Close")
    click(page, "Show balances")
    expect(item(page, "12.500001 USDC")).to_contain_text("Base")
    page.get_by_label("Mode", exact=True).select_option("auto")
    expect(item(page, "Small payments")).to_be_visible()
    go.set()
    expect(item(page, "Elysium").locator(".settings-warning")).to_contain_text("500")
    expect(item(page, "Elysium")).to_contain_text("No dollar token")
    edit(page, "Daily cap", "1,5")
    expect(page.get_by_role("dialog")).to_contain_text("is not an amount")
    click(page, "Cancel")
    for title, typed, shown in (
        ("Daily cap", "$1.5", "$1.50"),
        ("Blocked sites", "https://Bad.example/x\nworse.example", "Never bad.example, worse.example"),
        ("Preferred networks", "solana\nBNB Chain", "Solana, then BNB Chain"),
    ):
        edit(page, title, typed)
        expect(item(page, title)).to_contain_text(shown)
    for name in ("Pause", "Testnets", "Saved addresses only"):
        page.get_by_role("switch", name=name).click()
        expect(page.get_by_role("switch", name=name)).to_be_checked()
    click(page, "Save an address")
    page.get_by_label("Name", exact=True).fill("shop")
    page.get_by_role("textbox", name="Address").fill(PAY_TO)
    click(page, "Save")
    expect(item(page, PAY_TO)).to_contain_text("shop")
    scan(page)
    saved = policy(user)
    assert (saved["mode"], saved["daily"], saved["paused"], saved["testnets"]) == ("auto", "1.50", True, True)
    click(page, "Remove shop")
    click(page, "Remove")
    expect(item(page, PAY_TO)).to_have_count(0)
    assert policy(user)["addresses"] == {}


@pytest.mark.peer
def test_a_long_ledger_comes_in_pages_and_stays_text(user, page):
    user.model(gateway=fund(user))
    odd = {"session": "odd", "site": HOSTILE, "link": "javascript:void(0)", "state": "expired"}
    write_ledger(user, *[{"session": f"s{number % 500}"} for number in range(9999)], odd)
    open_page(page, user)
    rows = page.locator(".wallet-payment")
    expect(item(page, "Daily cap")).to_contain_text("$0.009999 used today")
    expect(rows).to_have_count(25)
    expect(rows.first).to_contain_text("=1+1<img src=x>\\u202e.example Not paid")
    expect(rows.first.locator("a, img")).to_have_count(0)
    expect(page.get_by_label("Session", exact=True).get_by_role("option")).to_have_count(201)
    click(page, "Older")
    expect(page.get_by_text("26 to 50 of 10,000")).to_be_visible()
    for session, sites in (("", ["shop.example"] * 9999 + [f"'{HOSTILE}"]), ("odd", [f"'{HOSTILE}"])):
        page.get_by_label("Session", exact=True).select_option(session)
        expect(rows).to_have_count(min(len(sites), 25))
        with page.expect_download() as download:
            click(page, "Download CSV")
        assert [row["site"] for row in csv.DictReader(io.StringIO(download.value.path().read_text()))] == sites


@pytest.mark.peer
def test_a_payment_is_denied_then_made_and_found_in_the_ledger(user, page):
    seller = user.keep(Seller())
    buy = use("fetch", url=f"{seller.url}/50000")
    model = user.model(buy, "Not bought.", buy, "Bought.", gateway=fund(user))
    page.goto(Settings(user).address)
    card = page.locator(".card").filter(has_text="is left today")
    say(page, "Buy it.")
    click(page, "Allow once")
    for words in (seller.url.removeprefix("http://"), "$0.05", "Base", "$5.00 is left today", PAY_TO):
        expect(card).to_contain_text(words)
    expect(card.get_by_role("button")).to_have_text(["Pay $0.05", "Deny"])
    scan(page)
    click(page, "Deny")
    expect(talk(page)).to_contain_text("Not bought.")
    assert not seller.paid
    idle(page)
    say(page, "Buy it after all.")
    click(page, "Allow once")
    click(page, "Pay $0.05")
    link = f"https://basescan.org/tx/0x{'ab' * 32}"
    for _ in ("as it happens", "from the journal"):
        expect(page.get_by_role("group", name="Report").get_by_role("link")).to_have_attribute("href", link)
        expect(page.locator(".payment")).to_contain_text("Paid")
        page.reload()
    expect(page.get_by_role("button", name=f"Fetch {seller.url}/50000", exact=True)).to_be_visible()
    scan(page)
    assert (len(seller.paid), GOODS in model.shown()) == (1, True)
    page.evaluate("location.hash = '#/settings/wallet'")
    expect(item(page, "Monthly cap")).to_contain_text("$0.05 used this month")
    row = item(page, "0.05 USDC on Base")
    expect(row.get_by_role("link", name="Transaction")).to_have_attribute("href", link)
    row.get_by_role("link", name="Session").click()
    expect(talk(page)).to_contain_text("Bought.")


@pytest.mark.peer
def test_a_payment_without_a_receipt_is_not_called_paid(user, page):
    seller = user.keep(Seller(deliver=lambda http: http.answer(200, {})))
    user.model(use("fetch", url=f"{seller.url}/1"), "Got it.", gateway=fund(user, mode="auto"))
    user.run()
    open_page(page, user)
    click(page, "Ask the chains")
    expect(page.get_by_text("Still not confirmed: 1 payment.")).to_be_visible()
    item(page, "It counts as spent").get_by_role("link", name="Session").click()
    expect(page.locator(".payment")).to_contain_text("$0.000001 to 127.0.0.1")
    expect(page.locator(".payment")).to_contain_text("Not confirmed")


def test_broken_settings_do_not_stand_in_the_way_of_a_pause(user):
    user.settings(settings := fund(user))
    write_ledger(user, {})
    window = Settings(user)
    user.settings(settings + "[broken")
    shown = window.ok("GET", AT)
    assert (shown["addresses"]["evm"], shown["chains"]) == (EVM, [])
    assert "config.toml" in shown["problems"][0]
    window.ok("PUT", f"{AT}/policy", {"key": "paused", "text": "true"})
    assert policy(user)["paused"]
    assert [row["network"] for row in window.ok("GET", f"{AT}/ledger")["rows"]] == [BASE]
    assert "config.toml" in window.refused("POST", f"{AT}/settle")
