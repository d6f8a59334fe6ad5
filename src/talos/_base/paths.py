import os
import sys
from collections.abc import Iterator

# Where the usual file system ignores case, a guard must too.
_IGNORES_CASE = sys.platform in ("darwin", "win32")


def inside(path: str, folder: str) -> bool:
    """Whether a real, absolute path is that folder or lies below it."""
    if _IGNORES_CASE:
        path, folder = path.casefold(), folder.casefold()
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def parents(path: str, below: str = "") -> Iterator[str]:
    """The folders above a path, nearest first, and short of `below`."""
    while path != (path := os.path.dirname(path)) and path != below:
        yield path


def relative(path: str, folder: str) -> str:
    """The path from that folder if it lies below, else the whole path."""
    return (path[len(folder) :].lstrip(os.sep) or ".") if inside(path, folder) else path


def which(program: str, path_variable: str | None) -> str | None:
    """As `shutil.which`, whose module brings three kinds of compression into every start."""
    paths = (
        os.path.join(folder, program) for folder in os.get_exec_path({"PATH": path_variable} if path_variable else None)
    )
    return next((path for path in paths if os.access(path, os.X_OK) and not os.path.isdir(path)), None)


WORKTREES = ".worktrees"


def main_checkout(root: str) -> str:
    """A worktree that Talos made shares its project's rules and memory."""
    above = os.path.dirname(root)
    ours = above.endswith(WORKTREES) and os.path.isdir(
        os.path.join(main := above.removesuffix(WORKTREES), ".git", "worktrees", os.path.basename(root))
    )
    return main if ours else root


def project_root(cwd: str) -> str:
    """The top of the git checkout that holds this folder, else the folder itself."""
    folder = cwd
    while not os.path.lexists(os.path.join(folder, ".git")):
        folder, name = os.path.split(folder)
        if not name:
            return cwd
    return folder
