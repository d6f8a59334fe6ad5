"""The table of chains, and what [chains] in config.toml does to it. Nothing here asks a node."""

import ssl

import pytest
from eth_utils import is_checksum_address
from x402.mechanisms.evm.default_assets import DEFAULT_ASSETS
from x402.mechanisms.evm.v1.constants import V1_NETWORK_CHAIN_IDS

from talos._base.errors import UsageError
from talos._base.tls import trust
from talos._home.settings import Settings
from talos._wallet import rpc
from talos._wallet.chains import Chains, token_of
from talos._wallet.seam import Chain, ChainError

SOLANA = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"
ADDRESS = "0x" + "12" * 20
BASE = '[chains."eip155:8453"]\n'
TOKEN = f'[chains."eip155:8453".tokens.EURO]\naddress = "{ADDRESS}"\n'


def chains(text="", testnets=False):
    return Chains(Settings("config.toml", text), testnets)


def test_mainnets_are_on_and_testnets_wait_to_be_asked_for():
    assert [chain.name for chain in chains().on] == [
        "Elysium", "Base", "Ethereum", "Arbitrum", "Optimism", "Polygon", "BNB Chain", "Avalanche", "Robinhood Chain",
        "Solana",
    ]  # fmt: skip
    assert len(chains(testnets=True).on) == len(chains().all) == 16
    mixed = chains(BASE + 'enabled = false\n[chains."eip155:84532"]\nenabled = true')
    assert mixed.is_on(mixed.named("base-sepolia"))
    assert not mixed.is_on(mixed.named("base"))
    assert len(chains('[chains."eip155:84532"]\nenabled = false', testnets=True).on) == 15


def test_the_table_agrees_with_the_x402_sdk():
    known = chains()
    shared = [chain for chain in known.all if chain.id in DEFAULT_ASSETS]
    assert len(shared) >= 6
    for chain in shared:
        token, theirs = chain.payable[0], DEFAULT_ASSETS[chain.id][0]
        assert (token.address, token.decimals, token.name, token.version) == tuple(
            theirs[key] for key in ("asset", "decimals", "name", "version")
        )
    for name, number in V1_NETWORK_CHAIN_IDS.items():
        assert known.find(name) == known.find(f"eip155:{number}")
    assert all(is_checksum_address(t.address) for chain in known.all if chain.family == "evm" for t in chain.tokens)


def test_a_chain_without_a_payable_token_says_so():
    assert all(bool(chain.note) != bool(chain.payable) for chain in chains().all)
    assert [chain.name for chain in chains().on if chain.note] == ["Elysium", "BNB Chain", "Robinhood Chain"]


def test_chains_and_tokens_are_found_as_people_name_them():
    base = chains().named(" BASE ")
    assert chains().named("Base Sepolia").id == "eip155:84532"
    assert chains().find("eip155:1339") is None
    assert token_of(base, "usdc") == token_of(base, base.tokens[0].address.lower()) == base.tokens[0]
    assert token_of(base, "eth") == base.coin
    with pytest.raises(UsageError, match="polygon"):
        chains().named("poligon")
    for wrong in ("", "DAI"):
        with pytest.raises(UsageError, match="Use USDC, ETH"):
            token_of(base, wrong)


def test_swapping_a_node_keeps_the_rest():
    assert chains(BASE + 'rpc = "http://[::1]:8545"').named("base") == (
        chains().named("base")._replace(rpc="http://[::1]:8545")
    )


def test_a_user_adds_a_chain_and_its_token():
    added = chains(
        '[chains."eip155:777"]\nname = "My Net"\nrpc = "http://127.0.0.1:1"\ncoin = "MY"\n'
        f'explorer = "https://scan.example/"\n[chains."eip155:777".tokens.USDX]\naddress = "{ADDRESS}"\n'
        "decimals = 18\nworth = 1\nx402 = true\nversion = 2"
    )
    chain = added.named("my-net")
    assert added.is_on(chain)
    assert not chain.note
    assert chain.link("0xab") == "https://scan.example/tx/0xab"
    assert (chain.coin.symbol, chain.payable[0].cost(10**16), chain.payable[0].version) == ("MY", 10_000, "2")


@pytest.mark.parametrize(("typed", "worth"), [("1.005", 1_005_000), ('"$1.08"', 1_080_000), ("0.000001", 1)])
def test_worth_is_exact(typed, worth):
    assert token_of(chains(f"{TOKEN}decimals = 6\nworth = {typed}").named("base"), "EURO").worth == worth


def test_a_pasted_name_may_hold_a_no_break_space():
    assert chains(BASE + 'name = "My\u00a0Base"').named("my-base").name == "My Base"


def test_another_contract_under_a_known_symbol_inherits_nothing():
    base = chains(TOKEN.replace("EURO", "usdc") + "decimals = 18").named("base")
    assert [token.worth for token in base.tokens] == [None]
    assert base.note


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("chains = 5", 1, "must be a table"),
        ('[[chains]]\nrpc = "x"', 1, "must be a table"),
        ("[chains.polygon]", 1, '[chains."eip155:137"]'),
        ('[chains."solana:other"]', 1, "not the id"),
        ('\n[chains."eip155:777"]\nname = "Mine"', 2, "needs rpc"),
        (BASE + 'rpc_url = "x"', 2, "rpc"),
        (BASE + 'rpc = "wss://node.example/secret"', 2, "https://"),
        (BASE + 'rpc = "https://me:secret@node.example"', 2, "no user name"),
        (BASE + 'rpc = "http://node.example:secret"', 2, "port"),
        (BASE + 'explorer = "javascript:alert(1)"', 2, "https://"),
        (BASE + 'enabled = "never"', 2, "true or false"),
        (BASE + 'name = "Polygon"', 2, "eip155:137"),
        (BASE + 'name = "\\u001b[2J"', 2, "short text"),
        (TOKEN, 1, "needs decimals"),
        (TOKEN.replace('12"', '"') + "decimals = 6", 2, "token's address"),
        (TOKEN.replace('"0x', "0x").replace('12"', "12") + "decimals = 6", 2, "in quotes"),
        (TOKEN.replace(ADDRESS, DEFAULT_ASSETS["eip155:8453"][0]["asset"].lower()) + "decimals = 6", 2, "that of USDC"),
        (TOKEN.replace("EURO", "eth") + "decimals = 6", 1, "another symbol"),
        ('[chains."eip155:8453".tokens.USDC]\ndecimals = 18', 2, "must be 6"),
        (f'[chains."{SOLANA}".tokens.X]\naddress = "{"E" * 40}"\ndecimals = 6', 2, "Copy it again"),
        (TOKEN + "decimals = -1", 3, "0 to 36"),
        (TOKEN + "decimals = 6\nx402 = true", 4, "worth"),
        *((f"{TOKEN}decimals = 6\nworth = {bad}", 4, "above 0") for bad in ("0", "-1", "nan", "1e-7", "true", '"1,5"')),
    ],
)
def test_a_wrong_entry_names_its_line(text, line, words):
    settings = Settings("config.toml", text)
    with pytest.raises(UsageError) as caught:
        Chains(settings, False)
    said = str(caught.value)
    assert said.startswith(f"config.toml, line {line}: ")
    assert words in said
    assert "secret" not in said


def test_a_wrong_entry_stops_no_session(user):
    user.model("Fine.", top="chains = 5")
    assert user.run().status == 0


def test_calls_to_a_node_read_the_certificates_once(user, monkeypatch):
    reads = []
    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", lambda _: reads.append(1))
    chain = Chain("eip155:777", "Mine", f"https://{user.env['OLLAMA_HOST']}", None)  # A closed port.
    for _ in range(3):
        with pytest.raises(ChainError, match="Cannot reach"):
            rpc.call(chain, 5, "eth_chainId")
    trust.cache_clear()
    assert len(reads) <= 1
