"""The contracts and the pool that cloud.toml names."""

import functools
import re

from talos._base.errors import TalosError
from talos._gateways.gateways import is_web_address
from talos._wallet.evm import Evm
from talos._wallet.evm_contract import Contract
from talos._wallet.evm_node import Block, Node
from talos._wallet.known import KNOWN
from talos._wallet.rpc import NodeRefusal
from talos._wallet.seam import Chain, Token
from talos._wallet.staking import Deployment
from talos_cloud._core.config import Config
from talos_cloud._token.uniswap import Uniswap

_SECONDS = 15


class Market:
    """Making one checks the settings. The chain is first asked when `deployment` or `exchange` is used."""

    def __init__(self, config: Config) -> None:
        if config.values.token is None:
            raise config.error((), "the token is off. Add [token], as docs/server-token.md shows.")
        self._config, self.settings = config, config.values.token
        self.chain = self._chain()
        self.node = Node(self.chain, _SECONDS)
        names = ("address", "till", "staking", "pool", "dollar")
        self.token, self.till, self.staking, self.pool, dollar = (
            self.address(getattr(self.settings, name), name) for name in names
        )
        self.dollar = Contract(self.node, dollar)

    def address(self, text: str, *key: str) -> str:
        try:
            return Evm(self.chain._replace(tokens=()), _SECONDS).address(text).lower()
        except TalosError as error:
            raise self._config.error(("token", *key), str(error)) from None

    @functools.cached_property
    def deployment(self) -> Deployment:
        return Deployment(self.node, self.token, self.till, self.staking)

    @functools.cached_property
    def exchange(self) -> Uniswap:
        return Uniswap(self.node, self.pool, self.token, self.dollar.address)

    @functools.cached_property
    def millionth(self) -> int:
        """In the dollar token's units."""
        if (decimals := self.dollar.number("decimals()")) not in range(6, 37):
            raise TalosError(f"The dollar token has {decimals} decimals. Name one with 6 to 36.")
        return int(10 ** (decimals - 6))

    def confirmed(self) -> Block:
        if (depth := self.settings.confirmations) is None:
            return self.node.settled_block()
        return self.node.block(hex(max(self.node.block("latest").number - depth, 0)))

    def check(self) -> None:
        """That the node serves this chain, and that each address is what it should be."""
        self.node.require_chain()
        try:
            _ = self.deployment, self.exchange, self.millionth
        except NodeRefusal as refusal:
            if "revert" not in refusal.reason.lower():
                raise
            raise TalosError("An address under [token] is that of another kind of contract. Correct it.") from None

    def _chain(self) -> Chain:
        wish, config = self.settings, self._config
        if not re.fullmatch(r"eip155:[1-9][0-9]{0,18}", wish.chain):
            raise config.error(("token", "chain"), 'chain must read like "eip155:99901".')
        chain = next(
            (one for one in KNOWN if one.id == wish.chain), Chain(wish.chain, wish.chain, "", Token("", "", 18))
        )
        rpc = config.secret(wish.rpc_env, "token", "rpc_env") if wish.rpc_env else wish.rpc or chain.rpc
        if not _is_plain(rpc):
            raise config.error(("token", "rpc"), "rpc or rpc_env must give a node's http or https address.")
        explorer = chain.explorer if wish.explorer is None else wish.explorer
        if explorer and not (_is_plain(explorer) and "{}" in explorer):
            raise config.error(("token", "explorer"), 'explorer must read like "https://example.com/tx/{}".')
        return chain._replace(rpc=rpc, explorer=explorer, set_in="[token] in cloud.toml")


def _is_plain(url: str) -> bool:
    return is_web_address(url) and url.isascii() and url.isprintable() and " " not in url
