"""The chains and tokens that Talos comes with. docs/chains.md names the source of each fact."""

from talos._wallet.money import DOLLAR
from talos._wallet.seam import Chain, Token

NO_TOKEN = "No dollar token that can be paid by signature is confirmed on this chain."


def _evm(number: int, name: str, aliases: str, coin: str, rpc: str, explorer: str, *tokens: Token) -> Chain:
    return Chain(
        f"eip155:{number}", name, f"https://{rpc}", Token(coin, "", 18), tokens, f"https://{explorer}/tx/{{}}",
        aliases=tuple(aliases.split()), note="" if tokens else NO_TOKEN,
    )  # fmt: skip


def _usdc(address: str, domain: str) -> Token:
    return Token("USDC", address, 6, DOLLAR, x402=True, name=domain, version="2")


def _solana(genesis: str, name: str, alias: str, cluster: str, mint: str) -> Chain:
    return Chain(
        f"solana:{genesis}", name, f"https://api.{cluster}.solana.com", Token("SOL", "", 9),
        (Token("USDC", mint, 6, DOLLAR, x402=True),),
        "https://explorer.solana.com/tx/{}" + "?cluster=devnet" * (cluster == "devnet"), aliases=(alias,),
    )  # fmt: skip


# fmt: off
_MAINNETS = (
    _evm(99901, "Elysium", "elysium", "HYPE", "rpc.elysium.kinetiq.xyz", "elysium.kinetiq.xyz"),
    _evm(8453, "Base", "base", "ETH", "mainnet.base.org", "basescan.org",
         _usdc("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "USD Coin")),
    _evm(1, "Ethereum", "ethereum", "ETH", "ethereum.reth.rs/rpc", "etherscan.io",
         _usdc("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "USD Coin")),
    _evm(42161, "Arbitrum", "arbitrum", "ETH", "arb1.arbitrum.io/rpc", "arbiscan.io",
         _usdc("0xaf88d065e77c8cC2239327C5EDb3A432268e5831", "USD Coin")),
    _evm(10, "Optimism", "optimism", "ETH", "mainnet.optimism.io", "optimistic.etherscan.io",
         _usdc("0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85", "USD Coin")),
    _evm(137, "Polygon", "polygon", "POL", "polygon.drpc.org", "polygonscan.com",
         _usdc("0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359", "USD Coin")),
    _evm(56, "BNB Chain", "bnb bsc", "BNB", "56.rpc.thirdweb.com", "bscscan.com"),
    _evm(43114, "Avalanche", "avalanche", "AVAX", "api.avax.network/ext/bc/C/rpc", "snowtrace.io",
         _usdc("0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E", "USD Coin")),
    _evm(4663, "Robinhood Chain", "robinhood", "ETH", "rpc.mainnet.chain.robinhood.com",
         "robinhoodchain.blockscout.com"),
    _solana("5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", "Solana", "solana", "mainnet-beta",
            "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"),
)
_TESTNETS = (
    _evm(84532, "Base Sepolia", "base-sepolia", "ETH", "sepolia.base.org", "sepolia.basescan.org",
         _usdc("0x036CbD53842c5426634e7929541eC2318f3dCF7e", "USDC")),
    _evm(11155111, "Ethereum Sepolia", "sepolia", "ETH", "11155111.rpc.thirdweb.com", "sepolia.etherscan.io",
         _usdc("0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238", "USDC")),
    _evm(80002, "Polygon Amoy", "polygon-amoy", "POL", "polygon-amoy.drpc.org", "amoy.polygonscan.com",
         _usdc("0x41E94Eb019C0762f9Bfcf9Fb1E58725BfB0e7582", "USDC")),
    _evm(43113, "Avalanche Fuji", "avalanche-fuji", "AVAX", "api.avax-test.network/ext/bc/C/rpc",
         "testnet.snowtrace.io", _usdc("0x5425890298aed601595a70AB815c96711a31Bc65", "USD Coin")),
    _evm(46630, "Robinhood Chain Testnet", "robinhood-testnet", "ETH", "rpc.testnet.chain.robinhood.com",
         "explorer.testnet.chain.robinhood.com"),
    _solana("EtWTRABZaYq6iMfeYKouRu166VU2xqa1", "Solana devnet", "solana-devnet", "devnet",
            "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU"),
)
# fmt: on
KNOWN = (*_MAINNETS, *(chain._replace(testnet=True) for chain in _TESTNETS))
