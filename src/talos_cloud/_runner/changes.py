"""What a task has changed. The task can write to its own repository's settings and hooks, so those are not used."""

import os
import shutil
import tempfile

from talos_cloud._runner.disk import OWN, WORK, Memo, git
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
        self._git("add", "-A")
        self._tree = self._git("write-tree").decode().strip()

    def _git(self, *words: str, server: Server | None = None) -> bytes:
        return git(*words, server=server, **self._variables)

    def patch(self) -> bytes:
        return self._git("diff-tree", "-p", "--binary", self._base, self._tree)

    def push(self, server: Server, branch: str, message: str) -> None:
        commit = self._git("commit-tree", self._tree, "-p", self._base, "-m", message).decode().strip()
        self._git("push", "-q", f"{server.url}/runner/git", f"+{commit}:refs/heads/{branch}", server=server)
