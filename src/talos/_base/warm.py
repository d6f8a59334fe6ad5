"""Hands a call to the warm starter. This is on the path of every start, so it imports only what Python has built in."""

import _socket
import marshal
import os
import sys

from talos import __version__

_STATUS_FIELDS = (b"Uid", b"Gid", b"Groups", b"NoNewPrivs", b"Seccomp", b"Cap", b"Cpus_allowed:", b"Mems_allowed:")
_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "user", "uts")
MAX_DESCRIPTORS = 64


def wanted() -> bool:
    """Forking a process with libraries loaded is only known to be safe on Linux."""
    setting = os.environ.get("TALOS_WARM") or ("off" if os.environ.get("CI") else "on")
    return setting == "on" and sys.platform == "linux" and "TALOS_JOB" not in os.environ


def settled_at_start() -> dict[str, str]:
    """The variables that Python reads only once, so that a starter must have had the same."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PYTHON", "LD_", "LC_", "LANG", "OPENSSL_"))
    }


def standing_of(pid: int | str) -> bytes:
    """All that a forked child would inherit and could not give up: identity, namespaces, limits and confinement."""
    facts = [os.readlink(f"/proc/{pid}/ns/{name}").encode() for name in _NAMESPACES]
    facts.append(b"%d %d" % os.stat(f"/proc/{pid}/root")[1:3])
    for name in ("status", "limits", "cgroup", "attr/current", "oom_score_adj"):
        try:
            with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
                lines = file.read().split(b"\n")
        except OSError:
            if name == "status":
                raise
            continue
        facts += [line for line in lines if name != "status" or line.startswith(_STATUS_FIELDS)]
    return b"\n".join([*facts, b"%d" % os.getpriority(os.PRIO_PROCESS, 0 if pid == "self" else int(pid))])


def identity() -> bytes:
    install = repr((__version__, sys.executable, __file__, sorted(settled_at_start().items())))
    return install.encode(errors="replace") + standing_of("self")


def data_folder() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("TALOS_HOME") or "~/.talos"))


def socket_name(who: bytes) -> str:
    """Callers that differ get starters of their own. The name only finds one: the starter checks for itself."""
    return f"warm-{int.from_bytes(who) % 0xFFFFFFFB:08x}.sock"


def hand_over(words: list[str], descriptors: dict[int, int], tied: bool) -> tuple[_socket.socket, int] | None:
    """The link to the forked process and its id, or None on any doubt. A `tied` one dies with its caller."""
    link = _socket.socket(_socket.AF_UNIX)
    opened: list[int] = []
    try:
        who = identity()
        opened.append(os.open(os.path.join(data_folder(), "run"), os.O_RDONLY | os.O_DIRECTORY))
        link.settimeout(2)
        link.connect(f"/proc/self/fd/{opened[0]}/{socket_name(who)}")
        pid, user = memoryview(link.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)).cast("i")[:2]
        if user != os.geteuid() or len(descriptors) > MAX_DESCRIPTORS:
            return None
        # Only a caller that is no more confined than the starter can open this, so it serves as proof.
        opened += [os.open(f"/proc/{pid}/environ", os.O_RDONLY), os.open(".", os.O_PATH)]
        opened += os.pipe()  # The lifeline. Nothing is written to it, and it ends when this process does.
        os.umask(mask := os.umask(0o077))
        call = marshal.dumps((who, words, dict(os.environb), mask, list(descriptors), tied))
        passed = b"".join(number.to_bytes(4, sys.byteorder) for number in (*opened[1:-1], *descriptors.values()))
        link.sendmsg([len(call).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, passed)])
        link.sendall(call)
        if len(child := link.recv(4)) < 4:
            return None
        # The child does nothing until it has this, so giving up before now can never run a call twice.
        link.sendall(b"!")
        link.settimeout(None)
        if tied:
            opened.pop()  # The lifeline's writing end stays open.
        return link, int.from_bytes(child)
    except OSError:
        link.close()
        return None
    finally:
        for descriptor in opened:
            os.close(descriptor)


def leave_starter() -> None:
    """For the next call. It gets no variable but those it needs, so it holds no key."""
    import subprocess

    if wanted() and os.path.isdir(data_folder()):
        environment = {**settled_at_start(), "HOME": os.path.expanduser("~"), "TALOS_HOME": data_folder()}
        # The shell ends at once, so the starter is nobody's child to wait for.
        words = ["/bin/sh", "-c", '"$0" -P -m talos._cli.starter &', sys.executable]
        quiet = subprocess.DEVNULL
        subprocess.call(
            words, cwd="/", env=environment, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
        )
