"""`talos uninstall`. It removes only what the installer, `talos setup` and `talos serve install` made for it."""

import contextlib
import os
import shutil
import subprocess
import sys

from talos._base.errors import TalosError
from talos._base.paths import inside
from talos._cli import questions, service
from talos._cli.arguments import Parser, require_a_person
from talos._cli.installing import copies, programs
from talos._cli.printing import say
from talos._home import launcher
from talos._home.folder import Home
from talos._store import listing

_NAMES = ("uv", "bin", "copies") if sys.platform == "win32" else ("uv", "copies")
_FOLDERS = [os.path.join(copies.PLACE, name) for name in _NAMES]


def main(words: list[str]) -> int:
    parser = Parser("talos uninstall", "Remove Talos, its service and its launcher. Your data folder is kept.")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    options = parser.parse_args(words)
    require_a_person()
    record, home = copies.require_record(updating=False), Home()
    if any(inside(home.path, os.path.realpath(folder)) for folder in _FOLDERS):
        raise TalosError(f"Your data folder {home.path} lies among the program's files. Move it out first.")
    if not options.yes and os.isatty(0) and os.isatty(2) and not _agrees(home):
        say("Nothing was removed.")
        return 1
    if live := listing.live(home):
        raise TalosError(f"These sessions are live: {', '.join(live)}. End each with `talos stop ID`, then try again.")

    for remark in filter(None, [*map(service.remove, service.of_this_install(home)), launcher.withdraw(home)]):
        say(remark, sys.stdout)
    copies.dismiss_starters(home)
    programs.remove(record.program)
    others = _other_processes()
    _delete_files()
    say(f"Talos is removed. Your data stays in {home.path}: settings, sessions, keys and any wallet.", sys.stdout)
    if others:
        say(f"A window, an editor or `talos serve` still runs. End it (process {', '.join(others)}).", sys.stdout)
    return 0


def _agrees(home: Home) -> bool:
    try:
        return questions.ask(f"Remove Talos? Your data in {home.path} stays. (y/n)", "n").lower() in ("y", "yes")
    except EOFError:
        return False


def _other_processes() -> list[str]:
    return [
        str(pid)
        for pid, line in copies.command_lines().items()
        if copies.FOLDER in line and pid != os.getpid() and "talos._cli.starter" not in line
    ]


def _delete_files() -> None:
    if sys.platform == "win32":  # This program's own files can go only once it has ended.
        script = (
            f"Wait-Process -Id {os.getpid()}; Start-Sleep 2; $place = $env:TALOS_PLACE;"
            " 'uv', 'bin', 'copies' | % { Remove-Item -LiteralPath (Join-Path $place $_) -Recurse -Force };"
            " [IO.Directory]::Delete($place)"
        )
        system, quiet = os.environ["SYSTEMROOT"], subprocess.DEVNULL
        subprocess.Popen(
            [rf"{system}\System32\WindowsPowerShell\v1.0\powershell.exe", "-NoProfile", "-Command", script],
            cwd=system, env=os.environ | {"TALOS_PLACE": copies.PLACE}, stdin=quiet, stdout=quiet, stderr=quiet,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )  # fmt: skip
    else:
        for folder in filter(os.path.isdir, _FOLDERS):
            shutil.rmtree(folder)
        with contextlib.suppress(OSError):  # Whatever else is in it is not ours.
            os.rmdir(copies.PLACE)
