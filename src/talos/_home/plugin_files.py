"""The hash of a plugin's files, which tells whether they are still those that the user agreed to."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable

from talos._base.files import touched_ns
from talos._home.cache import Cache
from talos._home.folder import Home

_SETTLING_NANOSECONDS = 2_000_000_000  # Within one tick of a file system's clock, a second change leaves no trace.


def files_in(folder: str) -> dict[str, os.stat_result]:
    """All but folders, by relative path. Links are not followed.

    What Python and Finder leave behind is deleted on the way. Merely passed over, it could be run unseen.
    """
    found, waiting = {}, [""]
    while waiting:
        with os.scandir(os.path.join(folder, above := waiting.pop())) as entries:
            for entry in entries:
                if entry.name in ("__pycache__", ".DS_Store") and _deleted(entry.path):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{above}{entry.name}/")
                else:
                    found[above + entry.name] = entry.stat(follow_symlinks=False)
    return dict(sorted(found.items()))


def _deleted(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        import shutil

        shutil.rmtree(path, ignore_errors=True)
    return not os.path.lexists(path)


def hash_of(folder: str, names: Iterable[str]) -> str:
    whole = hashlib.sha256()
    for name in names:
        mode = os.lstat(path := os.path.join(folder, name)).st_mode
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                content = (b"x" if mode & stat.S_IXUSR else b"-") + hashlib.file_digest(file, "sha256").digest()
        else:
            content = b"l" + hashlib.sha256(os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else b"").digest()
        whole.update(os.fsencode(name) + b"\0" + content)
    return whole.hexdigest()


def content_hash(home: Home, folder: str) -> str:
    """Reads the files only if one has been touched. No program can set a file's ctime back."""
    files = files_in(folder)
    looks = [
        (name, one.st_ino, one.st_mode, one.st_size, one.st_mtime_ns, touched_ns(one)) for name, one in files.items()
    ]
    stamp = hashlib.sha256(ascii(looks).encode()).hexdigest()
    cache = Cache[tuple[str, str]](home, "plugins", folder, tuple[str, str])
    if (kept := cache.read()) and kept[0] == stamp:
        return kept[1]
    settled = time.time_ns() - _SETTLING_NANOSECONDS
    content = hash_of(folder, files)
    if all(touched_ns(one) < settled for one in files.values()):
        cache.write((stamp, content))
    return content
