"""Gateways, their models and their keys. A key goes in here, and never comes back out."""

import asyncio
import os
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError, UsageError
from talos._gateways.chatgpt import KIND as CHATGPT
from talos._gateways.chatgpt import tokens
from talos._gateways.facts import unfit
from talos._gateways.gateways import Gateway, Gateways
from talos._gateways.survey import in_use, offers
from talos._home.saving import save_setting, save_settings
from talos._home.settings import Settings
from talos._session.setup import choices
from talos._window.settings.common import Said, blocking, gateways_of, origin_of, taking

routes = web.RouteTableDef()


class GatewayRow(Struct):
    name: str
    kind: str = ""
    address: str = ""
    access: str = ""  # Where its key comes from, in words.
    problem: str = ""
    takes_key: bool = False
    has_key: bool = False  # A stored one.
    removable: bool = True
    context_window: int | None = None
    fallback: str = ""


class GatewaysPage(Struct):
    model: str
    gateways: list[GatewayRow]


class GatewayChange(Struct, forbid_unknown_fields=True):
    """What is left out stays. An empty value or 0 removes."""

    base_url: str | None = None
    key: str | None = None
    context_window: int | None = None
    fallback: str | None = None


class DefaultModel(Struct):
    model: str


def names_in_use(gateways: Gateways) -> list[str]:
    default = (gateways.settings.values.model or "").partition("/")[0]
    return list(filter(None, dict.fromkeys([default, *in_use(gateways)])))


@routes.get("/api/settings/gateways")
@blocking
def listed(request: web.Request) -> GatewaysPage:
    gateways = gateways_of(request)
    return GatewaysPage(gateways.settings.values.model or "", [_row(gateways, one) for one in names_in_use(gateways)])


def _row(gateways: Gateways, name: str) -> GatewayRow:
    row = GatewayRow(name, takes_key=name in choices.taking_keys(gateways), has_key=gateways.keys.has(name))
    try:
        gateway = gateways.named(name)
        row.kind, row.access = gateway.kind_name, _access(gateways, gateway)
        row.address = origin_of(gateway.base_url) + urlsplit(gateway.base_url).path
        row.context_window, row.fallback = gateway.config.context_window, gateway.config.fallback or ""
        row.removable = row.has_key or name in (*gateways.configured(), *tokens.signed_in(gateways.home))
        gateways.key(gateway)
    except TalosError as error:
        row.problem = str(error)
    return row


def _access(gateways: Gateways, gateway: Gateway) -> str:
    named, usual = gateway.config.api_key_env or "", gateway.kind.key_variable
    if gateway.kind_name == CHATGPT:
        return "Signed in" if gateway.name in tokens.signed_in(gateways.home) else "Not signed in"
    if gateway.kind.billing == "plan":
        return "Through your claude program"
    if gateways.keys.has(gateway.name) and not os.environ.get(named, "").strip():
        return "Key stored"
    # A key is sometimes written where its variable's name belongs.
    return f"Key from {named or usual}" if os.environ.get(named or usual, "").strip() else "No key"


@routes.get("/api/models")
@blocking
def models(request: web.Request) -> list[str]:
    """The default comes first, even if its gateway lists nothing."""
    found = asyncio.run(offers(gateways := gateways_of(request)))
    usable = sorted(f"{one.gateway}/{name}" for one in found for name, facts in one.models.items() if not unfit(facts))
    return list(dict.fromkeys(filter(None, [gateways.settings.values.model, *usable])))


@routes.put("/api/settings/model")
@taking(DefaultModel)
def chosen(request: web.Request, new: DefaultModel) -> Said:
    gateways = gateways_of(request)
    gateways.split(new.model)
    save_setting(gateways.home, ("model",), new.model.strip())
    return Said(f"New sessions use {new.model.strip()}.")


@routes.patch("/api/settings/gateways/{name}")
@taking(GatewayChange)
def changed(request: web.Request, new: GatewayChange) -> Said:
    gateways, name = gateways_of(request), request.match_info["name"]
    key = None if new.key is None else new.key.strip()
    if name not in gateways.configured() and gateways.named(name).plugin:
        raise UsageError(f"The gateway {name} belongs to a plugin, so it cannot be changed here.")
    if problem := choices.key_problem(key or ""):
        raise UsageError(problem)
    if key and name not in choices.taking_keys(gateways):
        raise UsageError(f"The gateway {name} takes no pasted key. Export the variable that api_key_env names.")
    values: dict[str, Any] = {"base_url": new.base_url, "context_window": new.context_window, "fallback": new.fallback}
    values = {field: value or None for field, value in values.items() if value is not None}
    old = _row(gateways, name)
    if values and old.kind and name not in gateways.configured():  # An address alone would change its kind.
        values["kind"] = old.kind

    def check(settings: Settings) -> None:
        gateway = (after := Gateways(gateways.home, settings)).named(name)
        if new.fallback:
            after.named(new.fallback.partition("/")[0])
        if origin_of(gateway.base_url) != origin_of(old.address) and old.has_key and key is None:
            raise UsageError("The stored key was meant for the old address. Give a key for the new one.")

    if values:
        save_settings(gateways.home, {("gateways", name, field): value for field, value in values.items()}, check)
    if key is not None:
        gateways.keys.save(name, key) if key else gateways.keys.remove(name)
    return Said(f"Saved {name}.")


@routes.delete("/api/settings/gateways/{name}")
@blocking
def removed(request: web.Request) -> Said:
    gateways, name = gateways_of(request), request.match_info["name"]
    values = gateways.settings.values
    if name not in names_in_use(gateways):
        raise UsageError(f"There is no gateway {name} to remove.")
    for other, config in values.gateways.items():
        if other != name and (config.fallback or "").partition("/")[0] == name:
            raise UsageError(f"The gateway {other} falls back on {name}. Change that first.")
    gateways.keys.remove(name)
    if name in tokens.signed_in(gateways.home):
        tokens.sign_out(gateways.home, name)
    was_default = (values.model or "").partition("/")[0] == name
    save_settings(gateways.home, dict.fromkeys([("gateways", name), *[("model",)] * was_default]))
    return Said(f"Removed {name}." + " Choose a new default model." * was_default)
