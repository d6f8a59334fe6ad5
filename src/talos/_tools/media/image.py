"""POST /images/generations."""

import asyncio
import base64
import contextlib
import io

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.words import shorten
from talos._gateways.once import Answer, tables, whole
from talos._gateways.prices import Rates, flat
from talos._protocol.events import Notice
from talos._protocol.messages import Json, Usage
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools import documents
from talos._tools.media.maker import Maker, charge, within
from talos._tools.media.saving import NewFile

_FORMATS = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "webp": "webp"}
_SIZES = {"square": "1024x1024", "landscape": "1536x1024", "portrait": "1024x1536"}
_LONGEST_PROMPT = 32_000
# OpenAI bills all of this family by the token, at the same rates.
_FAMILY = "gpt-image-2"
_TARIFF = flat(Rates(5, 30, 1.25, 5))
_USUAL_TOKENS = 1756  # gpt-image-2's for a square of medium quality, the dearest of the three shapes.


def propose(maker: Maker, prompt: str, path: str, shape: str) -> Proposal:
    prompt, file = within(prompt, "prompt", _LONGEST_PROMPT), NewFile(maker.workspace, path, _FORMATS)
    listed = maker.at_openai and maker.model.startswith(_FAMILY) and maker.medium.price is None
    bill = maker.bill("image", 1, _TARIFF.cost(Usage(len(prompt) // 4, 0, _USUAL_TOKENS)) if listed else None)
    body: Json = {"model": maker.model, "prompt": prompt, "n": 1, "size": _SIZES[shape]}
    if "gpt-image" in maker.model:  # Left to itself it may choose a quality that costs many times as much.
        body |= {"quality": "medium", "output_format": _FORMATS[file.ending]}

    async def run() -> Result:
        answer = await maker.buy(bill, "/images/generations", jsonl.wire(body))
        counts = answer.json().get("usage")
        usage, cost = Usage(whole(counts, "input_tokens"), 0, whole(counts, "output_tokens")), charge(answer)
        if cost is None:
            cost = _TARIFF.cost(usage) if listed and usage.output else bill.estimate
        bill.record(cost, usage)
        data = await _picture_in(maker, answer)
        # Nothing below waits, so that no interrupt can come between the picture and its file.
        try:
            fitted = documents.fit_picture(io.BytesIO(data))
        except ToolError as error:
            saved = file.save(data)
            return saved._replace(text=f"{saved.text} {error}", failed=True)
        saved = file.save(_converted(data, _FORMATS[file.ending]), f"{fitted.remark}, ")
        return saved._replace(pictures=(fitted.stored_in(maker.workspace.blobs),))

    return maker.propose(f'a {shape} picture of "{shorten(prompt, 300)}"', prompt, file, bill, run)


async def _picture_in(maker: Maker, answer: Answer) -> bytes:
    first = next(iter(tables(answer.json(), "data")), {})
    encoded, url, data = first.get("b64_json"), first.get("url"), b""
    if not encoded and isinstance(url, str) and not url.startswith("data:"):
        where = f"The picture is paid for and is at {shorten(url, 2000)}, but was not downloaded."
        try:
            data = (await maker.get(url)).data
        except asyncio.CancelledError:
            maker.workspace.journal.record_fact(Notice(where, lasting=True))
            raise
        except (TalosError, ToolError, ValueError) as error:
            raise ToolError(f"{where} {error} Give the user that address, and do not make it again.") from None
    elif isinstance(inline := encoded or url, str):
        with contextlib.suppress(ValueError):
            data = base64.b64decode(inline.rpartition(",")[2])
    if not documents.is_picture(data):
        raise ToolError(f"{maker.name} sent no picture, and may have charged. Check the model under [media.image].")
    return data


def _converted(data: bytes, wanted: str) -> bytes:
    """Most gateways choose the format themselves, and a file should be what its name says."""
    from PIL import Image

    with contextlib.suppress(OSError, ValueError), Image.open(io.BytesIO(data)) as picture:
        if picture.format != wanted.upper():
            mode = "RGBA" if picture.has_transparency_data and wanted != "jpeg" else "RGB"
            picture.convert(mode).save(out := io.BytesIO(), wanted, quality=95)
            return out.getvalue()
    return data
