"""Solana's two token programs: which mints are safe to move, and the instructions that move them."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from solders.instruction import AccountMeta, Instruction
from solders.pubkey import Pubkey
from solders.system_program import ID as SYSTEM
from solders.token.associated import get_associated_token_address

from talos._base.errors import UsageError
from talos._wallet.seam import Token
from talos._wallet.solana_node import Account

PROGRAMS = ("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA", "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb")
ASSOCIATED = "ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL"
_MINT_SIZE, _ACCOUNT_SIZE = 82, 165
_TRANSFER_CHECKED, _CREATE_IDEMPOTENT = 12, 1

# Token-2022's extensions, by number.
_FEE, _HOOK, _PAUSABLE = 1, 14, 26
# Closing, confidential balances, default state, permanent delegate, metadata and groups leave a transfer as it is.
_HARMLESS = {3, 4, 6, 12, 16, 18, 19, 20, 21, 22, 23, _PAUSABLE}
_HARMS = {
    _FEE: "takes a fee from each transfer",
    9: "cannot be transferred",
    10: "scales its amounts",
    _HOOK: "runs a program of its own at each transfer",
    25: "scales its amounts",
}
_ADDED_TO_ACCOUNTS = {_FEE: 12, _HOOK: 5, _PAUSABLE: 4}  # In bytes.


class Mint(NamedTuple):
    address: Pubkey
    program: Pubkey
    decimals: int
    account_size: int

    def account_of(self, owner: Pubkey) -> Pubkey:
        return get_associated_token_address(owner, self.address, self.program)

    def transfer(self, owner: Pubkey, to: Pubkey, units: int) -> Instruction:
        accounts = [
            AccountMeta(self.account_of(owner), is_signer=False, is_writable=True),
            AccountMeta(self.address, is_signer=False, is_writable=False),
            AccountMeta(self.account_of(to), is_signer=False, is_writable=True),
            AccountMeta(owner, is_signer=True, is_writable=False),
        ]
        return Instruction(self.program, struct.pack("<BQB", _TRANSFER_CHECKED, units, self.decimals), accounts)

    def open_account(self, payer: Pubkey, owner: Pubkey) -> Instruction:
        """It does nothing if somebody else has opened it meanwhile."""
        accounts = [
            AccountMeta(payer, is_signer=True, is_writable=True),
            AccountMeta(self.account_of(owner), is_signer=False, is_writable=True),
            *(AccountMeta(key, False, False) for key in (owner, self.address, SYSTEM, self.program)),
        ]
        return Instruction(Pubkey.from_string(ASSOCIATED), bytes([_CREATE_IDEMPOTENT]), accounts)


def read_mint(token: Token, address: Pubkey, account: Account | None) -> Mint:
    """Raises UsageError unless a transfer moves exactly the amount that the user was shown, and does nothing else."""
    data = account.data if account else b""
    is_mint = len(data) == _MINT_SIZE or data[_ACCOUNT_SIZE : _ACCOUNT_SIZE + 1] == b"\x01"
    if not account or account.owner not in PROGRAMS or not is_mint:
        raise UsageError(f"There is no token at {address}. Correct the address of {token.symbol} in config.toml.")
    if (decimals := data[44]) != token.decimals:
        raise UsageError(
            f"{token.symbol} has {decimals} decimals on the chain, not {token.decimals}. Correct that in config.toml."
        )
    size = _ACCOUNT_SIZE + (0 if account.owner == PROGRAMS[0] else 5)
    for kind, value in _extensions(data):
        if kind not in _HARMLESS and not _is_off(kind, value):
            harm = _HARMS.get(kind, "has an extension that Talos does not know")
            raise UsageError(f"{token.symbol} {harm}, so Talos does not move it. Use another token.")
        size += _ADDED_TO_ACCOUNTS.get(kind, 0)
    return Mint(address, Pubkey.from_string(account.owner), decimals, size)


def is_open(account: Account | None) -> bool:
    """Anybody can put SOL at a token account's address before it is one."""
    return account is not None and account.owner in PROGRAMS and len(account.data) >= _ACCOUNT_SIZE


def units_in(account: Account | None) -> int:
    return int.from_bytes(account.data[64:72], "little") if account and is_open(account) else 0


def _extensions(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = _ACCOUNT_SIZE + 1
    while at + 4 <= len(data):
        kind, length = struct.unpack_from("<HH", data, at)
        if not kind:
            return
        yield kind, data[at + 4 : at + 4 + length]
        at += 4 + length


def _is_off(kind: int, value: bytes) -> bool:
    """Some dollar tokens carry a fee of nothing, now and as scheduled, and a hook with no program."""
    if kind == _FEE:
        return value[88:90] + value[106:108] == bytes(4)
    return kind == _HOOK and value[32:] == bytes(32)
