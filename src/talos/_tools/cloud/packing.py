"""A folder as an upload: never a file that git ignores, and never one that holds a key."""

import io
import os
import re
import stat
import subprocess
import tarfile
import tempfile
from typing import NamedTuple

from talos._base.errors import UsageError
from talos._base.paths import inside, project_root
from talos._base.words import count, shorten, size, some
from talos._gate.places import Places
from talos._gate.rules import Rules
from talos._gateways.gateways import Gateways
from talos._home.masking import Mask

MOST_FILES = 50_000
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk", ".key")
_LOGINS = (".netrc", ".npmrc", ".pypirc", ".git-credentials", ".envrc", ".pgpass", ".htpasswd")
_TOOL_LOGINS = ("/_netrc", "/.aws/credentials", "/.docker/config.json", "/.kube/config")
# Looser than the mask: a key may be indented, quoted or on one line.
_PRIVATE_KEYS = (rb"(?s)PRIVATE KEY(?: BLOCK)?-----.{0,300}?[A-Za-z0-9+/]{40}", rb"AGE-SECRET-KEY-1[A-Z0-9]{58}")
_GIT_SETTINGS = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")  # They may name a file of things to ignore.
_UNPACKED_FACTOR = 10


class Upload(NamedTuple):
    archive: bytes
    names: list[str]
    kept_back: list[str]

    def __str__(self) -> str:
        return f"{count(len(self.names), 'file')}, {size(len(self.archive))} packed"

    def listing(self, most: int) -> str:
        back = f"\nKept back, as keys or links that lead outside: {some(self.kept_back, 20)}" * bool(self.kept_back)
        return f"Uploads {self}: {some(self.names, most) or 'nothing'}{back}"


def places_for(gateways: Gateways, *folders: str) -> Places:
    """With the user's rules against reading, for each of these folders' projects."""
    roots = list(map(project_root, folders))
    places = Places(roots[0], gateways.home.path, os.environ, gateways.secrets)
    rules = (rule for root in roots for rule in Rules(gateways.home, root).current())
    places.denied = [rule.scope for rule in rules if (rule.kind, rule.verdict) == ("read", "deny")]
    return places


def pack(folder: str, places: Places, most_bytes: int) -> Upload:
    """It blocks."""
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder. Name the one to upload.")
    if why := places.closed(folder) or (inside(places.user, folder) and "it holds your whole home folder"):
        raise UsageError(f"{folder} cannot be uploaded: {why}. Name a project's folder.")
    if ".git" in folder.split(os.sep):
        raise UsageError(f"{folder} cannot be uploaded: it is git's own. Name a project's folder.")
    if _git(folder, "check-ignore", "-q", "--no-index", folder).returncode == 0 and not _not_ignored(folder):
        raise UsageError(f"git ignores {folder}, so none of it would go. Copy it out of the repository, and name that.")
    too_large = UsageError(
        f"{folder} is over {size(most_bytes)} packed, or {MOST_FILES:,} files. Ignore more in .gitignore."
    )
    mask, upload, total = Mask(), Upload(b"", [], []), 0
    mask.secrets = places.keys
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=6) as archive:
        for name in _not_ignored(folder):
            path = os.path.join(folder, name)
            if not os.path.lexists(path) or stat.S_IFMT((found := os.lstat(path)).st_mode) not in (
                stat.S_IFREG,
                stat.S_IFLNK,
            ):
                continue
            total += found.st_size
            if total > _UNPACKED_FACTOR * most_bytes or packed.tell() > most_bytes or len(upload.names) >= MOST_FILES:
                raise too_large
            entry, data = _entry(folder, name, found, places)
            if entry is None or _holds_key(data, mask):
                upload.kept_back.append(name)
            else:
                archive.addfile(entry, io.BytesIO(data))
                upload.names.append(name)
    if packed.tell() > most_bytes:
        raise too_large
    return upload._replace(archive=packed.getvalue())


def _holds_key(data: bytes, mask: Mask) -> bool:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    return mask.data(data) != data or any(re.search(shape, data) for shape in _PRIVATE_KEYS)


def _entry(folder: str, name: str, found: os.stat_result, places: Places) -> tuple[tarfile.TarInfo | None, bytes]:
    path, entry = os.path.join(folder, name), tarfile.TarInfo(name)
    real, named_as_key = os.path.realpath(path), path.lower().endswith(_KEY_STORES + _LOGINS + _TOOL_LOGINS)
    if not inside(real, folder) or places.closed(real) or places.secret(path) or named_as_key:
        return None, b""
    if stat.S_ISLNK(found.st_mode):
        entry.type, entry.linkname = tarfile.SYMTYPE, os.path.relpath(real, os.path.dirname(path))
        return entry, b""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Make it readable, or ignore it.") from None
    entry.size, entry.mode = len(data), 0o755 if found.st_mode & stat.S_IXUSR else 0o644
    return entry, data


def _not_ignored(folder: str) -> list[str]:
    """Also in a folder that is no repository, and in the repositories below it."""
    # A repository that git refuses, such as another user's, still has its rules. Listing it says what is wrong.
    if b"not a git repository" not in _git(folder, "rev-parse", "--git-dir").stderr:
        ignored = set(_listed(folder, "--cached", "--ignored"))
        names = [name for name in _listed(folder, "--cached", "--others") if name not in ignored]
    else:
        with tempfile.TemporaryDirectory() as own:
            _git(own, "init", "-q", "--bare")
            names = _listed(folder, "--others", GIT_DIR=own, GIT_WORK_TREE=folder)
    found = []
    for name in dict.fromkeys(name.rstrip("/") for name in names):
        below = os.path.join(folder, name)
        nested = not os.path.islink(below) and os.path.lexists(f"{below}/.git")
        found += [f"{name}/{one}" for one in _not_ignored(below)] if nested else [name]
    return sorted(found)


def _listed(folder: str, *which: str, **variables: str) -> list[str]:
    if (done := _git(folder, "ls-files", "-z", "--exclude-standard", *which, **variables)).returncode:
        raise UsageError(f"git cannot list {folder} ({shorten(os.fsdecode(done.stderr))}). Mend that first.")
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _git(folder: str, *words: str, **variables: str) -> "subprocess.CompletedProcess[bytes]":
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _GIT_SETTINGS}
    environment = kept | {"LC_ALL": "C"} | variables
    try:
        command = ["git", "-c", "core.fsmonitor=false", *words]
        return subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise UsageError("An upload needs git, to tell which files are ignored. Install it.") from None
