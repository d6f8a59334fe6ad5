"""Which paths are special, and why. Every path given here is real and absolute."""

import os
import re

from talos._base.paths import inside

_KEY_FOLDERS = (".ssh", ".gnupg", ".config/gcloud", ".password-store", ".local/share/keyrings", "Library/Keychains")
_KEY_FILES = (
    ".aws/credentials", ".netrc", ".git-credentials", ".pypirc", ".docker/config.json", ".kube/config",
    ".config/gh/hosts.yml", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json",
)  # fmt: skip
_START_UP = (
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".cshrc", ".tcshrc", ".kshrc", ".xprofile", ".xinitrc", ".gitconfig", ".config/git",
    ".config/fish", ".config/autostart", ".config/systemd", "Library/LaunchAgents", ".ssh",
)  # fmt: skip
_PUBLIC_IN_SSH = re.compile(r".*\.pub|known_hosts(\.old)?|config|authorized_keys")
_KEY_NAME = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?")
_ENV_FILE = re.compile(r"\.env(\..+)?|.+\.env")
_EXAMPLE = re.compile(r"(^|\.)(example|sample|template|dist|defaults)(\.|$)")
_ENVIRONMENT = re.compile(r"/proc/\d+/(task/\d+/)?(environ|mem)")


class Places:
    def __init__(self, root: str, data: str, user: str) -> None:
        self.root, self.data, self.user = root, data, os.path.realpath(user)
        self._keys = self._in_home(_KEY_FOLDERS + _KEY_FILES)
        self._start_up = self._in_home(_START_UP)

    def _in_home(self, names: tuple[str, ...]) -> set[str]:
        """Each path and where it leads, since dotfiles are often links into a repository."""
        paths = [os.path.join(self.user, name) for name in names]
        return {*paths, *map(os.path.realpath, paths)}

    def closed(self, path: str) -> str | None:
        """Why nothing may read or change this."""
        if inside(path, self.data):
            return "it is in Talos's data folder"
        name = os.path.basename(path).lower()
        if _KEY_NAME.fullmatch(name) or _ENVIRONMENT.fullmatch(path):
            return "it holds private keys"
        for keys in self._keys:
            if inside(path, keys) and not (keys.endswith(".ssh") and _PUBLIC_IN_SSH.fullmatch(name)):
                return "it holds private keys"
        return None

    def vital(self, path: str) -> str | None:
        """Why this may not be deleted, with all that is below it."""
        if inside(self.user, path):
            return "that would wipe the home folder"
        if inside(self.data, path):
            return "it holds Talos's data folder"
        if any(inside(keys, path) and os.path.lexists(keys) for keys in self._keys):
            return "it holds private keys"
        return None

    def secret(self, path: str) -> bool:
        name = os.path.basename(path).lower()
        return bool(_ENV_FILE.fullmatch(name)) and not _EXAMPLE.search(name)

    def runs_later(self, path: str) -> bool:
        """Whether git, a shell or the desktop would obey this file after the session."""
        parts = path.lower().split(os.sep)
        return (
            not {".git", ".husky", ".githooks"}.isdisjoint(parts)
            or parts[-1] == ".envrc"
            or any(inside(path, start_up) for start_up in self._start_up)
        )
