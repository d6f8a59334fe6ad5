"""The single settings, and the projects that the other pages can be about."""

import os

from aiohttp import web
from msgspec import Struct
from msgspec.structs import asdict

from talos._base.paths import main_checkout, project_root
from talos._home import launcher
from talos._home.saving import save_settings
from talos._home.settings import Settings
from talos._store import listing
from talos._window.calls import FOLDER, HOME
from talos._window.settings.common import Said, blocking, taking
from talos._window.settings.setup import Surface

routes = web.RouteTableDef()


class GeneralPage(Struct):
    mode: str
    effort: str
    review: bool
    surface: Surface
    path: str
    warnings: list[str]


class GeneralChange(Struct, forbid_unknown_fields=True):
    mode: str | None = None
    effort: str | None = None
    review: bool | None = None
    surface: Surface | None = None


@routes.get("/api/settings/general")
@blocking
def shown(request: web.Request) -> GeneralPage:
    values = (settings := Settings.load(request.app[HOME])).values
    return GeneralPage(values.mode, values.effort, values.review, values.surface, settings.path, settings.warnings)


@routes.patch("/api/settings/general")
@taking(GeneralChange)
def changed(request: web.Request, new: GeneralChange) -> Said:
    from talos._session.opening import check_settings

    home = request.app[HOME]
    save_settings(home, {(key,): value for key, value in asdict(new).items() if value is not None}, check_settings)
    return Said((new.surface and launcher.follow(home, new.surface)) or "Saved. It holds for new sessions.")


@routes.get("/api/settings/projects")
@blocking
def projects(request: web.Request) -> list[str]:
    here = (row.cwd for row in listing.rows(request.app[HOME], 200) if not row.on)
    folders = dict.fromkeys([request.app[FOLDER], *here])
    return list(dict.fromkeys(main_checkout(project_root(one)) for one in folders if os.path.isdir(one)))
