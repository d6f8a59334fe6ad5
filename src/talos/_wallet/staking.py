"""The contracts of `contracts/`, as their users and the server see them. Every term is read from the chain."""

import time
from typing import NamedTuple

from talos._base.errors import TalosError
from talos._base.words import harmless, shorten
from talos._wallet.evm_contract import Contract
from talos._wallet.evm_node import Block, Node, with_checksum
from talos._wallet.seam import Token

DEAD = "0x000000000000000000000000000000000000dead"
WHOLE = 10_000  # The contracts' shares are in hundredths of a percent.
_LONGEST_LOCK = 3650 * 86_400


class Stake(NamedTuple):
    number: int
    units: int
    start: int
    end: int  # Of its present lock.
    leaving: bool
    free: bool
    penalty: int  # For an exit now.


class Deployment:
    def __init__(self, node: Node, token: str, till: str, staking: str) -> None:
        node.require_chain()
        self.node = node
        self.token, self.till, self.staking = (Contract(node, one.lower()) for one in (token, till, staking))
        for contract in (self.till, self.staking):
            if (taken := contract.text("token()")) != self.token.address:
                raise TalosError(f"The contract at {contract.address} takes the token {taken}, and not {token}.")
        symbol = harmless(shorten(self.token.text("symbol()", "string"), 12))
        self.asset = Token(symbol, with_checksum(token), int(self.token.read_all("decimals()", "uint8")[0]))
        self.burn_share = self.till.number("burn_share()")
        self.lock_seconds = self.staking.number("lock_seconds()")
        self.penalty_share = self.staking.number("penalty_share()")
        if not 0 < self.lock_seconds <= _LONGEST_LOCK or max(self.burn_share, self.penalty_share) > WHOLE:
            raise TalosError(f"{till} and {staking} give impossible terms, so they are not Talos's. Do not use them.")

    def penalty(self, units: int) -> int:
        return units * self.penalty_share // WHOLE

    def stakes(self, holder: str) -> list[Stake]:
        block, found = self.node.block("latest"), []
        staking, now = self.staking._replace(at=block), next_time(block)
        for number in range(1, staking.number("count(address)", holder) + 1):
            units, start, asked = staking.read_all("stakes(address,uint256)", "uint256,uint256,uint256", holder, number)
            end = asked or now + self.lock_seconds - (now - start) % self.lock_seconds
            if units:
                free = now >= end
                found.append(Stake(number, units, start, end, bool(asked), free, 0 if free else self.penalty(units)))
        return found


def next_time(newest: Block) -> int:
    """When a call made now would be mined. A chain that makes blocks on demand can have an old newest one."""
    return max(newest.time, int(time.time()))


def challenge(site: str, email: str, address: str, nonce: str) -> str:
    """Both sides write it, so the wallet signs no text of a server's, and no server can pass on another's."""
    return (
        f"Link this address to a Talos account. Its payments and stakes will earn credit there.\n\n"
        f"Server: {site}\nAccount: {email}\nAddress: {with_checksum(address)}\nNonce: {nonce}"
    )
