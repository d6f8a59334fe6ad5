"""The real `talos` on a real pseudo-terminal, inside a tmux server of the test's own."""

import shutil
import subprocess
import tempfile
import time

import pytest

from support.user import TALOS, eventually


class Screen:
    def __init__(self, user, *words, width=80, height=24):
        self._user, self._folder = user, tempfile.TemporaryDirectory(prefix="tmux")
        self._tmux = [
            shutil.which("tmux") or pytest.skip("needs tmux"),
            "-u",
            "-f",
            "/dev/null",
            "-S",
            f"{self._folder.name}/s",
        ]
        self.raw = user.folder / f"raw-{id(self)}"
        user.keep(self)
        self.failures = []
        script = f'while [ ! -e {self.raw} ]; do sleep 0.02; done; "$0" "$@"; echo "exit $?"; sleep 600'
        self.tmux("new-session", "-d", "-x", str(width), "-y", str(height), "sh", "-c", script, TALOS, *words)
        self.tmux("pipe-pane", f"cat > {self.raw}")

    def tmux(self, *words, stdin=None):
        environment = self._user.env | {"TERM": "xterm-256color"}
        done = subprocess.run(
            [*self._tmux, *words], cwd=self._user.cwd, env=environment, input=stdin, capture_output=True
        )
        return done.stdout.decode()

    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def shows(self, *texts):
        try:
            eventually(lambda: all(text in self.text() for text in texts), 30)
        except AssertionError:
            raise AssertionError(f"{texts} never showed:\n{self.text()}") from None
        return self

    def ready(self):
        return self.shows("% context")

    def press(self, *keys):
        for key in keys:
            time.sleep(0.15)
            self.tmux("send-keys", key)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)
        self.shows(text.split()[-1])

    def send(self, text):
        self.type(text)
        self.press("Enter")
        time.sleep(0.3)  # Keys right behind it would make it part of a paste.

    def answer(self, key):
        self.shows("Allow once")
        time.sleep(0.7)
        self.press(key)

    def paste(self, text, marked=True):
        self.tmux("load-buffer", "-", stdin=text.encode())
        self.tmux("paste-buffer", *["-p"] * marked)

    def resize(self, width):
        self.tmux("resize-window", "-x", str(width))

    def close(self):
        self.tmux("kill-server")
        self._folder.cleanup()
