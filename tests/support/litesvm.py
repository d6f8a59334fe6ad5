"""Solana's real runtime and token programs (LiteSVM) behind a node's JSON-RPC, on loopback.

Blocks, finality and history are this file's own: each transaction takes one block, and `advance` makes more.
"""

import base64
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from solders.account import Account
from solders.compute_budget import ID as COMPUTE_BUDGET
from solders.litesvm import LiteSVM
from solders.message import from_bytes_versioned
from solders.pubkey import Pubkey
from solders.rpc import responses
from solders.token import ID as TOKEN
from solders.token.associated import get_associated_token_address
from solders.token.state import Mint, TokenAccount, TokenAccountState
from solders.transaction import VersionedTransaction
from solders.transaction_metadata import FailedTransactionMetadata

DEVNET = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"
USDC = "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU"
TOKEN_2022 = Pubkey.from_string("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb")
LIFE, FINALITY = 150, 32  # In blocks.
SKIPPED = 5000  # Slots without a block, so that a slot is never taken for a height.


class Refusal(Exception):
    pass


def key(address):
    return Pubkey.from_string(str(address))


class SolanaNode:
    def __init__(self):
        self.svm = LiteSVM()
        self.genesis = "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG"
        self.height = self._born = 1000
        self.first_slot = 0
        self.landed = {}  # By id, oldest first: (transaction, slot, error).
        self.asked = []
        self.answers = {}  # By method: what to answer instead.
        self._lock = threading.RLock()
        self.add_mint(USDC)
        node = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = node._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add_mint(self, address, decimals=6, program=TOKEN, extensions=None):
        data = bytes(Mint(None, 10**15, decimals, True, None))
        if extensions:
            data = data.ljust(165, b"\0") + b"\x01"
            data += b"".join(struct.pack("<HH", kind, len(value)) + value for kind, value in extensions.items())
        self.svm.set_account(key(address), Account(10**9, data, program))

    def token_account(self, owner, mint=USDC):
        return get_associated_token_address(key(owner), key(mint), self.svm.get_account(key(mint)).owner)

    def give(self, owner, units, mint=USDC, state=TokenAccountState.Initialized, extensions=b""):
        data = bytes(TokenAccount(key(mint), key(owner), units, None, state, None, 0, None)) + extensions
        self.svm.set_account(
            self.token_account(owner, mint), Account(10**7, data, self.svm.get_account(key(mint)).owner)
        )

    def airdrop(self, owner, lamports):
        self.svm.airdrop(key(owner), lamports)

    def tokens(self, owner, mint=USDC):
        with self._lock:
            account = self.svm.get_account(self.token_account(owner, mint))
        return TokenAccount.from_bytes(account.data[:165]).amount if account else 0

    def lamports(self, owner):
        with self._lock:
            return self.svm.get_balance(key(owner)) or 0

    def advance(self, blocks):
        with self._lock:
            self.height += blocks
            if self.height > self._born + LIFE:
                self.svm.expire_blockhash()
                self._born = self.height

    def expire(self):
        """Until whatever is signed so far can never land, and that is final."""
        self.advance(2 * LIFE)

    def _answer(self, request):
        method, head = request["method"], {"jsonrpc": "2.0", "id": request["id"]}
        self.asked.append(method)
        if method in self.answers:
            return json.dumps(head | {"result": self.answers[method]})
        try:
            if not hasattr(self, f"_{method}"):
                raise Refusal(-32601, "Method not found")
            with self._lock:
                text = json.dumps(head | {"result": getattr(self, f"_{method}")(*request.get("params", []))})
        except Refusal as refusal:
            return json.dumps(head | {"error": dict(zip(("code", "message"), refusal.args, strict=True))})
        except (TypeError, ValueError) as error:
            return json.dumps(head | {"error": {"code": -32602, "message": f"Invalid params: {error}"}})
        # Solana's own types must be able to read each answer.
        shape = getattr(responses, f"{method[0].upper()}{method[1:]}Resp")
        assert isinstance(shape.from_json(text), shape)
        return text

    def _slot(self, options):
        final = (options or {}).get("commitment", "finalized") == "finalized"
        slot = self.height + SKIPPED - FINALITY * final
        if ((options or {}).get("minContextSlot") or 0) > slot:
            raise Refusal(-32016, "Minimum context slot has not been reached")
        return slot

    def _at(self, options, value):
        return {"context": {"slot": self._slot(options)}, "value": value}

    def _status(self, signature):
        _, slot, error = self.landed[signature]
        status = "finalized" if slot <= self._slot(None) else "confirmed"
        return {"slot": slot, "err": error, "confirmationStatus": status}

    def _getGenesisHash(self):
        return self.genesis

    def _getFirstAvailableBlock(self):
        return self.first_slot

    def _getEpochInfo(self, options=None):
        slot = self._slot(options)
        return {
            "absoluteSlot": slot,
            "blockHeight": slot - SKIPPED,
            "epoch": 0,
            "slotIndex": slot,
            "slotsInEpoch": 432_000,
        }

    def _getLatestBlockhash(self, options=None):
        latest = {"blockhash": str(self.svm.latest_blockhash()), "lastValidBlockHeight": self._born + LIFE}
        return self._at(options, latest)

    def _getMinimumBalanceForRentExemption(self, size, options=None):
        return self.svm.minimum_balance_for_rent_exemption(size)

    def _getMultipleAccounts(self, addresses, options):
        _require_base64(options)
        accounts = [self.svm.get_account(key(address)) for address in addresses]
        return self._at(options, [_account(each) if each and each.lamports else None for each in accounts])

    def _getFeeForMessage(self, text, options=None):
        message = from_bytes_versioned(base64.b64decode(text))
        return self._at(options, 5000 * message.header.num_required_signatures + _tip(message))

    def _simulateTransaction(self, text, options):
        transaction = _decode(text, options)
        self.svm.with_sigverify(bool(options.get("sigVerify")))
        try:
            return self._at(options, {"err": _error(self.svm.simulate_transaction(transaction)), "logs": []})
        finally:
            self.svm.with_sigverify(True)

    def _sendTransaction(self, text, options):
        transaction = _decode(text, options)
        signature = str(transaction.signatures[0])
        if not options.get("skipPreflight"):
            if not all(transaction.verify_with_results()):
                raise Refusal(-32003, "Transaction signature verification failure")
            if signature in self.landed:
                raise Refusal(-32002, "Transaction simulation failed: This transaction has already been processed")
            if error := _error(self.svm.simulate_transaction(transaction)):
                raise Refusal(-32002, f"Transaction simulation failed: {error}")
        error = _error(self.svm.send_transaction(transaction))
        if not isinstance(error, str):  # What cannot even start is dropped without a word.
            payer = transaction.message.account_keys[0]  # LiteSVM itself charges for signatures alone.
            self.svm.set_account(
                payer, Account(self.lamports(payer) - _tip(transaction.message), b"", Pubkey.default())
            )
            self.advance(1)
            self.landed[signature] = transaction, self.height + SKIPPED, error
        return signature

    def _getSignatureStatuses(self, signatures, options=None):
        found = [self._status(each) if each in self.landed else None for each in signatures]
        return self._at(
            None, [each and each | {"confirmations": None, "status": _result(each["err"])} for each in found]
        )

    def _getSignaturesForAddress(self, address, options):
        if not 0 < options.get("limit", 1000) <= 1000:
            raise Refusal(-32602, "Invalid limit; max 1000")
        slots = range(self.first_slot, self._slot(options) + 1)
        found = [
            signature
            for signature, (transaction, slot, _) in reversed(self.landed.items())
            if slot in slots and key(address) in transaction.message.account_keys
        ]
        found = found[found.index(options["before"]) + 1 :] if "before" in options else found
        rest = {"memo": None, "blockTime": None}
        return [{"signature": each} | self._status(each) | rest for each in found[: options.get("limit", 1000)]]

    def _getTransaction(self, signature, options):
        _require_base64(options)
        transaction, slot, _ = self.landed.get(signature, (None, -1, None))
        if not self.first_slot <= slot <= self._slot(options):
            return None
        if "maxSupportedTransactionVersion" not in options:
            raise Refusal(-32015, "Transaction version (0) is not supported by the requesting client.")
        return {"slot": slot, "transaction": _encoded(bytes(transaction)), "meta": None, "version": 0}


def _tip(message):
    ours = (each.data for each in message.instructions if message.account_keys[each.program_id_index] == COMPUTE_BUDGET)
    budget = {data[0]: int.from_bytes(data[1:], "little") for data in ours}
    return -(-budget.get(2, 200_000) * budget.get(3, 0) // 10**6)


def _require_base64(options):
    if options.get("encoding") != "base64":
        raise Refusal(-32602, "invalid base58 encoding")


def _decode(text, options):
    _require_base64(options)
    if len(data := base64.b64decode(text)) > 1232:
        raise Refusal(-32602, "decoded transaction too large")
    return VersionedTransaction.from_bytes(data)


def _encoded(data):
    return [base64.b64encode(data).decode(), "base64"]


def _account(account):
    facts = {"lamports": account.lamports, "owner": str(account.owner), "executable": account.executable}
    return facts | {"data": _encoded(account.data), "rentEpoch": 0}


def _result(error):
    return {"Err": error} if error else {"Ok": None}


def _error(result):
    if not isinstance(result, FailedTransactionMetadata):
        return None
    error = result.err()
    if hasattr(error, "index"):
        code = getattr(error.err, "code", None)
        return {"InstructionError": [error.index, "ProgramFailedToComplete" if code is None else {"Custom": code}]}
    if hasattr(error, "account_index"):
        return {"InsufficientFundsForRent": {"account_index": error.account_index}}
    return str(error).rpartition(".")[2]
