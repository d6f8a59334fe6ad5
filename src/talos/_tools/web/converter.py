"""The process that reads one page, PDF or picture from the web. It has no keys, and limited memory."""

import contextlib
import io
import sys

import msgspec

from talos._base.text import readable
from talos._protocol.tool import ToolError
from talos._tools import documents
from talos._tools.web.charsets import decoded
from talos._tools.web.kinds import Kind

MAX_CHARACTERS = 2_000_000
MAX_MEMORY_BYTES = 1_500_000_000
_PDF_SECONDS = 20  # Short of the whole limit, so that the pages read so far come back.


class Job(msgspec.Struct):
    kind: Kind
    url: str
    content_type: str
    data: bytes


class Converted(msgspec.Struct):
    text: str = ""
    picture: bytes = b""
    media_type: str = ""
    problem: str = ""


def _limit_memory() -> None:
    if sys.platform == "win32":
        from talos._base.windows import jobs

        return jobs.limit_own_memory(MAX_MEMORY_BYTES)
    import resource

    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, MAX_MEMORY_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # macOS has no limit on memory.
            resource.setrlimit(limit, (most, most))
    return None


def main() -> None:
    _limit_memory()
    sys.setrecursionlimit(12_000)  # The parser nests elements 2,048 deep.
    try:
        converted = _convert(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job))
    except ToolError as error:
        converted = Converted(problem=readable(str(error)))
    converted.text = readable(converted.text[: MAX_CHARACTERS + 1])
    sys.stdout.buffer.write(msgspec.msgpack.encode(converted))


def _convert(job: Job) -> Converted:
    if job.kind == "picture":
        fitted = documents.fit_picture(io.BytesIO(job.data))
        return Converted(fitted.remark, fitted.data, fitted.media_type)
    if job.kind == "pdf":
        return Converted(documents.whole_pdf_text(io.BytesIO(job.data), MAX_CHARACTERS, _PDF_SECONDS))
    from talos._tools.web.pages import page_text

    return Converted(page_text(decoded(job.data, job.content_type, page=True), job.url))
