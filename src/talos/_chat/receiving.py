"""A message's files and voice notes, made into a prompt."""

import asyncio
import itertools
import os
import re
from typing import NamedTuple

from talos._base import text as texts
from talos._base.errors import TalosError, describe
from talos._base.words import size
from talos._chat.seam import App, Attachment, Later, Said
from talos._gateways.gateways import Gateways
from talos._protocol.commands import File, Prompt
from talos._tools import documents

FOLDER = "talos-inbox"
_ATTEMPTS = 8
_MOST_ATTACHED = 19  # One more is for forwarded words.


class Received(NamedTuple):
    prompt: Prompt
    heard: str  # What the voice notes said.


async def receive(app: App, gateways: Gateways, said: Said, cwd: str | None) -> Received:
    """Every file is saved in the working folder, if that is on this computer. What a model can read is attached."""
    heard, paths, files = list[str](), list[str](), list[File]()
    for attachment in said.files:
        data = await _download(app, attachment)
        if attachment.voice:
            from talos._gateways.voice import transcribe

            heard.append(await transcribe(gateways, data))
            continue
        paths += [_save(cwd, attachment.name, data)] if cwd else []
        if documents.is_picture(data) or documents.is_pdf(data) or texts.decode(data) is not None:
            files.append(File(os.path.basename(paths[-1]) if cwd else _safe(attachment.name), data))
        elif not cwd:
            raise TalosError("This session works on a phone, so a chat can give it only text, pictures and PDFs.")
    files = files[:_MOST_ATTACHED]
    if said.forwarded:
        data = said.forwarded.encode(errors="replace")
        paths += [_save(cwd, "forwarded.txt", data)] if cwd else []
        files.append(File("a forwarded message, in someone else's words", data))
    speech = " ".join(heard).strip()
    saved = f"(Sent with this message, and saved as: {', '.join(paths)})" if paths else "(Attached.)" * bool(files)
    if not (text := "\n\n".join(filter(None, (said.text.strip(), speech, saved)))):
        raise TalosError(
            "No words could be made out." if heard else "Talos reads text, files, pictures and voice notes."
        )
    return Received(Prompt(text, files=tuple(files), foreign="a forwarded message" * bool(said.forwarded)), speech)


async def _download(app: App, attachment: Attachment) -> bytes:
    if attachment.size > app.most_download:
        raise TalosError(
            f"{_safe(attachment.name)} has {size(attachment.size)}, and a bot can fetch {size(app.most_download)} at "
            "most. Send a smaller file."
        )
    for attempt in range(_ATTEMPTS - 1):
        try:
            return await app.download(attachment)
        except Later as error:
            await asyncio.sleep(error.seconds or 2**attempt / 2)
    return await app.download(attachment)


def _safe(name: str) -> str:
    stem, ending = os.path.splitext(re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1]).lstrip(".-"))
    return (stem[:50] or "file") + ending[:12]


def _save(cwd: str, name: str, data: bytes) -> str:
    """It replaces nothing and follows no link. Gives the path from the working folder."""
    folder, (stem, ending) = os.path.join(cwd, FOLDER), os.path.splitext(_safe(name))
    if f"{stem}{ending}".upper() in ("AGENTS.MD", "CLAUDE.MD"):
        stem += "-sent"  # It would be taken for the folder's instructions.
    try:
        if not os.path.lexists(folder):
            os.mkdir(folder)
            _create(os.path.join(folder, ".gitignore"), b"*\n")
        elif os.path.islink(folder):
            raise TalosError(f"{folder} is a link, so no file is saved there. Remove it.")
        for number in itertools.count(1):
            chosen = stem + f"-{number}" * (number > 1) + ending
            if _create(os.path.join(folder, chosen), data):
                break
    except OSError as error:
        raise TalosError(f"Cannot save the file ({describe(error)}). Mend that, then send it again.") from None
    return f"{FOLDER}/{chosen}"


def _create(path: str, data: bytes) -> bool:
    try:
        with open(path, "xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True
