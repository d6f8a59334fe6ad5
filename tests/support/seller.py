"""A wallet with money on Base, and an x402 seller that checks each payment as USDC would and settles it in memory."""

import base64
import json
import threading
import time

from support.server import Server

PHRASE = "abandon " * 11 + "about"  # BIP-39's public test vector.
PASSPHRASE = "a made-up passphrase"
EVM = "0x9858EfFD232B4033E47d90003D41EC34EcaEda94"
BASE = "eip155:8453"
USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
PAY_TO = "0x" + "11" * 20
GOODS = "the paid words"
_FIELDS = {
    "from": "address", "to": "address", "value": "uint256", "validAfter": "uint256", "validBefore": "uint256",
    "nonce": "bytes32",
}  # fmt: skip


def encoded(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


class Node(Server):
    """Knows one balance, and nothing of what became of a payment."""

    def __init__(self, balance=10**9, chain=8453):
        super().__init__()
        self.balance, self.chain, self.asked = balance, chain, []

    def serve(self, http):
        request = json.loads(http.raw)
        self.asked.append(method := request["method"])
        if method == "eth_call" and request["params"][0]["data"].startswith("0x70a08231"):
            answer = {"result": f"0x{self.balance:064x}"}
        elif method in ("eth_chainId", "eth_getBalance"):
            answer = {"result": hex(self.chain if method == "eth_chainId" else 0)}
        else:
            answer = {"error": {"code": -32601, "message": "method not found"}}
        http.answer(200, {"jsonrpc": "2.0", "id": request["id"], **answer})


def fund(user, balance=10**9, **policy):
    """Gives the user a wallet. Returns the settings in which only Base is on, with its node on loopback."""
    from talos._home.folder import Home
    from talos._home.settings import Settings
    from talos._wallet.wallet import Wallet

    user.env["TALOS_WALLET_PASSPHRASE"] = PASSPHRASE
    imported = user.talos("wallet", "import", stdin=PHRASE.encode())
    assert imported.status == 0, imported
    wallet = Wallet(Home(str(user.data)), Settings("", ""))
    for key, value in policy.items():
        wallet.set_policy(key, value)
    user.node = user.keep(Node(balance))
    others = "".join(f'[chains."{chain.id}"]\nenabled = false\n' for chain in wallet.chains().all if chain.id != BASE)
    return f'{others}[chains."{BASE}"]\nrpc = "{user.node.url}"\n'


def offer(units, version=2, **changes):
    price = {"amount": str(units), "network": BASE} if version == 2 else {"maxAmountRequired": str(units)}
    usual = {"scheme": "exact", "network": "base", "asset": USDC, "payTo": PAY_TO, "maxTimeoutSeconds": 60}
    return usual | price | {"extra": {"name": "USD Coin", "version": "2"}} | changes


class Seller(Server):
    """Sells /UNITS, whatever the query. `deliver` and `offers` can be replaced."""

    def __init__(self, version=2, deliver=None, offers=None):
        super().__init__()
        self.version, self.paid, self.requests = version, [], []
        self.deliver = deliver or self.deliver
        self.offers = offers or (lambda path: [offer(path[1:].partition("?")[0], version)])
        self._lock = threading.Lock()

    def serve(self, http):
        self.requests.append(http)
        names = ("X-PAYMENT", "PAYMENT-SIGNATURE")
        assert names[self.version == 1] not in http.headers, "the other version's header"
        if header := http.headers.get(names[self.version != 1]):
            self._settle(json.loads(base64.b64decode(header, validate=True)), self.offers(http.path))
            return self.deliver(http)
        return self.demand(http)

    def demand(self, http, **more):
        terms = {"x402Version": self.version, "accepts": self.offers(http.path), **more}
        if self.version == 1:
            return http.answer(402, terms)
        return http.answer(402, {}, {"PAYMENT-REQUIRED": encoded(terms | {"resource": {"url": self.url + http.path}})})

    def receipt(self, **changes):
        receipt = {"success": True, "transaction": "0x" + "ab" * 32, "network": BASE, "payer": EVM, **changes}
        return {"X-" * (self.version == 1) + "PAYMENT-RESPONSE": encoded(receipt)}

    def deliver(self, http):
        http.answer(200, {"data": GOODS}, self.receipt())

    def _settle(self, payment, offers):
        from eth_account import Account
        from eth_account.messages import encode_typed_data

        assert payment["x402Version"] == self.version
        if self.version == 2:
            assert (taken := payment["accepted"]) in offers
        else:
            taken = next(one for one in offers if all(one[key] == payment[key] for key in ("scheme", "network")))
        given = payment["payload"]["authorization"]
        chain = 8453 if taken["network"] == "base" else int(taken["network"].partition(":")[2])
        signed = encode_typed_data(
            {**taken["extra"], "chainId": chain, "verifyingContract": taken["asset"]},
            {"TransferWithAuthorization": [{"name": name, "type": kind} for name, kind in _FIELDS.items()]},
            {name: int(given[name]) if kind == "uint256" else given[name] for name, kind in _FIELDS.items()},
        )
        assert Account.recover_message(signed, signature=payment["payload"]["signature"]) == given["from"] == EVM
        assert given["to"].lower() == taken["payTo"].lower()
        assert given["value"] == (taken.get("amount") or taken["maxAmountRequired"])
        assert int(given["validAfter"]) < time.time() < int(given["validBefore"])
        with self._lock:
            assert given["nonce"] not in [one["nonce"] for one in self.paid], "a signature was sent twice"
            self.paid.append(given | {"network": taken["network"]})


def hang_up(http):
    http.close_connection = True
