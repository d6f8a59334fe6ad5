"""The real `talos` buys from the x402 SDK's own seller and facilitator, and sends money, on LiteSVM."""

import json

import pytest
from solders.keypair import Keypair
from support.litesvm import DEVNET, SolanaNode
from support.screen import Screen
from support.seller import PASSPHRASE, PHRASE
from support.server import use
from support.x402_peers import GOODS, Market
from x402.mechanisms.svm.exact.register import register_exact_svm_facilitator, register_exact_svm_server
from x402.mechanisms.svm.signers import FacilitatorKeypairSigner

from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet.known import KNOWN
from talos._wallet.wallet import Wallet

pytestmark = pytest.mark.filterwarnings("ignore:(Client|TxOpts) is deprecated")  # In the SDK's facilitator.

US = "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk"  # The phrase's address.
SELLER, FRIEND = (str(Keypair().pubkey()) for _ in range(2))


@pytest.fixture
def node(user):
    """The user has $5 on it, and may spend 3 cents a day unasked."""
    user.env["TALOS_WALLET_PASSPHRASE"] = PASSPHRASE
    assert user.talos("wallet", "import", stdin=PHRASE.encode()).status == 0
    wallet = Wallet(Home(str(user.data)), Settings("", ""))
    wallet.set_policy("mode", "auto")
    wallet.set_policy("daily", "0.03")
    with SolanaNode() as node:
        node.give(US, 5_000_000)
        node.give(SELLER, 0)
        user.settings(chains(node))
        yield node


@pytest.fixture
def market(user, node):
    payer = Keypair()
    node.airdrop(payer.pubkey(), 10**9)

    def register(facilitator, seller):
        register_exact_svm_facilitator(facilitator, FacilitatorKeypairSigner(payer, node.url), DEVNET)
        register_exact_svm_server(seller, DEVNET)

    return user.keep(Market(register, DEVNET, SELLER, {"report": "$0.02"}))


def chains(node):
    others = "".join(f'[chains."{chain.id}"]\nenabled = false\n' for chain in KNOWN if chain.id != DEVNET)
    return f'{others}[chains."{DEVNET}"]\nenabled = true\nrpc = "{node.url}"\n'


def buy(user, node, url):
    """What the model is told."""
    model = user.model(use("fetch", url=url), "Done.", gateway=chains(node))
    user.run()
    return model.results()[0]


def ledger(user):
    return [(row["state"], row["transaction"]) for row in json.loads(user.talos("wallet", "ledger", "--json").out)]


@pytest.mark.parametrize("path", ["/report", "/v1/report"])
def test_the_balances_move_by_exactly_the_price(user, node, market, path):
    told = buy(user, node, market.url + path)
    assert "Paid $0.02 (0.02 USDC on Solana devnet)" in told
    assert GOODS in told
    assert (node.tokens(US), node.tokens(SELLER), node.lamports(US)) == (4_980_000, 20_000, 0)
    assert ledger(user) == [("paid", *node.landed)]
    assert "4.98" in user.talos("wallet", "balance").out


def test_a_lost_reply_is_settled_by_the_chain_and_not_paid_again(user, node, market):
    Wallet(Home(str(user.data)), Settings("", "")).set_policy("daily", "1")
    market.fault = "lose reply"
    assert "counts as spent" in buy(user, node, f"{market.url}/report")
    market.fault = None
    node.expire()
    assert ledger(user) == [("paid", *node.landed)]
    assert "second payment for the same thing" in buy(user, node, f"{market.url}/report")
    assert (len(market.payments), node.tokens(SELLER)) == (1, 20_000)


def test_an_unused_payment_holds_its_place_under_the_cap_until_it_expires(user, node, market):
    market.fault = "lose request"
    assert "counts as spent" in buy(user, node, f"{market.url}/report")
    market.fault = None
    assert "of which $0.01 is left" in buy(user, node, f"{market.url}/report")
    node.expire()
    assert GOODS in buy(user, node, f"{market.url}/report")
    assert ledger(user) == [("expired", None), ("paid", *node.landed)]
    assert (node.tokens(US), node.tokens(SELLER)) == (4_980_000, 20_000)


@pytest.mark.peer  # It needs tmux.
@pytest.mark.parametrize(
    ("token", "fee", "after"),
    [("USDC", "0.00204528", (500_000, 0, 997_954_720)), ("SOL", "0.000006", (0, 500_000_000, 499_994_000))],
)
def test_a_person_sends_past_the_caps_for_the_fee_shown(user, node, token, fee, after):
    node.airdrop(US, 10**9)
    screen = Screen(user, "wallet", "send", "0.5", token, FRIEND, "--network", "solana-devnet")
    assert f"a fee of up to {fee} SOL" in " ".join(screen.shows("Send it?").text().split())
    assert not node.landed
    screen.press("y", "Enter")
    screen.shows("Sent: ", "exit 0")
    assert (node.tokens(FRIEND), node.lamports(FRIEND), node.lamports(US)) == after
    assert ledger(user) == [("paid", *node.landed)]
