"""The `adb` program: which phone it has, and getting it to have one."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping

from talos._base.errors import Disconnected, TalosError, UsageError, not_on_windows
from talos._base.words import harmless, shorten

NOT_CONNECTED = "TALOS is not connected to this phone"
RECONNECT = "Turn on wireless debugging, then reconnect in Settings → Phone control"
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:%\w]+\]|\w[\w.-]*):([0-9]{1,5})")
_PORTS = range(30_000, 61_000)  # Android picks one of these each time wireless debugging starts.


def not_connected(cause: str = "") -> Disconnected:
    return Disconnected(f"{NOT_CONNECTED}. {RECONNECT}, or with `talos phone connect`. {cause}".strip())


class Adb:
    def __init__(self, program: str, environment: Mapping[str, str]) -> None:
        if os.name == "nt":
            raise not_on_windows("The bridge to a phone")
        self.environment, self._own_phone = environment, "TERMUX_VERSION" in environment
        if (found := shutil.which(os.path.expanduser(program), path=environment.get("PATH"))) is None:
            package = "pkg install android-tools" if self._own_phone else "Android's platform tools have it"
            raise not_connected(f"First install the program {shorten(program)} ({package}).")
        self.program = found
        # Its server outlives this call, and would keep a pipe open.
        self._run("start-server", capture=False)

    def devices(self) -> list[str]:
        return re.findall(r"(?m)^(.+?)\tdevice\r?$", self._run("devices"))

    def choose(self, wanted: str) -> str:
        """The one that is wanted and no other. With no wish, the only one."""
        wanted, devices = wanted or self.environment.get("ANDROID_SERIAL", ""), self.devices()
        if wanted in devices or (_ADDRESS.fullmatch(wanted) and self.connect(wanted)):
            return wanted
        if not wanted and len(devices) == 1:
            return devices[0]
        several = f"Several are attached, so name one: {harmless(', '.join(devices))}."
        raise not_connected(several * (not wanted and len(devices) > 1))

    def connect(self, address: str) -> bool:
        if address not in self.devices():
            self._run("disconnect", address)  # A stale entry would make it answer "already connected".
            if "connected to" in self._run("connect", address):
                self._run("-s", address, "wait-for-device", seconds=3)
        if address not in self.devices():
            self._run("disconnect", address)
            return False
        return True

    def pair(self, address: str, code: str) -> None:
        said = self._run("pair", address, given=f"{code}\n", seconds=30)  # Other users could read an argument.
        if "Successfully paired" not in said:
            cause = harmless(shorten(said.rpartition("code:")[2].strip() or "no answer", 150))
            raise TalosError(f"Pairing failed ({cause}). Keep the code on the screen, and give the port shown with it.")

    def announced(self, service: str) -> list[str]:
        """The addresses of the phones on this network. Not every build of adb can listen for them."""
        lines = self._run("mdns", "services").splitlines()
        return [line.split()[-1] for line in lines if f"_adb-tls-{service}" in line and _ADDRESS.search(line)]

    def own_ports(self) -> Iterator[str]:
        """On the phone itself, the loopback addresses at which wireless debugging may be listening."""
        for port in _PORTS if self._own_phone else ():
            with socket.socket() as probe:
                probe.settimeout(0.2)
                found = probe.connect_ex(("127.0.0.1", port)) == 0 and probe.getsockname()[1] != port
            if found:
                yield f"127.0.0.1:{port}"

    def address(self, text: str) -> str:
        """A bare port is one of this device's own."""
        address = f"127.0.0.1:{text.strip()}" if text.strip().isdecimal() else text.strip()
        if not (found := _ADDRESS.fullmatch(address)) or not 0 < int(found[2]) < 65_536:
            raise UsageError(f"{shorten(text)!r} is not an address. Give it as the phone shows it: 192.168.1.5:37123.")
        return address

    def _run(self, *words: str, given: str = "", seconds: float = 8, capture: bool = True) -> str:
        out = subprocess.PIPE if capture else subprocess.DEVNULL
        try:
            done = subprocess.run(
                (self.program, *words), input=given.encode(), stdout=out, stderr=subprocess.STDOUT, timeout=seconds,
                env=self.environment, cwd="/", start_new_session=True,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return ""
        except OSError as error:
            raise not_connected(f"{self.program} cannot be run ({error.strerror}).") from None
        return (done.stdout or b"").decode(errors="replace")
