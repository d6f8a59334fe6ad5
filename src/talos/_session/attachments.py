"""What a prompt brings along: `@file` mentions, and pictures by path or from the clipboard."""

import functools
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from talos._base import patterns
from talos._base import text as texts
from talos._base.errors import UsageError
from talos._base.threads import in_thread
from talos._base.words import shorten
from talos._gate.places import Places
from talos._protocol.commands import File
from talos._protocol.messages import Picture
from talos._protocol.tool import ToolError
from talos._tools import documents
from talos._tools.base import Workspace
from talos._tools.read import Read
from talos._tools.rest import first_page

MAX_ATTACHMENTS = 20
_PDF_CHARACTERS = 2_000_000
_TOKEN = patterns.pattern(r"""(?<!\S)(@?)(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\.|\S)+))""")
_PICTURE = patterns.pattern(r"\.(png|jpe?g|gif|webp|bmp|tiff?)$", re.I)


class Attached(NamedTuple):
    pictures: tuple[Picture, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    foreign: str = ""


async def attach(
    text: str, pasted: Sequence[bytes], workspace: Workspace, places: Places, files: Sequence[File] = ()
) -> Attached:
    pictures, notes, warnings, foreign = list[Picture](), list[str](), list[str](), ""
    if len(files) > MAX_ATTACHMENTS:
        raise UsageError(f"A prompt takes {MAX_ATTACHMENTS} files at most. Send fewer.")
    for file in (one for one in files if not documents.is_picture(one.data)):
        name, content = shorten(file.name), await in_thread(functools.partial(_text_of, file))
        notes.append(f"The user attached {name}:\n{first_page(workspace, content)}")
        foreign = foreign or f"the document {name}" * documents.is_pdf(file.data)
    for data in (*pasted, *(one.data for one in files if documents.is_picture(one.data))):
        try:
            fitted = await in_thread(lambda data=data: documents.fit_picture(io.BytesIO(data)))  # type: ignore[misc]
        except ToolError as error:
            raise UsageError(str(error)) from None
        pictures.append(fitted.stored_in(workspace.blobs))
    # Only the user's own typing can name a file, and not what was piped in.
    for name in _named(text.partition("\n<stdin>\n")[0], workspace)[:MAX_ATTACHMENTS]:
        if why := places.closed(path := workspace.real(name), reading=True) or (
            places.secret(path) and "it may hold secrets"
        ):
            warnings.append(f"{name} was not attached: {why}.")
            continue
        try:
            result = await (await Read(workspace).prepare(Read.arguments(name))).run()
        except (ToolError, OSError) as error:
            warnings.append(f"{name} was not attached: {error}")
        else:
            pictures += result.pictures
            notes += [f"The user attached {name}:\n{result.text}"] * (not result.pictures)
            foreign = foreign or result.foreign
    return Attached(tuple(pictures), tuple(notes), tuple(warnings), foreign)


def _text_of(file: File) -> str:
    try:
        if documents.is_pdf(file.data):
            return documents.pdf_text(io.BytesIO(file.data), 1, None, _PDF_CHARACTERS)
    except ToolError as error:
        raise UsageError(f"{shorten(file.name)}: {error}") from None
    if (decoded := texts.decode(file.data)) is None:
        raise UsageError(f"{shorten(file.name)} is not text, a picture or a PDF. Put it in the project and name it.")
    return texts.readable(texts.with_line_feeds(decoded[0]))


def _named(text: str, workspace: Workspace) -> list[str]:
    names = []
    for token in _TOKEN.finditer(text[:100_000]):
        whole = token[2] or token[3] or re.sub(r"\\(.)", r"\1", token[4])
        for name in (whole, whole.rstrip(".,;:!?)")):
            if (
                (token[1] or _PICTURE.search(name))
                and name
                and "\0" not in name
                and workspace.machine.files.exists(workspace.real(name))
            ):
                names.append(name)
                break
    return list(dict.fromkeys(names))
