"""Opening and locking files, made to behave as they do elsewhere."""

import ctypes
import msvcrt
import os
import sys

assert sys.platform == "win32"

from talos._base.windows.api import Handle, checked, failure, kernel  # noqa: E402

_READ, _WRITE = 0x8000_0000, 0x4000_0000
_SHARE_ALL = 7  # Also deleting and renaming, which `os.open` does not share.
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_NORMAL, _NOT_THROUGH_A_LINK = 0x80, 0x20_0000
_AT_ONCE, _EXCLUSIVE = 1, 2
_HELD_BY_ANOTHER = 33


def open_descriptor(path: str, flags: int, follow: bool = True) -> int:
    access = _READ | _WRITE if flags & os.O_RDWR else _WRITE if flags & os.O_WRONLY else _READ
    way = _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS if flags & os.O_CREAT else _OPEN_EXISTING
    attributes = _NORMAL if follow else _NOT_THROUGH_A_LINK
    handle = kernel.CreateFileW(path, ctypes.c_uint32(access), _SHARE_ALL, None, way, attributes, None)
    if handle == Handle(-1).value:
        raise failure(path)
    descriptor = msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)
    if flags & os.O_TRUNC:
        os.ftruncate(descriptor, 0)
    return descriptor


def take_lock(descriptor: int, shared: bool, wait: bool) -> bool:
    kind = (0 if shared else _EXCLUSIVE) | (0 if wait else _AT_ONCE)
    if kernel.LockFileEx(Handle(msvcrt.get_osfhandle(descriptor)), kind, 0, 1, 0, ctypes.byref(_Place())):
        return True
    if ctypes.get_last_error() == _HELD_BY_ANOTHER:
        return False
    raise failure()


def release_lock(descriptor: int) -> None:
    checked(kernel.UnlockFileEx(Handle(msvcrt.get_osfhandle(descriptor)), 0, 1, 0, ctypes.byref(_Place())))


class _Place(ctypes.Structure):
    """OVERLAPPED. A lock here keeps readers out too, so it is on one byte far past any file's end."""

    _fields_ = (("status", Handle * 2), ("low", ctypes.c_uint32), ("high", ctypes.c_uint32), ("event", Handle))

    def __init__(self) -> None:
        super().__init__(high=1 << 30)
