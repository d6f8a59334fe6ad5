"""Job objects, in the place of process groups. Windows ends all that is in one when Talos ends, in whatever way."""

import ctypes
import sys
from collections.abc import Iterable

assert sys.platform == "win32"

from talos._base.windows.api import Handle, checked, kernel  # noqa: E402

SUSPENDED = 4  # It starts so, or it could have children before it is in its job.
_QUOTA_TERMINATE_RESUME = 0x0901
_ACCOUNTING, _LIMITS = 1, 9
_ENDS_WITH_ITS_HANDLE, _LIMITS_MEMORY = 0x2000, 0x100
_KILLED = 137


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, as 64-bit Windows lays it out."""

    _fields_ = (
        ("times", ctypes.c_uint64 * 2), ("flags", ctypes.c_uint32), ("unused", ctypes.c_uint64 * 11),
        ("memory", ctypes.c_uint64), ("peaks", ctypes.c_uint64 * 3),
    )  # fmt: skip


_jobs: dict[int, Handle] = {}  # By the id of the first process in each.
_leaders: dict[int, Handle] = {}  # While these are open, no other process gets such an id.


def adopt(pid: int) -> None:
    """Puts a suspended process into a job of its own, and lets it run."""
    process = Handle(checked(kernel.OpenProcess(_QUOTA_TERMINATE_RESUME, False, pid)))
    try:
        _jobs[pid], _leaders[pid] = _job_of(process, _Limits(flags=_ENDS_WITH_ITS_HANDLE)), process
    except OSError:
        kernel.TerminateProcess(process, _KILLED)
        kernel.CloseHandle(process)
        raise
    ctypes.WinDLL("ntdll").NtResumeProcess(process)


def lives(pid: int) -> bool:
    counts = (ctypes.c_uint32 * 12)()  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
    if job := _jobs.get(pid):
        kernel.QueryInformationJobObject(job, _ACCOUNTING, counts, ctypes.sizeof(counts), None)
    return counts[10] > 0


def end(pids: Iterable[int]) -> None:
    for pid in pids:
        if job := _jobs.pop(pid, None):
            kernel.TerminateJobObject(job, _KILLED)
            kernel.CloseHandle(job)
            kernel.CloseHandle(_leaders.pop(pid))


def limit_own_memory(most_bytes: int) -> None:
    _job_of(Handle(-1), _Limits(flags=_LIMITS_MEMORY, memory=most_bytes))


def _job_of(process: Handle, limits: _Limits) -> Handle:
    job = Handle(checked(kernel.CreateJobObjectW(None, None)))
    try:
        checked(kernel.SetInformationJobObject(job, _LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)))
        checked(kernel.AssignProcessToJobObject(job, process))
    except OSError:
        kernel.CloseHandle(job)
        raise
    return job
