from talos._base.extras import require_extra
from talos._wallet.seam import Chain, Rail


def require_libraries() -> None:
    require_extra("wallet", "The wallet", "cryptography", "eth_account", "segno", "solana", "solders", "web3", "x402")


def rail_of(chain: Chain, seconds: float = 10) -> Rail:
    """`seconds` is how long its node may take over one question."""
    require_libraries()
    if chain.family == "solana":
        from talos._wallet.solana import Solana

        return Solana(chain, seconds)
    from talos._wallet.evm import Evm

    return Evm(chain, seconds)
