"""Tasks, services and apps on the user's talos-cloud server. The client loads when the page first asks."""

import asyncio
import re
import secrets
from typing import TYPE_CHECKING, Literal

from aiohttp import web
from msgspec import Struct

from talos._base.errors import TalosError, UsageError
from talos._base.threads import in_thread
from talos._base.words import plain, shorten
from talos._window.calls import FOLDER, answer, number
from talos._window.sessions import folder_named
from talos._window.settings.common import Said, gateways_of, given

if TYPE_CHECKING:
    from talos._tools.cloud.client import Client, Offer

routes = web.RouteTableDef()
OFFERS: "web.AppKey[dict[str, tuple[Client, Offer]]]" = web.AppKey("offers")
_PATH = "/api/settings/cloud"
_MOST_OFFERS = 4  # Each holds its upload in memory.
_OFFER_SECONDS = 900
_NAMES_SHOWN = 200
_CHARACTERS_SHOWN = 200_000


class CloudAccount(Struct):
    email: str
    usd: str
    plan: str
    page: str


class CloudRow(Struct):
    id: str
    kind: str
    name: str
    state: str
    note: str
    memory_mb: int
    usd_an_hour: str
    usd: str
    address: str | None
    pull_request: str | None
    report: str
    has_patch: bool


class CloudPage(Struct):
    folder: str
    signed_out: str = ""
    account: CloudAccount | None = None
    rows: list[CloudRow] | None = None
    problem: str = ""


class CloudWish(Struct):
    kind: Literal["task", "service", "app"]
    text: str  # The prompt or the command.
    setup: str = ""
    folder: str = ""
    repository: str = ""
    name: str = ""


class CloudOffer(Struct):
    id: str
    name: str
    folder: str
    model: str
    inputs: str
    price: str
    replaces: bool


class CloudLog(Struct):
    text: str
    after: int


class CloudDiff(Struct):
    diff: str
    cut: bool


@routes.get(_PATH)
async def listed(request: web.Request) -> web.Response:
    page = CloudPage(request.app[FOLDER])
    await in_thread(lambda: gateways_of(request))  # A broken config.toml is not a missing sign-in.
    try:
        client = await _client(request)
    except UsageError as error:
        page.signed_out = str(error)
        return answer(page)
    try:
        credit = await client.server.call("/credit")
        page.account = CloudAccount(*(str(credit.get(name, "")) for name in CloudAccount.__struct_fields__))
        found = await client.listed()
        page.rows = [CloudRow(*(getattr(one, name) for name in CloudRow.__struct_fields__)) for one in found]
    except TalosError as error:
        page.problem = str(error)
    return answer(page)


@routes.post(_PATH + "/offers")
async def offered(request: web.Request) -> web.Response:
    from talos._protocol.hosting import Wanted

    wish, client = await given(request, CloudWish), await _client(request)
    if not wish.text.strip():
        raise UsageError(f"It needs a {'prompt' if wish.kind == 'task' else 'command'}. Write one.")
    if wish.kind == "task":
        wanted = Wanted("task", wish.name, prompt=wish.text, repository=wish.repository)
    else:
        wanted = Wanted(wish.kind, wish.name, command=wish.text, setup=wish.setup)
    folder = "" if wanted.repository else folder_named(request, wish.folder)
    model = await in_thread(lambda: gateways_of(request).settings.values.model or "")
    offer = await client.offer(wanted, folder, request.app[FOLDER], model)
    name = offer.wanted.name
    replaces = wish.kind != "task" and any((one.kind, one.name) == (wish.kind, name) for one in await client.listed())
    _keep(request, key := secrets.token_hex(12), client, offer)
    return answer(CloudOffer(key, name, folder, offer.wanted.model, offer.inputs(_NAMES_SHOWN), offer.price, replaces))


@routes.post(_PATH + "/offers/{id}")
async def accepted(request: web.Request) -> web.Response:
    """Sends the files as they were when the offer was shown, to the server that made it, and once."""
    from talos._gateways.hosted import ServerError

    if not (kept := request.app[OFFERS].pop(key := request.match_info["id"], None)):
        raise UsageError("This was sent already, or is out of date. Check the list, then go back and review it again.")
    client, offer = kept
    try:
        made = await client.create(offer)
    except ServerError as error:
        if error.status < 500:  # After anything but a refusal, it may be running.
            _keep(request, key, client, offer)
        raise
    return answer(Said(f"Sent {shorten(made.name, 50)}."))


@routes.post(_PATH + "/{action:start|stop|delete}")
async def changed(request: web.Request) -> web.Response:
    one = await (await _client(request)).one(_named(request), action := request.match_info["action"])
    doing = {"start": "Starting", "stop": "Stopping", "delete": "Deleting"}[action]
    return answer(Said(f"{doing} {shorten(one.name, 50)}."))


@routes.get(_PATH + "/log")
async def log(request: web.Request) -> web.Response:
    more = await (await _client(request)).log(_named(request), number(request, "after"))
    return answer(CloudLog(plain(more.text), more.after))


@routes.get(_PATH + "/patch")
async def patch(request: web.Request) -> web.Response:
    return answer(await (await _client(request)).patch(_named(request)))


@routes.get(_PATH + "/diff")
async def diff(request: web.Request) -> web.Response:
    data = await (await _client(request)).patch(_named(request))
    text = await in_thread(
        lambda: "".join(map(_readable, re.split("(?m)^(?=diff --git )", data.decode(errors="replace"))))
    )
    return answer(CloudDiff(text[:_CHARACTERS_SHOWN], len(text) > _CHARACTERS_SHOWN))


def _readable(part: str) -> str:
    """One file of git's patch, in the form of the window's other diffs. An unusual header stays in sight."""
    if not (found := re.match(r'diff --git ("?)a/(.+)\1 \1b/\2\1\n', part)):
        return part and f"--- {part}"
    head, mark, rest = [*re.split("(?m)^(@@ |GIT binary patch$)", part[found.end() :], maxsplit=1), "", ""][:3]
    usual = re.compile(rf'index \S+( \d+)?|(---|\+\+\+) (/dev/null|"?[ab]/{re.escape(found[2])}"?\t?)|')
    remarks = "".join(f"{line}\n" for line in head.split("\n") if not usual.fullmatch(line))
    return f"--- {found[2]}\n{remarks}" + ("A binary file\n" if mark.startswith("GIT") else mark + rest)


async def _client(request: web.Request) -> "Client":
    from talos._tools.cloud.client import Client

    return await in_thread(lambda: Client(gateways_of(request)))


def _named(request: web.Request) -> str:
    return request.query.get("id", "")


def _keep(request: web.Request, key: str, client: "Client", offer: "Offer") -> None:
    (offers := request.app[OFFERS])[key] = client, offer
    asyncio.get_running_loop().call_later(_OFFER_SECONDS, offers.pop, key, None)
    if len(offers) > _MOST_OFFERS:
        del offers[next(iter(offers))]
