"""The real `talos` at a pseudo-terminal, answered line by line."""

import fcntl
import os
import pty
import select
import termios

from support.user import eventually


def _take_terminal():
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)


class Terminal:
    failures = ()

    def __init__(self, user, *words, **streams):
        self._master, self._slave = pty.openpty()
        termios.tcsetwinsize(self._slave, (24, 80))
        self._data, self._seen = b"", 0
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave) | streams
        self.process = user.start(*words, **streams, preexec_fn=_take_terminal)
        user.keep(self)

    @property
    def screen(self):
        while select.select([self._master], [], [], 0)[0]:
            self._data += os.read(self._master, 65536)
        return self._data.decode(errors="replace").replace("\r", "")

    def answer(self, *steps):
        """Pairs of what to wait for and what to type."""
        for text, keys in zip(steps[::2], steps[1::2], strict=True):
            eventually(lambda text=text: text in self.screen[self._seen :] or self.process.poll() is not None, 60)
            assert text in self.screen[self._seen :], self.screen
            self._seen = self.screen.index(text, self._seen) + len(text)
            os.write(self._master, keys.encode())
        return self

    def end(self):
        eventually(lambda: self.screen is not None and self.process.poll() is not None, 60)
        assert "a bug of its own" not in self.screen
        wanted = termios.ECHO | termios.ICANON
        assert termios.tcgetattr(self._slave)[3] & wanted == wanted
        return self.process.returncode

    def close(self):
        os.close(self._master)
        os.close(self._slave)
