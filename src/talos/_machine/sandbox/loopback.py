"""One empty network namespace for a session, so that its commands reach each other's servers and nothing else."""

import contextlib
import os
import subprocess

from talos._machine.sandbox.choice import system_program


class Loopback:
    def __init__(self, bwrap: str) -> None:
        self._handles: list[int] = []
        # How to start bwrap. Where the namespace cannot be shared, each command gets an empty one of its own.
        self.words = [bwrap, "--unshare-net"]
        if nsenter := system_program("nsenter"):
            with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
                self._share(bwrap, nsenter)

    def close(self) -> None:
        while self._handles:
            os.close(self._handles.pop())

    def _share(self, bwrap: str, nsenter: str) -> None:
        plain = ("--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c")
        words = (bwrap, "--unshare-net", *plain, "echo $$; read -r _")
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        # Open handles keep the namespaces alive, so no process has to.
        with subprocess.Popen(words, cwd="/", env={}, stdin=pipe, stdout=pipe, stderr=null) as maker:
            assert maker.stdout
            pid = int(maker.stdout.readline())
            for name in ("user", "net"):
                self._handles.append(os.open(f"/proc/{pid}/ns/{name}", os.O_RDONLY))
        if os.path.samestat(os.fstat(self._handles[1]), os.stat("/proc/self/ns/net")):
            return
        user, net = (f"/proc/{os.getpid()}/fd/{handle}" for handle in self._handles)
        enter = [nsenter, f"--user={user}", f"--net={net}", "--preserve-credentials", bwrap]
        subprocess.run([*enter, *plain, ":"], cwd="/", env={}, stdin=null, stderr=null, check=True, timeout=10)
        self.words = enter
