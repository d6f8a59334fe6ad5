"""The data folder."""

import os
import stat

from talos._base.errors import TalosError, UsageError, describe


class Home:
    def __init__(self, path: str | None = None) -> None:
        self.path = os.path.realpath(os.path.expanduser(path or os.environ.get("TALOS_HOME") or "~/.talos"))
        if os.path.isfile(self.path):
            raise UsageError(f"{self.path} is a file. Set TALOS_HOME to a folder, or move the file away.")
        self.settings = self.file("config.toml")
        self.keys = self.file("keys.json")

    def file(self, *names: str) -> str:
        return os.path.join(self.path, *names)

    def make(self, *names: str) -> str:
        """A folder in the data folder, which only its owner can enter."""
        folder = self.file(*names)
        try:
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            if (mode := stat.S_IMODE(os.stat(self.path).st_mode)) & 0o077:
                os.chmod(self.path, mode & 0o700)
            if names[:1] == ("cache",):
                self._clear_files(names)
            os.makedirs(folder, mode=0o700, exist_ok=True)
        except OSError as error:
            raise TalosError(
                f"Cannot write to the data folder ({describe(error)}). Mend that, or set TALOS_HOME to another folder."
            ) from None
        return folder

    def _clear_files(self, names: tuple[str, ...]) -> None:
        """In the cache, a file that stands where a folder belongs is of no worth."""
        for depth in range(len(names)):
            if os.path.isfile(path := self.file(*names[: depth + 1])):
                os.unlink(path)
