"""The policy and the saved addresses."""

from argparse import Namespace

from talos._base import jsonl
from talos._cli.printing import emit, say
from talos._cli.wallet.printing import table
from talos._wallet.policy import AMOUNTS, Policy
from talos._wallet.wallet import Wallet


def policy(wallet: Wallet, options: Namespace) -> None:
    if options.json:
        emit(jsonl.line(wallet.policy().shown()))
    else:
        table(list(_in_words(wallet.policy()).items()))


def set_policy(wallet: Wallet, options: Namespace) -> None:
    key = options.key.strip().lower().replace("-", "_")
    changed = wallet.set_policy(key, options.value)
    say(f"{key} is now {_in_words(changed)[key]}.")


def pause(wallet: Wallet, _: Namespace) -> None:
    wallet.set_policy("paused", "true")
    say("The agent pays nothing until you run `talos wallet resume`.")


def resume(wallet: Wallet, _: Namespace) -> None:
    say(f"The wallet is not paused, and its mode is {wallet.set_policy('paused', 'false').mode}.")


def addresses(wallet: Wallet, options: Namespace) -> None:
    saved = wallet.policy().addresses
    if options.json:
        emit(jsonl.line([{"name": name, "address": address} for name, address in saved.items()]))
    elif saved:
        table(list(saved.items()))
    else:
        say("No address is saved. Add one with `talos wallet addresses add NAME ADDRESS`.")


def save_address(wallet: Wallet, options: Namespace) -> None:
    wallet.save_address(options.name, options.address)
    say(f"Saved {options.name}.")


def forget_address(wallet: Wallet, options: Namespace) -> None:
    wallet.forget_address(options.name)
    say(f"Removed {options.name}.")


def _in_words(policy: Policy) -> dict[str, str]:
    def worded(key: str, value: object) -> str:
        if isinstance(value, tuple):
            return ", ".join(value) or "empty"
        return f"${value}" if key in AMOUNTS else str(value).lower()

    return {key: worded(key, value) for key, value in policy.shown().items()}
