"""A real disk of 2 MB over one of a user's folders, in a mount namespace that only that user's `talos` enters."""

import os
import subprocess
from pathlib import Path

_MOUNT = 'cd "$0" && mount -t tmpfs -o size=2m,mode=700 none "$0" && cp -a . "$0" && echo mounted && exec cat'


class Disk:
    failures = ()
    block = os.sysconf("SC_PAGE_SIZE")

    def __init__(self, user, folder):
        self._folder = folder
        words = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, folder]
        self._holder = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        user.keep(self)
        assert self._holder.stdout.readline() == b"mounted\n"
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        user.through = [*self._enter, "env", f"--chdir={user.cwd}"]
        self.path = Path(f"/proc/{self._holder.pid}/root{folder}")  # The way in from outside.

    def fill(self):
        with open(self.path / "filler", "wb", buffering=0) as filler:
            filler.write(bytes(4 << 20))  # It takes as much as fits.

    def make_read_only(self):
        self._remount("ro")

    def forbid(self):
        subprocess.run(["chmod", "-R", "u-w", self.path], check=True)

    def mend(self):
        self._remount("rw")
        subprocess.run(["chmod", "-R", "u+w", self.path], check=True)
        (self.path / "filler").unlink(missing_ok=True)

    def close(self):
        self._holder.communicate()

    def _remount(self, how):
        subprocess.run([*self._enter, "mount", "-o", f"remount,bind,{how}", self._folder], check=True)
