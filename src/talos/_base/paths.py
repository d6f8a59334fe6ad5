import os
import sys
from collections.abc import Iterator

# Where the usual file system ignores case, a guard must too.
_IGNORES_CASE = sys.platform in ("darwin", "win32")


def inside(path: str, folder: str) -> bool:
    """Whether a real, absolute path is that folder or lies below it."""
    if _IGNORES_CASE:
        path, folder = os.path.normcase(path).casefold(), os.path.normcase(folder).casefold()
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def absolute(path: str, cwd: str) -> str:
    """As the shell in `cwd` would mean it. No link is followed."""
    if sys.platform == "win32":
        from talos._base.windows import names

        return os.path.abspath(os.path.join(cwd, os.path.expanduser(names.from_bash(path))))
    return os.path.join(cwd, os.path.expanduser(path))


def is_alias(path: str, beside: str) -> bool:
    """Whether it is a Windows share, device or stream, which can be another name for any file."""
    if sys.platform == "win32":
        from talos._base.windows import names

        return names.is_alias(path, beside)
    return False


def means_another(name: str) -> bool:
    """Whether a file made under this name would get another one."""
    return sys.platform == "win32" and (":" in name or name.endswith((".", " ")))


def to_uri(path: str) -> str:
    from pathlib import Path

    return Path(path).as_uri()


def from_uri(uri: str) -> str:
    """Programs differ in what they escape."""
    from urllib.parse import unquote_to_bytes

    path = os.fsdecode(unquote_to_bytes(uri.removeprefix("file://")))
    if sys.platform == "win32":
        return os.path.normpath(path[1].upper() + path[2:] if path[2:3] == ":" else f"//{path}")
    return path


def parents(path: str, top: str = "") -> Iterator[str]:
    """The folders above a path, nearest first, and short of `top`."""
    while path != (path := os.path.dirname(path)) and path != top:
        yield path


def relative(path: str, folder: str) -> str:
    """The path from that folder, spelled as git would, if it lies below. Else the whole path."""
    return (path[len(folder) :].replace(os.sep, "/").lstrip("/") or ".") if inside(path, folder) else path


def below(folder: str, name: str) -> str:
    """The way back from `relative`."""
    return os.path.join(folder, name.replace("/", os.sep))


def which(program: str, path_variable: str | None = None) -> str | None:
    """As `shutil.which`, whose module slows every start, and which on Windows looks in the current folder first."""
    folders = [""] if os.path.dirname(program) else os.get_exec_path({"PATH": path_variable} if path_variable else None)
    paths = [os.path.join(folder, program) for folder in folders]
    if sys.platform == "win32":
        from talos._base.windows import names

        paths = [file for path in paths if os.path.isabs(path) for file in names.files_of(path)]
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
