"""The calls of Windows that Python does not offer."""

import ctypes
import sys
from typing import Any

assert sys.platform == "win32"

Handle = ctypes.c_void_p
kernel = ctypes.WinDLL("kernel32", use_last_error=True)
for _maker in (kernel.CreateFileW, kernel.CreateJobObjectW, kernel.OpenProcess):
    _maker.restype = Handle


def failure(path: str | None = None) -> OSError:
    """The last call's error, as the subclass of OSError that Python would raise."""
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).rstrip("."), path, code)


def checked(result: Any) -> Any:
    if not result:
        raise failure()
    return result


def memory_bytes() -> int:
    status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size.
    checked(kernel.GlobalMemoryStatusEx(status))
    return int(status[1])
