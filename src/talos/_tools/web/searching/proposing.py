"""A search from its card to its result."""

import base64
from collections.abc import Awaitable, Callable
from urllib.parse import unquote, urlsplit

from talos import __version__
from talos._base import jsonl
from talos._base.addresses import host_of
from talos._base.errors import UsageError
from talos._base.jsonl import dig
from talos._gateways import faults
from talos._gateways.access import access_to
from talos._gateways.gateways import Gateway, is_web_address
from talos._gateways.hosted import Server
from talos._gateways.once import Answer, amount, exchange
from talos._protocol.effects import Use
from talos._protocol.messages import Usage
from talos._protocol.model import ModelError
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Workspace
from talos._tools.paying import Bill
from talos._tools.web.searching import refusals
from talos._tools.web.searching.results import Found, Quoting, line, listed
from talos._tools.web.searching.services import SERVICES, Service, read_results

LONGEST_QUERY = 400  # Brave and Tavily take no more.
_SERVICE_SECONDS = 30
_GATEWAY_SECONDS = 180
_MOST_BYTES = 5_000_000
_USUAL_TOKENS = Usage(input=15_000, output=500)  # The results count as input for the model that searches.


def at_service(workspace: Workspace, given: str, key: str | None) -> Proposal:
    config, query = workspace.gateways.settings.values.web_search, _checked(given)
    service = SERVICES[config.service]
    url, login = address_of(service, config.base_url or service.base_url)
    name = service.name + f" at {host_of(url)}" * bool(config.base_url)
    charges = bool(key) or config.service == "searxng"
    price = (service.price if config.price is None else config.price) if charges else 0
    bill = Bill(workspace.journal, service.name, "search", f"your {service.name} {'key' if key else 'account'}", price)
    asking = service.ask(query, key or "")
    headers = {"user-agent": f"Mozilla/5.0 (compatible; talos/{__version__})", "accept": "application/json"}
    headers |= login | asking.headers

    async def send() -> Answer:
        with bill.sending():
            target = url + f"?{asking.parameters}" * bool(asking.parameters)
            return await exchange(target, headers, asking.body, _SERVICE_SECONDS, _MOST_BYTES)

    async def search() -> Found:
        answer = await refusals.patiently(send)
        refusals.check(service.name, answer, keyed=bool(key))
        if not bill.free:
            bill.paid(amount(dig(answer.json(), "costDollars", "total")))
        if (hits := service.read(answer)) is None:
            raise ToolError(f"{name} sent something that is not search results. Check base_url under [web_search].")
        return Found(hits)

    return _proposal(workspace, name, query, bill, search)


async def at_server(workspace: Workspace, given: str) -> Proposal:
    query, server = _checked(given), Server.of(workspace.gateways)
    name, url = server.gateway.name, server.gateway.url("/search")
    bill = Bill(workspace.journal, name, "search", f"your {name} credit", await server.price("search"))

    async def send() -> Answer:
        with bill.sending():
            body = jsonl.wire({"query": query})
            return await exchange(url, server.gateway.headers(server.key), body, _GATEWAY_SECONDS, _MOST_BYTES)

    async def search() -> Found:
        if (answer := await refusals.patiently(send)).status >= 300:
            raise faults.from_response(name, *answer)
        bill.paid(amount(answer.headers.get("x-cost-usd")))
        return Found(read_results(answer) or ())

    return _proposal(workspace, f"the server {name}", query, bill, search)


async def at_gateway(workspace: Workspace, given: str, gateway: Gateway, model: str) -> Proposal:
    from talos._tools.web.searching.built_in import BUILT_IN

    query, built_in, billing = _checked(given), BUILT_IN[gateway.kind_name], gateway.kind.billing
    access, on_plan = access_to(workspace.gateways, gateway), billing == "plan"
    try:
        tariff = None if on_plan else (await access.facts(model)).tariff
    finally:
        access.client.close()
    own_fee = workspace.gateways.settings.values.web_search.price
    fee = built_in.fee if own_fee is None else own_fee

    def price(searches: int, usage: Usage | None) -> float | None:
        return 0.0 if on_plan else searches * fee + tariff.cost(usage) if tariff and usage else None

    payer = "your ChatGPT plan" if on_plan else f"your {gateway.name} key"
    bill = Bill(workspace.journal, f"{gateway.name}/{model}", "search", payer, price(1, _USUAL_TOKENS), billing)

    async def send() -> Answer:
        request = built_in.ask(gateway, await access.current_key(), model, query)
        with bill.sending():
            return await exchange(*request, _GATEWAY_SECONDS, _MOST_BYTES)

    async def search() -> Found:
        answer = await refusals.patiently(send)
        if answer.status == 401 and await access.renew():
            answer = await send()
        if answer.status >= 300:
            raise faults.from_response(gateway.name, *answer)
        try:
            outcome = built_in.read(gateway.name, answer)
        except ModelError as error:
            if not error.status:  # Not a refusal, but a reply that was cut short or garbled.
                bill.record(bill.estimate, None)
            raise
        bill.record(price(outcome.searches, outcome.usage) if outcome.cost is None else outcome.cost, outcome.usage)
        if outcome.problem and not outcome.found.hits:
            raise ToolError(f"The search at {gateway.name} failed: {line(outcome.problem, 300).rstrip('.')}.")
        if not outcome.searches and not outcome.found.hits:
            raise ToolError(f"{bill.payee} answered without searching. Word the query as a request to look it up.")
        return outcome.found

    return _proposal(workspace, f"the gateway {gateway.name}", query, bill, search)


def _proposal(
    workspace: Workspace, name: str, query: str, bill: Bill, search: Callable[[], Awaitable[Found]]
) -> Proposal:
    async def run() -> Result:
        try:
            text = listed(await search(), workspace.page)
        except Quoting as error:
            return Result(f"Error: {error}", failed=True, foreign=f"a message from {name}")
        except (ModelError, UsageError) as error:
            raise ToolError(str(error)) from None
        if not text:
            return Result(f"No results from {name}. Try fewer or other words.")
        return Result(text, foreign=f"search results from {name}")

    # A paid search is a service of its own, so that leave to search for free never comes to cover it.
    service = f"{'web' if bill.free else 'paid web'} search with {name}"
    why = "" if bill.free else f"it draws on {bill.payer}"
    effect = Use(service, changes=False, detail=query, users_call=why)
    return Proposal("web_search", f'Search {name} for "{query}" ({bill})', (effect,), run, price=bill.estimate)


def _checked(given: str) -> str:
    query = " ".join(jsonl.whole_characters(given).split())
    if not 0 < len(query) <= LONGEST_QUERY:
        raise ToolError(f"A query has 1 to {LONGEST_QUERY} characters. Give a few words.")
    return query


def address_of(service: Service, base_url: str) -> tuple[str, dict[str, str]]:
    """Where to ask, and the header for a login that the address holds."""
    if not is_web_address(base_url := base_url.strip()):
        raise ToolError('base_url under [web_search] is not an address such as "https://search.example.org".')
    parts = urlsplit(base_url)
    # People paste the whole address of a search, or a part of it.
    path, steps = parts.path.rstrip("/"), service.path.rstrip("/").split("/")
    for length in range(len(steps), 1, -1):
        path = path.removesuffix("/".join(steps[:length]))
    url = f"{parts.scheme}://{host_of(base_url)}{path}{service.path}"
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    return url, {"authorization": f"Basic {login}"} if parts.username else {}
