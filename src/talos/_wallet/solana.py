"""Solana: x402 payments and plain sends.

The x402 SDK's client would take a blockhash from the seller and ask a node of its own, so the payment is built here.
"""

import re
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from solders.compute_budget import set_compute_unit_limit, set_compute_unit_price
from solders.instruction import Instruction
from solders.keypair import Keypair
from solders.message import MessageV0, to_bytes_versioned
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.system_program import ID as SYSTEM
from solders.system_program import transfer as move_coin
from solders.token.associated import get_associated_token_address
from solders.transaction import VersionedTransaction

from talos._base.errors import UsageError
from talos._base.words import harmless, shorten
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import Chain, Fate, Keys, Signed, Token, Transfer
from talos._wallet.solana_fate import find_fate, proof_of
from talos._wallet.solana_node import Account, Node, Recent, encode
from talos._wallet.solana_tokens import ASSOCIATED, PROGRAMS, Mint, is_open, read_mint, units_in

_MEMO = "MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr"
_NOBODY = {str(SYSTEM), "1nc1nerator11111111111111111111111111111111", _MEMO, ASSOCIATED, *PROGRAMS}
_MOST_MEMO_BYTES = 256
_TIP = 1000  # Lamports that a plain send offers for its place in a block.


class _Draft(NamedTuple):
    message: MessageV0
    recent: Recent
    fee: int


class Solana:
    def __init__(self, chain: Chain, seconds: float) -> None:
        self.chain, self._node = chain, Node(chain, seconds)
        self._coins = chain.coin.shown

    def address(self, text: str) -> str:
        address = str(_key(text.strip()))
        if address in _NOBODY or any(address == token.address for token in self.chain.tokens):
            raise UsageError(f"{address} is nobody's wallet, and what goes there is lost. Give the receiver's address.")
        return address

    def is_transaction(self, text: str) -> bool:
        try:
            return bool(re.fullmatch(r"[1-9A-HJ-NP-Za-km-z]{64,88}", text) and Signature.from_string(text))
        except ValueError:
            return False

    def balance(self, owner: str, token: Token) -> int:
        if not token.address:
            return _lamports(self._node.accounts(_key(owner))[0])
        places = (get_associated_token_address(_key(owner), _key(token.address), _key(each)) for each in PROGRAMS)
        return sum(map(units_in, self._node.accounts(*places)))

    def authorize(self, keys: Keys, transfer: Transfer, extra: Mapping[str, Any], seconds: int) -> Signed:
        """It lasts as long as its blockhash, about a minute, whatever `seconds` says."""
        signer = Keypair.from_seed(keys.solana)
        owner, to = signer.pubkey(), self._receiver(transfer)
        payer, memo = _fee_payer(extra, owner), _memo(extra)
        mint = self._mint(transfer.token)
        # With the seller's memo, only these two numbers tell one payment from the next.
        instructions = [
            set_compute_unit_limit(_work_for(memo) + secrets.randbelow(2**14)),
            set_compute_unit_price(1 + secrets.randbelow(2**10)),
            mint.transfer(owner, to, transfer.units),
            Instruction(_key(_MEMO), memo, []),
        ]
        recent = self._node.recent()
        message = MessageV0.try_compile(payer, instructions, [], recent.blockhash)
        signatures = [Signature.default(), signer.sign_message(to_bytes_versioned(message))]
        payload = {"transaction": encode(bytes(VersionedTransaction.populate(message, signatures)))}
        return Signed(payload, proof_of(message, mint.account_of(owner), recent))

    def fee(self, owner: str, transfer: Transfer) -> int:
        return self._draft(_key(owner), transfer).fee

    def sign(self, keys: Keys, transfer: Transfer, fee: int) -> Signed:
        signer = Keypair.from_seed(keys.solana)
        draft = self._draft(signer.pubkey(), transfer)
        if draft.fee > fee:
            raise UsageError(f"The fee has risen to {self._coins(draft.fee)}. Nothing was sent. Try again.")
        transaction = VersionedTransaction(draft.message, [signer])
        proof = proof_of(draft.message, signer.pubkey(), draft.recent)
        return Signed({"transaction": encode(bytes(transaction))}, proof, str(transaction.signatures[0]))

    def broadcast(self, signed: Signed) -> None:
        try:
            self._node.send(signed.payload["transaction"])
        except NodeRefusal as refusal:
            if "already been processed" not in refusal.reason:
                raise

    def fate(self, proof: Mapping[str, str]) -> Fate:
        return find_fate(self._node, proof)

    def _draft(self, owner: Pubkey, transfer: Transfer) -> _Draft:
        """A plain send that would succeed now."""
        to = self._receiver(transfer)
        ours, theirs = self._node.accounts(owner, to)
        _require_a_wallet(to, theirs)
        least = self._node.rent(0)
        if transfer.token.address:
            sent, (moves, rent) = 0, self._token_moves(owner, to, transfer)
        else:
            sent, rent = transfer.units, 0
            moves = [move_coin({"from_pubkey": owner, "to_pubkey": to, "lamports": sent})]
            if _lamports(theirs) + sent < least:
                raise UsageError(f"A new Solana account must get at least {self._coins(least)}. Send that or more.")
        # The limit tells two equal sends apart, and the price keeps the tip the same.
        limit = 100_000 + secrets.randbelow(100_000)
        budget = [set_compute_unit_limit(limit), set_compute_unit_price(_TIP * 10**6 // limit)]
        recent = self._node.recent()
        message = MessageV0.try_compile(owner, budget + moves, [], recent.blockhash)
        fee = self._node.fee(to_bytes_versioned(message)) + rent
        self._require_coins(_lamports(ours), sent + fee, least)
        if objection := self._node.objection(VersionedTransaction.populate(message, [Signature.default()])):
            reason = harmless(shorten(str(objection), 120))
            raise UsageError(f"{self.chain.name} would refuse this send: {reason}. Check that no account is frozen.")
        return _Draft(message, recent, fee)

    def _token_moves(self, owner: Pubkey, to: Pubkey, transfer: Transfer) -> tuple[list[Instruction], int]:
        """With the rent of the receiver's token account, if it has none."""
        mint = self._mint(transfer.token)
        ours, theirs = self._node.accounts(mint.account_of(owner), mint.account_of(to))
        if units_in(ours) < transfer.units:
            held = transfer.token.shown(units_in(ours))
            raise UsageError(f"The wallet has only {held} on {self.chain.name}. Send less, or add funds.")
        move = mint.transfer(owner, to, transfer.units)
        if is_open(theirs):
            return [move], 0
        return [mint.open_account(owner, to), move], self._node.rent(mint.account_size)

    def _require_coins(self, held: int, needed: int, least: int) -> None:
        if held < needed:
            raise UsageError(
                f"This needs {self._coins(needed)} with its fee, and the wallet has {self._coins(held)}. Add funds."
            )
        if 0 < held - needed < least:
            raise UsageError(
                f"This would leave {self._coins(held - needed)}, and a Solana account must keep "
                f"{self._coins(least)} or nothing. Change the amount, or add funds."
            )

    def _receiver(self, transfer: Transfer) -> Pubkey:
        if not 0 < transfer.units < 2**64:
            raise UsageError(f"Solana cannot move that amount of {transfer.token.symbol}. Give another.")
        return _key(self.address(transfer.to))

    def _mint(self, token: Token) -> Mint:
        address = _key(token.address)
        return read_mint(token, address, self._node.accounts(address)[0])


def _key(text: str) -> Pubkey:
    try:
        return Pubkey.from_string(text)
    except ValueError:
        raise UsageError(f"{shorten(text, 50)!r} is not a Solana address. Copy it again, whole.") from None


def _lamports(account: Account | None) -> int:
    return account.lamports if account else 0


def _require_a_wallet(address: Pubkey, account: Account | None) -> None:
    if account and (account.executable or account.owner in PROGRAMS):
        kind = "a program" if account.executable else "a token or a token account"
        raise UsageError(f"{address} is {kind}, not a wallet. Give the receiver's own address.")
    if not account and not address.is_on_curve():  # Such as a token account that is not open yet.
        raise UsageError(f"No key can sign for {address}, and it is not in use. Give the receiver's own address.")


def _fee_payer(extra: Mapping[str, Any], owner: Pubkey) -> Pubkey:
    try:
        payer = Pubkey.from_string(extra["feePayer"])
    except (KeyError, TypeError, ValueError):
        raise UsageError("The offer names no valid fee payer. Only the seller can mend that.") from None
    if payer == owner:
        raise UsageError("The offer names this wallet as its fee payer. Only the seller can mend that.")
    return payer


def _work_for(memo: bytes) -> int:
    """Compute units for a transfer with this memo, which its program is slow to log. No transaction gets 1,400,000."""
    unusual = len(re.findall(r"[^ -~]", memo.decode()))
    return min(12_000 + 400 * len(memo) + 20_000 * unusual, 1_380_000)


def _memo(extra: Mapping[str, Any]) -> bytes:
    memo = extra.get("memo")
    try:
        data = (secrets.token_hex(16) if memo in (None, "") else memo).encode()
    except (AttributeError, UnicodeError):
        raise UsageError("The offer's memo is not text. Only the seller can mend that.") from None
    if len(data) > _MOST_MEMO_BYTES:
        raise UsageError(f"The offer's memo is over {_MOST_MEMO_BYTES} bytes. Only the seller can mend that.")
    return data
