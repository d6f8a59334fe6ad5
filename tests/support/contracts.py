"""The contracts on anvil as Elysium, with a clock that moves only when a test says so, and Uniswap's own pool."""

import functools
import json
import math
import os
import time
from pathlib import Path

import pytest
from eth_abi import decode, encode
from eth_account import Account
from eth_utils import keccak, to_checksum_address
from eth_utils.abi import collapse_if_tuple

from support.anvil import Anvil
from support.server import Server
from support.user import eventually
from talos._wallet.known import KNOWN
from talos._wallet.rpc import NodeRefusal

ELYSIUM = next(chain for chain in KNOWN if chain.id == "eip155:99901")
DEAD = "0x000000000000000000000000000000000000dead"
ONE, USD, HOUR, DAY = 10**18, 10**6, 3600, 86_400
SUPPLY, LOCK, WEEK, ALL = 10**9 * ONE, 90 * DAY, 7 * DAY, 2**256 - 1
ISSUER, TREASURY, TRADER, RESERVE = ("0x" + digit * 40 for digit in "1789")
CONFIRMATIONS = 3
DEAR = "price = { input = 3e6, cached = 3e5, output = 15e6 }"  # One reply earns $66 of margin.


class Reverted(Exception):
    pass


@functools.cache
def compiled(name):
    """One of ours, or one of Uniswap's as `package/Contract`."""
    if "/" in name:
        folder = os.environ.get("TALOS_TEST_UNISWAP") or pytest.skip("needs Uniswap's npm packages")
        package, contract = name.split("/")
        return json.loads(Path(folder, package, f"artifacts/contracts/{contract}.sol/{contract}.json").read_text())
    from vyper.cli.vyper_compile import compile_files

    path = Path(__file__).with_name(f"{name}.vy")
    path = path if path.exists() else Path(__file__).parents[2] / "contracts" / f"{name}.vy"
    return next(iter(compile_files([str(path)], ["abi", "bytecode"], [str(path.parent)]).values()))


def _types(parts):
    return [collapse_if_tuple(part) for part in parts]


class Deployed:
    """`x.name(...)` reads, and `x.name(..., by=who)` makes a transaction in a block of its own."""

    def __init__(self, chain, name, address):
        self.chain, self.abi, self.address = chain, compiled(name)["abi"], address.lower()

    def data(self, name, *arguments):
        types = _types(self._entry(name)["inputs"])
        return "0x" + (keccak(text=f"{name}({','.join(types)})")[:4] + encode(types, arguments)).hex()

    def _entry(self, name):
        return next(one for one in self.abi if one.get("name") == name and one["type"] == "function")

    def __getattr__(self, name):
        def call(*arguments, by=None, at=None):
            message = {"to": self.address, "data": self.data(name, *arguments)}
            if by:
                return self.chain.send(message, by, at)
            answer = bytes.fromhex(self.chain.call("eth_call", message, "latest")[2:])
            values = decode(_types(self._entry(name)["outputs"]), answer)
            return values[0] if len(values) == 1 else values

        return call


class Chain(Anvil):
    """Each block is a second after the last, unless it is given a time. Day 0 begins at `start`."""

    def __init__(self, start=None):
        self.start = start or (int(time.time()) // DAY + 2) * DAY
        flags = ("--auto-impersonate", "--timestamp", str(self.start - DAY), "--gas-limit", "60000000")
        super().__init__(*flags, chain=ELYSIUM)
        self.call("anvil_setBlockTimestampInterval", 1)
        self._funded = set()

    @property
    def time(self):
        return int(self.call("eth_getBlockByNumber", "latest", False)["timestamp"], 16)

    def mine(self, blocks=CONFIRMATIONS, at=None):
        for _ in range(blocks):
            self._next_at(at)
            at = self.call("evm_mine") and None

    def _next_at(self, at):
        if at is not None:
            self.call("evm_setNextBlockTimestamp", at)

    def give_gas(self, *owners):
        for owner in set(owners) - self._funded:
            self.call("anvil_setBalance", owner, hex(1000 * ONE))
            self._funded.add(owner)

    def send(self, message, by, at=None):
        """One that reverts is mined too, so that its time is exact."""
        self.give_gas(by)
        self._next_at(at)
        return self.mined(self.call("eth_sendTransaction", message | {"from": by, "gas": hex(30_000_000)}))

    def mined(self, transaction):
        for _ in range(20_000):
            if receipt := self.call("eth_getTransactionReceipt", transaction):
                break
            time.sleep(0.002)
        if receipt["status"] != "0x1":
            raise Reverted
        return receipt

    def signed(self, account, contract, name, *arguments):
        """A transaction that can be mined again after a reorganisation."""
        self.give_gas(account.address.lower())
        nonce = int(self.call("eth_getTransactionCount", account.address, "latest"), 16)
        message = {"to": to_checksum_address(contract.address), "data": contract.data(name, *arguments)}
        fields = {"nonce": nonce, "gas": 500_000, "gasPrice": 10**10, "chainId": 99901}
        return account.sign_transaction(message | fields).raw_transaction.to_0x_hex()

    def deploy(self, name, *arguments):
        made = compiled(name)
        types = next((_types(one["inputs"]) for one in made["abi"] if one["type"] == "constructor"), [])
        receipt = self.send({"data": made["bytecode"] + encode(types, arguments).hex()}, ISSUER)
        return Deployed(self, name, receipt["contractAddress"])

    def deploy_for(self, token):
        self.token = token
        self.till = self.deploy("till", token.address, TREASURY, 1000, WEEK)
        self.staking = self.deploy("staking", token.address, LOCK, 1000)


class Market(Chain):
    """TALOS at two cents, in a pool with a fee of 0.3% that holds about $1,000,000 over the whole range."""

    def __init__(self, token_first=True, dollar_decimals=6, start=None):
        super().__init__(start)
        try:
            self.deploy_for(self.deploy("token", ISSUER))
            self.dollar, self.usd = self.deploy("odd_token", dollar_decimals, 0), 10**dollar_decimals
            while (self.token.address < self.dollar.address) != token_first:
                self.dollar = self.deploy("odd_token", dollar_decimals, 0)
            self.token_first = token_first
            self._open_pool()
        except BaseException:
            self.close()
            raise

    def _open_pool(self):
        factory = self.deploy("v3-core/UniswapV3Factory")
        self.router = self.deploy("v3-periphery/SwapRouter", factory.address, DEAD)
        positions = self.deploy("v3-periphery/NonfungiblePositionManager", factory.address, DEAD, DEAD)
        amounts = {self.token.address: 50_000_000 * ONE, self.dollar.address: 1_000_000 * self.usd}
        (first, of_first), (second, of_second) = sorted(amounts.items())
        root = math.isqrt((of_second << 192) // of_first)
        positions.createAndInitializePoolIfNecessary(first, second, 3000, root, by=TRADER)
        self.pool = Deployed(self, "v3-core/UniswapV3Pool", factory.getPool(first, second, 3000))
        self.pool.increaseObservationCardinalityNext(300, by=TRADER)
        self.token.transfer(TRADER, 100_000_000 * ONE, by=ISSUER)
        self.dollar.mint(TRADER, 10_000_000 * self.usd, by=ISSUER)
        for coin in (self.token, self.dollar):
            for spender in (positions, self.router):
                coin.approve(spender.address, ALL, by=TRADER)
        whole_range = (first, second, 3000, -887_220, 887_220, of_first, of_second, 0, 0, TRADER, ALL)
        positions.mint(whole_range, by=TRADER, at=self.start - HOUR)

    def trade(self, given, units, at=None):
        taken = self.dollar if given is self.token else self.token
        self.router.exactInputSingle((given.address, taken.address, 3000, TRADER, ALL, units, 0, 0), by=TRADER, at=at)

    def holder(self, tokens=1_000_000):
        account = Account.create()
        self.token.transfer(address := account.address.lower(), tokens * ONE, by=ISSUER)
        for spender in (self.till, self.staking):
            self.token.approve(spender.address, ALL, by=address)
        return account

    def cloud_settings(self, more="", **changes):
        named = {"address": self.token, "till": self.till, "staking": self.staking, "pool": self.pool}
        values = {name: one.address for name, one in (named | {"dollar": self.dollar}).items()}
        values |= {"first_block": 0, "rpc": self.url, "confirmations": CONFIRMATIONS, "poll_seconds": 0.1} | changes
        lines = [f"{name} = {json.dumps(value)}" for name, value in values.items() if value is not None]
        return "\n".join(["[token]", *lines, more])

    def buy_back_settings(self, cloud, more="", each=""):
        """Gives each job a key, as `self.buyers`."""
        keys = {job: Account.create() for job in ("margin", "fees")}
        self.buyers = {job: key.address.lower() for job, key in keys.items()}
        self.give_gas(*self.buyers.values())
        cloud.env |= {f"{job.upper()}_KEY": key.key.hex() for job, key in keys.items()}
        return (
            f'[token.buy_back]\nrouter = "{self.router.address}"\n{more}\n'
            f'[token.buy_back.margin]\nkey_env = "MARGIN_KEY"\nto = "{RESERVE}"\n{each}\n'
            f'[token.buy_back.fees]\nkey_env = "FEES_KEY"\n{each}\n'
        )

    def seen_by(self, cloud):
        """Waits until the server has done a whole round at the newest block."""
        newest = int(self.call("eth_blockNumber"), 16)

        def figures():
            found = json.loads((cloud.sql("SELECT value FROM facts WHERE name = 'token figures'") or [["{}"]])[0][0])
            return (found.get("block"), found.get("confirmed")) == (newest, newest - CONFIRMATIONS) and found

        return eventually(figures, 90)


class Relay(Server):
    """A node with limits and faults, before anvil. `fault(method, params)` may give an answer of its own."""

    def __init__(self, chain, most_blocks=10**9):
        super().__init__(self._answer)
        self.chain, self.most_blocks, self.refused, self.fault = chain, most_blocks, 0, lambda *_: None

    def _answer(self, http):
        asked = json.loads(http.raw)
        method, params = asked["method"], asked["params"]
        if (
            method == "eth_getLogs"
            and int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) >= self.most_blocks
        ):
            self.refused += 1
            return http.answer(*[(200, {"error": {"message": "block range too wide"}}), (413, b"")][self.refused % 2])
        try:
            return http.answer(200, self.fault(method, params) or {"result": self.chain.call(method, *params)})
        except NodeRefusal as refusal:
            return http.answer(200, {"error": {"message": refusal.reason}})


def link(person, account):
    from eth_account.messages import encode_defunct

    asked = person.post("/v1/token/challenges", {"address": account.address}).json()
    signature = account.sign_message(encode_defunct(text=asked["message"])).signature.to_0x_hex()
    answer = {"address": account.address, "nonce": asked["nonce"], "signature": signature}
    assert account.address.lower() in person.post("/v1/token/links", answer).json()["addresses"]
    return answer
