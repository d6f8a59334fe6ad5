"""A helper's git worktree: a copy of its parent's files as they are now, beside the project."""

import asyncio
import contextlib
import math
import os
import shutil
import subprocess
from collections.abc import Sequence

from talos._base.children import APART
from talos._base.errors import TalosError, describe
from talos._base.files import remove_tree, touched
from talos._base.git_layout import git_folders
from talos._base.paths import WORKTREES, below, inside, main_checkout
from talos._base.threads import in_thread
from talos._base.words import shorten
from talos._gate.places import Places
from talos._protocol import events as e

# Nobody has approved a command, so git may run none of the project's.
_INERT = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


def new_path(root: str) -> str:
    return os.path.join(main_checkout(root) + WORKTREES, f"helper-{os.urandom(4).hex()}")


def since_made(events: Sequence[e.Event], number: int) -> Sequence[e.Event]:
    """Of that helper's events, those of its present worktree. With none, it is yet to be made."""
    first = len(events)
    for at in range(first - 1, -1, -1):
        if isinstance(event := events[at], e.WorktreeSettled) and event.number == number:
            break
        if isinstance(event, e.RunStarted):
            first = at
    return events[first:]


def changes_in(events: Sequence[e.Event]) -> list[e.Change]:
    """Over all of a helper's runs. Each starts from its parent's version, whoever has had a hand in it since."""
    found: dict[str, e.Change] = {}
    for change in (change for one in events if isinstance(one, e.RunEnded) for change in one.net.files):
        found[change.path] = e.Change(change.path, found.get(change.path, change).before, change.after)
    return [one for _, one in sorted(found.items()) if one.before != one.after]


def holds_more(path: str, events: Sequence[e.Event]) -> bool:
    """Whether it may have changed beyond `changes_in`, so that removing it could lose something."""
    if not os.path.isdir(path):
        return False
    if any(isinstance(one, e.RunEnded) and one.uncovered for one in events):
        return True
    starts = [one.at for one in events if isinstance(one, e.RunStarted)]
    ends = (one.at for one in events if isinstance(one, e.RunEnded))
    idle = [(end, min((start for start in starts if start > end), default=math.inf)) for end in ends]
    try:
        paths = {below(path, name) for name in files_of(path)} - {one.path for one in changes_in(events)}
    except TalosError:
        return True
    times = (touched(os.lstat(one)) for one in paths if os.path.lexists(one))
    return any(end < time < start for time in times for end, start in idle)


async def make(places: Places, path: str) -> None:
    making = in_thread(lambda: _make(places, path))
    try:
        await asyncio.shield(making)
    except OSError as error:
        raise TalosError(f"No worktree could be made ({describe(error)}). Work without one.") from None
    finally:
        await asyncio.wait([making])  # An interrupt must not remove it while it is still being filled.


def remove(path: str) -> None:
    """Also git's record of it, and of no other worktree."""
    own = git_folders(path)[:1]
    remove_tree(path, ignore_errors=True)
    if (
        own
        and os.path.basename(os.path.dirname(own[0])) == "worktrees"
        and os.path.basename(own[0]) == os.path.basename(path)
    ):
        remove_tree(own[0], ignore_errors=True)
    with contextlib.suppress(OSError):
        os.rmdir(os.path.dirname(path))


def files_of(root: str) -> list[str]:
    """Those that git does not ignore."""
    return os.fsdecode(git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")).split("\0")[:-1]


def git(folder: str, *words: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        ("git", *_INERT, *words),
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        **APART,
    )
    if done.returncode:
        problem = shorten(done.stderr.decode(errors="replace"), 150)
        raise TalosError(f"A worktree needs a git repository with a commit ({problem}). Work without one.")
    return done.stdout


def _make(places: Places, path: str) -> None:
    root = places.root
    if os.path.lexists(path):  # A crash left it half made.
        remove(path)
    git(root, "worktree", "add", "--quiet", "--detach", "--no-checkout", path, "HEAD")
    git(path, "read-tree", "HEAD")
    for name in dict.fromkeys(files_of(root)):
        source, target = below(root, name.rstrip("/")), below(path, name.rstrip("/"))
        folder = os.path.dirname(source)
        if places.closed(source) or os.path.realpath(folder) != folder:
            continue
        with contextlib.suppress(FileNotFoundError, PermissionError):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.islink(source):
                link = os.readlink(source)
                os.symlink(path + link[len(root) :] if os.path.isabs(link) and inside(link, root) else link, target)
            elif os.path.isfile(source):
                shutil.copy2(source, target)
            elif os.path.isdir(source):  # A submodule.
                os.makedirs(target, exist_ok=True)
