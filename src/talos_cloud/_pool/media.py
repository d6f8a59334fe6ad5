"""Pictures and speech, and the prices of all that is not chat."""

from decimal import Decimal
from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct
from msgspec.structs import replace

from talos._base import jsonl
from talos._gateways.once import tables
from talos._protocol.messages import Json
from talos._tools.media.maker import MOST_BYTES, is_text
from talos_cloud._books.holds import Used
from talos_cloud._core.clock import now
from talos_cloud._core.money import DOLLAR, usd
from talos_cloud._core.refusal import Refused
from talos_cloud._pool import buying
from talos_cloud._pool.studio import DEFAULT, Studio
from talos_cloud._web.visit import Route, Visit, as_json

_LARGEST_REQUEST = 400_000


class _Picture(Struct):
    """One price must cover each picture, so the sizes are few and the quality is fixed."""

    prompt: Annotated[str, Meta(min_length=1, max_length=32_000)]
    model: str = DEFAULT
    n: Literal[1] | None = 1
    size: Literal["1024x1024", "1536x1024", "1024x1536", "auto"] | None = None


class _Speech(Struct):
    input: Annotated[str, Meta(min_length=1, max_length=4096)]
    model: str = DEFAULT
    voice: Annotated[str, Meta(max_length=100)] = "alloy"
    response_format: Literal["mp3", "wav", "opus", "aac", "flac", "pcm"] = "mp3"


class Media:
    def __init__(self, studio: Studio, search_price: float | None) -> None:
        self._studio, self._search_price = studio, search_price
        self.routes = [
            Route("GET", "/v1/prices", "key", self._prices),
            Route("POST", "/v1/images/generations", "key", self._image),
            Route("POST", "/v1/audio/speech", "key", self._speech),
        ]

    async def _prices(self, visit: Visit) -> Json:
        offers = {
            medium: {name: one.price for name, one in makers.items()} for medium, makers in self._studio.makers.items()
        } | {"search": {} if self._search_price is None else {DEFAULT: self._search_price}}
        price = visit.cloud.meter.price
        return {
            kind: {name: price(buying.cost_of(each)) / DOLLAR for name, each in offer.items()}
            for kind, offer in offers.items()
        }

    async def _image(self, visit: Visit) -> web.Response:
        asked = await visit.json(_Picture, _LARGEST_REQUEST)
        maker = self._studio.named("image", asked.model)
        size = "1024x1024" if asked.size in (None, "auto") else asked.size
        body: Json = {"model": maker.provider.model, "prompt": asked.prompt, "n": 1, "size": size}
        body |= {"quality": "medium"} if "gpt-image" in maker.provider.model else {}
        async with buying.holding(visit, maker.cost(1)) as hold:
            answer = await maker.ask("/images/generations", jsonl.wire(body), MOST_BYTES)
            made = [_part(one) for one in tables(answer.json(), "data")[:1]]
            if not any(made):
                raise Refused(503, "The provider behind this server sent no picture. Nothing was charged.")
            charge = await visit.cloud.meter.settle(hold, Used("image", maker.name, maker.cost(1, answer)))
        return as_json({"created": now(), "data": made}, headers={"x-cost-usd": usd(charge)})

    async def _speech(self, visit: Visit) -> web.Response:
        asked = await visit.json(_Speech, _LARGEST_REQUEST)
        maker, units = self._studio.named("speech", asked.model), Decimal(len(asked.input)) / 1000
        async with buying.holding(visit, maker.cost(units)) as hold:
            answer = await maker.ask(
                "/audio/speech", jsonl.wire(replace(asked, model=maker.provider.model)), MOST_BYTES
            )
            if is_text(answer):
                raise Refused(503, "The provider behind this server sent no sound. Nothing was charged.")
            charge = await visit.cloud.meter.settle(hold, Used("speech", maker.name, maker.cost(units, answer)))
        kind = f"audio/{'mpeg' if asked.response_format == 'mp3' else asked.response_format}"
        return web.Response(body=answer.data, content_type=kind, headers={"x-cost-usd": usd(charge)})


def _part(picture: Json) -> Json:
    return {name: picture[name] for name in ("b64_json", "url") if picture.get(name)}
