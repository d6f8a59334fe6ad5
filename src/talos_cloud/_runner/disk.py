"""The workload's files, which outlast its container."""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile

from msgspec import Struct

from talos._base import jsonl
from talos._base.errors import TalosError
from talos._base.files import write_atomically
from talos._base.paths import inside
from talos._base.words import shorten
from talos._home.saved import newer_format
from talos_cloud._core.orders import DISK, Orders
from talos_cloud._runner.server import Server

WORK, HOME, FILES, OWN = (f"{DISK}/{name}" for name in ("work", "home", "files", "talos"))
AUTHOR = {"NAME": "Talos", "EMAIL": "talos@talos.invalid"}
_MEMO = f"{OWN}/memo.json"
_FORMAT = 1


class Memo(Struct):
    format: int = _FORMAT
    version: int = 0
    set_up: int = 0  # The version whose set-up command has passed.
    names: list[str] = []  # What that version brought.
    base: str = ""  # The commit that a task began from, and its branch.
    base_branch: str = ""

    @classmethod
    def load(cls) -> "Memo":
        for folder in (WORK, HOME, FILES, OWN):
            os.makedirs(folder, exist_ok=True)
        with contextlib.suppress(OSError, ValueError), open(_MEMO, "rb") as file:
            if newer := newer_format(jsonl.Reader[object](object).read(data := file.read()), _FORMAT):
                raise TalosError(
                    f"{_MEMO} has format {newer}, and this runner reads {_FORMAT}. The server needs a newer image."
                )
            return jsonl.Reader["Memo"](cls).read(data)
        return cls()

    def save(self) -> None:
        os.sync()
        write_atomically(_MEMO, jsonl.line(self))


def git(*words: str, server: Server | None = None, **variables: str) -> bytes:
    """It obeys no settings of the workload's user. With `server`, it shows the runner's key."""
    who = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in AUTHOR.items()}
    environment = {"PATH": "/usr/bin:/bin", "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_GLOBAL": "/dev/null"} | who
    settings = {"safe.directory": "*"} | ({"http.extraHeader": f"Authorization: Bearer {server.key}"} if server else {})
    for number, (name, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    environment |= {"GIT_CONFIG_COUNT": str(len(settings))} | variables
    done = subprocess.run(["git", *words], cwd=WORK, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise TalosError(f"git {words[0]} failed: {shorten(done.stderr.decode(errors='replace'), 400)}")
    return done.stdout


def clone(orders: Orders, server: Server) -> None:
    wanted, through = orders.wanted, server if orders.clones_through_server else None
    empty(WORK)
    address = f"{server.url}/runner/git" if through else wanted.repository
    branch = [f"--branch={wanted.ref}"] * bool(wanted.ref)
    git("clone", "-q", "--single-branch", *branch, "--", address, ".", server=through)
    git("remote", "set-url", "origin", wanted.repository)


def unpack(archive: bytes, earlier: list[str]) -> list[str]:
    """What the last upload brought goes first. What the workload itself has made stays."""
    import tarfile

    for name in earlier:
        with contextlib.suppress(OSError):
            if inside(os.path.realpath(os.path.dirname(path := f"{WORK}/{name}")), WORK):
                os.unlink(path)
    names = []
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:gz") as packed:
            for entry in packed:
                folder = os.path.realpath(os.path.dirname(path := os.path.join(WORK, entry.name)))
                if not (inside(folder, WORK) and (entry.isreg() or entry.issym())) or ".git" in entry.name.split("/"):
                    continue
                os.makedirs(folder, exist_ok=True)
                _make_way(path)
                if entry.issym():
                    os.symlink(entry.linkname, path)
                elif content := packed.extractfile(entry):
                    with open(os.open(path, os.O_WRONLY | os.O_CREAT, entry.mode & 0o111 | 0o644), "wb") as file:
                        shutil.copyfileobj(content, file)
                names.append(entry.name)
    except (tarfile.TarError, EOFError, OSError) as error:
        raise TalosError(f"The upload cannot be unpacked ({shorten(str(error))}). Send it again.") from None
    return names


def _make_way(path: str) -> None:
    """A folder may hold what the workload made, so it is only moved aside."""
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    elif os.listdir(path):
        os.rename(path, tempfile.mkdtemp(prefix=f"{os.path.basename(path)}.", dir=os.path.dirname(path)))
    else:
        os.rmdir(path)


def empty(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(folder, exist_ok=True)
