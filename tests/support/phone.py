"""A phone: the real adbd with only toybox and mksh, and an adb server that is connected to it.

adbd is an open shell, so both live in namespaces of their own, which nothing but the server's Unix socket leads into.
The phone's files have their phone paths only in there: code that looks for them on this computer finds nothing.
"""

import contextlib
import errno
import functools
import os
import platform
import shlex
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.user import eventually

WORKSPACE = "/data/local/tmp/talos"
ADDRESS = "127.0.0.1:5600"
NO_SEARCHING = "ADB_MDNS=0 ADB_USB=0 ADB_LOCAL_TRANSPORT_MAX_PORT=0"


def _no_vsock():
    """A system call filter. adbd also listens on AF_VSOCK, which a network namespace does not confine."""
    make_socket = {"x86_64": 41, "aarch64": 198}[platform.machine()]
    load, if_equal, answer = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 0),
        (if_equal, 0, 3, make_socket),
        (load, 0, 0, 16),
        (if_equal, 0, 1, socket.AF_VSOCK),
        (answer, 0, 0, 0x00050000 | errno.EAFNOSUPPORT),
        (answer, 0, 0, 0x7FFF0000),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _libraries(root):
    folder = f"{root}/usr/lib/{platform.machine()}-linux-gnu"
    return "LD_LIBRARY_PATH=" + shlex.quote(f"{folder}/android:{folder}")


@functools.cache
def _toys():
    return subprocess.run(["toybox"], capture_output=True, text=True, check=True).stdout.split()


class Phone:
    address = ADDRESS
    _key = None  # Making one takes the server half a second, so the first serves for all.

    def __init__(self, user, unpacked):
        self._user, self._unpacked = user, unpacked
        self.folder = user.folder / "phone"
        self.programs, self.tmp = self.folder / "bin", self.folder / "tmp"
        self.workspace = self.tmp / "talos"
        self._bridge = Path(tempfile.mkdtemp(dir="/tmp"))  # A socket's path must be short.
        self._inside = self._adbd = None

    def start(self):
        self.workspace.mkdir(parents=True)
        self.programs.mkdir()
        for name in _toys():
            (self.programs / name).symlink_to("/system/toybox")
        self.mend_shell()
        (self.folder / "passwd").write_text("shell:x:2000:2000::/:/bin/sh\n")
        self._give_the_user_adb()
        self._enter()
        key = self._bridge / ".android/adbkey"
        if Phone._key:
            key.parent.mkdir()
            key.write_bytes(Phone._key)
        server = f"{NO_SEARCHING} HOME=/bridge TMPDIR=/bridge"
        self._server = self._launch(server, "/adb/usr/bin/adb -L localfilesystem:/bridge/socket server nodaemon")
        eventually((self._bridge / "socket").exists)
        self.reconnect()
        Phone._key = key.read_bytes()

    def _give_the_user_adb(self):
        # A client that finds no server starts one, so the client has no network either.
        adb = self._user.programs / "adb"
        adb.write_text(
            f"#!/bin/sh\nexport {NO_SEARCHING} {_libraries(self._unpacked)}\n"
            f"export ADB_SERVER_SOCKET=localfilesystem:{self._bridge}/socket\n"
            f'exec {shutil.which("unshare")} --map-root-user --net {shlex.quote(self._unpacked)}/usr/bin/adb "$@"\n'
        )
        adb.chmod(0o755)

    def _enter(self):
        """Starts a shell in the namespaces, which starts the rest. All of it ends when that shell's input does."""
        words = ["bwrap", "--unshare-all", "--unshare-user", "--uid", "2000", "--gid", "2000", "--as-pid-1"]
        words += ["--proc", "/proc", "--dev", "/dev", "--symlink", "/system/bin", "/bin"]
        shown = {path: path for path in ("/usr/lib", "/lib", "/lib64") if os.path.exists(path)}
        shown |= {f"/system/{name}": shutil.which(name) for name in ("toybox", "mksh")}
        shown |= {"/system/bin": self.programs, "/etc/passwd": self.folder / "passwd", "/adb": self._unpacked}
        for inside, outside in shown.items():
            words += ["--ro-bind", outside, inside]
        words += ["--bind", self.tmp, "/data/local/tmp", "--bind", self._bridge, "/bridge", "--remount-ro", "/"]
        with tempfile.TemporaryFile() as rules:
            rules.write(_no_vsock())
            rules.seek(0)
            self._inside = subprocess.Popen(
                [*words, "--seccomp", str(rules.fileno()), "--chdir", "/", "/system/mksh"],
                executable=shutil.which("bwrap"),
                env={"PATH": "/system/bin"},
                pass_fds=[rules.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        self._namespace = self._ask("readlink /proc/self/ns/pid")
        assert self._namespace.startswith("pid:"), "The phone's namespaces could not be made."

    def _ask(self, line):
        print(line, file=self._inside.stdin, flush=True)
        return self._inside.stdout.readline().strip()

    def _launch(self, variables, command):
        return self._ask(f"{variables} {_libraries('/adb')} {command} </dev/null >>/bridge/log 2>&1 & echo $!")

    def adb(self, *words):
        command = [self._user.programs / "adb", *words]
        done = subprocess.run(command, env=self._user.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        return (done.stdout + done.stderr).decode(errors="replace")

    def listen(self):
        """Wireless debugging is on, but nobody has connected."""
        self._adbd = self._adbd or self._launch("ADBD_PORT=5600 ADBD_OWN=1", "/adb/usr/sbin/adbd")
        eventually(lambda: self._ask("grep -c ':15E0 0*:0000 0A' /proc/net/tcp6 /proc/net/tcp | grep -c -v :0") != "0")

    def reconnect(self):
        self.listen()
        assert "connected to" in (said := self.adb("connect", ADDRESS)), said
        eventually(lambda: self.adb("get-state") == "device\n")

    def drop(self):
        """The connection breaks, while adbd goes on listening."""
        self.adb("disconnect")

    def disconnect(self):
        """Wireless debugging is turned off."""
        self._ask(f"kill -9 {self._adbd}; wait {self._adbd} 2>/dev/null; echo")
        self._adbd = None
        self.drop()

    def break_shell(self):
        for name in ("sh", "mksh"):
            (self.programs / name).unlink()

    def mend_shell(self):
        for name in ("sh", "mksh"):
            (self.programs / name).symlink_to("/system/mksh")

    def running(self):
        """What runs on the phone, apart from the bridge itself: the command line for each id on this computer."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/pid") == self._namespace:
                    number = (process / "status").read_text().partition("NSpid:")[2].splitlines()[0].split()[-1]
                    if number not in ("1", self._server, self._adbd) and (line := (process / "cmdline").read_bytes()):
                        found[int(process.name)] = os.fsdecode(line).replace("\0", " ").strip()
        return found

    def processes(self):
        return list(self.running().values())

    def close(self):
        if self._inside:
            self._inside.communicate(timeout=30)
        shutil.rmtree(self._bridge)


@pytest.fixture
def phone(user):
    unpacked = os.environ.get("TALOS_TEST_ADB")
    if not unpacked or not all(map(shutil.which, ("toybox", "mksh", "bwrap", "unshare"))):
        pytest.skip("needs toybox, mksh, bubblewrap, and adb and adbd unpacked in TALOS_TEST_ADB")
    device = Phone(user, unpacked)
    try:
        device.start()
        yield device
    finally:
        device.close()


@pytest.fixture(params=["computer", pytest.param("phone", marks=[pytest.mark.phone, pytest.mark.peer])])
def machine(request, user):
    """Runs a test twice: with the user's project on this computer, and with it on the phone."""
    if request.param == "phone":
        user.work_on(request.getfixturevalue("phone"))
    return request.param


def not_on_the_phone(why):
    """Leaves the phone out of a test that uses `machine`. The reason is for the reader."""
    return pytest.mark.parametrize("machine", ["computer"], indirect=True)
