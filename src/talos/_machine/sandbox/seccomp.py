"""The system call filter of both Linux sandboxes, as classic BPF."""

import errno
import functools
import os
import socket
import struct
from collections.abc import Iterable

# The audit number, then socket, socketpair, and the three calls that reach the kernel's key rings.
_MACHINES = {
    "x86_64": (0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": (0xC00000B7, 198, 199, (217, 218, 219)),
    "riscv64": (0xC00000F3, 198, 199, (217, 218, 219)),
}
_IO_URING_SETUP, _X32, _NETLINK = 425, 0x40000000, 16
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST, _SECOND = 0, 4, 16, 24
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000


@functools.cache
def program(*, internet: bool, unix: bool) -> bytes:
    if (machine := os.uname().machine) not in _MACHINES:
        raise OSError(errno.ENOSYS, f"The sandbox does not support {machine}")
    architecture, make_socket, make_pair, key_rings = _MACHINES[machine]
    families = [_NETLINK, *[socket.AF_INET, socket.AF_INET6] * internet, *[socket.AF_UNIX] * unix]
    refuse = _step(_RETURN, _FAIL | errno.EPERM)

    # Another architecture numbers its calls differently, and would slip past the rest.
    code = _step(_LOAD, _ARCHITECTURE) + _step(_IF_EQUAL, architecture, 1) + _step(_RETURN, _KILL)
    code += _step(_LOAD, _NUMBER) + _step(_IF_AT_LEAST, _X32, 0, 1) + refuse
    # io_uring opens sockets without a system call. Programs fall back when it seems not to exist.
    code += _when(_IO_URING_SETUP, _step(_RETURN, _FAIL | errno.ENOSYS))
    code += b"".join(_when(number, refuse) for number in key_rings)

    # A refused internet socket says "Network is unreachable", as it does in an empty network namespace.
    unreachable = _step(_RETURN, _FAIL | errno.ENETUNREACH)
    offline = _when(socket.AF_INET, unreachable) + _when(socket.AF_INET6, unreachable)
    code += _when(make_socket, _step(_LOAD, _FIRST) + _allow(families) + offline + refuse)
    # Half of a datagram pair can still send to any address. The other types stay tied to each other.
    types = [socket.SOCK_STREAM, socket.SOCK_SEQPACKET, *[socket.SOCK_DGRAM] * unix]
    code += _when(make_pair, _step(_LOAD, _SECOND) + _step(_AND, 0xF) + _allow(types) + refuse)
    return code + _step(_RETURN, _ALLOW)


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)


def _when(value: int, steps: bytes) -> bytes:
    return _step(_IF_EQUAL, value, 0, len(steps) // 8) + steps


def _allow(values: Iterable[int]) -> bytes:
    return b"".join(_when(value, _step(_RETURN, _ALLOW)) for value in values)
