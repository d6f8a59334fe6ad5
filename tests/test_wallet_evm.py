"""EVM chains: against anvil and the x402 SDK's own seller and facilitator, and against nodes that misbehave."""

import json
import time

import pytest
from eth_account import Account
from support.anvil import BASE, USDC, Anvil
from support.seller import EVM, fund
from support.server import Server, use
from support.user import eventually
from support.x402_peers import GOODS, Market

from talos._base.errors import UsageError
from talos._wallet.evm import Evm
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import ChainError, Fate, Keys, Transfer

KEYS = Keys(b"\1" * 32, b"")
ME = Account.from_key(KEYS.evm).address
TO = "0x" + "11" * 20
CENT, WEI = Transfer(USDC, TO, 10_000), Transfer(BASE.coin, TO, 12_345)
OFFLINE = Evm(BASE._replace(rpc=""), 1)
NO = {"error": {"code": -32000, "message": "missing trie node"}}
peer = pytest.mark.peer


class Relay(Server):
    """A node that passes each question to anvil, unless `meddle(method, params)` has an answer."""

    def __init__(self, meddle, anvil=None):
        super().__init__()
        self._meddle, self._anvil = meddle, anvil
        self.rail = Evm(BASE._replace(rpc=self.url), 20)

    def serve(self, http):
        asked = json.loads(http.raw)
        try:
            answer = self._meddle(asked["method"], asked["params"])
            answer = answer or {"result": self._anvil.call(asked["method"], *asked["params"])}
        except NodeRefusal as refusal:
            answer = {"error": {"message": refusal.reason}}
        http.answer(200, answer)


@pytest.fixture
def anvil(user, request):
    chain = user.keep(Anvil(*getattr(request, "param", ())))
    chain.fund(ME, 10**6, 10**18)
    chain.rail = Evm(chain.chain, 20)
    return chain


def signed_send(rail, transfer):
    return rail.sign(KEYS, transfer, rail.fee(ME, transfer))


def mined(anvil, signed):
    anvil.rail.broadcast(signed)
    return eventually(lambda: anvil.call("eth_getTransactionReceipt", signed.transaction))


def redeem(anvil, signed):
    terms, signature = signed.payload["authorization"], bytes.fromhex(signed.payload["signature"][2:])
    return anvil.transact(
        "transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,uint8,bytes32,bytes32)",
        terms["from"], terms["to"], *(int(terms[key]) for key in ("value", "validAfter", "validBefore")),
        bytes.fromhex(terms["nonce"][2:]), signature[64], signature[:32], signature[32:64],
    )  # fmt: skip


def state_of(rail, proof):
    try:
        return rail.fate(proof).state
    except ChainError:
        return "unknown"


def test_an_address_in_one_case_gets_its_checksum():
    for usual in (EVM, *(Account.from_key(bytes([n]) * 32).address for n in range(1, 9))):
        assert {OFFLINE.address(one) for one in (usual, f" {usual.lower()}\n", "0x" + usual[2:].upper())} == {usual}


@pytest.mark.parametrize(
    ("text", "words"),
    [(EVM.replace("E", "e", 1), "typo"), ("0x" + "0" * 40, "zero"), (USDC.address, "contract of USDC")]
    + [(text, "not an address") for text in ("", EVM[:-1], EVM[2:], "someone.eth")],
)
def test_an_address_that_would_lose_money_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        OFFLINE.address(text)


@pytest.mark.parametrize("method", ["permit2", "erc7710", ["eip3009"], 0])
def test_only_eip_3009_is_signed(method):
    with pytest.raises(UsageError, match="EIP-3009 only"):
        OFFLINE.authorize(KEYS, CENT, {"assetTransferMethod": method}, 60)


def test_what_is_stored_of_an_authorization_cannot_spend_it():
    one, other = (OFFLINE.authorize(KEYS, CENT, {}, 60) for _ in range(2))
    assert one.proof["nonce"] != other.proof["nonce"]
    assert int(one.proof["valid_before"]) <= time.time() + 60
    assert one.payload["signature"][2:66] not in json.dumps(one.proof)


def test_a_domain_that_nobody_gives_is_not_guessed():
    with pytest.raises(UsageError, match="Set name under"):
        OFFLINE.authorize(KEYS, CENT._replace(token=USDC._replace(name="")), {"name": ["USD Coin"]}, 60)


@pytest.mark.parametrize("answer", [NO, *({"result": one} for one in (None, "0x", "", 0, [], {}, "0x0", True))])
@pytest.mark.parametrize("broken", ["eth_chainId", "eth_call", "eth_getBlockByNumber"])
def test_a_garbled_answer_never_frees_money(user, broken, answer):
    sound = {"eth_chainId": hex(8453), "eth_call": "0x" + "0" * 64}
    sound["eth_getBlockByNumber"] = {"number": "0x99", "timestamp": hex(2**40)}
    answers = {method: {"result": result} for method, result in sound.items()}
    rail = user.keep(Relay(lambda method, _: answers.get(method, NO))).rail
    proof = OFFLINE.authorize(KEYS, CENT, {}, 60).proof
    assert state_of(rail, proof) == "expired"
    answers[broken] = answer
    assert state_of(rail, proof) == "unknown"
    with pytest.raises(ChainError):
        rail.fee(ME, WEI)


@peer
def test_the_token_takes_an_authorization_whatever_the_seller_calls_it(anvil):
    unnamed = CENT._replace(token=USDC._replace(name="", version=""))
    cases = [
        (CENT, {"name": {}, "version": None}),
        (CENT, {"name": "x"}),
        (unnamed, {"name": "USD Coin", "version": 2}),
    ]
    for transfer, extra in cases:
        signed = OFFLINE.authorize(KEYS, transfer, extra, 600)
        assert anvil.rail.fate(signed.proof) == Fate("unknown")
        transaction = redeem(anvil, signed)
        assert anvil.rail.fate(signed.proof) == Fate("paid", transaction)
    assert (anvil.rail.balance(ME, USDC), anvil.dollars(TO)) == (970_000, 30_000)


@peer
def test_an_authorization_expires_only_when_a_final_block_is_past_its_end(anvil, user):
    proof = OFFLINE.authorize(KEYS, CENT, {}, 600).proof
    anvil.finalize()
    anvil.call("evm_mine", int(proof["valid_before"]) + 1)
    assert anvil.rail.fate(proof) == Fate("unknown")
    anvil.finalize()
    assert anvil.rail.fate(proof) == Fate("expired")

    def pruned(method, params):
        return method == "eth_call" and params[1] not in ("latest", anvil.call("eth_blockNumber")) and NO

    assert user.keep(Relay(pruned, anvil)).rail.fate(proof) == Fate("expired")
    elsewhere = Evm(anvil.chain._replace(id="eip155:1"), 20)
    for ask in (lambda: elsewhere.fate(proof), lambda: elsewhere.sign(KEYS, WEI, 10**16)):
        with pytest.raises(ChainError, match="another chain, eip155:8453"):
            ask()


@peer
def test_a_payment_is_found_long_after_and_behind_a_node_that_lags(anvil, user):
    signed = OFFLINE.authorize(KEYS, CENT, {}, 600)
    transaction = redeem(anvil, signed)
    anvil.call("anvil_mine", hex(400), hex(10))

    def narrow(method, params):
        return method == "eth_getLogs" and int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) > 9 and NO

    def lagging(method, params):
        return method == "eth_call" and params[1] == "latest" and {"result": "0x" + "0" * 64}

    for meddle, found in ((narrow, transaction), (lagging, transaction), (lambda m, _: m == "eth_getLogs" and NO, "")):
        assert user.keep(Relay(meddle, anvil)).rail.fate(signed.proof) == Fate("paid", found)


@peer
@pytest.mark.parametrize(("anvil", "kind"), [((), "0x2"), (("--hardfork", "berlin"), "0x0")], indirect=["anvil"])
def test_a_send_moves_exactly_its_amount_for_no_more_than_its_fee(anvil, kind):
    for transfer, wei in ((WEI, WEI.units), (CENT, 0)):
        before, fee = anvil.wei(ME), anvil.rail.fee(ME, transfer)
        signed = anvil.rail.sign(KEYS, transfer, fee)
        assert anvil.rail.fate(signed.proof).state == "unknown"
        assert mined(anvil, signed)["type"] == kind
        assert anvil.rail.fate(signed.proof) == Fate("paid", signed.transaction)
        assert 0 < before - anvil.wei(ME) - wei <= fee
    assert (anvil.wei(TO), anvil.dollars(TO), anvil.dollars(ME)) == (WEI.units, 10_000, 990_000)


@peer
def test_a_send_that_cannot_work_is_refused_before_signing(anvil):
    anvil.call("anvil_setCode", refuser := "0x" + "22" * 20, "0x60006000fd")
    for transfer, words in (
        (CENT._replace(units=10**7), "has 1 USDC on Base, and this takes 10 USDC"),
        (WEI._replace(units=10**18), "with the fee"),
        (WEI._replace(to=refuser), "would fail"),
        (CENT._replace(token=USDC._replace(decimals=18)), "has 6 decimals, not 18"),
    ):
        with pytest.raises(UsageError, match=words):
            anvil.rail.fee(ME, transfer)
    with pytest.raises(ChainError, match="No token answers"):
        anvil.rail.fee(ME, CENT._replace(token=USDC._replace(address=TO)))
    fee = anvil.rail.fee(ME, CENT)
    anvil.call("anvil_setNextBlockBaseFeePerGas", hex(10**12))
    anvil.call("evm_mine")
    with pytest.raises(UsageError, match="have risen"):
        anvil.rail.sign(KEYS, CENT, fee)
    anvil.fund(ME, wei=0)
    with pytest.raises(UsageError, match="has 0 ETH"):
        anvil.rail.fee(ME, CENT)


@peer
def test_the_fee_covers_what_a_rollup_charges_for_data(anvil):
    plain = anvil.rail.fee(ME, WEI)
    anvil.call("anvil_setCode", "0x42" + "0" * 37 + "F", "0x6103e860005260206000f3")  # Always returns 1,000.
    assert anvil.rail.fee(ME, WEI) == plain + 2000


@peer
def test_a_send_has_expired_only_when_another_holds_its_nonce(anvil, user):
    lost, other = signed_send(anvil.rail, CENT), signed_send(anvil.rail, WEI)
    anvil.finalize(later=10**6)
    assert anvil.rail.fate(lost.proof).state == "unknown"
    mined(anvil, other)
    assert anvil.rail.fate(lost.proof).state == "unknown"
    anvil.finalize()
    forgetful = user.keep(Relay(lambda method, _: method == "eth_getTransactionReceipt" and {"result": None}, anvil))
    assert [forgetful.rail.fate(one.proof).state for one in (lost, other)] == ["expired", "unknown"]


@peer
def test_sends_queue_up_and_one_that_reverts_has_failed_once_that_is_final(anvil):
    anvil.call("evm_setAutomine", False)
    sends = []
    for transfer in (CENT, WEI):
        sends.append(signed_send(anvil.rail, transfer))
        anvil.rail.broadcast(sends[-1])
    anvil.call("anvil_setCode", TO, "0x60006000fd")  # From now on it refuses coins.
    anvil.call("evm_mine")
    assert [anvil.rail.fate(one.proof).state for one in sends] == ["paid", "unknown"]
    anvil.finalize()
    assert [anvil.rail.fate(one.proof).state for one in sends] == ["paid", "failed"]


@pytest.fixture
def market(anvil, user):
    anvil.fund(EVM, 10**6)
    fund(user, mode="auto", daily="0.08")
    return user.keep(Market(anvil.register, BASE.id, TO, {"report": "$0.05", "crumb": "$0.000001"}))


def buy(user, anvil, *urls):
    model = user.model(*(use("fetch", url=url) for url in urls), "Done.", gateway=anvil.settings)
    return user.run(), model.results()


def ledger(user):
    return json.loads(user.talos("wallet", "ledger", "--json").out)


@peer
def test_talos_buys_from_the_sdks_seller_by_both_versions_without_gas(user, anvil, market):
    _, results = buy(user, anvil, f"{market.url}/report", f"{market.url}/v1/crumb")
    assert [GOODS in result for result in results] == [True, True]
    assert [payment["x402Version"] for payment in market.payments] == [2, 1]
    assert (anvil.dollars(EVM), anvil.dollars(TO), anvil.wei(EVM)) == (949_999, 50_001, 0)
    rows = ledger(user)
    assert [(row["state"], row["amount_usd"]) for row in rows] == [("paid", "0.05"), ("paid", "0.000001")]
    assert [anvil.call("eth_getTransactionReceipt", row["transaction"])["status"] for row in rows] == ["0x1"] * 2


@peer
def test_the_chain_settles_a_lost_reply_and_it_is_not_bought_again(user, anvil, market):
    market.fault = "lose reply"
    ran, _ = buy(user, anvil, *[f"{market.url}/crumb"] * 2)
    assert "second payment" in ran["refused"][0]["reason"]
    assert (len(market.payments), anvil.dollars(EVM), anvil.dollars(TO)) == (1, 999_999, 1)
    [transaction] = anvil.call("eth_getBlockByNumber", "latest", False)["transactions"]
    assert [(row["state"], row["link"]) for row in ledger(user)] == [("paid", f"https://basescan.org/tx/{transaction}")]


@peer
def test_an_unused_authorization_holds_the_cap_until_it_expires(user, anvil, market):
    market.fault = "lose request"
    ran, _ = buy(user, anvil, f"{market.url}/report", f"{market.url}/report?another")
    assert "cap of $0.08 a day" in ran["refused"][0]["reason"]
    assert [row["state"] for row in ledger(user)] == ["unknown"]
    before = anvil.call("evm_snapshot")
    anvil.finalize(later=1000)
    assert [row["state"] for row in ledger(user)] == ["expired"]
    anvil.call("evm_revert", before)  # The next signature goes by this computer's clock, so the chain's is set back.
    market.fault = None
    ran, results = buy(user, anvil, f"{market.url}/report")
    assert GOODS in results[0]
    assert (anvil.dollars(EVM), anvil.dollars(TO)) == (950_000, 50_000)
