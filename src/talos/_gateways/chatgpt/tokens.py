"""The tokens of signed-in accounts. What talks to the network is imported only for a refresh or a sign-out."""

import atexit
import contextlib
import threading
import time
from collections.abc import Iterator

from talos._base.errors import TalosError, UsageError
from talos._gateways.chatgpt import accounts
from talos._gateways.chatgpt.accounts import Account
from talos._home.folder import Home
from talos._protocol.model import ModelError

_EARLY_SECONDS = 120
_EXIT_WAIT_SECONDS = 3
_ENDED = (
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
)


def access_token(home: Home, gateway: str, rejected: str | None = None) -> str:
    """A token for the next request. `rejected` is one that the API has just refused. It blocks, so use a thread."""
    seen = _load(home, gateway)
    if _usable(seen, rejected, _EARLY_SECONDS):
        return seen.access_token
    with accounts.lock(home, gateway):
        account = _load(home, gateway)
        if account != seen and _usable(account, rejected):  # Another process was first.
            return account.access_token
        try:
            with _delaying_exit():
                return _refresh(home, gateway, account)
        except ModelError:
            if _usable(account, rejected):
                return account.access_token
            raise


def signed_in(home: Home) -> list[str]:
    return [gateway for gateway in accounts.names(home) if _stored(home, gateway)]


def secrets(home: Home) -> list[str]:
    return [token for gateway in accounts.names(home) for token in _stored(home, gateway)]


def sign_out(home: Home, gateway: str) -> bool:
    """Whether there was a sign-in to end. Its tokens are deleted even if OpenAI cannot be told."""
    from talos._gateways.chatgpt import service

    if accounts.load(home, gateway) is None:
        return False
    with accounts.lock(home, gateway):
        account = accounts.load(home, gateway)
        if account is None or not account.refresh_token:
            return False
        _check_issuer(home, gateway, account)
        try:
            service.revoke(account)
        except TalosError as error:
            if not (isinstance(error, service.Refused) and error.code in _ENDED):
                raise TalosError(
                    f"{str(error).rpartition('. ')[0]}. The tokens of {gateway} are deleted here, but not revoked: "
                    "disconnect Talos in ChatGPT's settings."
                ) from None
        finally:
            accounts.save(home, gateway, account.signed_out())
    return True


def _stored(home: Home, gateway: str) -> list[str]:
    """Never fails, since one bad file must not stop a session that uses another gateway."""
    try:
        found = accounts.fields(home, gateway) or {}
    except UsageError:
        return []
    return [value for name, value in found.items() if name.endswith("_token") and value and isinstance(value, str)]


def _load(home: Home, gateway: str) -> Account:
    account = accounts.load(home, gateway)
    if account is None or not account.refresh_token:
        raise UsageError(f"The gateway {gateway} is not signed in to ChatGPT. Run `talos models login {gateway}`.")
    return account


def _usable(account: Account, rejected: str | None, seconds: float = 0) -> bool:
    return account.access_token not in ("", rejected) and time.time() + seconds < account.expires_at


def _check_issuer(home: Home, gateway: str, account: Account) -> None:
    """A token goes back only to the service that issued it."""
    from talos._gateways.chatgpt import service

    if account.issuer != service.issuer():
        raise UsageError(
            f"The gateway {gateway} was signed in at another service than {service.issuer()}. Check "
            f"TALOS_CHATGPT_AUTH_URL, or delete {accounts.path(home, gateway)} and run `talos models login {gateway}`."
        )


def _refresh(home: Home, gateway: str, account: Account) -> str:
    from talos._gateways.chatgpt import service

    _check_issuer(home, gateway, account)
    accounts.save(home, gateway, account)  # A full disk must show before the single-use token is spent.
    try:
        granted = service.grant("refresh_token", account.client_id, refresh_token=account.refresh_token)
    except service.Refused as refusal:
        # The lock should rule out a newer token, but some shared file systems do not pass locks on.
        latest = _load(home, gateway)
        if latest.refresh_token != account.refresh_token:
            return latest.access_token
        if refusal.code in _ENDED:
            accounts.save(home, gateway, account.signed_out())
        raise UsageError(
            f"ChatGPT no longer accepts the sign-in of {gateway} ({refusal.code}). Run `talos models login {gateway}`."
        ) from None
    renewed = service.with_tokens(account, granted)
    accounts.save(home, gateway, renewed)
    if renewed.access_token != granted.get("access_token"):
        raise ModelError("ChatGPT's sign-in service sent no usable token. Try again later.", "passing")
    return renewed.access_token


@contextlib.contextmanager
def _delaying_exit() -> Iterator[None]:
    """An interrupt abandons this thread. To exit before the rotated token is stored would sign the user out."""
    done = threading.Event()
    wait = atexit.register(lambda: done.wait(_EXIT_WAIT_SECONDS))
    try:
        yield
    finally:
        done.set()
        atexit.unregister(wait)
