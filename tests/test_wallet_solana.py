"""Solana payments and sends, on LiteSVM and through the x402 SDK's own facilitator."""

import base64
import struct

import pytest
from solders.hash import Hash
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from solders.token.state import TokenAccountState
from solders.transaction import VersionedTransaction
from support.litesvm import DEVNET, FINALITY, LIFE, SKIPPED, TOKEN_2022, USDC, SolanaNode
from x402.mechanisms.svm.exact.facilitator import ExactSvmScheme
from x402.mechanisms.svm.exact.v1.facilitator import ExactSvmSchemeV1
from x402.mechanisms.svm.signers import FacilitatorKeypairSigner
from x402.schemas import PaymentPayload, PaymentRequirements
from x402.schemas.v1 import PaymentPayloadV1, PaymentRequirementsV1

from talos._base.errors import UsageError
from talos._wallet import solana_fate, solana_node
from talos._wallet.rails import rail_of
from talos._wallet.seam import Chain, ChainError, Keys, Token, Transfer

pytestmark = pytest.mark.filterwarnings("ignore:(Client|TxOpts) is deprecated")  # In the SDK's facilitator.

SOL, DOLLARS = Token("SOL", "", 9), Token("USDC", USDC, 6, 10**6, True)
KEYS = Keys(b"", bytes(range(32)))
PAYER = Keypair()
US, SELLER, FRIEND = (str(each.pubkey()) for each in (Keypair.from_seed(KEYS.solana), Keypair(), Keypair()))
EXTRA = {"feePayer": str(PAYER.pubkey())}
PRICE = Transfer(DOLLARS, SELLER, 20_000)


@pytest.fixture
def node():
    with SolanaNode() as node:
        node.airdrop(PAYER.pubkey(), 10**9)
        node.give(US, 5_000_000)
        node.give(SELLER, 0)
        yield node


@pytest.fixture
def rail(node):
    return rail_of(Chain(DEVNET, "Solana devnet", node.url, SOL, (DOLLARS,)), 60)


def settle(node, signed, extra=EXTRA, asset=USDC):
    offer = PaymentRequirements(
        scheme="exact", network=DEVNET, asset=asset, amount="20000", pay_to=SELLER, max_timeout_seconds=60, extra=extra
    )
    facilitator = ExactSvmScheme(FacilitatorKeypairSigner(PAYER, node.url))
    return facilitator.settle(PaymentPayload(payload=signed.payload, accepted=offer), offer)


def opened(signed):
    return VersionedTransaction.from_bytes(base64.b64decode(signed.payload["transaction"]))


def send(rail, transfer):
    fee = rail.fee(US, transfer)
    signed = rail.sign(KEYS, transfer, fee)
    rail.broadcast(signed)
    assert rail.fate(signed.proof) == ("paid", signed.transaction)
    return fee


def new_token(node, extensions):
    token = Token("NEW", str(Keypair().pubkey()), 6, 10**6, True)
    node.add_mint(token.address, program=TOKEN_2022, extensions=extensions)
    return token


@pytest.mark.parametrize(
    "memo", [None, "order 7", "x" * 256, "é" * 128, "語" * 85, "🙂" * 64, "\x01" * 256], ids=range(7)
)
def test_the_facilitator_settles_a_payment_and_the_chain_shows_it(node, rail, memo):
    extra = EXTRA | {"memo": memo}
    signed = rail.authorize(KEYS, PRICE, extra, 60)
    assert rail.fate(signed.proof) == ("unknown", "")
    receipt = settle(node, signed, extra)
    assert receipt.success, receipt
    assert (node.tokens(US), node.tokens(SELLER), node.lamports(US)) == (4_980_000, 20_000, 0)
    assert rail.is_transaction(receipt.transaction)
    assert rail.fate(signed.proof) == ("paid", receipt.transaction)
    node.expire()
    assert rail.fate(signed.proof) == ("paid", receipt.transaction)


def test_the_same_payload_serves_version_1(node, rail):
    kind = {"scheme": "exact", "network": "solana-devnet"}
    offer = PaymentRequirementsV1(
        **kind, max_amount_required="20000", resource="/", pay_to=SELLER, max_timeout_seconds=9, asset=USDC, extra=EXTRA
    )
    payment = PaymentPayloadV1(**kind, payload=rail.authorize(KEYS, PRICE, EXTRA, 60).payload)
    assert ExactSvmSchemeV1(FacilitatorKeypairSigner(PAYER, node.url)).settle(payment, offer).success
    assert node.tokens(SELLER) == 20_000


def test_payments_with_one_memo_and_blockhash_each_have_their_own_fate(node, rail):
    extra = EXTRA | {"memo": "same", "recentBlockhash": str(Hash.new_unique())}
    used, unused = (rail.authorize(KEYS, PRICE, extra, 60) for _ in range(2))
    assert (
        opened(used).message.recent_blockhash == opened(unused).message.recent_blockhash == node.svm.latest_blockhash()
    )
    assert str(opened(used).signatures[1]) not in str(used.proof)
    assert settle(node, used, extra).success
    node.expire()
    assert [rail.fate(each.proof).state for each in (used, unused)] == ["paid", "expired"]


@pytest.mark.parametrize(
    ("extra", "transfer", "words"),
    [
        *(({"feePayer": bad}, PRICE, "no valid fee payer") for bad in (None, 7, "", "0x12", [US], "\ud800")),
        ({}, PRICE, "no valid fee payer"),
        ({"feePayer": US}, PRICE, "this wallet as its fee payer"),
        (EXTRA | {"memo": "é" * 129}, PRICE, "over 256 bytes"),
        *((EXTRA | {"memo": bad}, PRICE, "not text") for bad in (7, {}, "\ud800")),
        (EXTRA, PRICE._replace(units=2**64), "cannot move that amount"),
        (EXTRA, PRICE._replace(token=DOLLARS._replace(decimals=9)), "6 decimals on the chain, not 9"),
        (EXTRA, PRICE._replace(token=DOLLARS._replace(address=FRIEND)), "no token at"),
    ],
    ids=range(15),
)
def test_an_unusable_offer_is_not_signed(rail, extra, transfer, words):
    with pytest.raises(UsageError, match=words):
        rail.authorize(KEYS, transfer, extra, 60)


@pytest.mark.parametrize(
    ("extensions", "words"),
    [
        ({1: bytes(88) + b"\x01" + bytes(19)}, "takes a fee"),
        ({1: bytes(106) + b"\x01\0"}, "takes a fee"),
        ({3: bytes(32), 14: bytes(32) + bytes(PAYER.pubkey())}, "runs a program"),
        ({10: bytes(52)}, "scales"),
        ({25: bytes(56)}, "scales"),
        ({999: b""}, "does not know"),
    ],
)
def test_a_token_that_changes_a_transfer_is_refused(node, rail, extensions, words):
    transfer = PRICE._replace(token=new_token(node, extensions))
    with pytest.raises(UsageError, match=words):
        rail.authorize(KEYS, transfer, EXTRA, 60)
    with pytest.raises(UsageError, match=words):
        rail.fee(US, transfer)


def test_a_token_whose_fee_and_hook_are_off_is_sent_and_paid_with(node, rail):
    token = new_token(node, {1: bytes(108), 14: bytes(64)})
    node.give(US, 10**6, token.address, extensions=b"\x02" + struct.pack("<HHQHHB", 2, 8, 0, 15, 1, 0))
    node.airdrop(US, 10**9)
    fee = send(rail, Transfer(token, SELLER, 1))
    assert node.lamports(US) == 10**9 - fee
    assert settle(node, rail.authorize(KEYS, PRICE._replace(token=token), EXTRA, 60), asset=token.address).success
    assert (rail.balance(US, token), rail.balance(SELLER, token)) == (979_999, 20_001)


def test_a_payment_expires_only_when_that_is_final(node, rail):
    signed = rail.authorize(KEYS, PRICE, EXTRA, 60)
    node.advance(LIFE + FINALITY)
    assert not settle(node, signed).success
    assert rail.fate(signed.proof).state == "unknown"
    node.advance(20)
    assert rail.fate(signed.proof).state == "expired"


def test_a_payment_in_its_last_block_is_found_behind_pages_of_others(node, rail, monkeypatch):
    monkeypatch.setattr(solana_node, "PAGE", 2)
    monkeypatch.setattr(solana_fate, "PAGE", 2)
    signed = rail.authorize(KEYS, PRICE, EXTRA, 60)
    node.advance(LIFE)
    receipt = settle(node, signed)
    node.expire()
    for _ in range(5):
        assert settle(node, rail.authorize(KEYS, PRICE, EXTRA, 60)).success
    assert rail.fate(signed.proof) == ("paid", receipt.transaction)
    monkeypatch.setattr(solana_fate, "_MOST_PAGES", 2)
    assert rail.fate(signed.proof).state == "unknown"


def test_a_node_with_gaps_in_its_history_proves_no_expiry(node, rail):
    signed = rail.authorize(KEYS, PRICE, EXTRA, 60)
    assert settle(node, signed).success
    node.expire()
    node.answers["getTransaction"] = None
    assert rail.fate(signed.proof).state == "unknown"
    node.answers.clear()
    node.first_slot = node.height + SKIPPED - FINALITY
    assert rail.fate(signed.proof).state == "unknown"
    assert rail.fate({}).state == "unknown"


def test_a_payment_that_lands_and_fails_is_failed_once_final(node, rail):
    signed = rail.authorize(KEYS, PRICE, EXTRA, 60)
    node.give(US, 1)
    facilitator = FacilitatorKeypairSigner(PAYER, node.url)
    whole = facilitator.sign_transaction(signed.payload["transaction"], EXTRA["feePayer"], DEVNET)
    transaction = facilitator.send_transaction(whole, DEVNET)
    assert rail.fate(signed.proof).state == "unknown"
    node.advance(FINALITY)
    assert rail.fate(signed.proof) == ("failed", transaction)


def test_a_node_on_another_chain_is_not_believed(node, rail):
    signed = rail.authorize(KEYS, PRICE, EXTRA, 60)
    node.expire()
    node.genesis = str(Hash.new_unique())
    rail = rail_of(rail.chain)
    for ask in (lambda: rail.fate(signed.proof), lambda: rail.sign(KEYS, PRICE, 10**9), lambda: rail.balance(US, SOL)):
        with pytest.raises(ChainError, match="on another chain"):
            ask()


def test_garbled_answers_are_the_nodes_fault(node, rail):
    def everything():
        fresh = rail_of(rail.chain, 60)
        unused = fresh.authorize(KEYS, PRICE, EXTRA, 60)
        send(fresh, PRICE)
        node.expire()
        fresh.fate(unused.proof)

    node.airdrop(US, 10**9)
    everything()
    at = {"context": {"slot": 1}}
    answers = [(method, bad) for method in set(node.asked) for bad in (-1, [[]], at | {"value": "?"})]
    answers += [
        ("getMultipleAccounts", at | {"value": []}),
        ("getLatestBlockhash", at | {"value": {"blockhash": "?", "lastValidBlockHeight": 1}}),
        *(("getTransaction", {"transaction": [bad, "base64"]}) for bad in ("?", "AAAA", "A" * 400)),
    ]
    for method, bad in answers:
        node.answers = {method: bad}
        with pytest.raises(ChainError, match="makes no sense"):
            everything()


def test_tokens_are_sent_and_the_first_send_pays_the_receivers_rent(node, rail):
    node.airdrop(US, 10**9)
    assert rail.balance(FRIEND, DOLLARS) == rail.balance(FRIEND, SOL) == 0
    fees = [send(rail, Transfer(DOLLARS, FRIEND, 7)) for _ in range(3)]
    assert fees == [6000 + 2_039_280, 6000, 6000]
    assert (rail.balance(US, DOLLARS), rail.balance(FRIEND, DOLLARS)) == (4_999_979, 21)
    assert rail.balance(US, SOL) == 10**9 - sum(fees)
    with pytest.raises(UsageError, match="fee has risen"):
        rail.sign(KEYS, Transfer(DOLLARS, str(Keypair().pubkey()), 7), 6000)


def test_all_the_coins_can_be_sent_and_a_second_broadcast_does_nothing(node, rail):
    node.airdrop(US, 10**9)
    signed = rail.sign(KEYS, Transfer(SOL, FRIEND, 10**9 - 6000), 6000)
    assert node.lamports(FRIEND) == 0
    rail.broadcast(signed)
    rail.broadcast(signed)
    assert (node.lamports(US), node.lamports(FRIEND)) == (0, 10**9 - 6000)


def test_a_send_that_would_fail_or_be_lost_is_refused(node, rail):
    def refused(words, *transfer):
        with pytest.raises(UsageError, match=words):
            rail.fee(US, Transfer(*transfer))

    refused("needs 0.000006 SOL with its fee, and the wallet has 0 SOL", DOLLARS, SELLER, 1)
    node.airdrop(US, 10**9)
    refused("only 5 USDC", DOLLARS, SELLER, 5_000_001)
    refused("at least 0.00089088 SOL", SOL, FRIEND, 890_879)
    refused("must keep 0.00089088 SOL or nothing", SOL, FRIEND, 10**9 - 6001)
    for token in (SOL, DOLLARS):
        refused("not a wallet", token, str(node.token_account(SELLER)), 10**6)
        refused("not a wallet", token, new_token(node, None).address, 10**6)
        refused("No key can sign", token, str(node.token_account(FRIEND)), 10**6)
    node.give(SELLER, 0, state=TokenAccountState.Frozen)
    refused("would refuse this send", DOLLARS, SELLER, 1)


def test_addresses_and_ids_are_checked_without_a_node(node, rail):
    assert rail.address(f" {FRIEND}\n") == FRIEND
    for bad in ("", FRIEND[:30], "0x" + "a" * 40, "\ud800", USDC, str(TOKEN_2022), str(Pubkey.default())):
        with pytest.raises(UsageError):
            rail.address(bad)
    assert rail.is_transaction(str(PAYER.sign_message(b"")))
    assert not any(map(rail.is_transaction, ("", FRIEND, "z" * 88, "0x" + "a" * 64, "\ud800")))
    assert not node.asked
