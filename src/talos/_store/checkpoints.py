"""Snapshots of a project, byte for byte, in a git folder of Talos's own. The project's own git is only read."""

import contextlib
import os
import stat
import subprocess
import threading
from collections.abc import Iterable, Iterator

from talos._base import jsonl
from talos._base.children import APART, NEEDED_VARIABLES
from talos._base.files import touched, write_atomically
from talos._base.paths import below, inside
from talos._base.words import shorten, size
from talos._protocol.events import Checkpointed, Version
from talos._store.baseline import Baseline, Extras, version_of
from talos._store.objects import Objects

MAX_FILES = 50_000
MAX_TREE_BYTES = 1_000_000_000
MAX_FILE_BYTES = 50_000_000
_LISTING_SECONDS = 15
_GIT_REFUSES = 128
_USUAL_MODES = (0o100644, 0o100755)
_CACHES = ("--exclude=__pycache__/",)
_CACHES_OUTSIDE_GIT = (*_CACHES, "--exclude=node_modules/", "--exclude=.venv/")
_FOLDERS = ("objects", "refs", "info")
_FILES = {
    "HEAD": "ref: refs/heads/main\n",
    "config": "[core]\nrepositoryformatversion = 0\nlooseCompression = 1\nprotectNTFS = false\n[gc]\nauto = 0\n",
    # Outranks the project's .gitattributes, so no line end is converted and no filter runs.
    "info/attributes": "* -text -eol -filter -ident -working-tree-encoding\n",
}


class NotCovered(Exception):
    """Why there can be no snapshot, as the end of a sentence."""


class Checkpoints:
    """Each method blocks, and they take turns. Make a new one for each run."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._mirror = objects, objects.mirror
        self._root = objects.mirror.folder if objects.mirror else objects.root
        self._not_mirrored: list[str] = []
        self._turn = threading.Lock()
        self._index = os.path.join(objects.folder, f"index-{os.urandom(6).hex()}")
        self._indexed: set[str] | None = None
        self._modes: dict[str, int] = {}
        self._listed: dict[str, str] = {}  # The folders of the newest listing that have rules of their own, by prefix.
        self._refused: set[str] = set()  # Folders whose repository git will not read. Their rules stay the same.
        self._tree = ""
        self._closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self.skipped: dict[str, float] = {}  # Files too large or unreadable, each with the time of its last change.

    def snapshot(self) -> str:
        """The id of a tree that holds the project as it is now."""
        with self._working():
            first = self._indexed is None
            if self._mirror:
                self.skipped, self._not_mirrored = self._mirror.refresh()
            wanted = self._listing(self._root, "")
            if len(wanted) > MAX_FILES:
                raise NotCovered(f"this folder has more than {MAX_FILES:,} files")
            indexed = self._open_index() if self._indexed is None else self._indexed
            # A file stays covered to the end of the run, even if the run has git ignore it.
            dropped = indexed - wanted if first else set()
            edited = set(self._paths("diff-files", "--name-only", "-z")) if indexed else set()
            if len(self._modes) < 1000:  # Git misses a change of mode in the second of the file's last change.
                self._storable(self._modes.keys() - edited - dropped)
            added = self._storable((wanted - indexed | edited) - dropped)
            dropped |= (edited - added) & indexed
            self._indexed = (indexed - dropped) | added
            if dropped:
                self._own("update-index", "--force-remove", "-z", "--stdin", paths=dropped)
            if added:
                self._own("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=added)
            if dropped or added or not self._tree:
                self._tree = self._own("write-tree").decode().strip()
                self._share_index()
            return self._tree

    def would_cover(self) -> bool:
        """Whether a snapshot would succeed. This stores none of the project."""
        try:
            with self._working():
                wanted = self._listing(self._root, "")
                return len(wanted) <= MAX_FILES and self._storable(wanted) is not None
        except NotCovered:
            return False

    def checkpoint(self) -> Checkpointed:
        tree = self.snapshot()
        with self._working():
            ignored = [prefix + path for prefix, folder in self._listed.items() for path in self._ignored(folder)]
            unseen = [*ignored, *self.skipped, *self._not_mirrored]
            folders = self._paths("ls-files", "-z", "--others", "--directory", "--exclude-standard")
            extras = Extras(self._modes, unseen, [path for path in folders if path.endswith("/")])
            return Checkpointed(tree, self._objects.put(jsonl.line(extras)))

    def baseline(self, checkpoint: Checkpointed, extras: Extras) -> Baseline:
        with self._working():
            return Baseline(self._objects.root, self._paths("ls-tree", "-r", "-z", checkpoint.tree), extras)

    def differences(self, old_tree: str, tree: str) -> dict[str, tuple[bool, Version | None]]:
        """For each path that differs in the newest snapshot: whether it is new, and what it is now."""
        if tree == old_tree:
            return {}
        with self._working():
            fields = self._paths("diff-tree", "-r", "-z", "--no-renames", old_tree, tree)
        found = {}
        for record, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, blob, status = record.split()
            found[below(self._objects.root, path)] = status == "A", version_of(blob, mode, self._modes.get(path))
        return found

    def extras(self, checkpoint: Checkpointed) -> Extras:
        data = self._objects.get(checkpoint.extras)
        if data is None:
            raise NotCovered("its checkpoint is missing")
        return jsonl.Reader[Extras](Extras).read(data)

    def mode_changes(self, extras: Extras) -> list[str]:
        """The paths whose mode has changed in a way that git does not see."""
        changed = {path for path, _ in extras.modes.items() ^ self._modes.items()}
        return [below(self._objects.root, path) for path in changed]

    def close(self) -> None:
        """Does not wait for a snapshot that nobody needs any more."""
        self._closed = True
        if process := self._process:
            process.kill()
        for path in (self._index, self._index + ".lock"):
            with contextlib.suppress(OSError):
                os.unlink(path)

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        with self._turn:
            try:
                if not all(os.path.exists(os.path.join(self._objects.folder, name)) for name in (*_FOLDERS, *_FILES)):
                    self._create()
                yield
            except OSError as error:
                raise NotCovered(
                    f"a checkpoint could not be saved ({error.strerror or 'the phone is not connected'})"
                ) from None

    def _create(self) -> None:
        for name in _FOLDERS:
            self._objects.home.make(*self._objects.names, name)
        for name, text in _FILES.items():
            write_atomically(os.path.join(self._objects.folder, name), text.encode())

    def _listing(self, folder: str, prefix: str) -> set[str]:
        """Every file that git would not ignore, also in submodules and other repositories inside."""
        found: set[str] = set()
        if not prefix:
            self._listed = {}
        self._listed[prefix] = folder
        for entry in self._others(folder, "--others", "--cached", "--stage"):
            staged, _, path = entry.partition("\t") if _is_staged(entry) else ("", "", entry)
            if path.endswith("/") or staged.startswith("160000"):
                if os.path.isdir(inner := os.path.join(folder, path)) and not os.path.islink(inner.rstrip("/")):
                    found |= self._listing(inner, prefix + path.rstrip("/") + "/")
            else:
                found.add(prefix + path)
        if inside(self._objects.left_out, folder) and not self._mirror:
            found = {path for path in found if not inside(below(self._root, path), self._objects.left_out)}
        return found

    def _ignored(self, folder: str) -> list[str]:
        refused = folder in self._refused
        ignored = self._others(folder, "--others", "--ignored", "--directory")
        if refused != (folder in self._refused):  # A file in neither listing would later pass for new.
            raise NotCovered("git stopped reading this repository half-way")
        # Git also lists a folder whose files all happen to be ignored. A new file in it need not be.
        parents = {os.path.dirname(path.rstrip("/")) + "/" for path in ignored}
        return [path for path in ignored if path not in parents]

    def _others(self, folder: str, *flags: str) -> list[str]:
        """Asks the folder's own repository if it has one, since only that knows all its ignore rules."""
        words = ("ls-files", "-z", "--exclude-standard", *flags)
        if folder not in self._refused and os.path.lexists(os.path.join(folder, ".git")):
            environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
            try:
                place = ("--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor=false")
                return _split(self._git((*place, *words, *_CACHES), folder, environment, _LISTING_SECONDS))
            except _GitRefused:
                self._refused.add(folder)
        environment = self._environment(folder, self._index + "-empty")
        return _split(self._git((*words, *_CACHES_OUTSIDE_GIT), folder, environment, _LISTING_SECONDS))

    def _storable(self, paths: set[str]) -> set[str]:
        storable, total = set(), 0
        real_folders: dict[str, bool] = {}
        for path in paths:
            self._modes.pop(path, None)
            self.skipped.pop(path, None)
            full = below(self._root, path)
            if (folder := os.path.dirname(full)) not in real_folders:
                real_folders[folder] = os.path.realpath(folder) == folder
            try:
                found = os.lstat(full)
            except OSError:
                continue
            if not real_folders[folder] or not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
                continue
            if stat.S_ISREG(found.st_mode):
                if found.st_size > MAX_FILE_BYTES or not os.access(full, os.R_OK):
                    self.skipped[path] = touched(found)
                    continue
                if found.st_mode not in _USUAL_MODES:
                    self._modes[path] = found.st_mode
            storable.add(path)
            if (total := total + found.st_size) > MAX_TREE_BYTES:
                raise NotCovered(f"this folder holds more than {size(MAX_TREE_BYTES)}")
        return storable

    def _open_index(self) -> set[str]:
        """Starts from the last run's index, so that only files changed since then are read."""
        if self._objects.borrowed or self._mirror:
            return set()
        shared = os.path.join(self._objects.folder, "index")
        try:
            with open(shared + ".modes", "rb") as file:
                self._modes = jsonl.Reader[dict[str, int]](dict[str, int]).read(file.read())
            _copy(shared, self._index)
            self._own("write-tree")  # Fails if the index is damaged or its objects are gone.
            return set(self._paths("ls-files", "-z"))
        except (OSError, ValueError, _GitFailed):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._index)
            return set()

    def _share_index(self) -> None:
        if self._objects.borrowed or self._mirror:
            return
        shared = os.path.join(self._objects.folder, "index")
        with contextlib.suppress(OSError):
            write_atomically(shared + ".modes", jsonl.line(self._modes))
            os.replace(_copy(self._index, self._index + ".copy"), shared)

    def _paths(self, *words: str) -> list[str]:
        return _split(self._own(*words))

    def _own(self, *words: str, paths: Iterable[str] = ()) -> bytes:
        stdin = b"".join(os.fsencode(path) + b"\0" for path in sorted(paths))
        return self._git(words, self._root, self._environment(self._root, self._index), None, stdin)

    def _environment(self, folder: str, index: str) -> dict[str, str]:
        return {
            **NEEDED_VARIABLES,
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": self._objects.folder,
            "GIT_WORK_TREE": folder,
            "GIT_INDEX_FILE": index,
            "GIT_CONFIG_GLOBAL": "/dev/null",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def _git(
        self, words: tuple[str, ...], folder: str, environment: dict[str, str], seconds: int | None, stdin: bytes = b""
    ) -> bytes:
        if self._closed:
            raise NotCovered("the run has ended")
        pipe = subprocess.PIPE
        try:
            self._process = process = subprocess.Popen(
                ("git", *words),
                cwd=folder,
                env=environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                **APART,
            )
        except FileNotFoundError:
            raise NotCovered("git is not installed" if os.path.isdir(folder) else "its folder is gone") from None
        with process:
            try:
                out, errors = process.communicate(stdin, timeout=seconds)
            except subprocess.TimeoutExpired:
                process.kill()
                raise NotCovered(f"listing this folder takes more than {seconds} s") from None
        if status := process.returncode:
            why = shorten(errors.decode(errors="replace"), 200) or f"git ended with status {status}"
            raise (_GitRefused if status == _GIT_REFUSES else _GitFailed)(f"a checkpoint could not be saved ({why})")
        return out


class _GitFailed(NotCovered):
    pass


class _GitRefused(_GitFailed):
    """Git gave up by itself, and was not killed."""


def _copy(source: str, target: str) -> str:
    """With its time, by which git knows which entries of an index to trust."""
    import shutil

    return shutil.copy2(source, target)


def _split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _is_staged(entry: str) -> bool:
    """Whether this is a line of `ls-files --stage`, and not the bare path of an untracked file."""
    return entry[6:7] == " " and entry[:6].isdigit() and "\t" in entry
