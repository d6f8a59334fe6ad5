"""One commit's files. They are read from git's objects, so no checkout, hook, filter or submodule ever runs."""

import contextlib
import io
import os
import re
import subprocess

from talos._base.children import APART, kill_apart
from talos._base.errors import TalosError
from talos._base.paths import which
from talos._base.words import harmless, shorten
from talos._extend.sources.address import Address
from talos._extend.sources.tree import Tree

_MOST_SECONDS = 300
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_NO_LAZY_FETCH": "1",
    "LC_ALL": "C",
}
# The user's ways to reach a server stay. What points git at some repository goes.
_KEPT = re.compile(r"(?!GIT_)|GIT_(SSH|SSL|CONFIG_|PROXY|EXEC_PATH)")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")


class _Failed(TalosError):
    pass


def settled(address: Address, scratch: str) -> Address:
    """Tells the ref from the path in a link to one of GitHub's pages."""
    _git(address, scratch, "init", "--quiet", "--bare", "--template=")
    if not address.page:
        return address
    listed = os.fsdecode(_git(address, scratch, "ls-remote", "--heads", "--tags", "--", address.location))
    names = re.findall(r"\trefs/(?:heads|tags)/(\w.*)", listed)
    fitting = [name for name in names if f"{address.page}/".startswith(f"{name}/")]
    ref = max(fitting, key=len, default=address.page.partition("/")[0])
    return address._replace(ref=address.ref or (None if ref == "HEAD" else ref), path=address.page[len(ref) + 1 :])


def fetch(address: Address, scratch: str, tree: Tree) -> str:
    commit = _commit(address, scratch)
    try:
        listing = _git(address, scratch, "ls-tree", "-r", "-l", "-z", f"{commit}:{address.path}")
    except _Failed:
        raise TalosError(f"{address._replace(path='').origin} has no folder {address.path}. Check the path.") from None
    blobs = []
    for line in filter(None, listing.split(b"\0")):
        facts, _, name = os.fsdecode(line).partition("\t")
        mode, kind, blob, digits = facts.split()
        if kind == "blob":
            blobs.append((name, mode, blob, int(digits)))
        else:
            tree.leave_out(name)
    tree.spend(total := sum(length for *_, length in blobs))  # Before any of it is in memory.
    tree.spend(-total)
    wanted = "".join(f"{blob}\n" for _, _, blob, _ in blobs).encode()
    contents = io.BytesIO(_git(address, scratch, "cat-file", "--batch", given=wanted))
    for name, mode, _, length in blobs:
        contents.readline()
        data = contents.read(length + 1)[:-1]
        if mode == "120000":
            tree.link(name, os.fsdecode(data[:4096]))
        else:
            tree.file(name, io.BytesIO(data), mode == "100755")
    return commit


def _commit(address: Address, scratch: str) -> str:
    ref, name = address.ref or "HEAD", "FETCH_HEAD"
    try:
        _git(address, scratch, *_FETCH, "--depth=1", "--", address.location, ref)
    except _Failed as error:
        if re.fullmatch(r"[0-9a-fA-F]{4,64}", ref):  # No server gives a commit by a short name, and some by none.
            _git(address, scratch, *_FETCH, "--", address.location, "+refs/heads/*:refs/h/*", "+refs/tags/*:refs/t/*")
            name = ref
        elif "shallow" in str(error):  # A plain web server.
            _git(address, scratch, *_FETCH, "--", address.location, ref)
        elif "find remote ref" not in str(error):
            raise
    try:
        commit = _git(address, scratch, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").decode().strip()
    except _Failed:
        commit = ""
    # A branch that is named like a commit must not stand in for it.
    if not commit or (re.fullmatch(r"[0-9a-fA-F]{40}", ref) and commit != ref.lower()):
        missing = f"no branch, tag or commit {ref}" if address.ref else "no commit on its default branch"
        raise TalosError(f"{address.origin} has {missing}. Name one that it has.")
    return commit


def _git(address: Address, scratch: str, *words: str, given: bytes = b"") -> bytes:
    if not (program := which("git")):
        raise TalosError(f"Fetching {address.origin} needs git. Install it, and put it on PATH.")
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    environment = {name: value for name, value in os.environ.items() if _KEPT.match(name)} | _ENVIRONMENT
    pipe = subprocess.PIPE
    # With a session of its own, neither git nor ssh finds a terminal to ask at.
    with subprocess.Popen(
        [program, f"--git-dir={os.path.join(scratch, 'objects.git')}", *settings, *words],
        stdin=pipe, stdout=pipe, stderr=pipe, cwd=scratch, env=environment, **APART,
    ) as process:  # fmt: skip
        try:
            output, errors = process.communicate(given, _MOST_SECONDS)
        except subprocess.TimeoutExpired:
            raise TalosError(f"{address.origin} took over {_MOST_SECONDS} s to fetch. Try again later.") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(OSError):
                    kill_apart(process)
    if process.returncode:
        lines = [line for line in errors.decode(errors="replace").splitlines() if not line.startswith(("warn", "hint"))]
        cause = re.sub(r"^(fatal|error): |(?<=://)[^/\s]*@", "", lines[0]) if lines else f"status {process.returncode}"
        raise _Failed(
            f"Cannot fetch {address.origin} ({harmless(shorten(cause, 160))}). "
            "Check the address, and that git reaches it without asking for a password."
        )
    return output
