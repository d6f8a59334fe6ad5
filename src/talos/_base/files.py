"""Opening files alike on every system, and writes that leave either the old file or the new one."""

import contextlib
import errno
import os
import stat
import sys
import time

TEMPORARY_NAME = r"\.talos-[0-9a-f]{12}\.tmp"
_SHARING_SECONDS = 2


def open_descriptor(path: str, flags: int, mode: int = 0o600) -> int:
    """As `os.open`, which on Windows would convert line ends, and keep the file from being renamed or deleted."""
    if sys.platform == "win32":
        from talos._base.windows import files

        return files.open_descriptor(path, flags)
    return os.open(path, flags, mode)


def open_without_waiting(path: str, follow: bool) -> int:
    """To read what may turn out to be a pipe, or a link."""
    if sys.platform == "win32":
        from talos._base.windows import files

        return files.open_descriptor(path, os.O_RDONLY, follow)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))


def touched_ns(found: os.stat_result) -> int:
    """When a file last changed in any way. Windows has only the times when it was made and modified."""
    return max(found.st_ctime_ns, found.st_mtime_ns) if sys.platform == "win32" else found.st_ctime_ns


def touched(found: os.stat_result) -> float:
    return max(found.st_ctime, found.st_mtime) if sys.platform == "win32" else found.st_ctime


def stamp(found: os.stat_result) -> str:
    """It changes when the file does."""
    return f"{found.st_ino} {found.st_size} {touched_ns(found)}"


def is_junction(found: os.stat_result) -> bool:
    """Windows' other kind of link to a folder, which `lstat` takes for the folder itself."""
    if sys.platform == "win32":
        return found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False


def set_mode(descriptor: int, mode: int) -> None:
    """Windows has no modes. There a file is as private as its folder."""
    if sys.platform != "win32":
        os.fchmod(descriptor, mode)


def temporary_in(folder: str) -> str:
    """A new path whose name fits `TEMPORARY_NAME`, by which one that a crash left is found."""
    return os.path.join(folder, f".talos-{os.urandom(6).hex()}.tmp")


def write_atomically(path: str, data: bytes, mode: int | None = None) -> None:
    """Replaces the file at a real path, keeping its owner, attributes and (unless given) its mode.

    A new file would part it from its other hard links or from an owner that we cannot give it,
    so such a file is rewritten in place.
    """
    try:
        old = os.lstat(path)
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):
        old = None
    if old and mode is None:
        mode = stat.S_IMODE(old.st_mode)
    if (old and old.st_nlink > 1) or not _replace(path, data, mode, old):
        _overwrite(path, data, mode)
    if old:
        _look_changed(path, old)


def _replace(path: str, data: bytes, mode: int | None, old: os.stat_result | None) -> bool:
    temporary = temporary_in(os.path.dirname(path))
    try:
        descriptor = open_descriptor(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old and not _inherit(descriptor, path, old):
                return False
            if mode is not None:
                set_mode(descriptor, mode)
            os.fsync(descriptor)
        _rename(temporary, path)
    except OSError as error:
        if old and error.errno == errno.EBUSY:  # A file that is a mount point, as in a container.
            return False
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
    return True


def _rename(temporary: str, path: str) -> None:
    """Windows refuses while anything has the old file open, as a reader or a virus scanner does for a moment."""
    deadline = time.monotonic() + _SHARING_SECONDS
    while True:
        try:
            return os.replace(temporary, path)
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _inherit(descriptor: int, path: str, old: os.stat_result) -> bool:
    if sys.platform == "win32":
        return True
    new = os.fstat(descriptor)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        try:
            os.fchown(descriptor, old.st_uid, old.st_gid)
        except PermissionError:
            return False
    if sys.platform != "darwin" and hasattr(os, "listxattr"):
        with contextlib.suppress(OSError):  # Not every file system has them.
            for name in os.listxattr(path):
                with contextlib.suppress(PermissionError):
                    os.setxattr(descriptor, name, os.getxattr(path, name))
    return True


def _overwrite(path: str, data: bytes, mode: int | None) -> None:
    with open(path, "r+b", buffering=0) as file:
        descriptor = file.fileno()
        old = os.fstat(descriptor)
        try:  # Growing comes first, so a full disk stops us before any old byte is lost.
            file.seek(old.st_size)
            write_all(descriptor, data[old.st_size :])
        except OSError:
            file.truncate(old.st_size)
            raise
        file.seek(0)
        write_all(descriptor, data[: old.st_size])
        file.truncate(len(data))
        if mode is not None and mode != stat.S_IMODE(old.st_mode):
            set_mode(descriptor, mode)
        os.fsync(descriptor)


def _look_changed(path: str, old: os.stat_result) -> None:
    """Python's bytecode cache, among others, takes a file of the same size and second for unchanged."""
    new = os.stat(path)
    if new.st_size == old.st_size and 0 <= int(old.st_mtime) - int(new.st_mtime) < 5:
        with contextlib.suppress(OSError):
            os.utime(path, (new.st_atime, int(old.st_mtime) + 1))


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def is_ready(descriptor: int) -> bool:
    """Whether a read would return at once, with data or with its end. On Windows, only for a socket."""
    import select

    if sys.platform == "win32":
        return bool(select.select([descriptor], [], [], 0)[0])
    poller = select.poll()  # `select` fails on a descriptor above 1,023.
    poller.register(descriptor, select.POLLIN)
    return bool(poller.poll(0))


def sync_folder(folder: str) -> None:
    """Makes a new file's name outlast a power cut."""
    with contextlib.suppress(OSError):  # Not every file system can.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_tree(folder: str, ignore_errors: bool = False) -> None:
    import shutil

    if sys.platform == "win32":  # It deletes no read-only file, and git's objects are.
        for above, _, names in os.walk(folder):
            for name in names:
                with contextlib.suppress(OSError):
                    if not os.path.islink(path := os.path.join(above, name)):
                        os.chmod(path, stat.S_IWRITE)
    shutil.rmtree(folder, ignore_errors)
