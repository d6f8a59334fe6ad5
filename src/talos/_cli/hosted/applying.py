"""Applies a task's patch: all of it or none."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from talos._base.errors import TalosError, describe
from talos._base.words import shorten


class _GitFailed(Exception):
    pass


def apply(patch: bytes, folder: str) -> str:
    """Returns git's summary. The patch's paths begin at this folder, also where that is a part of a repository."""
    folder = os.path.realpath(folder)
    try:
        # A renamed file's old name is listed only in reverse.
        rows = _git(patch, folder, "--check", "--numstat", "-z") + _git(patch, folder, "--reverse", "--numstat", "-z")
    except _GitFailed as why:
        raise TalosError(
            f"Nothing was changed: the patch does not fit {folder} ({why}). Without --apply it is printed."
        ) from None
    # Git removes each file before it writes it, and puts nothing back if it cannot.
    copies = _Copies(folder, {row.split("\t", 2)[2] for row in rows.split("\0")[:-1]})
    try:
        summary = _git(patch, folder, "--stat", "--apply")
    except BaseException as why:
        copies.put_back()
        if isinstance(why, _GitFailed):
            raise TalosError(
                f"git could not write the patch ({why}), so your files are as they were. Mend that, then try again."
            ) from None
        raise
    copies.discard()
    return summary.rstrip()


def _git(patch: bytes, folder: str, *flags: str) -> str:
    environment = os.environ | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)}
    command = ["git", "apply", "--whitespace=nowarn", *flags]
    done = subprocess.run(command, input=patch, cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        raise _GitFailed(shorten(os.fsdecode(done.stderr), 300) or f"status {done.returncode}")
    return os.fsdecode(done.stdout)


class _Copies:
    def __init__(self, folder: str, names: set[str]) -> None:
        self._paths = {name: os.path.normpath(os.path.join(folder, name)) for name in names}
        self._folder = tempfile.mkdtemp(prefix="talos-before-patch-")
        self._kept = {name for name, path in self._paths.items() if _is_own_file(path)}
        try:
            for name in self._kept:
                _copy(self._paths[name], os.path.join(self._folder, name))
        except OSError:
            self.discard()
            raise

    def put_back(self) -> None:
        """What the patch made goes first, since it may be in the way. One file's failure stops no other."""
        failure = None
        for name in sorted(self._paths, key=lambda name: name in self._kept):
            try:
                self._put_back(name)
            except OSError as error:
                failure = error
        if failure:
            raise TalosError(
                f"git stopped half-way, and not all of your files could be put back ({describe(failure)}). "
                f"They are in {self._folder}: copy them from there."
            )
        self.discard()

    def _put_back(self, name: str) -> None:
        path, copy = self._paths[name], os.path.join(self._folder, name)
        if _is_own_file(path):
            if name in self._kept and _content(path) == _content(copy):
                return
            os.unlink(path)
        if name in self._kept:
            for folder, _, _ in os.walk(path, topdown=False):  # The patch made a folder of it.
                os.rmdir(folder)
            _copy(copy, path)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _is_own_file(path: str) -> bool:
    """A file or a link, and not one that is reached through a link."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder and (os.path.islink(path) or os.path.isfile(path))


def _content(path: str) -> tuple[int, bytes | str]:
    return os.lstat(path).st_mode, os.readlink(path) if os.path.islink(path) else Path(path).read_bytes()


def _copy(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)
