import os
import shutil
from collections.abc import Mapping

from talos._base.errors import Disconnected, TalosError
from talos._home.folder import Home
from talos._home.settings import Phone, Settings
from talos._machine.machine import Machine
from talos._machine.phone.bridge import Bridge
from talos._machine.phone.files import PhoneFiles
from talos._machine.phone.mirror import Mirror
from talos._machine.phone.processes import PhoneProcesses
from talos._machine.phone.searching import PhoneSearch


class PhoneMachine(Machine):
    """Making one connects to the phone, and raises Disconnected if that fails."""

    system = "Android, with toybox"

    def __init__(self, home: Home, config: Phone, environment: Mapping[str, str], workspace: str) -> None:
        self._home, self._bridge = home, Bridge(config, environment)
        self._bridge.check()
        files = PhoneFiles(self._bridge, "/")
        try:
            files.make_folder(workspace)
            self.workspace = files.real(workspace, "/")
        except OSError as error:
            self._bridge.close()
            if isinstance(error, Disconnected):
                raise
            way_out = "Choose another under [phone] in the settings."
            raise TalosError(
                f"Cannot make the workspace {workspace} on the phone ({error.strerror}). {way_out}"
            ) from None
        files.home, self.device = os.path.join(self.workspace, ".home"), self._bridge.device
        self._scratch = home.file("cache", "phone", str(os.getpid()))
        _sweep(os.path.dirname(self._scratch))
        self.files, self.processes = files, PhoneProcesses(self._bridge, files.home)
        self.search = PhoneSearch(files, self.workspace, environment.get("PATH"), self._scratch)
        self.mirror = Mirror(files, self.workspace, os.path.join(self._scratch, os.urandom(4).hex()))

    def check(self) -> None:
        self._bridge.check(Settings.load(self._home).values.phone)  # Reconnecting changes the port.

    def close(self) -> None:
        self.processes.close()
        self._bridge.close()
        shutil.rmtree(self.mirror.folder, ignore_errors=True)


def _sweep(folder: str) -> None:
    """Removes the copies of processes that have ended."""
    for name in filter(str.isdecimal, os.listdir(folder) if os.path.isdir(folder) else ()):
        try:
            os.kill(int(name), 0)
        except (OSError, OverflowError):
            shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
