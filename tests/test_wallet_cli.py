import contextlib
import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest
import segno
from support.litesvm import DEVNET, SolanaNode
from support.terminal import Terminal
from support.user import eventually

from talos._home.folder import Home
from talos._wallet.known import KNOWN
from talos._wallet.ledger import Ledger
from talos._wallet.policy import Policy, load_policy

SAMPLES = Path(__file__).parent / "formats" / "wallet-1"
EVM, SOLANA = "0x9858EfFD232B4033E47d90003D41EC34EcaEda94", "HAgk14JpMQLgt6rVgv7cBQFJWFto5Dqxi472uT3DKpqk"
SAVINGS = "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"
FRIEND = "oeYf6KAJkLYhBuR8CiGc6L4D4Xtfepr85fuDgA9kq96"
SEND = ("wallet", "send", "12.50", "usdc", FRIEND, "--network", "solana-devnet")


def only(user, rpc):
    """No test may reach a real node."""
    tables = (f'[chains."{one.id}"]\nrpc = "{rpc}"\nenabled = {json.dumps(one.id == DEVNET)}\n' for one in KNOWN)
    user.settings("".join(tables))


@pytest.fixture
def folder(user):
    (folder := user.data / "wallet").mkdir()
    shutil.copy(SAMPLES / "wallet.json", folder)
    user.env["TALOS_WALLET_PASSPHRASE"] = "caf\u00e9 sample"
    only(user, f"http://{user.env['OLLAMA_HOST']}/v2/node-key")
    return folder


@pytest.fixture
def samples(folder):
    return shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)


@pytest.fixture
def node(user, folder):
    with SolanaNode() as node:
        node.give(SOLANA, 20_000_000)
        node.airdrop(SOLANA, 10**9)
        only(user, node.url)
        yield node


def records(user, *words):
    return json.loads(user.talos("wallet", *words, "--json").out)


def test_without_a_wallet_or_with_a_wrong_call_one_line_shows_the_way(user):
    for words, said in (((), "talos wallet create"), (("legder",), "Did you mean ledger?"), (SEND[1:5], "--network")):
        ran = user.talos("wallet", *words)
        assert (ran.status, ran.err.count("\n")) == (2, 1)
        assert said in ran.err
    assert records(user, "ledger") == []
    assert not list(user.data.iterdir())


def test_the_policy_is_changed_and_shown_and_a_pause_needs_no_settings(user, folder):
    assert "daily is now $2.50" in user.talos("wallet", "policy", "set", "daily", "$2.5").err
    assert user.talos("wallet", "policy", "set", "daily", "1,5").status == 2
    assert re.search(r"daily +\$2.50\n", user.talos("wallet", "policy").out)
    user.settings("[broken")
    assert user.talos("wallet", "pause").status == 0
    assert re.search(r"ask \(paused\)\nToday +\$2.50 left", user.talos("wallet").out)
    user.settings("")
    assert user.talos("wallet", "resume").status == 0
    assert records(user) == {
        "evm": EVM, "solana": SOLANA, "mode": "ask", "paused": False,
        "left_today_usd": "2.50", "left_this_month_usd": "25.00",
    }  # fmt: skip


def test_addresses_are_checked_saved_and_removed(user, folder):
    assert user.talos("wallet", "addresses", "add", "friend", FRIEND[:-5]).status == 2
    assert user.talos("wallet", "addresses", "add", "friend", FRIEND).status == 0
    assert records(user, "addresses") == [{"name": "friend", "address": FRIEND}]
    assert user.talos("wallet", "addresses", "remove", "friend").status == 0
    assert records(user, "addresses", "list") == []


@pytest.mark.parametrize(
    "words",
    [
        "create", "import", "policy set daily 9", "pause", "resume", f"addresses add me {FRIEND}",
        "addresses remove savings", " ".join(SEND[1:]),
    ],
)  # fmt: skip
def test_the_agents_commands_change_nothing(user, samples, words):
    user.env["TALOS_JOB"] = "1"
    ran = user.talos("wallet", *words.split())
    assert ran.status == 2
    assert "your own shell" in ran.err
    assert (samples / "policy.json").read_bytes() == (SAMPLES / "policy.json").read_bytes()


def test_qr_codes_are_black_on_white_and_only_at_a_terminal(user, folder):
    assert user.talos("wallet", "address").out.split() == ["EVM", EVM, "Solana", SOLANA]
    terminal = Terminal(user, "wallet", "address")
    assert terminal.end() == 0
    for address, part in zip((EVM, SOLANA), terminal.screen.split("\n\n"), strict=False):
        lines = re.findall(r"\x1b\[38;5;16;48;5;231m(.*)\x1b\[0m", part)
        drawn = [[int(shape in dark) for shape in line] for line in lines for dark in ("▀█", "▄█")]
        assert address in part
        assert drawn[:-1] == [list(row) for row in segno.make_qr(address).matrix_iter(border=4)]


def test_no_command_shows_the_key_in_a_nodes_address(user, folder):
    shown, listed, balance = (user.talos("wallet", *words) for words in (["chains"], ["chains", "--json"], ["balance"]))
    assert [one["id"] for one in json.loads(listed.out) if one["on"]] == [DEVNET]
    assert re.search(r"Elysium .* off +None\. \w", shown.out)
    assert (balance.status, balance.out.count("unknown"), balance.err.count("Cannot reach")) == (1, 2, 1)
    assert "node-key" not in str((shown, listed, balance))


def test_a_person_confirms_a_send_which_no_cap_stops_or_counts(user, node):
    del user.env["TALOS_WALLET_PASSPHRASE"]
    terminal = Terminal(user, *SEND).answer("Passphrase: ", "caf\u00e9 sample\n", "[y/N]", "")
    assert re.search(
        rf"12.5 USDC .* on Solana devnet to {FRIEND} .* fee of up to 0\.\d+ SOL", " ".join(terminal.screen.split())
    )
    assert not node.landed
    assert terminal.answer("", "y\n").end() == 0
    assert (node.tokens(FRIEND), node.tokens(SOLANA)) == (12_500_000, 7_500_000)
    (row,) = records(user, "ledger")
    assert (row["state"], row["by"], row["transaction"]) == ("paid", "person", *node.landed)
    assert row["link"] in terminal.screen
    assert records(user)["left_today_usd"] == "5.00"
    assert [one["amount"] for one in records(user, "balance", "solana-devnet") if one["token"] == "USDC"] == ["7.5"]


@pytest.mark.peer
def test_a_person_sends_to_a_saved_name_on_an_evm_chain(user, folder):
    from support.anvil import Anvil

    with contextlib.closing(Anvil()) as anvil:
        user.settings(anvil.settings)
        anvil.fund(EVM, 20_000_000, 10**18)
        assert user.talos("wallet", "addresses", "add", "savings", SAVINGS.lower()).status == 0
        terminal = Terminal(user, "wallet", "send", "12.50", "USDC", "savings", "--network", "base")
        assert terminal.answer(SAVINGS, "", "[y/N]", "y\n").end() == 0, terminal.screen
        assert (anvil.dollars(SAVINGS), anvil.dollars(EVM)) == (12_500_000, 7_500_000)
        assert re.search(r"Base +USDC +7.5\n", user.talos("wallet", "balance").out)


def test_the_gate_refuses_the_wallets_commands_in_any_mode(user):
    for command in ("talos wallet phrase", "talos wallet policy set daily 99"):
        ran = user.talos("gate", "check", "--mode", "bypass", "shell", json.dumps({"command": command}))
        assert "may not change its own rules, mode or wallet" in ran.out + ran.err


def test_nothing_is_sent_without_a_terminal_or_a_yes_to_the_question(user, node, folder):
    ran = user.talos(*SEND, stdin=b"y\n")
    assert (ran.status, node.asked) == (2, [])
    assert "only at a terminal" in ran.err
    assert Terminal(user, *SEND).answer("", "y\n", "[y/N]", "\n").end() == 1
    assert not node.landed
    assert not Ledger(Home(str(user.data))).read().rows


def test_the_ledger_settles_a_send_whose_end_was_not_seen(user, node):
    node.answers["getTransaction"] = None
    terminal = Terminal(user, *SEND).answer("[y/N]", "y\n")
    eventually(lambda: node.landed, 60)
    assert terminal.answer("", "\x03").end() == 130, terminal.screen
    assert "may still go through" in terminal.screen
    assert [row.state for row in Ledger(Home(str(user.data))).read().payments] == ["unknown"]
    node.answers.clear()
    assert [row["state"] for row in records(user, "ledger")] == ["paid"]


def test_format_1_of_the_policy_opens_whole(user, samples):
    assert load_policy(Home(str(user.data))) == Policy(
        "auto", 50_000, 2_000_000, 7_500_000, 30_000_000, ("example.com",), ("ads.example.com:8443",), True, True,
        ("eip155:8453",), True, {"savings": SAVINGS},
    )  # fmt: skip
    assert records(user, "policy")["daily"] == "7.50"


def test_format_1_of_the_ledger_opens_whole(user, samples):
    book = Ledger(Home(str(user.data))).read()
    assert (book.damaged, list(book.rows)) == ([], ["a1", "b2", "c3", "d4"])
    assert (book.rows["a1"].proof, book.rows["a1"].delivered) == ({"nonce": "0x" + "cd" * 32}, True)
    (row,) = records(user, "ledger", "--session", "20260101")
    assert [row[key] for key in ("site", "amount_usd", "network", "transaction", "session", "state")] == [
        "example.com", "0.05", "eip155:8453", "0x" + "ab" * 32, "20260101-120000-ab12", "paid",
    ]  # fmt: skip
    rows = csv.DictReader(io.StringIO(user.talos("wallet", "ledger", "--csv").out))
    assert [(row["state"], row["amount"]) for row in rows] == [
        ("paid", "0.05"), ("expired", "0.05"), ("paid", "1.000000000000000001"),
    ]  # fmt: skip


def test_a_damaged_line_is_named_and_the_rest_is_shown_as_text(user, samples):
    path = samples / "ledger.jsonl"
    path.write_text(path.read_text().replace("example.com", "\\u001b[2J\\nexample.com") + "{oops\n")
    ran = user.talos("wallet", "ledger")
    assert (ran.status, ran.out.count("\n"), "\x1b" in ran.out) == (0, 4, False)
    assert "Line 9 " in ran.err


@pytest.mark.parametrize(("name", "words"), [("policy.json", "policy set daily 1"), ("ledger.jsonl", "ledger")])
def test_a_newer_format_is_refused_untouched(user, samples, name, words):
    path = samples / name
    path.write_text(newer := re.sub(r'"format": ?1', '"format": 2', path.read_text()))
    ran = user.talos("wallet", *words.split())
    assert (ran.status, path.read_text()) == (2, newer)
    assert "Update Talos" in ran.err


def test_without_the_extra_looking_works_and_the_rest_names_the_command(user, folder):
    absent = ("cryptography", "eth_account", "segno", "solana", "solders", "web3", "x402")
    (user.programs / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({absent}))\n")
    user.env["PYTHONPATH"] = str(user.programs)
    for words in ("address", "ledger", "chains", "policy set mode off"):
        assert user.talos("wallet", *words.split()).status == 0
    (folder / "wallet.json").unlink()
    for words in ("create", "import"):
        ran = user.talos("wallet", words)
        assert (ran.status, ran.err.count("\n")) == (2, 1)
        assert re.search(r"pip install .*\[wallet\]", ran.err)


def test_the_doctor_tries_a_wallet_that_exists(user, folder):
    def findings():
        return [one["status"] for one in user.talos("doctor", "--json")["findings"] if one["check"] == "wallet"]

    assert findings() == ["ok"]
    user.env["TALOS_WALLET_PASSPHRASE"] = "wrong"
    assert findings() == ["warn"]
    shutil.rmtree(folder)
    assert findings() == []


def test_a_node_on_this_computer_is_not_asked_through_the_proxy(user, node):
    user.env["http_proxy"] = f"http://{user.env['OLLAMA_HOST']}"
    assert [one["amount"] for one in records(user, "balance")] == ["20", "1"]


def test_the_help_for_addresses_names_each_of_its_commands(user):
    shown = user.talos("wallet", "addresses", "--help").out
    assert "addresses add NAME ADDRESS" in shown
    assert "addresses remove NAME" in shown
