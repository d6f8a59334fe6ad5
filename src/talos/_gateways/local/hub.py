"""Turns a Hugging Face link into files at one commit, each with its size and SHA-256."""

import os
import re
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from talos._base.errors import TalosError, UsageError
from talos._base.words import some
from talos._gateways.local.download import Remote
from talos._gateways.local.library import parts, stem
from talos._gateways.local.web import Source, decoded, opened

_SITE = r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/"
_LINK = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)"
    r"(?::(?P<quant>[\w.-]+)|(?:/(?:blob|resolve|tree)/(?P<revision>refs/pr/\d+|[^/]+))?(?:/(?P<file>.+\.(?i:gguf)))?)",
    re.ASCII,
)
_USUAL_QUANT = "Q4_K_M"


class Link(NamedTuple):
    repository: str
    revision: str
    file: str
    quant: str


class Pinned(NamedTuple):
    repository: str
    commit: str
    files: list[Remote]


class _Large(msgspec.Struct):
    sha256: str = ""
    size: int = 0


class _File(msgspec.Struct):
    rfilename: str
    lfs: _Large | None = None


class _Revision(msgspec.Struct):
    sha: str
    siblings: list[_File]


def parse(text: str) -> Link | None:
    path = re.sub(rf"^(?:{re.escape(_source('').url)}|{_SITE})", "", re.split(r"[?#]", text.strip())[0])
    if not (found := _LINK.fullmatch(path.rstrip("/"))):
        return None
    revision, file = unquote(found["revision"] or "main"), unquote(found["file"] or "")
    return Link(found["repository"], revision, file, found["quant"] or "")


def pin(link: Link) -> Pinned:
    source = _source(f"api/models/{link.repository}/revision/{quote(link.revision, safe='')}?blobs=true")
    with opened(source) as response:
        if response.status in (401, 403, 404):  # The hub does not tell a private repository from a missing one.
            raise TalosError(
                f"{source.host} shows no {link.repository} at {link.revision} (status {response.status}). "
                "Check the link, and HF_TOKEN if the repository is private."
            )
        revision = decoded(source, response, _Revision)
    if not re.fullmatch(r"[0-9a-f]{40,64}", revision.sha):
        raise TalosError(f"{source.host} names no commit for {link.repository}. Check HF_ENDPOINT.")
    listed = {file.rfilename: file.lfs for file in revision.siblings}
    files = []
    for name in parts(_choose(link, list(listed))):
        if name not in listed:
            raise TalosError(f"{link.repository} lacks the part {name}. Choose another file.")
        source = _source(f"{link.repository}/resolve/{revision.sha}/{quote(name)}")
        large = listed[name]
        if not large or not large.sha256:
            large = _from_headers(source)
        if not re.fullmatch(r"[0-9a-f]{64}", large.sha256) or large.size <= 0:
            raise TalosError(f"{source.host} publishes no SHA-256 for {name}, so it cannot be checked. Choose another.")
        files.append(Remote(name.rpartition("/")[2], source, large.size, large.sha256))
    return Pinned(link.repository, revision.sha, files)


def _source(path: str) -> Source:
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    token = os.environ.get("HF_TOKEN", "").strip()
    if not re.fullmatch(r"https?://(?:\[[\w:]+\]|[\w.-]+)(?::\d+)?(?:/\S*)?", endpoint):
        raise UsageError("HF_ENDPOINT must read https://HOST. Correct it, or unset it.")
    if not re.fullmatch(r"[!-~]*", token):
        raise UsageError("HF_TOKEN has characters that no token has. Copy it again, or unset it.")
    return Source(f"{endpoint}/{path}", token)


def _choose(link: Link, names: list[str]) -> str:
    if link.file in names:
        return link.file
    # A projector is a model's eyes, and carries the same quantisations in its name.
    models = [name for name in names if stem(name) and parts(name)[0] == name and "mmproj" not in name.lower()]
    if not models:
        raise TalosError(f"{link.repository} has no GGUF model. Look for a repository whose name ends in -GGUF.")
    if not link.file and not link.quant and len(models) == 1:
        return models[0]
    quant = link.quant or _USUAL_QUANT
    ending = re.compile(rf"(?:^|[-./]){re.escape(quant)}$", re.IGNORECASE)
    matches = [] if link.file else [name for name in models if ending.search(stem(name) or "")]
    if matches:  # The shortest is the plain one: not a draft model's, nor a variant such as UD-Q4_K_M.
        return min(matches, key=lambda name: len(os.path.basename(stem(name) or "")))
    raise TalosError(f"{link.repository} has no {link.file or quant}. Add one of these after a slash: {some(models)}.")


def _from_headers(source: Source) -> _Large:
    """Some mirrors give the hash only as the download's tag."""
    with opened(source, method="HEAD") as response:
        headers = response.headers
    length = headers.get("x-linked-size") or headers.get("content-length", "")
    tag = headers.get("x-linked-etag") or headers.get("etag", "")
    return _Large(tag.removeprefix("W/").strip('"'), int(length) if length.isdecimal() else 0)
