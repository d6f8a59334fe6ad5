"""Ways to a second payment, a lost row or a wrong report that need more than one thing to go wrong."""

import asyncio
import itertools
import json
from pathlib import Path

from msgspec.structs import replace
from support.crew import Cast
from support.live import until
from support.seller import BASE, PAY_TO, Node, Seller, fund, hang_up, offer
from support.server import Server, use
from test_acp import editing
from test_wallet_faults import draft, pay
from test_wallet_paying import PRICED, fetch, reasons, shop

from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet.seam import Signed
from talos._wallet.signing import never_sent
from talos._wallet.wallet import Wallet


def wallet_of(user):
    made = Wallet(Home(str(user.data)), Settings("", ""))
    made.set_policy("mode", "auto")
    return made


def test_a_repeat_asks_though_a_redirect_gives_the_thing_a_new_address_each_time(user):
    seller, tickets = user.keep(Seller(deliver=hang_up)), itertools.count()
    front = user.keep(Server(lambda http: http.answer(302, {}, {"location": f"{seller.url}/9?{next(tickets)}"})))
    ran, _ = shop(user, fetch(front, 1), fetch(front, 1), fetch(seller, 9, "?0"))
    assert len(seller.paid) == 1
    assert ["second payment for the same thing" in reason for reason in reasons(ran)] == [True] * 2


def test_a_file_that_the_model_cannot_be_shown_is_kept_and_not_bought_twice_unasked(user):
    seller, archive = user.keep(Seller()), b"PK\3\4" + bytes(300_000)
    seller.deliver = lambda http: http.answer(200, archive, {"content-type": "application/zip"} | seller.receipt())
    ran, _ = shop(user, fetch(seller, 5), fetch(seller, 5))
    [kept] = user.data.glob("unsaved/*.zip")
    assert (len(seller.paid), kept.read_bytes(), str(kept) in ran["notes"][0]) == (1, archive, True)
    assert "was paid, but its answer was lost" in reasons(ran)[0]


def test_removing_a_damaged_head_as_advised_loses_no_row(user):
    pay(wallet := wallet_of(user))
    path = Path(wallet.ledger.path)
    path.write_text(path.read_text().partition("\n")[2])
    pay(wallet)
    assert (len(wallet.ledger.read().payments), wallet.left("day")) == (2, 4_800_000)


def test_a_send_that_has_left_once_keeps_its_row_when_its_repeat_is_dropped(user):
    wallet = wallet_of(user)
    first, again, other = (
        pay(wallet, replace(draft(wallet), kind="send"), lambda one=one: Signed({}, {}, one)) for one in "112"
    )
    never_sent(wallet, again), never_sent(wallet, other)
    assert first.id == again.id  # Reports and budgets count by id.
    assert [row.state for row in wallet.ledger.read().payments] == ["unknown", "failed"]


def test_a_small_amount_may_be_given_as_a_number(user):
    ran, _ = shop(user, use("wallet", action="send", to=PAY_TO, network="base", amount=0.00002), balance=10)
    assert "holds 0.00001 USDC" in reasons(ran)[0]


def test_a_preferred_network_may_be_written_into_the_file_by_name(user):
    node, token = user.keep(Node(chain=777)), "0x" + "33" * 20
    own = f'[chains."eip155:777"]\nname = "Own"\nrpc = "{node.url}"\ncoin = "OWN"\n'
    own += f'[chains."eip155:777".tokens.OUSD]\naddress = "{token}"\ndecimals = 6\nworth = "1"\nx402 = true\n'
    seller = user.keep(Seller(offers=lambda _: [offer(5, network="eip155:777", asset=token), offer(5)]))
    user.model(fetch(seller, 5), "Done.", gateway=fund(user) + own)
    (user.data / "wallet/policy.json").write_text(json.dumps({"mode": "auto", "preferred_networks": ["base"]}))
    user.run()
    assert [one["network"] for one in seller.paid] == [BASE]


def test_the_agents_of_a_workflow_share_the_caps_and_its_report(user):
    seller, items = user.keep(Seller()), itertools.count()
    buyer = [lambda _: fetch(seller, 40_000, f"?{next(items)}"), "Done."]
    Cast(user, PRICED + fund(user, mode="auto", daily="0.10"), buyer=buyer)
    script = user.put("flow.js", "return await Promise.all([1, 2, 3].map((n) => agent('buyer ' + n)))")
    told = user.talos("workflow", "run", str(script), "--mode", "bypass").err
    assert len(seller.paid) == told.count("$0.04 to 127.0.0.1") == 2
    assert "of which $0.02 is left" in told
    assert "is left today" not in told


def test_an_editor_gets_a_card_with_no_always_and_the_report(user):
    seller = user.keep(Seller())
    user.model(fetch(seller, 50_000), "Done.", gateway=fund(user))

    async def scene():
        async with editing(user) as editor:
            await editor.say("Go.")
            return editor.cards[-1], editor.said()

    (call, options), said = asyncio.run(scene())
    assert all(part in call.title for part in ("$0.05 (0.05 USDC on Base)", "$5.00 is left today"))
    assert [one.kind for one in options] == ["allow_once", "reject_once"]
    assert "$0.05 to 127.0.0.1" in said


def test_a_retry_asks_before_it_buys_the_same_again(user):
    seller = user.keep(Seller())
    Cast(user, fund(user, mode="auto"), lead=[fetch(seller, 5), "Done."])

    async def scene():
        async with editing(user) as editor:
            await editor.say("Go.")
            await editor.say("/retry")
            await until(lambda: editor.said().count("Done.") == 2)
            return [call.title[:3] for call, _ in editor.cards]

    assert asyncio.run(scene()).count("Pay") == 1
