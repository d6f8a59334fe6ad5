"""A user on Windows, as Wine has it: Windows' own builds of Python, of each library and of bash.

Git is not there, and this bash cannot fork under Wine. So commands use its built-ins, or `exec` one program.
"""

import os
import subprocess
from pathlib import Path

import pytest

import talos
from support.user import Ran, User
from talos._base.locks import locked


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


class WindowsUser(User):
    def __init__(self, folder, wine, programs):
        super().__init__(folder)
        self.python = windows(programs / "python.exe")
        self.program = ("wine", self.python, "-P", "-m", "talos")
        self.env |= wine | {
            "WINEHOME": windows(self.home),
            "PYTHONPATH": windows(Path(talos.__file__).parent.parent),
            "TALOS_HOME": windows(self.data),
            "TALOS_BASH": windows(programs / "Library/usr/bin/bash.exe"),
        }

    def talos(self, *words, **how):
        """Under Wine every child keeps the first process's stderr open, so a pipe there would not end with it."""
        process = self.start(*words, stdin=subprocess.PIPE)
        with process.stdin:
            process.stdin.write(how.get("stdin", b""))
        out = process.stdout.read().decode()
        process.wait()
        os.set_blocking(process.stderr.fileno(), False)
        err = (process.stderr.read() or b"").decode()
        assert "a bug of its own" not in err, "\n".join(path.read_text() for path in self.data.glob("logs/*"))
        return Ran(process.returncode, out, err)


@pytest.fixture
def windows_user(tmp_path, tmp_path_factory):
    if not (programs := os.environ.get("TALOS_TEST_WINDOWS")):
        pytest.skip("needs Wine, and Python for Windows in TALOS_TEST_WINDOWS")
    prefix = tmp_path_factory.getbasetemp().parent / f"wine-{os.environ.get('PYTEST_XDIST_TESTRUNUID', os.getpid())}"
    wine = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe="}
    wine["TMPDIR"] = str(prefix)  # Its server is found there. A second one would not have the first one's registry.
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with locked(str(prefix)):  # Wine's own processes belong to no test, and end a while after the last.
        prefix.mkdir(exist_ok=True)
        how = {"env": {"PATH": "/usr/bin:/bin", "HOME": str(prefix), **wine}, **quiet}
        subprocess.run(["wineserver", "-p20"], **how)
        subprocess.run(["wine", "winecfg", "-v", "win10"], check=True, **how)
        holder = subprocess.Popen(["wine", "cmd"], **how | {"stdin": subprocess.PIPE})
    person = WindowsUser(tmp_path, wine, Path(programs))
    yield person
    person.close()
    holder.communicate()
