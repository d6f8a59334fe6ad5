"""Each install is an environment of its own in `PLACE/copies/`.

Talos imports late, so files must not change under a running process. It keeps its copy, and the program on the PATH
points to the newest.
"""

import contextlib
import glob
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator

from talos._base import android, installed, locks
from talos._base.errors import UsageError
from talos._home.folder import Home

FOLDER = os.path.dirname(sys.prefix)
PLACE = os.path.dirname(FOLDER)
_ABANDONED_SECONDS = 86_400


def require_place() -> None:
    """What lies beside this copy gets deleted, so it must be where an installer put it."""
    if os.path.basename(FOLDER) != "copies":
        raise UsageError(f"{sys.prefix} is not where Talos's installer puts a copy. Run the installer again.")


@contextlib.contextmanager
def one_at_a_time() -> Iterator[None]:
    """Or one install could delete the copy that another has just pointed the program to."""
    descriptor = locks.open_folder(FOLDER)
    try:
        locks.wait_for_lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def python_of(copy: str) -> str:
    return os.path.join(copy, *(("Scripts", "python.exe") if sys.platform == "win32" else ("bin", "python")))


def every() -> list[str]:
    return [entry.path for entry in os.scandir(FOLDER) if entry.is_dir(follow_symlinks=False)]


def newest() -> str | None:
    finished = [copy for copy in every() if installed.record(copy)]
    return max(finished, key=lambda copy: os.stat(os.path.join(copy, installed.RECORD)).st_mtime_ns, default=None)


def prune() -> None:
    """All but this one. One that is in use, or that another installer may be filling, goes at a later install."""
    for copy in every():
        with contextlib.suppress(FileNotFoundError):  # An installer that fails removes its own.
            finished = os.path.exists(os.path.join(copy, installed.RECORD))
            spent = finished or time.time() - os.stat(copy).st_mtime > _ABANDONED_SECONDS
            if spent and copy != sys.prefix and not in_use(copy):
                shutil.rmtree(copy, ignore_errors=True)


def in_use(copy: str) -> bool:
    if sys.platform == "win32":
        try:
            open(python_of(copy), "r+b").close()  # Windows refuses this while the program runs.
        except OSError as error:
            return isinstance(error, PermissionError)
        return False
    # Only the end of the path, since a link may lead to the same folder.
    return any(f"/copies/{os.path.basename(copy)}" in line for line in command_lines().values())


def command_lines() -> dict[int, str]:
    if sys.platform == "darwin":
        listed = subprocess.check_output(["/bin/ps", "-Aww", "-o", "pid=,args="], errors="replace")
        return {int(line.split()[0]): line for line in listed.splitlines()}
    found = {}
    for path in glob.glob("/proc/[0-9]*/cmdline") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError), open(path, "rb") as file:
            found[int(path.split("/")[2])] = os.fsdecode(file.read()).replace("\0", " ")
    return found


def dismiss_starters(home: Home) -> None:
    """A warm starter leaves once its socket is gone."""
    for path in glob.glob(os.path.join(glob.escape(home.file("run")), "warm-*.sock")):
        with contextlib.suppress(OSError):
            os.unlink(path)


def require_record(updating: bool) -> installed.Record:
    """Of a copy that our installer made. For any other, the error says what to do instead."""
    if record := installed.record():
        require_place()
        return record
    python = installed.as_typed([sys.executable])
    if installed.is_desktop_app():
        removal = {"win32": "Remove it in Settings, under Apps.", "darwin": "Move Talos.app to the Trash."}
        kind, update = "is part of the desktop app", "Install the newer app in its place."
        remove = removal.get(sys.platform, f"Delete {FOLDER}.")
    elif android.ON_ANDROID:
        kind, update = "was installed under Termux", "Run install-termux.sh again."
        remove = "Delete $PREFIX/opt/talos and $PREFIX/bin/talos."
    elif installed.origin().get("dir_info", {}).get("editable"):
        kind, update, remove = "runs from a clone", "Run `git pull` there.", "Delete the clone's .venv."
    else:
        kind = f"was installed by another tool, for {python}"
        update = "Install the newer wheel or clone with that tool."
        remove = "Have that tool remove talos-agent."
    remove += " Before that, `talos serve uninstall` and `talos setup --surface terminal` remove service and launcher."
    raise UsageError(f"This Talos {kind}. {update if updating else remove} Your data stays in {Home().path}.")
