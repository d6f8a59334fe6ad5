"""One shell on the phone that stays open for small jobs, since starting `adb` for each would be slow."""

import contextlib
import errno
import os
import select
import subprocess
import threading
import time
from collections.abc import Mapping

from talos._base.errors import Disconnected
from talos._home.settings import Phone
from talos._machine.phone.adb import Adb, not_connected

NO_TERMINAL = "Code couldn't start its terminal on this phone"
REOPEN = "Close and reopen Talos"
_SILENCE_SECONDS = 30
_SHELL = 'exec "$(command -v mksh || command -v sh)"'
_ERRORS = {os.strerror(number): number for number in errno.errorcode}


class NoTerminal(Disconnected):
    """The phone is there, but its shell does not start."""


def quoted(text: str) -> bytes:
    return b"'" + os.fsencode(text).replace(b"'", b"'\\''") + b"'"


class Bridge:
    """Its methods block, and take turns. After a drop it stays down until `check`, so a run cannot miss one."""

    def __init__(self, config: Phone, environment: Mapping[str, str]) -> None:
        self._config, self._environment = config, environment
        self._turn = threading.RLock()
        self._channel: subprocess.Popen[bytes] | None = None
        self.device = self.shell = self.path_variable = ""
        self.clock_ahead = 0.0  # The phone's, of this computer's.

    def check(self, config: Phone | None = None) -> None:
        """Connects again if need be, perhaps with newer settings. Raises Disconnected."""
        with self._turn:
            with contextlib.suppress(OSError):
                self.run(b":", seconds=5)
                return
            self._config = config or self._config
            self._adb = Adb(self._config.adb, self._environment)
            self.device = self._adb.choose(self._config.device)
            self._channel = self.start(stderr=subprocess.DEVNULL)
            try:
                found = self.run(
                    b'command -v mksh || command -v sh; stat -c %f / >/dev/null && echo "$PATH"', seconds=10
                )
                self.shell, self.path_variable = os.fsdecode(found).splitlines()
                self._set_clock()
            except (OSError, ValueError):
                self.close()
                up = self.device in self._adb.devices()
                raise (NoTerminal(f"{NO_TERMINAL}. {REOPEN}.") if up else not_connected()) from None

    def start(self, script: bytes = b"", stderr: int = subprocess.PIPE) -> "subprocess.Popen[bytes]":
        """A shell of its own, which reads its script from stdin unless one is given."""
        command = f"{_SHELL} -c ".encode() + quoted(os.fsdecode(script)) if script else _SHELL.encode()
        return subprocess.Popen(
            (self._adb.program, "-s", self.device, "shell", "-T", command), bufsize=0, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=stderr, env=self._environment, cwd="/",
            start_new_session=True,
        )  # fmt: skip

    def run(self, script: bytes, path: str | None = None, seconds: float = _SILENCE_SECONDS) -> bytes:
        """What it prints. If it fails, raises the OSError for `path` that its last words stand for."""
        mark = os.urandom(16).hex().encode()
        framed = b'{ said=$({ %s\n} 2>&1 >&3 </dev/null); } 3>&1; printf "%s%%s %%s%s." $? "$said"\n' % (
            script,
            mark,
            mark,
        )
        with self._turn:
            out, ending, _ = self._exchange(framed, mark + b".", seconds).split(mark)
        status, _, said = ending.partition(b" ")
        if status != b"0":
            raise failure(said, path)
        return out

    def feed(self, script: bytes, data: bytes, path: str) -> None:
        """Runs a script that reads `data`, which may be any bytes."""
        self.run(b":")
        with self.start(script) as process:
            try:
                said = process.communicate(data, _SILENCE_SECONDS + len(data) / 100_000)[1]
            except subprocess.TimeoutExpired:
                process.kill()
                raise not_connected() from None
        if process.returncode:
            self.run(b":")
            raise failure(said, path)

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            with channel:
                channel.kill()

    def _exchange(self, script: bytes, ending: bytes, seconds: float) -> bytes:
        channel, data, unsent = self._channel, bytearray(), memoryview(script)
        with contextlib.suppress(OSError, ValueError):
            while channel and channel.stdin and channel.stdout:
                readable, writable, _ = select.select([channel.stdout], [channel.stdin] * bool(unsent), [], seconds)
                if writable:
                    unsent = unsent[channel.stdin.write(unsent[: select.PIPE_BUF]) :]
                    continue
                if not readable or not (piece := channel.stdout.read(1 << 18)):
                    break
                data += piece
                if data.endswith(ending):
                    return bytes(data)
        self.close()
        raise not_connected()

    def _set_clock(self) -> None:
        before, there, after = time.time(), self.run(b"echo $EPOCHREALTIME"), time.time()
        known = there.strip() and not before <= float(there) <= after
        self.clock_ahead = float(there) - (before + after) / 2 if known else 0


def failure(said: bytes, path: str | None) -> OSError:
    cause = said.decode(errors="replace").strip().rpartition(": ")[2] or "It failed on the phone"
    return OSError(_ERRORS.get(cause, errno.EIO), cause, path)
