"""A machine of the tests' own: new mount, network, process and cgroup namespaces, with no way out.

Podman and kubelet change settings of the whole machine, so they run only in here. It needs root and cgroup v1.
A second network namespace, "world", stands for the internet and for the machine's private network.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.user import eventually

ROOT = Path(__file__).parents[2]
HOST, PUBLIC, OTHER_PUBLIC, PRIVATE = "203.0.113.1", "203.0.113.10", "203.0.113.11", "192.168.77.10"
_CONTROLLERS = "cpu cpuacct cpuset memory devices freezer blkio pids"
_INSIDE = f"""
umount -R /sys/fs/cgroup
mount -t tmpfs none /sys/fs/cgroup
for name in {_CONTROLLERS}; do mkdir /sys/fs/cgroup/$name; mount -t cgroup -o $name cgroup /sys/fs/cgroup/$name; done
mkdir /sys/fs/cgroup/systemd
mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
for place in /run /var/lib /var/log /dev/shm; do mount -t tmpfs none $place; done
for place in /proc/sys/vm /proc/sys/kernel /proc/sys/fs; do mount --bind -o ro $place $place; done
for pair in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do  # What kubelet insists on reading.
    echo ${{pair#*=}} >${{copy:=/run/setting}}$((++count)) && mount --bind $copy$count /proc/sys/${{pair%=*}}
done
mount --make-rshared /
ip link set lo up
ip netns add world
ip link add out type veth peer name in netns world
ip address add {HOST}/24 dev out
ip link set out up
ip route add default via {PUBLIC}
for address in {PUBLIC}/24 {OTHER_PUBLIC}/24 {PRIVATE}/32; do ip -n world address add $address dev in; done
ip -n world link set lo up
ip -n world link set in up
ip -n world route add default via {HOST}
echo 1 >/proc/sys/net/ipv4/ip_forward
echo ready
exec catatonit -- cat
"""


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


class Box:
    def __init__(self):
        if os.geteuid() != 0 or not os.path.isdir("/sys/fs/cgroup/memory"):
            pytest.skip("needs root and cgroup v1")
        built = os.environ.get("TALOS_TEST_IMAGES") or subprocess.check_output([ROOT / "scripts/test-image"], text=True)
        self.images = Path(built.strip())
        self.folder, self._groups, self._started = Path(tempfile.mkdtemp(prefix="talos-box-")), [], []
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(self.folder)}
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, name, own = line.split(":", 2)
            if name:
                self._groups.append(Path("/sys/fs/cgroup", name.removeprefix("name="), own[1:], self.folder.name))
                self._groups[-1].mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems") if name == "cpuset" else ():
                (self._groups[-1] / setting).write_text((self._groups[-1].parent / setting).read_text())
        joining = "".join(f"echo $$ >{group}/cgroup.procs; " for group in self._groups)
        self._join = ["/bin/sh", "-ec", f'{joining} exec "$@"', "-"]
        # It ends with its stdin, so also when the tests are killed.
        words = [*self._join, "unshare", "-Cmnpuif", "--kill-child", "--mount-proc", "bash", "-ec", _INSIDE]
        self._process = subprocess.Popen(words, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout.readline() == b"ready\n"
        self._first = int(Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text())
        self.prefix = [*self._join, program("nsenter"), "-t", str(self._first), *(f"-{one}" for one in "Cmnpui"), "--"]

    def path(self, inside):
        return Path(f"/proc/{self._first}/root{inside}")

    def run(self, *words, given=None, check=True):
        done = subprocess.run([*self.prefix, *words], env=self.env, input=given, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def start(self, name, *words, **variables):
        with (self.folder / f"{name}.log").open("w") as log:
            how = {"env": self.env | variables, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._started.append(subprocess.Popen([*self.prefix, *words], **how))

    @contextlib.contextmanager
    def network(self, world=False):
        """This thread, and what it starts, is on the box's network meanwhile."""
        inside = self.path("/run/netns/world") if world else f"/proc/{self._first}/ns/net"
        with open("/proc/thread-self/ns/net") as before, open(inside) as wanted:
            assert ctypes.CDLL(None).setns(wanted.fileno(), 0) == 0
            try:
                yield
            finally:
                assert ctypes.CDLL(None).setns(before.fileno(), 0) == 0

    def close(self):
        os.kill(self._first, signal.SIGKILL)
        self._process.communicate()
        for process in self._started:
            process.wait()
        for group in self._groups:
            eventually(lambda group=group: _remove(group), 60)
        shutil.rmtree(self.folder)


def _remove(group):
    for folder, _, _ in os.walk(group, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not group.exists()
