"""What a call would do. The gate judges these and knows no tool by name. Paths are real and absolute."""

from typing import Literal, get_args

from msgspec import Struct

from talos._base.errors import UsageError
from talos._base.words import shorten

Mode = Literal["ask", "accept-edits", "auto", "plan", "bypass"]
MODES: tuple[Mode, ...] = get_args(Mode)


def as_mode(name: str) -> Mode:
    for mode in MODES:
        if mode == name:
            return mode
    raise UsageError(f"There is no mode {shorten(name)}. Choose one of: {', '.join(MODES)}.")


class _Effect(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    pass


class Read(_Effect, frozen=True):
    path: str


class Write(_Effect, frozen=True):
    path: str
    linked: bool = False  # The file has other hard links, which may lie anywhere.


class Delete(_Effect, frozen=True):
    path: str


class Run(_Effect, frozen=True):
    command: str
    cwd: str


class Use(_Effect, frozen=True):
    """A call to an outside service, such as an MCP server's tool."""

    service: str
    changes: bool = True
    detail: str = ""  # What it is given, for the judge.
    files: bool = False  # It is a program that may change the project's files as well.
    users_call: str = ""  # Why the judge may not allow it, such as "it is on your local network".
    standing: bool = False  # A yes holds for the rest of the session, and taint does not make it ask again.
    each_time: bool = False  # Only the user's yes to this very `detail` allows it, in every mode.


class Pay(_Effect, frozen=True):
    """A payment from the wallet that its policy does not forbid."""

    payee: str  # A site, or the address of a send.
    millionths: int  # Of a dollar.
    network: str
    address: str
    asks: str = ""  # Why the policy wants the user's yes. No mode, rule, hook or judge stands in for that.


def names_service(scope: str, service: str) -> bool:
    """`mcp__server` stands for all of that server's tools."""
    return scope == service or (scope.count("__") == 1 and service.startswith(f"{scope}__"))


Effect = Read | Write | Delete | Run | Use | Pay


class Confinement(Struct, frozen=True, omit_defaults=True):
    """What a command in the sandbox gets beyond the project and a private temporary folder."""

    network: bool = False
    folders: tuple[str, ...] = ()


class Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What "Always" saves. Its scope is a path with all below it, a command's first words, or a service."""

    kind: Literal["read", "write", "delete", "run", "use"]
    scope: str
    # The last three let a command have more than the sandbox gives. They do not allow the command itself.
    verdict: Literal["allow", "deny", "network", "folder", "unconfined"] = "allow"
    folder: str = ""
    exact: bool = False  # The command has these words and no more.

    def __str__(self) -> str:
        what = {"run": f"`{self.scope}`" + " exactly" * self.exact, "use": self.scope}
        subject = what.get(self.kind) or f"{self.kind.rstrip('e')}ing in {self.scope}"
        more = {"network": " with the network", "folder": f" with {self.folder}", "unconfined": " outside the sandbox"}
        return subject + more.get(self.verdict, "")
