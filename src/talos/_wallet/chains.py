"""Every chain that the wallet knows: its own table, as changed and extended by [chains] in config.toml."""

import re

from talos._base.errors import UsageError
from talos._base.words import shorten, some, suggestion
from talos._home.settings import Settings
from talos._wallet.chain_settings import Table, read_chain
from talos._wallet.known import KNOWN
from talos._wallet.seam import Chain, Token, same_address


class Chains:
    def __init__(self, settings: Settings, testnets: bool) -> None:
        chains = {chain.id: chain for chain in KNOWN}
        enabled: dict[str, bool] = {}
        for key, table in Table(settings, ("chains",), settings.values.chains).tables():
            if key not in chains and not re.fullmatch(r"eip155:[1-9][0-9]{0,18}", key):
                meant = next((one.id for one in KNOWN if _plain(key) in _names(one)), None)
                example = meant or (f"eip155:{key}" if key.isdecimal() else "eip155:8453")
                raise table.error("", f'is not the id of a chain that Talos can use. Write it as [chains."{example}"].')
            chain = read_chain(table, key, chains.get(key))
            for other in chains.values():
                if other.id != key and _names(other) & _names(chain):
                    raise table.error("name", f"already stands for {other.id}. Choose another.")
            chains[key] = chain
            enabled[key] = table.flag("enabled", testnets or not chain.testnet)
        self.all = tuple(chains.values())
        self.on = tuple(chain for chain in self.all if enabled.get(chain.id, testnets or not chain.testnet))

    def is_on(self, chain: Chain) -> bool:
        return any(one.id == chain.id for one in self.on)

    def find(self, text: str) -> Chain | None:
        """By its id, an alias or its name, whether it is on or off."""
        by_id = (chain for chain in self.all if chain.id == text.strip())
        return next(by_id, None) or next((chain for chain in self.all if _plain(text) in _names(chain)), None)

    def named(self, text: str) -> Chain:
        if chain := self.find(text):
            return chain
        hint = suggestion(_plain(shorten(text)), sorted(name for one in self.all for name in _names(one)))
        raise UsageError(f"There is no network {shorten(text, 60)!r}.{hint} `talos wallet chains` lists them.")


def token_of(chain: Chain, text: str) -> Token:
    """By its symbol or address. The chain's coin counts too."""
    tokens, text = (*chain.tokens, chain.coin), text.strip()
    for token in tokens:
        if token.symbol.lower() == text.lower() or (text and same_address(token.address, text)):
            return token
    raise UsageError(
        f"Talos knows no token {shorten(text, 60)!r} on {chain.name}. Use {some([one.symbol for one in tokens])}, "
        f'or add it under [chains."{chain.id}".tokens] in config.toml.'
    )


def _plain(name: str) -> str:
    return "-".join(name.lower().replace("_", " ").split())


def _names(chain: Chain) -> set[str]:
    return {*chain.aliases, _plain(chain.name)}
