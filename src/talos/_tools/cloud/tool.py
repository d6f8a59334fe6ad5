"""Only a session of someone who has a talos-cloud server loads this."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from talos._base.errors import TalosError
from talos._base.words import plain, shorten
from talos._protocol.effects import Effect, Read, Use
from talos._protocol.tool import Proposal, Result, ToolError
from talos._tools.base import Tool

if TYPE_CHECKING:
    from talos._protocol.hosting import Kind
    from talos._tools.cloud.client import Client

T = TypeVar("T")
_NAMES_SHOWN = 60
_WHY = "it goes on when you are not there, and draws on your credit"


class _Arguments(Struct):
    action: Literal["task", "service", "app", "list", "show", "logs", "start", "stop", "delete"]
    name: str = ""
    prompt: str = ""
    command: str = ""
    setup: str = ""
    folder: str = "."
    repository: str = ""
    memory_mb: int | None = None
    secrets: list[str] = []


class Cloud(Tool[_Arguments]):
    name = "cloud"
    summary = "run a task in the cloud, keep a program running, or host an app"
    description = (
        "Work on the user's server. `task`: another agent carries out `prompt`, knowing nothing of this session, on "
        "an upload of `folder` or on a `repository` (https). `service`: keeps `command` running. `app`: hosts "
        "`command`, which must listen on $PORT, at a public address. For those two, `setup` runs once before "
        "(pip install, npm ci), files last, `secrets` names variables that the user stored with `talos cloud secret "
        "set`, and the same `name` replaces the code. The other actions take a `name` or id. Ignored files and keys "
        "are never uploaded. It costs money by the hour, and the user is always asked."
    )
    arguments = _Arguments
    needs_this_computer = True

    def works_here(self) -> bool:
        return not self.workspace.helper

    async def prepare(self, arguments: _Arguments) -> Proposal:
        from talos._tools.cloud.client import Client

        try:
            client = Client(self.workspace.gateways)
            if arguments.action == "task" or arguments.action == "service" or arguments.action == "app":
                return await self._creating(client, arguments.action, arguments)
            return await self._managing(client, arguments.action, arguments.name)
        except TalosError as error:
            raise ToolError(str(error)) from None

    async def _creating(self, client: "Client", kind: "Kind", given: _Arguments) -> Proposal:
        from talos._protocol.hosting import Wanted
        from talos._tools.cloud.client import told_of

        if not (given.prompt if kind == "task" else given.command).strip():
            raise ToolError(f"A {kind} needs `{'prompt' if kind == 'task' else 'command'}`.")
        wanted = Wanted(kind, given.name, given.memory_mb, repository=given.repository, prompt=given.prompt)
        wanted.command, wanted.setup, wanted.secrets = given.command, given.setup, tuple(given.secrets)
        folder = self.workspace.real(given.folder)
        offer = await client.offer(wanted, folder, self.workspace.cwd, self.workspace.model())
        name = offer.wanted.name
        replaces = kind != "task" and any(one.name == name and one.kind == kind for one in await client.listed())
        what = {
            "task": "Run a task in the cloud, in Bypass mode",
            "service": f"Keep the service {shorten(name)} running",
            "app": f"Host the app {shorten(name)} at a public address",
        }[kind] + ", in place of the one of that name" * replaces
        asked = {"Task": given.prompt} if kind == "task" else {"Set-up": given.setup, "Command": given.command}
        facts = {"From": self.workspace.shown(folder) * bool(offer.upload), "Secrets": ", ".join(given.secrets)} | asked
        detail = "\n".join([offer.inputs(_NAMES_SHOWN), *(f"{label}: {text}" for label, text in facts.items() if text)])
        effects: list[Effect] = [Use("cloud", detail=detail, users_call=_WHY, each_time=True)]

        async def run() -> Result:
            made = await _unless_refused(client.create(offer))
            back = offer.upload.kept_back if offer.upload else []
            return Result(told_of(made) + f"\nNot uploaded: {', '.join(back[:50])}" * bool(back))

        return self.propose(f"{what} ({offer.price})", (*effects, *[Read(folder)] * bool(offer.upload)), run)

    async def _managing(self, client: "Client", action: str, name: str) -> Proposal:
        from talos._tools.cloud.client import line_of, told_of

        async def look() -> Result:
            if action == "list":
                return Result("\n".join(map(line_of, await client.listed())) or "Nothing is in the cloud.")
            text = (await client.log(name)).text if action == "logs" else told_of(await client.one(name))
            return Result(plain(text)[-self.workspace.page :] or "Its log is empty.", foreign="output from the cloud")

        if action in ("list", "show", "logs"):
            return self.propose(
                f"Look at {shorten(name) or 'what is'} in the cloud", (), lambda: _unless_refused(look())
            )
        one = await client.one(name)

        async def change() -> Result:
            return Result(line_of(await _unless_refused(client.one(one.id, action))))

        more = {"start": f" (${one.usd_an_hour} an hour)", "delete": ", with all its files"}.get(action, "")
        use = Use(
            "cloud", detail=f"{action} {one.id}", users_call="it changes what runs on your server", each_time=True
        )
        return self.propose(f"{action.title()} the {one.kind} {shorten(one.name)}{more}", (use,), change)


async def _unless_refused(work: Awaitable[T]) -> T:
    try:
        return await work
    except TalosError as error:
        raise ToolError(f"{error} `list` shows what is there now.") from None
