"""First-run setup. Adding a gateway later takes the same steps."""

from typing import Literal

from aiohttp import web
from msgspec import Struct

from talos._base.errors import UsageError
from talos._base.threads import in_thread
from talos._base.words import size
from talos._gateways.chatgpt import DEFAULT_GATEWAY
from talos._gateways.chatgpt.signing_in import sign_in
from talos._gateways.local import program, pulling, release
from talos._gateways.local.hardware import hardware
from talos._gateways.local.suggestions import SUGGESTIONS, best, fitting
from talos._home.settings import Settings
from talos._session.setup import answers, choices
from talos._session.setup.trial import Draft, trial
from talos._store import listing
from talos._window.calls import HOME
from talos._window.settings import chores
from talos._window.settings.common import Said, blocking, gateways_of, given, taking

routes = web.RouteTableDef()
Surface = Literal["terminal", "window", "both"]


class SetupNeed(Struct):
    needed: bool
    problem: str = ""  # What is wrong with config.toml.


class LocalDownload(Struct):
    name: str
    size: str
    best: bool


class SetupWays(Struct):
    name: str
    found: dict[str, str]  # Gateways, each with the reason.
    taking_keys: list[str]
    free_name: str
    memory: str
    fits: bool
    downloads: list[LocalDownload]
    has_server: bool
    conditions: list[str]


class ModelDraft(Struct):
    gateway: str
    model: str = ""
    key: str = ""
    base_url: str = ""  # For a new gateway.


class ModelMenu(Struct):
    models: list[str]
    default: str
    problem: str
    needs_server: bool


class ModelTrial(Struct):
    reply: str
    cost: str


class SetupAnswers(Struct):
    draft: ModelDraft
    as_default: bool = True
    name: str = ""
    surface: Surface | None = None


class DownloadWish(Struct):
    model: str = ""
    server: bool = False  # Whether llama-server may be fetched.


class SignInWish(Struct):
    gateway: str = DEFAULT_GATEWAY


@routes.get("/api/setup")
@blocking
def need(request: web.Request) -> SetupNeed:
    try:
        # Setup fills the window, so it must not stand between someone and the sessions that they have.
        return SetupNeed(not Settings.load(home := request.app[HOME]).values.model and not listing.files(home))
    except UsageError as error:  # Setup could save nothing.
        return SetupNeed(False, str(error))


@routes.get("/api/setup/ways")
@blocking
def ways(request: web.Request) -> SetupWays:
    gateways, machine = gateways_of(request), hardware()
    models = fitting(machine) or [SUGGESTIONS[0]]
    return SetupWays(
        answers.known_name(gateways.home), choices.found(gateways), choices.taking_keys(gateways),
        choices.free_name(gateways), size(machine.memory), bool(fitting(machine)),
        [LocalDownload(one.name, size(one.bytes), one == best(machine)) for one in models],
        bool(program.find(gateways.home)), list(choices.CLAUDE_CONDITIONS),
    )  # fmt: skip


@routes.post("/api/setup/menu")
@taking(ModelDraft)
def menu(request: web.Request, draft: ModelDraft) -> ModelMenu:
    return ModelMenu(*choices.menu_of(request.app[HOME], _checked(request, draft)))


@routes.post("/api/setup/trial")
@taking(ModelDraft)
def tried(request: web.Request, draft: ModelDraft) -> ModelTrial:
    return ModelTrial(*trial(request.app[HOME], _checked(request, draft, with_model=True)))


@routes.post("/api/setup")
@taking(SetupAnswers)
def saved(request: web.Request, new: SetupAnswers) -> Said:
    home, draft = request.app[HOME], _checked(request, new.draft, with_model=True)
    if not answers.is_name(name := new.name.strip()):
        raise UsageError(answers.NAME_RULE)
    if not new.as_default:
        answers.save_gateway(home, draft)
    return Said(answers.save(home, answers.Answers(name, draft if new.as_default else None, new.surface)))


@routes.post("/api/setup/download")
async def download(request: web.Request) -> web.Response:
    """Its result is the model's name."""
    home, wish = request.app[HOME], await given(request, DownloadWish)

    def work(reporter: chores.Reporter) -> str:
        name = pulling.pull(home, wish.model.strip(), reporter).name if wish.model else ""
        if wish.server and not program.find(home):
            release.fetch(home, reporter)
        return name

    return chores.start(request, lambda reporter: in_thread(lambda: work(reporter)))


@routes.post("/api/setup/chatgpt")
async def chatgpt(request: web.Request) -> web.Response:
    home, wish = request.app[HOME], await given(request, SignInWish)
    return chores.start(request, lambda reporter: in_thread(lambda: sign_in(home, wish.gateway, reporter.show)))


def _checked(request: web.Request, new: ModelDraft, with_model: bool = False) -> Draft:
    gateways = gateways_of(request)
    draft = Draft(new.gateway.strip(), new.model.strip(), new.key.strip(), new.base_url.strip())
    problem = choices.key_problem(draft.key)
    if draft.base_url:
        choices.check_address(gateways.home, draft.base_url)
        problem = problem or choices.name_problem(gateways, draft.gateway)
    elif gateways.named(draft.gateway) and draft.key and draft.gateway not in choices.taking_keys(gateways):
        problem = f"The gateway {draft.gateway} takes no pasted key. Choose another."
    if with_model and not (draft.model and draft.model.isprintable()):
        problem = problem or "No model was named. Choose one."
    if problem:
        raise UsageError(problem)
    return draft
