"""What the window's routes share: typed JSON in and out, and errors as one line."""

from typing import Any, TypeVar

from aiohttp import web

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import size
from talos._home.crash import crash_line
from talos._home.folder import Home
from talos._window.access import Handler

T = TypeVar("T")
MAX_BODY_BYTES = 4_000_000
HOME = web.AppKey("home", Home)
FOLDER = web.AppKey("folder", str)  # Where `talos gui` was started.


def answer(value: Any = None, status: int = 200) -> web.Response:
    return web.Response(body=jsonl.wire(value), status=status, content_type="application/json")


async def body(request: web.Request, shape: type[T]) -> T:
    try:
        return jsonl.Reader[T](shape).read(await request.read())
    except ValueError as error:
        raise UsageError(f"The request is not valid: {error}.") from None


def number(request: web.Request, name: str, default: int = 0) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise UsageError(f"{name} must be a whole number.")
    return int(text)


@web.middleware
async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return answer({"error": f"The request is larger than {size(MAX_BODY_BYTES)}. Put the text in a file."}, 413)
    except web.HTTPException:
        raise
    except TalosError as error:
        return answer({"error": str(error)}, 400 if isinstance(error, UsageError) else 409)
    except Exception as error:
        return answer({"error": crash_line(request.app[HOME], error)}, 500)
