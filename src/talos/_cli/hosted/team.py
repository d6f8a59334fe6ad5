"""`talos team`: the skills and plugins that a team shares."""

import argparse
import asyncio
import os
import sys
from typing import Any
from urllib.parse import quote

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import shorten
from talos._cli import plugins, skills
from talos._cli.arguments import Parser, require_a_person
from talos._cli.hosted.account import add_gateway_option, signed_in
from talos._cli.printing import emit, say
from talos._extend.sources.address import remote_only
from talos._gateways.once import tables

_USAGE = """talos team [--json]
       talos team install [NAME] [--replace] [--consent HASH]
       talos team share skill|plugin NAME SOURCE [--ref REF]
       talos team unshare NAME"""
_WORDS = {"show": (0,), "install": (0, 1), "share": (3,), "unshare": (1,)}


def team(words: list[str]) -> int:
    options = _parse(words)
    server = signed_in(options.gateway)
    if options.action != "show":
        require_a_person()
    if options.action == "share":
        share = dict(zip(("kind", "name", "source"), options.words, strict=True)) | {"ref": options.ref}
        asking = server.call("/team/shares", share)
    elif options.action == "unshare":
        asking = server.call(f"/team/shares/{quote(options.words[0], safe='')}/remove", {})
    else:
        asking = server.call("/team")
    shares = tables(told := asyncio.run(asking), "shares")
    if options.action == "install":
        return _install(shares, options)
    if options.json:
        emit(jsonl.line(told))
        return 0
    lines = [
        f"{one.get('kind'):7}{one.get('name')}  {one.get('source')}  {one.get('ref') or ''}".rstrip() for one in shares
    ]
    say("\n".join([f"The team of {told.get('owner')} shares{':' if shares else ' nothing yet.'}", *lines]), sys.stdout)
    return 0


def _parse(words: list[str]) -> argparse.Namespace:
    parser = Parser("talos team", "List, install or share your team's skills and plugins.", _USAGE)
    parser.add_argument("action", nargs="?", default="show", choices=_WORDS)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--ref", help="share this branch, tag or commit")
    parser.add_argument("--replace", action="store_true", help="install over skills of the same name")
    parser.add_argument("--consent", metavar="HASH", help="agree to what a plugin would run, if it has this hash")
    parser.add_argument("--json", action="store_true")
    add_gateway_option(parser)
    options = parser.parse_intermixed_args(words)
    if len(options.words) not in _WORDS[options.action]:
        parser.error(f"{options.action} was given the wrong number of words")
    if options.action == "share" and options.words[0] not in ("skill", "plugin"):
        parser.error("share takes skill or plugin first")
    if options.action == "share" and os.path.exists(source := options.words[2]):
        # A folder such as skills/style would be taken for a stranger's repository.
        meant = f", as in {shorten(remote_only(source, None))} for the repository of that name"
        raise UsageError(f"{shorten(source)} is on this machine, so members cannot fetch it. Give an address{meant}.")
    return options


def _install(shares: list[dict[str, Any]], options: argparse.Namespace) -> int:
    """Through the very commands that a member would type, so nothing skips the scan or their yes."""
    wanted = [one for one in shares if not options.words or one.get("name") == options.words[0]]
    if not wanted:
        named = f" called {shorten(options.words[0])}" if options.words else ""
        raise UsageError(f"Your team shares nothing{named}. `talos team` lists what it does.")
    failed = False
    for one in wanted:
        try:
            ref = one.get("ref") and str(one["ref"])
            words = ["install", remote_only(str(one.get("source")), ref), *[f"--ref={ref}"] * bool(ref)]
            if one.get("kind") == "plugin":
                plugins.main([*words, *[f"--consent={options.consent}"] * bool(options.consent)])
            else:
                skills.main([*words, *["--replace"] * options.replace])
        except TalosError as error:
            failed = True
            say(f"talos: {one.get('name')}: {error}")
    return int(failed)
