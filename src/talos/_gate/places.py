"""Which paths are special, and why. Every path given here is real and absolute."""

import functools
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence

from talos._base import patterns
from talos._base.paths import inside, is_alias, relative

_KEY_FOLDERS: tuple[str, ...] = (
    ".ssh",
    ".gnupg",
    ".config/gcloud",
    ".password-store",
    ".local/share/keyrings",
    "Library/Keychains",
)
_KEY_FILES: tuple[str, ...] = (
    ".aws/credentials", ".netrc", ".git-credentials", ".pypirc", ".npmrc",
    ".docker/config.json", ".kube/config",
    ".config/gh/hosts.yml", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json",
)  # fmt: skip
_START_UP: tuple[str, ...] = (
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".cshrc", ".tcshrc", ".kshrc", ".xprofile", ".xinitrc", ".gitconfig", ".config/git",
    ".config/fish", ".config/autostart", ".config/systemd", "Library/LaunchAgents", ".ssh",
)  # fmt: skip
if sys.platform == "win32":
    _KEY_FOLDERS += (
        "AppData/Roaming/Microsoft/Credentials", "AppData/Roaming/Microsoft/Protect", "AppData/Roaming/gcloud",
        "AppData/Roaming/gnupg", "AppData/Roaming/GitHub CLI", "AppData/Local/Microsoft/Credentials",
    )  # fmt: skip
    _KEY_FILES += ("_netrc",)
    _START_UP += (
        "AppData/Roaming/Microsoft/Windows/Start Menu", "Documents/PowerShell", "Documents/WindowsPowerShell",
    )  # fmt: skip
_PUBLIC_IN_SSH = patterns.pattern(r".*\.pub|known_hosts(\.old)?|config|authorized_keys")
_SYSTEM = patterns.pattern(
    r"/(bin|boot|dev|etc|home|lib(32|64)?|opt|root|sbin|srv|usr(/(s?bin|lib|local|share))?|var(/lib)?"
    r"|Users|System|Library|Applications)"
    r"|(?i:[a-z]:\\(Windows(\\System32)?|Program Files( \(x86\))?|ProgramData|Users)?)"
)
_ANDROID = patterns.pattern(r"/(data(/local(/tmp)?)?|system|vendor|sdcard|mnt|storage(/[^/]+(/[0-9]+|/primary)?)?)")
_KEY_NAME = patterns.pattern(r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?")
_ENV_FILE = patterns.pattern(r"\.env(\..+)?|.+\.env")
_EXAMPLE = patterns.pattern(r"(^|\.)(example|sample|template|dist|defaults)(\.|$)")
_ENVIRONMENT = patterns.pattern(r"/proc/[^/]+/(task/[^/]+/)?(environ|mem)")


class Places:
    def __init__(
        self,
        root: str,
        data: str,
        environment: Mapping[str, str],
        keys: Callable[[], Collection[str]] = tuple,
        key_variables: Sequence[str] = (),
    ) -> None:
        """`environment` is what commands get, and `keys` gives Talos's own."""
        self.root, self.data, self.environment = root, data, environment
        self.keys, self.key_variables = keys, key_variables
        self.user = os.path.realpath(environment.get("HOME") or os.path.expanduser("~"))
        self.denied: Sequence[str] = ()  # The user's own rules against reading.
        self.on_phone: Callable[[str], str] | None = None  # The phone's `realpath`, if the project lies there.
        self.lent: Sequence[str] = ()  # The folders of the skills that are switched on. They may be read.

    @functools.cached_property
    def _keys(self) -> set[str]:
        return self._in_home(_KEY_FOLDERS + _KEY_FILES)

    @functools.cached_property
    def _start_up(self) -> set[str]:
        return self._in_home(_START_UP)

    @property
    def hidden(self) -> list[str]:
        """What the sandbox keeps from commands."""
        return [self.data, *sorted(self._keys), *self.denied]

    def shown(self, path: str) -> str:
        return relative(path, self.root)

    def _in_home(self, names: tuple[str, ...]) -> set[str]:
        """Each path and where it leads, since dotfiles are often links into a repository."""
        paths = [os.path.join(self.user, name) for name in names]
        return {*paths, *map(os.path.realpath, paths)}

    def carries_key(self, text: str) -> bool:
        from talos._gate.leaks import carries_key

        return carries_key(text, self.keys())

    def is_lent(self, path: str) -> bool:
        return any(inside(path, folder) for folder in self.lent)

    def closed(self, path: str, reading: bool = False) -> str | None:
        """Why nothing may read or change this."""
        if is_alias(path, self.root):
            return "a share, device or stream can be another name for any file"
        if inside(path, self.data) and not (reading and self.is_lent(path)):
            return "it is in Talos's data folder"
        if any(inside(path, denied) for denied in self.denied):
            return "a rule of yours denies reading it"
        name = os.path.basename(path).lower()
        if _KEY_NAME.fullmatch(name) or _ENVIRONMENT.fullmatch(path):
            return "it holds private keys"
        for keys in self._keys:
            if inside(path, keys) and not (keys.endswith(".ssh") and _PUBLIC_IN_SSH.fullmatch(name)):
                return "it holds private keys"
        return None

    def may_be_closed(self, path: str) -> bool:
        """A quick first look, for a path in a folder that holds nothing closed as a whole."""
        return bool(self.denied) or "id_" in path or not inside(path, self.root) or inside(path, self.data)

    def holds_closed(self, folder: str) -> str | None:
        if inside(self.data, folder):
            return "it holds Talos's data folder"
        if any(inside(keys, folder) and os.path.lexists(keys) for keys in self._keys):
            return "it holds private keys"
        if any(inside(denied, folder) for denied in self.denied):
            return "it holds something that a rule of yours denies reading"
        return "it holds every process's keys" if folder.startswith("/proc") and folder.count("/") < 3 else None

    def vital(self, path: str) -> str | None:
        """Why this may not be deleted, with all that is below it."""
        if inside(self.user, path):
            return "that would wipe the home folder"
        if self.on_phone and _ANDROID.fullmatch(path):
            return "that would wipe the phone"
        return "that would wipe the system" if _SYSTEM.fullmatch(path) else self.holds_closed(path)

    def secret(self, path: str) -> bool:
        name = os.path.basename(path).lower()
        return bool(_ENV_FILE.fullmatch(name)) and not _EXAMPLE.search(name)

    @functools.cached_property
    def _obeyed_by_git(self) -> list[str]:
        """Hooks and settings that the project's repository, or the user's own settings, keep in some other place."""
        from talos._base.git_layout import Layout, checkout_of

        paths = Layout(checkout_of(self.root, self.user), self.environment).paths
        return [path for path in map(os.path.realpath, paths) if not inside(self.root, path)]

    def runs_later(self, path: str) -> bool:
        """Whether git, a shell or the desktop would obey this file after the session."""
        parts = path.lower().split(os.sep)
        return (
            not {".git", ".husky", ".githooks"}.isdisjoint(parts)
            or parts[-1] == ".envrc"
            or any(inside(path, obeyed) for obeyed in self._obeyed_by_git)
            or path.startswith(("/etc/profile", "/etc/cron", "/etc/bash", "/etc/systemd/", "/var/spool/cron"))
            or any(inside(path, start_up) for start_up in self._start_up)
        )
