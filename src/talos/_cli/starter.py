"""The warm starter: a resident process with the imports done, which forks for each call. It is only a cache."""

import contextlib
import gc
import importlib
import io
import marshal
import os
import signal
import socket
import struct
import sys
import sysconfig
import time
from typing import NamedTuple, NoReturn

from talos._base import warm
from talos._base.files import is_ready
from talos._base.locks import try_lock
from talos._cli.main import main
from talos._home.folder import Home

IDLE_SECONDS = 900
_LOOK_SECONDS = 5
_HEAD_START_SECONDS = 0.025  # For a call to reach its first request before the next fork competes with it.
_PRELOADED = """talos._cli.run talos._cli.headless talos._cli.live talos._session.host talos._gate.running
    talos._gateways.wires.chat talos._gateways.wires.messages talos._gateways.wires.responses
    talos._gateways.wires.ollama talos._tools.matching talos._cli.sessions talos._store.index encodings.idna
    difflib glob shutil talos._gate.shell.describe talos._base.git_layout talos._cli.process
    talos._extend.skills.extension talos._extend.skills.watch"""


class _Call(NamedTuple):
    who: bytes
    words: list[str]
    environment: dict[bytes, bytes]
    umask: int
    numbers: list[int]
    tied: bool


def serve() -> None:
    who, folder = warm.identity(), os.open(Home().make("run"), os.O_RDONLY)
    name = warm.socket_name(who)
    lock = os.open(name + ".lock", os.O_RDWR | os.O_CREAT, 0o600, dir_fd=folder)
    if b"NoNewPrivs:\t1" in who or not try_lock(lock):  # With that set, two callers may differ in ways unseen.
        return
    _load()
    sources, standing = _sources(), warm.standing_of("self")
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address := f"/proc/self/fd/{folder}/{name}")
    listener.listen()
    listener.settimeout(_LOOK_SECONDS)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()  # So that a child's collector does not copy every page.
    starter, wanted_again = os.getpid(), True
    while wanted_again:
        # The child is forked ahead and waits for the call itself, so no caller's key ever lies in this process.
        hearing, telling = os.pipe()
        if os.fork() == 0:
            try:
                os.close(lock)
                _rehearse()  # The pages that this touches are then its own.
                link = _next_call(listener, address)
                if link and _stamps(sources) == sources:
                    os.write(telling, b"!")
                    for descriptor in (listener.detach(), folder, hearing, telling):
                        os.close(descriptor)
                    _become(link, who, standing, starter)
            finally:
                os._exit(0)
        os.close(telling)
        wanted_again = bool(os.read(hearing, 1))
        os.close(hearing)
        time.sleep(_HEAD_START_SECONDS)
    for stale in (name, name + ".lock"):
        with contextlib.suppress(OSError):
            os.unlink(stale, dir_fd=folder)


def _next_call(listener: socket.socket, address: str) -> socket.socket | None:
    deadline = time.monotonic() + IDLE_SECONDS
    while time.monotonic() < deadline and os.path.exists(address):
        with contextlib.suppress(TimeoutError):
            return listener.accept()[0]
    return None


def _load() -> None:
    for name in _PRELOADED.split():
        importlib.import_module(name)
    _rehearse()


def _rehearse() -> None:
    """Builds what every run would otherwise build for itself: parsers, schemas and patterns."""
    import asyncio

    from talos._agent.checks import check_in
    from talos._base import jsonl, patterns, text
    from talos._cli import run
    from talos._crew.tools import CrewTool
    from talos._home.settings import Settings
    from talos._protocol.events import Notice
    from talos._store.contents import Contents
    from talos._store.journal import MemoryJournal
    from talos._tools.base import Tool, schema_of

    run.parser().parse_intermixed_args(["-p", "x", "--mode", "ask"])
    Settings("", '[gateways.a]\nkind = "a"')
    check_in("true")
    patterns.compile_all()
    text.decode(b"a")
    Contents(b"", "a journal")
    asyncio.run(asyncio.sleep(0))
    for tool in (*Tool.__subclasses__(), *CrewTool.__subclasses__()):
        if hasattr(tool, "arguments"):
            schema_of(tool.arguments)
    MemoryJournal().record(Notice(jsonl.line("sk- gh").decode()))


def _sources() -> dict[str, int]:
    """An update, or any install into this environment, makes the starter stale."""
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith("talos") and module.__file__]
    installed = sysconfig.get_path("purelib")
    # An installer replaces files, which shows in their folders. Only a checkout is edited in place.
    watched = (os.path.dirname(path) if path.startswith(installed) else path for path in files)
    return _stamps(dict.fromkeys([*watched, installed], 0))


def _stamps(paths: dict[str, int]) -> dict[str, int]:
    try:
        return {path: os.stat(path).st_ctime_ns for path in paths}
    except OSError:
        return {}


def _become(link: socket.socket, who: bytes, standing: bytes, starter: int) -> NoReturn:
    status = 1
    try:
        call, link, lifeline = _accept(link, who, standing, starter)
        link.sendall(os.getpid().to_bytes(4))
        if link.recv(1):
            if call.tied:
                _die_with(lifeline)
            else:
                os.close(lifeline)
            status = _run(call)
            link.sendall(bytes([status]))
    finally:
        os._exit(status)


def _accept(link: socket.socket, who: bytes, standing: bytes, starter: int) -> tuple[_Call, socket.socket, int]:
    import fcntl

    link.settimeout(5)
    pid, user, _ = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user != os.geteuid() or warm.standing_of(pid) != standing:
        raise PermissionError
    length, (proof, folder, *passed), _, _ = socket.recv_fds(link, 4, warm.MAX_DESCRIPTORS + 3)
    with link.makefile("rb") as reader:
        call = _Call(*marshal.loads(reader.read(int.from_bytes(length))))
    readable = not fcntl.fcntl(proof, fcntl.F_GETFL) & os.O_PATH
    if call.who != who or not readable or os.readlink(f"/proc/self/fd/{proof}") != f"/proc/{starter}/environ":
        raise PermissionError
    os.fchdir(folder)
    # Everything moves out of the way first, since the numbers that arrived may be among those wanted.
    above = max([2, *call.numbers]) + 1
    kept, lifeline, *moved = [fcntl.fcntl(one, fcntl.F_DUPFD_CLOEXEC, above) for one in (link.fileno(), *passed)]
    for descriptor in (link.detach(), proof, folder, *passed):
        os.close(descriptor)
    for descriptor, number in zip(moved, call.numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    link = socket.socket(fileno=kept)
    link.setblocking(True)  # From here on only the caller may give up, since only it can start cold instead.
    return call, link, lifeline


def _run(call: _Call) -> int:
    import atexit

    os.umask(call.umask)
    os.environb.clear()
    os.environb.update(call.environment)
    time.tzset()
    sys.argv[1:] = call.words
    for name, number in (("stdout", 1), ("stderr", 2)):  # The old ones remember what kind of file they had.
        raw = open(number, "wb", closefd=False)  # noqa: SIM115
        setattr(
            sys, name, io.TextIOWrapper(raw, getattr(sys, name).encoding, line_buffering=number == 2 or raw.isatty())
        )
    try:
        return main()
    except SystemExit as exiting:
        return exiting.code if isinstance(exiting.code, int) else 0
    finally:
        atexit._run_exitfuncs()
        with contextlib.suppress(OSError):
            sys.stdout.flush()


def _die_with(lifeline: int) -> None:
    """A caller that is killed takes its run with it. The kernel does that, since the run may be suspended.

    Any news on this descriptor kills. The link would not do: a byte can be read before the kernel has announced it.
    """
    import fcntl

    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, getattr(fcntl, "F_SETSIG"), signal.SIGKILL)  # noqa: B009 - only Linux has it.
    fcntl.fcntl(lifeline, fcntl.F_SETFL, fcntl.fcntl(lifeline, fcntl.F_GETFL) | os.O_ASYNC)
    if is_ready(lifeline):  # It has gone already.
        os._exit(1)


if __name__ == "__main__":
    serve()
