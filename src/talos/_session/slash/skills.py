import argparse
import os
import shlex
from typing import TYPE_CHECKING, NoReturn

from talos._base.errors import UsageError
from talos._base.threads import in_thread
from talos._extend.skills import actions
from talos._extend.skills.extension import Skills
from talos._extend.skills.managing import Manager
from talos._machine import reaper

if TYPE_CHECKING:
    from talos._session.session import Session


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(
            f"{message}. /skills takes: list, install SOURCE [--ref REF] [--only NAME] [--replace], on NAME, "
            "off NAME or remove NAME."
        )


async def skills(session: "Session", argument: str) -> str:
    parser, host = _Parser("/skills", add_help=False, allow_abbrev=False), session.extensions.host
    try:
        wish = actions.parse(parser, shlex.split(argument))
    except ValueError:
        parser.error("A quote is not closed")
    if wish.action != "list" and reaper.MARK in os.environ:
        raise UsageError("A command that Talos runs may not change Talos's skills. Do it in your own session.")
    manager = Manager(host.home, host.places, host.plugins, host.cwd, host.private)
    try:
        return await in_thread(lambda: actions.perform(wish, manager, host.home, host.cwd))
    finally:
        if isinstance(extension := session.extensions.named("Skills"), Skills):
            extension.refresh()
