"""What `talos doctor` asks of a wallet. It reaches no network."""

from collections.abc import Iterator

from talos._base.errors import TalosError
from talos._home.folder import Home
from talos._home.settings import Settings
from talos._wallet.wallet import Wallet


def problems(home: Home, settings: Settings) -> Iterator[str]:
    wallet = Wallet(home, settings)

    def ledger() -> None:
        if problem := wallet.ledger.read().problem:
            raise TalosError(problem)

    for check in (wallet.vault.unlock, wallet.chains, ledger):
        try:
            check()
        except TalosError as error:
            yield str(error)
