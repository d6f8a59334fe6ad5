"""`talos update`. It starts a new copy as install.sh does."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

from talos._base import installed
from talos._base.errors import UsageError
from talos._base.extras import command_that_adds
from talos._cli.arguments import Parser, require_a_person
from talos._cli.installing import copies, finish, libraries
from talos._cli.printing import say

_PYTHONS = ">=3.11,<3.14"
_WAY_OUT = "Give `talos update` a clone, a wheel or a git URL."


def main(words: list[str]) -> int:
    parser = Parser("talos update", "Install Talos anew, with the same extras. Your data folder is kept.")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "source", nargs="?", metavar="SOURCE", help="a clone, a wheel or a git URL; by default where this one came from"
    )
    either.add_argument(
        "--add", action="append", metavar="EXTRA", help=f"only add this: {', '.join(libraries.EXTRAS)} or all"
    )
    options = parser.parse_args(words)
    require_a_person()
    if options.add is None:
        record = copies.require_record(updating=True)
        return _update(record, _settled(record.source if options.source is None else options.source))
    if not (extras := libraries.extras_in(options.add)):
        parser.error("--add takes the name of an extra")
    _add(extras)
    say(f"Added {', '.join(extras)}. Start again whatever needs it.", sys.stdout)
    return 0


def _settled(source: str) -> str:
    """A path or an address, so that uv cannot take it for a name. The package named talos is someone else's."""
    if source.endswith(".whl") and not os.path.basename(source).startswith("talos_agent-"):
        raise UsageError(f"{source} is not a wheel of Talos. {_WAY_OUT}")
    if re.fullmatch(r"https?://.*\.whl", source):
        return source
    if "://" in source:
        return f"git+{source.removeprefix('git+')}"
    if re.match("git@.*:", source):
        return f"git+ssh://{source.replace(':', '/', 1)}"
    if not os.path.exists(source):
        raise UsageError(f"There is no {source or 'source'}. {_WAY_OUT}")
    if not source.endswith(".whl") and not _is_clone(source):
        raise UsageError(f"{source} is not a clone of Talos. {_WAY_OUT}")
    return os.path.abspath(source)


def _is_clone(folder: str) -> bool:
    try:
        with open(os.path.join(folder, "pyproject.toml"), "rb") as file:
            return b'name = "talos-agent"' in file.read().splitlines()
    except OSError:
        return False


def _update(record: installed.Record, source: str) -> int:
    uv, wanted = libraries.find_uv(record.uv), f"talos-agent @ {source}" if "://" in source else source
    say(f"Installing Talos from {re.sub('//[^/]*@', '//', source)}")
    copy = tempfile.mkdtemp(prefix="", dir=copies.FOLDER)
    try:
        libraries.run_uv(uv, copies.PLACE, "venv", "--no-project", "--python", record.python or _PYTHONS, copy)
        bare = ("--no-deps", "--compile-bytecode", "--refresh-package", "talos-agent")
        libraries.run_uv(uv, copies.PLACE, "pip", "install", "--python", copy, *bare, wanted)
        options = (f"--uv={uv}", f"--source={source}", f"--python={record.python}")
        return subprocess.call([copies.python_of(copy), "-I", "-m", finish.__name__, *options])
    finally:
        if not os.path.exists(os.path.join(copy, installed.RECORD)):
            shutil.rmtree(copy, ignore_errors=True)


def _add(extras: list[str]) -> None:
    """In place: every version is pinned, so no library that is there changes."""
    if record := installed.record():
        libraries.install(libraries.find_uv(record.uv), extras)
        finish.save(record._replace(extras=libraries.extras_in([*record.extras, *extras])))
    elif installed.is_desktop_app():
        libraries.install(None, extras)
    else:
        raise UsageError(f"Talos's installer did not make this copy. Run: {command_that_adds(','.join(extras))}")
