"""What a task has changed. The task can write to its own repository's settings and hooks, so those are not used."""

import contextlib
import os
import shutil
import tempfile

from talos._base.errors import TalosError
from talos_cloud._runner.disk import AUTHOR, OWN, WORK, Memo, git
from talos_cloud._runner.server import Server

_BASE = f"{OWN}/base.git"
_LEAVINGS = "__pycache__/ *.pyc .venv/ venv/ node_modules/ .pytest_cache/ .mypy_cache/ .ruff_cache/ *.egg-info/"


def mark_base(memo: Memo) -> None:
    if not os.path.isdir(f"{WORK}/.git"):
        git("init", "-q", "-b", "main")
        git("add", "-A", "--force")
        git("commit", "-q", "--allow-empty", "-m", "As uploaded")
    memo.base = git("rev-parse", "HEAD").decode().strip()
    memo.base_branch = git("branch", "--show-current").decode(errors="replace").strip()
    shutil.rmtree(_BASE, ignore_errors=True)
    git("clone", "-q", "--bare", ".", _BASE)


class Changes:
    """Make it only when no process of the task's is left."""

    def __init__(self, memo: Memo) -> None:
        self._base, folder = memo.base, tempfile.mkdtemp()  # Not on the task's disk, which may be full.
        git("init", "-q", "--bare", folder)
        self._variables = {"GIT_DIR": folder, "GIT_WORK_TREE": WORK}
        for name, text in (("objects/info/alternates", f"{_BASE}/objects"), ("info/exclude", _LEAVINGS)):
            os.makedirs(os.path.dirname(path := f"{folder}/{name}"), exist_ok=True)
            with open(path, "w") as file:
                file.write("\n".join(text.split()))
        self._git("read-tree", self._base)
        self._open_repositories()
        self._git("add", "-A")
        self._tree = self._git("write-tree").decode().strip()

    def _git(self, *words: str, server: Server | None = None) -> bytes:
        return git(*words, server=server, **self._variables)

    def _open_repositories(self) -> None:
        """Git leaves out the files of a new repository below, unless the index names something in that folder."""
        nothing, seen = self._git("hash-object", "-w", "--stdin").decode().strip(), _submodules()
        while True:
            new = os.fsdecode(self._git("ls-files", "-z", "--others", "--exclude-standard")).split("\0")
            if not (folders := {name for name in new if name.endswith("/")} - seen):
                return
            seen |= folders
            for folder in folders:
                self._git("update-index", "--add", "--replace", "--cacheinfo", f"100644,{nothing},{folder}.talos-none")

    def patch(self) -> bytes:
        return self._git("diff-tree", "-p", "--binary", self._base, self._tree)

    def push(self, server: Server, branch: str, message: str) -> None:
        """It replaces what an earlier start has pushed, and nothing else."""
        url, ref = f"{server.url}/runner/git", f"refs/heads/{branch}"
        if there := self._git("ls-remote", url, ref, server=server).decode().partition("\t")[0]:
            self._git("fetch", "-q", "--no-tags", url, ref, server=server)
            if set(self._git("log", "--format=%ce", f"{self._base}..{there}").split()) - {AUTHOR["EMAIL"].encode()}:
                raise TalosError(f"{branch} holds someone else's commits, so nothing was pushed. Take the patch.")
        commit = self._git("commit-tree", self._tree, "-p", self._base, "-m", message).decode().strip()
        self._git("push", "-q", f"--force-with-lease={ref}:{there}", url, f"{commit}:{ref}", server=server)


def _submodules() -> set[str]:
    with contextlib.suppress(TalosError):
        listed = os.fsdecode(git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$", GIT_DIR=_BASE))
        return {one.partition("\n")[2] + "/" for one in listed.split("\0")}
    return set()
