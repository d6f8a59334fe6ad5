"""Sends that the agent proposes, on anvil and on LiteSVM."""

import json

import pytest
from solders.keypair import Keypair
from support import background
from support.anvil import Anvil, only
from support.litesvm import DEVNET, SolanaNode
from support.seller import EVM, PAY_TO, fund
from support.server import use

SOLANA = "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk"


@pytest.fixture(params=[pytest.param("base", marks=pytest.mark.peer), "solana-devnet"])
def chain(request, user):
    """The network, its settings, a receiver and what tells the receiver's balance. The wallet has $5 and gas."""
    fund(user, mode="auto", auto_limit="1")
    if request.param == "base":
        anvil = user.keep(Anvil())
        anvil.fund(EVM, 5_000_000, 10**18)
        yield request.param, anvil.settings, PAY_TO, anvil.dollars
    else:
        with SolanaNode() as node:
            node.give(SOLANA, 5_000_000)
            node.give(friend := str(Keypair().pubkey()), 0)
            node.airdrop(SOLANA, 10**9)
            yield request.param, only({DEVNET: node.url}), friend, node.tokens


def test_a_send_always_asks_and_obeys_the_caps(user, chain):
    network, settings, friend, balance = chain
    gas = "ETH" if network == "base" else "SOL"
    small, large = (use("wallet", action="send", network=network, to=friend, amount=n) for n in ("0.25", 1.5))
    coin = use("wallet", action="send", network=network, to=friend, amount="0.01", token=gas)
    user.model(small, large, coin, "Done.", gateway=settings)
    reasons = [one["reason"] for one in user.run()["refused"]]
    parts = ("it sends money, which needs approval", "cap of $1.00 a call", "the caps could not hold")
    assert [part in reason for part, reason in zip(parts, reasons, strict=True)] == [True] * 3, reasons

    model = user.model(small, "Done.", gateway=settings)
    session, reaches = background.start(user, "--mode", "bypass")
    reaches("waiting")
    assert balance(friend) == 0
    card = user.talos("approve", session).out
    reaches("idle")
    assert all(part in card for part in ("Send 0.25 USDC ($0.25)", friend, "a fee of up to", "$5.00 is left today"))
    assert (balance(friend), model.results()[0][:5]) == (250_000, "Sent.")
    [row] = json.loads(user.talos("wallet", "ledger", "--json").out)
    assert (row["state"], row["by"], row["amount_usd"], row["session"]) == ("paid", "agent", "0.25", session)
