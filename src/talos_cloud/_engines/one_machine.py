"""Podman or Docker, by their common command line. It needs root, for the firewall and the disks."""

import asyncio
import contextlib
import fcntl
import ipaddress
import json
import os
import socket
import struct
from datetime import datetime
from typing import Any

from talos._base.waiting import within
from talos._base.words import shorten
from talos._home.folder import Home
from talos_cloud._core.config import Hosting
from talos_cloud._core.orders import COMMAND, DISK, GRACE_SECONDS
from talos_cloud._engines import firewall
from talos_cloud._engines.seam import LABEL, TMP_MB, Container, EngineError, Launch

_NETWORK = "talos"
_SECONDS = 600  # A start may have to pull the image.
_SET_HARDWARE_ADDRESS, _ETHERNET = 0x8924, 1


class OneMachine:
    def __init__(self, wish: Hosting, home: Home, server: str) -> None:
        self._wish, self._home, self._server = wish, home, server
        self._program = list(wish.program or [wish.engine])
        self.inner_host = str(ipaddress.IPv4Network(wish.subnet)[1])
        self._bridge = ""

    async def prepare(self) -> None:
        if _NETWORK not in (await self._call("network", "ls", "--format", "{{.Name}}")).split():
            own = (
                ["--disable-dns"] if self._wish.engine == "podman" else ["-o", "com.docker.network.bridge.name=talos0"]
            )
            await self._call("network", "create", f"--subnet={self._wish.subnet}", *own, _NETWORK)
        (network,) = json.loads(await self._call("network", "inspect", _NETWORK))
        if f'"{self._wish.subnet}"' not in json.dumps(network):
            raise EngineError(f"The network {_NETWORK} has another subnet than {self._wish.subnet}. Remove it.")
        self._bridge = network.get("network_interface") or network["Options"]["com.docker.network.bridge.name"]
        await _run("nft", "-f", "-", given=firewall.rules(self._wish, self._bridge, self.inner_host))

    async def containers(self) -> list[Container]:
        for last in (False, False, True):  # One may be removed between the two calls.
            names = (await self._call("ps", "-aq", "--filter", f"label={LABEL}={self._server}")).split()
            try:
                return (
                    list(map(_container, json.loads(await self._call("container", "inspect", *names)))) if names else []
                )
            except EngineError:
                if last:
                    raise
        raise AssertionError

    async def start(self, launch: Launch) -> None:
        wish, memory = self._wish, f"{launch.memory_mb}m"
        words = [
            f"--name={launch.workload}", f"--hostname={launch.workload}", f"--user={launch.user}:{launch.user}",
            f"--label={LABEL}={self._server}", f"--label=talos.run={launch.run}",
            "--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only",
            f"--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size={TMP_MB}m",
            f"--memory={memory}", f"--memory-swap={memory}", f"--cpus={wish.cpus}", f"--pids-limit={wish.processes}",
            "--ulimit=nofile=4096:4096", f"--ulimit=nproc={wish.processes}:{wish.processes}",
            f"--network={_NETWORK}", "--sysctl=net.ipv6.conf.eth0.disable_ipv6=1",
            *(f"--dns={server}" for server in firewall.name_servers(wish)),
            "--log-driver=none", f"--volume={await self._mounted(launch)}:{DISK}",
            f"--env=TALOS_SERVER=http://{self.inner_host}:{wish.inner_port}", "--env=TALOS_RUNNER_KEY",
            *([f"--runtime={wish.runtime}"] if wish.runtime else []),
            *(["--http-proxy=false"] if wish.engine == "podman" else []),
        ]  # fmt: skip
        await self._call("run", "--detach", *words, wish.image, *COMMAND, TALOS_RUNNER_KEY=launch.key)
        if wish.engine == "podman":
            with contextlib.suppress(OSError):  # The bridge goes with its last container, which may have ended.
                _hold_address(self._bridge, self.inner_host)

    async def remove(self, workload: str) -> None:
        await self._call("stop", "-t", str(GRACE_SECONDS), workload)
        await self._call("rm", "--force", workload)
        await self._unmount(workload)

    async def erase(self, workload: str) -> None:
        await self._unmount(workload)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{self._disk(workload)}.img")

    def _disk(self, workload: str) -> str:
        return self._home.file("disks", workload)

    async def _mounted(self, launch: Launch) -> str:
        """A file system of its own is what limits the disk. Its file takes only the room that is used."""
        image = f"{(folder := self._home.make('disks', launch.workload))}.img"
        if not os.path.exists(image):
            with open(f"{image}.new", "wb") as file:
                file.truncate(self._wish.disk_mb << 20)
            options = f"root_owner={launch.user}:{launch.user},lazy_itable_init=1,lazy_journal_init=1"
            await _run("mkfs.ext4", "-q", "-F", "-m", "0", "-T", "default", "-E", options, f"{image}.new")
            os.rename(f"{image}.new", image)
        if not os.path.ismount(folder):
            await _run("mount", "-t", "ext4", "-o", "loop,nosuid,nodev,discard,noinit_itable", image, folder)
        return folder

    async def _unmount(self, workload: str) -> None:
        if os.path.ismount(folder := self._disk(workload)):
            await _run("umount", folder)
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(folder)

    async def _call(self, *words: str, **variables: str) -> str:
        return await _run(*self._program, *words, **variables)


def _hold_address(bridge: str, gateway: str) -> None:
    """Podman's bridge takes the lowest hardware address among its ports, so one container's start or end would cut
    the others off until their ARP entries ran out. This fixes the address, and announces it to those that run."""
    with contextlib.suppress(OSError), open(f"/proc/sys/net/ipv4/conf/{bridge}/arp_notify", "w") as switch:
        switch.write("1")
    request = struct.pack("16sH6s16x", bridge.encode(), _ETHERNET, b"\x02\x54" + socket.inet_aton(gateway))
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_HARDWARE_ADDRESS, request)


async def _run(*words: str, given: str = "", **variables: str) -> str:
    """Without the server's keys, and in a session of its own, so that Ctrl+C does not reach a container."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(_PASSED_ON)}
    kept["PATH"] = f"{os.environ.get('PATH', '/usr/bin:/bin')}:/usr/sbin:/sbin"
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    try:
        process = await asyncio.create_subprocess_exec(*words, env=kept | variables, start_new_session=True, **pipes)
    except OSError as error:
        raise EngineError(f"{words[0]} cannot be run ({error.strerror}). Install it.") from None
    try:
        out, err = await within(process.communicate(given.encode()), _SECONDS)
    except TimeoutError:
        process.kill()
        raise EngineError(f"{words[0]} gave no answer in {_SECONDS} s.") from None
    if process.returncode:
        raise EngineError(f"{words[0]} failed: {shorten(err.decode(errors='replace')[-600:], 600)}")
    return out.decode(errors="replace")


_PASSED_ON = ("HOME", "XDG_", "CONTAINERS_", "DOCKER_", "REGISTRY_", "SSL_CERT_", "HTTPS_PROXY", "NO_PROXY")


def _container(told: dict[str, Any]) -> Container:
    state, networks = told["State"], told["NetworkSettings"].get("Networks") or {}
    started, ended = (_moment(state[name]) for name in ("StartedAt", "FinishedAt"))
    if state["Status"] not in ("running", "paused", "stopping"):
        ended = ended or 0  # It never ran, or the machine went down under it.
    address = (networks.get(_NETWORK) or {}).get("IPAddress") or None
    run = int(told["Config"]["Labels"]["talos.run"])
    return Container(told["Name"].lstrip("/"), run, started, ended, state["ExitCode"], state["OOMKilled"], address)


def _moment(text: str) -> int | None:
    return None if text.startswith("0001") else int(datetime.fromisoformat(text).timestamp())
