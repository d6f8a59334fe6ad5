"""A chat request from top to bottom: hold, relay, settle."""

import asyncio

from aiohttp import web

from talos._gateways.prices import Rates
from talos._protocol.messages import Json, Usage
from talos_cloud._core.money import DOLLAR, exact
from talos_cloud._core.refusal import Refused
from talos_cloud._pool.answering import Answer, usage_of
from talos_cloud._pool.asked import Asked
from talos_cloud._pool.conversation import conversation_of
from talos_cloud._pool.providers import require_plan
from talos_cloud._pool.relay import Relay
from talos_cloud._pool.sealing import Seal
from talos_cloud._pool.sizing import Sizing
from talos_cloud._pool.upstreams import Upstream, Upstreams
from talos_cloud._web.visit import Route, Visit


class Chat:
    def __init__(self, upstreams: Upstreams) -> None:
        self._upstreams = upstreams
        self.routes = [
            Route("POST", "/v1/chat/completions", "key", self._complete),
            Route("GET", "/v1/models", "key", self._list),
            Route("GET", "/v1/models/{name:.+}", "key", self._one),
        ]

    async def _complete(self, visit: Visit) -> web.StreamResponse:
        require_plan(visit)
        caller, meter = visit.caller, visit.cloud.meter
        asked = await visit.json(Asked, int(visit.cloud.values.limits.request_mb * 1e6))
        chain, seal = await self._upstreams.chain(asked.model), Seal(visit.cloud, caller.account)
        conversation = conversation_of(asked, len(await visit.body()), seal)
        sizing = Sizing(meter, chain, conversation, asked.max_completion_tokens or asked.max_tokens)
        answer = Answer(visit, asked)
        async with meter.holding(caller.payer, caller.account, sizing.need, caller.workload) as hold:
            if visit.hung_up:
                raise ConnectionResetError
            relay = Relay(asked, conversation.request, sizing.max_tokens(hold.amount), answer.show)
            work = asyncio.create_task(relay.reply(chain))
            try:
                await answer.follow(work)
            except ConnectionError:
                await relay.hear_out(work)
                raise
            finally:
                work.cancel()
                work.add_done_callback(lambda done: done.cancelled() or done.exception())
                used = relay.used(sizing.usual_input)
                charge = await meter.settle(hold, used) if used else 0
        try:
            reply = work.result()
        except Refused as refusal:
            return await answer.fail(refusal, used and usage_of(used.usage, charge))
        return await answer.finish(reply, seal.close(reply, reply.origin), used.usage if used else Usage(), charge)

    async def _list(self, visit: Visit) -> Json:
        return {"object": "list", "data": [_described(visit, one) for one in (await self._upstreams.served()).values()]}

    async def _one(self, visit: Visit) -> Json:
        chain = await self._upstreams.chain(name := visit.part("name"))
        return _described(visit, next(one for one in chain if one.name == name))


def _described(visit: Visit, upstream: Upstream) -> Json:
    """With OpenRouter's further fields, which the agent reads. Prices are for one token, margin included."""
    facts, rates = upstream.facts, upstream.rates()
    factor = (1 + visit.cloud.meter.margin) / DOLLAR
    pricing = {name: f"{(exact(rate) * factor).normalize():f}" for name, rate in _named(rates).items()}
    entry: Json = {"id": upstream.name, "object": "model", "created": 0, "owned_by": "talos", "pricing": pricing}
    entry |= {"context_length": facts.window, "max_tokens": upstream.max_output}
    if facts.pictures is not None:
        entry["architecture"] = {"input_modalities": ["text", *["image"] * facts.pictures]}
    return entry | ({"supported_parameters": ["max_tokens"]} if facts.tools is False else {})


def _named(rates: Rates) -> dict[str, float]:
    cache = {"input_cache_read": rates.cached, "input_cache_write": rates.written}
    return {"prompt": rates.input, "completion": rates.output, **cache}
