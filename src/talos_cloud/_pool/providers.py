"""A provider's address and the operator's key for it, by the agent's own rules for gateways."""

from typing import NamedTuple

from talos._base.errors import UsageError
from talos._gateways.gateways import Gateway, gateway_from
from talos._home import settings
from talos._home.keys import Keys
from talos._protocol.model import ModelError
from talos_cloud._core.config import Config
from talos_cloud._core.log import log
from talos_cloud._core.metrics import UPSTREAM_FAULTS
from talos_cloud._core.refusal import Refused
from talos_cloud._web.visit import Visit

_CALLERS_FAULTS = {"rejected": "invalid_request", "stale": "invalid_request", "overflow": "context_length_exceeded"}


class Provider(NamedTuple):
    gateway: Gateway
    model: str
    key: str | None

    @property
    def headers(self) -> dict[str, str]:
        return self.gateway.headers(self.key)


def provider_of(config: Config, table: str, name: str, wish: settings.Gateway, model: str | None) -> Provider:
    gateway = gateway_from(config, name, wish, table)
    if gateway.kind.billing == "plan" or not gateway.base_url:
        problem = "needs a base_url" if not gateway.base_url else "is a personal plan, whose terms forbid sharing it"
        raise config.error((table, name), f"{name} {problem}. Use a provider's API, or a server of your own.")
    usual = gateway.kind.key_variable
    key = key_of(config, (table, name), wish.api_key_env, usual, needed=gateway.base_url == gateway.kind.base_url)
    return Provider(gateway, model or name, key)


def key_of(config: Config, place: tuple[str, ...], variable: str | None, usual: str, needed: bool) -> str | None:
    try:
        key = Keys(config.home).find(place[-1], variable, usual)
    except UsageError as error:
        raise config.error(place, str(error)) from None
    if key is None and usual and needed:
        raise config.error(place, f"{place[-1]} has no key. Set {usual}, or name another variable in api_key_env.")
    return key


def is_callers_fault(error: ModelError) -> bool:
    return error.kind in _CALLERS_FAULTS


def note_fault(name: str, error: ModelError) -> None:
    """Not its message, which may quote the prompt."""
    UPSTREAM_FAULTS.labels(name, error.kind).inc()
    log("upstream failed", "warning", upstream=name, fault=error.kind, status=error.status)


def for_the_caller(error: ModelError, key: str | None) -> Refused:
    """The operator's own trouble with a provider, such as its key or its bill, is not told."""
    if not is_callers_fault(error):
        return Refused(503, "The provider behind this server is not answering properly. Try again later.", wait=1)
    return Refused(400, str(error).replace(key, "[key]") if key else str(error), _CALLERS_FAULTS[error.kind])


def require_plan(visit: Visit) -> None:
    if not visit.cloud.values.plans.has_models(visit.caller.plan):
        raise Refused(402, f"Your plan has no hosted models. Choose one that does at {visit.cloud.address}/")
