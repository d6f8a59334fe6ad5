import os
import subprocess
from collections.abc import Mapping

from talos._base.errors import UsageError
from talos._base.paths import WORKTREES, main_checkout, project_root
from talos._base.words import shorten


def new_worktree(cwd: str, environment: Mapping[str, str]) -> str:
    """Checks the current commit out beside the project, on a new branch. Returns the same folder in there."""
    root, name = project_root(cwd), os.urandom(3).hex()
    path = os.path.join(main_checkout(root) + WORKTREES, name)
    try:
        words = ["git", "worktree", "add", "--quiet", "-b", f"talos/{name}", path, "HEAD"]
        done = subprocess.run(
            words, cwd=root, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError:
        raise UsageError("--worktree needs git. Install it.") from None
    if done.returncode:
        raise UsageError(f"--worktree needs a git repository with a commit ({shorten(done.stderr)}). Make one first.")
    same = os.path.normpath(os.path.join(path, os.path.relpath(cwd, root)))
    return same if os.path.isdir(same) else path
