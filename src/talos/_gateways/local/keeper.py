"""The process that runs one llama-server and ends it when it is no longer wanted.

It is run by its path and uses only the standard library. It and Talos talk through the files of one folder. These
three are locks, which the system gives back when a process dies:

    alive   held by the keeper
    use     shared by the requests under way, and touched as each ends
    users   shared by the Talos processes that have used the server

`ready` exists while the server answers, `stays` lets it outlive its users, and `leave` asks it to end after the
requests under way.
"""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Any

_LOAD_SECONDS = 900


def take(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: str, against: int = fcntl.LOCK_EX) -> bool:
    with open(path, "ab") as file:
        return not take(file.fileno(), against)


def _write(name: str, text: str) -> None:
    with open(f"{name}.new", "w") as file:
        file.write(text)
    os.replace(f"{name}.new", name)


def _answers(port: int, key: str) -> bool:
    """While it loads, the server says 503."""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 2) as connection:
        headers = f"Host: 127.0.0.1:{port}\r\nAuthorization: Bearer {key}\r\nConnection: close"
        connection.sendall(f"GET /props HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        with connection.makefile("rb") as answer:
            return answer.read().split(maxsplit=2)[1:2] == [b"200"]
    return False


def _watch(server: subprocess.Popen[bytes], plan: dict[str, Any], port: int, key: str) -> None:
    """Returns when the server should end. Unless it has failed, `use` is then locked, so no request can begin."""
    use = os.open("use", os.O_RDWR | os.O_CREAT)
    began = used = time.monotonic()
    ready, touched = False, 0
    while server.poll() is None:
        now = time.monotonic()
        if not ready and _answers(port, key):
            ready = True
            _write("ready", json.dumps({"port": port, "key": key, "needs": plan["needs"]}))
        if not ready and now - began > _LOAD_SECONDS:
            print(f"error: the model did not load in {_LOAD_SECONDS} seconds", flush=True)
            return
        free = take(use)
        if not free or touched != os.fstat(use).st_mtime_ns:
            used, touched = now, os.fstat(use).st_mtime_ns
        if free:
            wanted = (os.path.exists("stays") or is_held("users")) and not os.path.exists("leave")
            if now - used >= plan["idle"] or not wanted:
                return
            fcntl.flock(use, fcntl.LOCK_UN)
        time.sleep(0.1)
    code = server.returncode
    print(f"It was ended by signal {-code}" if code < 0 else f"It exited with status {code}", flush=True)


def _keep(plan: dict[str, Any]) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    _write("key", key := os.urandom(24).hex())
    # If the keeper is killed, this pipe closes and the shell ends the keeper's own process group.
    guard = subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE)
    server = None
    try:
        server = subprocess.Popen([*plan["words"], "--port", str(port), "--api-key-file", os.path.abspath("key")])
        _watch(server, plan, port, key)
    except OSError as error:
        print(f"error: {error}", flush=True)
    finally:
        for name in ("ready", "key"):
            with contextlib.suppress(OSError):
                os.unlink(name)
        for process in filter(None, (server, guard)):
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()


if __name__ == "__main__":
    if os.fork() == 0:  # Talos is then not its parent, and has no child to collect.
        os.setsid()
        os.umask(0o077)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        _keep(json.loads(sys.argv[1]))
    os._exit(0)
