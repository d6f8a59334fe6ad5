"""The calls that `talos cloud`, the tool and the window make."""

import os
import re
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from talos._base.errors import TalosError
from talos._base.threads import in_thread
from talos._base.words import duration, labelled, shorten
from talos._gateways.gateways import Gateways
from talos._gateways.hosted import Server
from talos._protocol.hosting import State, Terms, Wanted, Workload
from talos._tools.cloud.packing import Upload, pack, places_for

T = TypeVar("T")


class Log(Struct):
    text: str
    after: int
    state: State


class Offer(NamedTuple):
    """What would be sent, and what it would cost."""

    wanted: Wanted
    terms: Terms
    upload: Upload | None

    @property
    def price(self) -> str:
        memory = self.wanted.memory_mb or self.terms.memory_mb[self.wanted.kind]
        awake = {
            "task": f"for up to {self.terms.task_minutes:g} minutes, plus its model calls",
            "service": "until you stop it",
            "app": "while it is awake",
        }[self.wanted.kind]
        each_hour = f"{memory / 1024 * self.terms.usd_a_gb_hour:.6f}".rstrip("0")
        return f"${each_hour} an hour at {memory:,} MB, {awake}"

    def inputs(self, most: int) -> str:
        if self.upload:
            return self.upload.listing(most)
        to_forge = urlsplit(self.wanted.repository).netloc.lower() in self.terms.forges
        result = "a pull request" if to_forge else "a patch, since no token is stored for that host"
        return f"Clones {self.wanted.repository}, and uploads nothing. The result is {result}."


class Client:
    def __init__(self, gateways: Gateways, name: str | None = None) -> None:
        self._gateways, self.server = gateways, Server.of(gateways, name)

    async def offer(self, wanted: Wanted, folder: str, cwd: str, default_model: str) -> Offer:
        terms, (gateway, _, model) = _as(await self.server.call("/cloud"), Terms), default_model.partition("/")
        if wanted.kind == "task":
            named = wanted.model.removeprefix(f"{self.server.gateway.name}/")
            wanted = replace(wanted, model=named or model * (gateway == self.server.gateway.name))
        if wanted.repository:
            short = re.fullmatch(r"(?:github\.com/)?(\w[\w-]*/[\w.-]+)", wanted.repository)
            return Offer(replace(wanted, repository=f"https://github.com/{short[1]}") if short else wanted, terms, None)
        upload = await in_thread(lambda: pack(folder, places_for(self._gateways, cwd, folder), terms.upload_mb * 10**6))
        name = wanted.name or ("" if wanted.kind == "task" else _name_for(folder, wanted.kind))
        return Offer(replace(wanted, archive=upload.archive, name=name), terms, upload)

    async def create(self, offer: Offer) -> Workload:
        return _as(await self.server.call("/workloads", offer.wanted, seconds=600), Workload)

    async def listed(self) -> list[Workload]:
        return _as((await self.server.call("/workloads")).get("data"), list[Workload])

    async def one(self, name: str, action: str = "") -> Workload:
        """`action` is start, stop or delete."""
        return _as(
            await (self.server.call(path_of(name, action), {}) if action else self.server.call(path_of(name))), Workload
        )

    async def log(self, name: str, after: int = 0) -> Log:
        return _as(await self.server.call(path_of(name, f"logs?after={after}")), Log)

    async def patch(self, name: str) -> bytes:
        return await self.server.download(path_of(name, "patch"))

    async def secrets(self, name: str = "", value: str | None = None) -> list[str]:
        """With a name, it first stores the value, or removes the secret if there is none."""
        path = f"/secrets/{quote(name, safe='', errors='replace')}" + "/remove" * (value is None)
        told = await (self.server.call(path, {"value": value}) if name else self.server.call("/secrets"))
        return _as(told.get("names"), list[str])


def path_of(name: str, part: str = "") -> str:
    return f"/workloads/{quote(name, safe='', errors='replace') or '-'}" + f"/{part}" * bool(part)


def line_of(one: Workload) -> str:
    where = one.address or one.pull_request or ""
    return f"{one.id:21}{one.state:11}${one.usd}  {shorten(one.name, 50)}  {where}".rstrip() + f"\n  {one.note}" * bool(
        one.note
    )


def told_of(one: Workload) -> str:
    patch = f"talos cloud patch {one.id} --apply" * one.has_patch
    rows = {
        one.kind.title(): f"{one.name} ({one.id})",
        "State": f"{one.state.title()}. {one.note}".strip(),
        "Address": one.address,
        "Result": one.pull_request or patch,
        "Cost": f"${one.usd} so far, and ${one.usd_an_hour} an hour awake at {one.memory_mb:,} MB",
        "Used": f"{duration(one.awake_seconds)} awake, {one.stored_mb:,} MB stored",
    }
    return labelled({label: [text] for label, text in rows.items() if text}) + f"\n\n{one.report}" * bool(one.report)


def _name_for(folder: str, otherwise: str) -> str:
    return re.sub("[^a-z0-9]+", "-", os.path.basename(folder).lower())[:40].strip("-") or otherwise


def _as(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise TalosError(f"The server's answer is not as expected ({shorten(str(error))}). Update Talos.") from None
