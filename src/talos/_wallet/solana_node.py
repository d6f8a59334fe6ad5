"""The questions that the wallet asks a Solana node, and the shapes that the answers must have."""

import base64
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from solders.hash import Hash
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from talos._wallet import rpc
from talos._wallet.seam import Chain, ChainError

PAGE = 1000  # The most transactions that a node lists at once.
_CONFIRMED = {"commitment": "confirmed"}
_ENCODED = _CONFIRMED | {"encoding": "base64"}
_Count = Annotated[int, Meta(ge=0)]
_T = TypeVar("_T")


class _Context(Struct):
    slot: _Count


class _Answer(Struct, Generic[_T]):
    context: _Context
    value: _T


class _Latest(Struct, rename="camel"):
    blockhash: str
    last_valid_block_height: _Count


class _Stored(Struct):
    transaction: tuple[bytes, Literal["base64"]]


class _Trial(Struct):
    err: Any


class Account(Struct):
    lamports: _Count
    owner: str
    executable: bool
    encoded: tuple[bytes, Literal["base64"]] = msgspec.field(name="data")

    @property
    def data(self) -> bytes:
        return self.encoded[0]


class Recent(Struct):
    """What is signed with `blockhash` can land from `slot` until the chain is `last_height` blocks long."""

    blockhash: Hash
    slot: int
    last_height: int


class Tip(Struct, rename="camel"):
    absolute_slot: _Count
    block_height: _Count


class Listed(Struct, rename="camel"):
    signature: str
    slot: _Count
    err: Any
    confirmation_status: str | None = None


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Node:
    def __init__(self, chain: Chain, seconds: float) -> None:
        self._chain, self._seconds, self._checked = chain, seconds, False

    def accounts(self, *addresses: Pubkey) -> list[Account | None]:
        shape = _Answer[list[Account | None]]
        found: list[Account | None] = self._ask(shape, "getMultipleAccounts", list(map(str, addresses)), _ENCODED).value
        if len(found) != len(addresses):
            raise self.garbled()
        return found

    def recent(self) -> Recent:
        answer = self._ask(_Answer[_Latest], "getLatestBlockhash", _CONFIRMED)
        try:
            blockhash = Hash.from_string(answer.value.blockhash)
        except Exception:  # solders has an error class of its own for each thing that it parses.
            raise self.garbled() from None
        return Recent(blockhash, answer.context.slot, answer.value.last_valid_block_height)

    def rent(self, size: int) -> int:
        """What an account with this many bytes must hold to exist."""
        return int(self._ask(_Count, "getMinimumBalanceForRentExemption", size))

    def fee(self, message: bytes) -> int:
        return int(self._ask(_Answer[_Count], "getFeeForMessage", encode(message), _CONFIRMED).value)

    def objection(self, unsigned: VersionedTransaction) -> object:
        """Why the transaction would fail, or None."""
        return self._ask(_Answer[_Trial], "simulateTransaction", encode(bytes(unsigned)), _ENCODED).value.err

    def send(self, transaction: str) -> None:
        self._ask(str, "sendTransaction", transaction, {"encoding": "base64", "preflightCommitment": "confirmed"})

    def finalized(self) -> Tip:
        tip: Tip = self._ask(Tip, "getEpochInfo", {"commitment": "finalized"})
        return tip

    def first_slot(self) -> int:
        """It has forgotten what came before."""
        return int(self._ask(_Count, "getFirstAvailableBlock"))

    def history(self, address: str, reached: int, before: str | None) -> list[Listed]:
        """Newest first. One address often stands for many nodes, and one that has not `reached` that slot refuses."""
        options = _CONFIRMED | {"limit": PAGE, "minContextSlot": reached} | ({"before": before} if before else {})
        return list(self._ask(list[Listed], "getSignaturesForAddress", address, options))

    def transaction(self, signature: str) -> VersionedTransaction | None:
        options = _ENCODED | {"maxSupportedTransactionVersion": 0}
        if not (stored := self._ask(_Stored | None, "getTransaction", signature, options)):
            return None
        try:
            found = VersionedTransaction.from_bytes(stored.transaction[0])
        except ValueError:
            raise self.garbled() from None
        if list(map(str, found.signatures[:1])) != [signature] or not all(found.verify_with_results()):
            raise self.garbled()
        return found

    def garbled(self) -> ChainError:
        return self._unusable("gave an answer that makes no sense")

    def _unusable(self, reason: str) -> ChainError:
        return ChainError(f"The node of {self._chain.name} {reason}. Set {self._chain.rpc_setting}.")

    def _ask(self, shape: Any, method: str, *params: object) -> Any:
        if not self._checked:
            # A Solana chain's id is the start of its first block's hash.
            if f"solana:{self._call(str, 'getGenesisHash')[:32]}" != self._chain.id:
                raise self._unusable("is on another chain")
            self._checked = True
        return self._call(shape, method, *params)

    def _call(self, shape: Any, method: str, *params: object) -> Any:
        try:
            return msgspec.convert(rpc.call(self._chain, self._seconds, method, *params), shape)
        except ValueError:
            raise self.garbled() from None
