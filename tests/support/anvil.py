"""A real EVM chain on loopback: Foundry's anvil as Base, with a test token at the address of USDC."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from eth_abi import encode
from eth_account import Account
from eth_utils import keccak

from support.user import eventually
from talos._wallet.known import KNOWN
from talos._wallet.rpc import call

BASE = next(chain for chain in KNOWN if chain.id == "eip155:8453")
USDC = BASE.tokens[0]


def only(nodes):
    """Settings that give these chains, by id, these nodes, and switch every other one off."""
    return "".join(
        f'[chains."{chain.id}"]\n'
        + (f'enabled = true\nrpc = "{nodes[chain.id]}"\n' if chain.id in nodes else "enabled = false\n")
        for chain in KNOWN
    )


@functools.cache
def _token_code():
    import vyper

    source = Path(__file__).with_name("dollar.vy").read_text()
    return vyper.compile_code(source, output_formats=["bytecode_runtime"])["bytecode_runtime"]


class Anvil:
    failures = ()  # For `User.keep`.

    def __init__(self, *flags, chain=BASE):
        program = shutil.which("anvil") or pytest.skip("anvil is not installed")
        self._home = tempfile.TemporaryDirectory()
        log = Path(self._home.name, "log")
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                [program, "--host", "127.0.0.1", "--port", "0", "--chain-id", chain.id[7:], "--accounts", "1", *flags],
                env={"PATH": os.environ["PATH"], "HOME": self._home.name},
                stdin=subprocess.DEVNULL, stdout=out, start_new_session=True,
            )  # fmt: skip
        try:
            self.url = "http://" + eventually(lambda: re.search(r"Listening on (\S+)\n", log.read_text()), 60)[1]
            self.chain = chain._replace(rpc=self.url)
            self.settings = only({chain.id: self.url})
            self.call("anvil_setCode", USDC.address, _token_code())
        except BaseException:
            self.close()
            raise

    def call(self, method, *params):
        return call(self.chain, 60, method, *params)

    def transact(self, function, *arguments):
        """Has a stranger call the token, and returns the transaction's id once it has succeeded."""
        data = keccak(text=function)[:4] + encode(function[:-1].partition("(")[2].split(","), arguments)
        message = {"from": self.call("eth_accounts")[0], "to": USDC.address, "data": "0x" + data.hex()}
        sent = self.call("eth_sendTransaction", message | {"gasPrice": self.call("eth_gasPrice")})
        assert eventually(lambda: self.call("eth_getTransactionReceipt", sent))["status"] == "0x1"
        return sent

    def fund(self, owner, units=0, wei=0):
        self.call("anvil_setBalance", owner, hex(wei))
        self.transact("mint(address,uint256)", owner, units)

    def dollars(self, owner):
        """In millionths."""
        data = "0x70a08231" + owner[2:].rjust(64, "0")
        return int(self.call("eth_call", {"to": USDC.address, "data": data}, "latest"), 16)

    def wei(self, owner):
        return int(self.call("eth_getBalance", owner, "latest"), 16)

    def finalize(self, later=0):
        """Moves the chain's clock on by some seconds, and mines until all that has happened is final."""
        self.call("evm_increaseTime", later)
        self.call("anvil_mine", hex(70))

    def register(self, facilitator, seller):
        """For `x402_peers.Market`."""
        from x402.mechanisms.evm.exact.register import register_exact_evm_facilitator, register_exact_evm_server
        from x402.mechanisms.evm.signers import FacilitatorWeb3Signer

        payer = Account.create()
        self.call("anvil_setBalance", payer.address, hex(10**18))
        register_exact_evm_facilitator(facilitator, FacilitatorWeb3Signer(payer.key.hex(), self.url), BASE.id)
        register_exact_evm_server(seller, BASE.id)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)  # npm's anvil is a script that starts the real one.
        self._process.wait()
        self._home.cleanup()
