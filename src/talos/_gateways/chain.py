"""The chosen model, and the accounts that take over when it is spent or down."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from talos._base.errors import LimitError, UsageError
from talos._gateways.account import Account, cause_of
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.on_android import require_usable
from talos._protocol.events import Log, Notice, Replied
from talos._protocol.model import ModelError, Request

if TYPE_CHECKING:
    from talos._gateways.claude_code.account import ClaudeAccount

_RETURN_SECONDS = 900  # Going back sooner would mostly lose the new account's cache for nothing.


def account_at(gateways: Gateways, gateway: Gateway, model: str) -> "Account | ClaudeAccount":
    if gateway.kind_name != "claude-code":
        return Account(gateways, gateway, model)
    require_usable(gateway)
    from talos._gateways.claude_code.account import ClaudeAccount

    return ClaudeAccount(gateways, gateway, model)


class Chain:
    def __init__(self, gateways: Gateways, name: str) -> None:
        self._gateways = gateways
        first = gateways.split(name)
        self._order = list(_order(gateways, *first))
        self._accounts = {0: account_at(gateways, *first)}
        self._at, self._moved_at = 0, 0.0
        self.name = self._accounts[0].name

    @property
    def window(self) -> int:
        return self._accounts[self._at].window

    @property
    def priced(self) -> bool:
        return self._accounts[self._at].priced

    async def ready(self) -> None:
        await self._accounts[0].ready()

    def holds(self, request: Request) -> bool:
        return self._accounts[self._at].holds(request)

    async def reply(self, request: Request, log: Log) -> Replied:
        if self._at and request.hands_over and time.monotonic() - self._moved_at > _RETURN_SECONDS:
            self._at = 0
        while True:
            account = self._accounts[self._at]
            try:
                return await account.reply(request, log)
            except ModelError as error:
                # A bad key on an account that only stands in must not keep the next one from its turn.
                failed = error.kind in ("spent", "passing") or (self._at > 0 and error.kind in ("key", "final"))
                if not (failed and request.hands_over and await self._move_on(error, request, log)):
                    self._at = 0 if failed and request.hands_over else self._at
                    raise _for_the_user(account.gateway, error) from None
            if request.tokens > self.window:
                raise ModelError(f"The window of {self._accounts[self._at].name} is smaller.", "overflow")

    async def _move_on(self, error: ModelError, request: Request, log: Log) -> bool:
        for index in range(self._at + 1, len(self._order)):
            try:
                account = self._accounts.get(index) or account_at(self._gateways, *self._order[index])
                self._accounts[index] = account
                await account.ready()
                if request.budget and not account.priced:
                    raise UsageError("Its price is unknown, and a budget is set.")
            except (UsageError, ModelError) as problem:
                log.record(Notice(f"The gateway {self._order[index][0].name} cannot take over. {problem}"))
                continue
            log.record(Notice(f"{cause_of(error)} Moving to {account.name}."))
            self._at, self._moved_at = index, time.monotonic()
            return True
        return False

    def close(self) -> None:
        for account in self._accounts.values():
            account.close()


def _order(gateways: Gateways, gateway: Gateway, model: str) -> Iterator[tuple[Gateway, str]]:
    """The user's other accounts with the same provider, then the fallback, and so on from there."""
    seen: set[tuple[str, str]] = set()
    plan_accounts: dict[str, str] = {}
    waiting = [(gateway, model)]
    while waiting:
        gateway, model = waiting.pop(0)
        # Moving from one of a vendor's plan accounts to another would evade its limits, which the terms forbid.
        on_plan = gateway.kind.billing == "plan" and not (
            gateway.kind_name == "claude-code" and gateway.config.api_key_env
        )
        if on_plan and plan_accounts.setdefault(gateway.kind_name, gateway.name) != gateway.name:
            continue
        if (gateway.name, model) not in seen:
            seen.add((gateway.name, model))
            yield gateway, model
            siblings = [(other, model) for other in _valid(gateways) if other.same_provider(gateway)]
            fallback = _fallback(gateways, gateway, model)
            named_first = [one for one in fallback if one[0].same_provider(gateway)]
            waiting = [*named_first, *siblings, *waiting, *fallback]


def _valid(gateways: Gateways) -> Iterator[Gateway]:
    for name in gateways.configured():
        try:
            yield gateways.named(name)
        except UsageError:  # It is reported when it is chosen.
            continue


def _fallback(gateways: Gateways, gateway: Gateway, model: str) -> list[tuple[Gateway, str]]:
    if not gateway.config.fallback:
        return []
    name, _, other_model = gateway.config.fallback.partition("/")
    try:
        return [(gateways.named(name), other_model or model)]
    except UsageError as error:
        raise gateways.settings.error(
            ("gateways", gateway.name, "fallback"), f"the fallback is wrong. {error}"
        ) from None


def _for_the_user(gateway: Gateway, error: ModelError) -> Exception:
    if gateway.kind.billing != "plan":
        return error
    if gateway.kind_name == "claude-code":
        if error.kind == "spent" and not error.status:
            return LimitError(f"Paused. {cause_of(error)} Go on later with --continue, or switch with --model.")
        return ModelError(str(error), "final") if error.kind == "key" else error
    if error.kind == "key":
        return ModelError(f"{cause_of(error)} Sign in again: talos models login {gateway.name}", "final")
    if error.kind == "spent":
        return LimitError(
            f"Paused: the ChatGPT plan of {gateway.name} has reached its usage limit "
            "(https://chatgpt.com/settings/usage). Its terms forbid moving to another plan account automatically. "
            "Go on later with --continue, or switch with --model."
        )
    return error
