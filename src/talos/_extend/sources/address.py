"""What a source, as the user typed it, stands for."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from talos._base.errors import UsageError
from talos._base.words import shorten

_ARCHIVE = re.compile(r"\.(zip|skill|tar(\.(gz|bz2|xz))?|tgz|tbz2?|txz)$", re.IGNORECASE)
_REPOSITORY = r"(?P<repository>[A-Za-z0-9][\w-]*/[\w.-]+?)(?:\.git)?"
_SHORT = re.compile(rf"(?:github:|github\.com/)?{_REPOSITORY}(?:/(?P<path>[^@#]*))?(?:[@#](?P<ref>.+))?", re.ASCII)
_PAGE = re.compile(
    rf"(?:https?://)?(?:www\.)?github\.com/{_REPOSITORY}/(?P<view>tree|blob|commit)/(?P<rest>[^?#]+).*", re.ASCII
)
_URL = re.compile(r"(https?|ssh|git)://(\w[^/@]*@)?[\w\[][^/@]*(/.*)?|file:///.+", re.ASCII)
_SCP = re.compile(r"(\w[\w.-]*@)?\w[\w.-]*:(?![:-]|//).+", re.ASCII)
_REF = re.compile(r"(?!.*\.\.)\w[\w./+@-]*")
_FORMS = "Give owner/repo, a git address, a .zip or .tar.gz, or a folder."


class Address(NamedTuple):
    kind: Literal["git", "archive", "folder"]
    location: str
    ref: str | None = None
    path: str = ""  # A folder in the repository.
    page: str = ""  # A ref and a path in one, as GitHub's links have them. A ref may hold slashes too.

    @property
    def origin(self) -> str:
        if os.path.isabs(self.location):
            return self.location
        bare = re.sub(r"(?<=^ssh://)([^/@:]*):[^/@]*@", r"\1@", re.sub(r"^(https?://)[^/]*@", r"\1", self.location))
        if self.path:
            return f"{bare}/tree/HEAD/{quote(self.path)}"
        return bare.partition("?")[0]  # A query may hold a token.

    @property
    def name(self) -> str:
        last = re.split("[/:]", (self.path or self.origin).rstrip("/").removesuffix("/.git"))[-1]
        return re.sub(r"[^\w.-]+", "-", _ARCHIVE.sub("", last).removesuffix(".git")).strip(".-")[:64] or "source"


def parse(source: str, ref: str | None, git_only: bool) -> Address:
    source = source.strip()
    if not source or not source.isprintable():
        raise UsageError(f"That is not a source. {_FORMS}")
    address = _local(source, git_only or bool(ref)) or _remote(source)
    address = address._replace(ref=ref or address.ref)
    if address.kind != "git" and (git_only or address.ref):
        raise UsageError(f"{address.origin} is not a git repository, so it has no commits. Give a git address.")
    for named in filter(None, (address.ref, address.page.partition("/")[0])):
        if not _REF.fullmatch(named):
            raise UsageError(f"{shorten(named)} is not a branch, tag or commit. Check its spelling.")
    if ".." in f"{address.path}/{address.page}".split("/"):
        raise UsageError("A path in a repository cannot hold `..`. Name the folder itself.")
    return address


def _local(source: str, prefer_git: bool) -> Address | None:
    path, ref = os.path.expanduser(source), None
    if not os.path.exists(path) and (pinned := re.fullmatch(r"(.+)[@#](.+)", path)):
        path, ref = pinned[1], pinned[2]
    if not os.path.exists(path):
        if source.startswith(("/", ".", "~")) or (_ARCHIVE.search(source) and not re.search("[:/]", source)):
            raise UsageError(f"There is no file or folder {shorten(source, 200)}. Check the path.")
        return None
    path = os.path.abspath(path)
    if os.path.basename(path).lower() in ("skill.md", "plugin.json") and os.path.isfile(path):
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        return Address("archive", path, ref)
    bare = all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects", "refs"))
    checkout = os.path.exists(os.path.join(path, ".git"))
    return Address("git" if bare or (checkout and (prefer_git or ref)) else "folder", path, ref)


def _remote(source: str) -> Address:
    if found := _PAGE.fullmatch(source):
        page = unquote(found["rest"]).strip("/")
        page = page.rpartition("/")[0] if found["view"] == "blob" else page
        return Address("git", f"https://github.com/{found['repository']}", page=page)
    if found := _SHORT.fullmatch(source):
        path = re.sub(r"(^|/)SKILL\.md$", "", (found["path"] or "").strip("/"))
        return Address("git", f"https://github.com/{found['repository']}", found["ref"], path)
    source = source.removeprefix("git+")
    location, _, ref = source.partition("#")
    if pinned := re.fullmatch(r"(.+\.git|https://github\.com/[^/]+/[^/]+)@([^:]+)", location):
        location, ref = pinned[1], pinned[2]
    if _URL.fullmatch(location):
        try:
            parts = urlsplit(location)
            parts.port  # noqa: B018
        except ValueError:
            raise UsageError(f"That address has a wrong host or port. {_FORMS}") from None
        if _ARCHIVE.search(parts.path) and parts.scheme in ("http", "https", "file"):
            return Address("archive", unquote(parts.path) if parts.scheme == "file" else location)
    elif not _SCP.fullmatch(location):
        raise UsageError(f"{shorten(Address('git', location).origin)} is not a source. {_FORMS}")
    return Address("git", location, ref or None)


def remote_only(source: str, ref: str | None) -> str:
    """For a source that someone else will fetch: written so that it cannot be taken for a file of theirs."""
    source = source.strip()
    if len(source) > 1000 or not source.isprintable() or source.startswith(("/", ".", "~", "-", "file:", "git+file:")):
        raise UsageError("Others cannot fetch that. Give owner/repo, a git address, or a link to a .zip or .tar.gz.")
    if re.search(r"^(git\+)?https?://[^/]*@|://[^/@]*:[^/@]*@|\?", source):
        raise UsageError("That address may hold a password or token, which others would see. Give it without.")
    if _PAGE.fullmatch(source):
        source = source if source.startswith("http") else f"https://{source}"
    elif _SHORT.fullmatch(source) and not source.startswith("github:"):
        source = f"github:{source.removeprefix('github.com/')}"
    _remote(source)
    parse(source, ref, git_only=False)
    return source
