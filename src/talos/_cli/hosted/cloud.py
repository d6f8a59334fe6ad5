"""`talos cloud`."""

import argparse
import asyncio
import os
import re
import shlex
import sys
from typing import TextIO

from talos._base import jsonl
from talos._base.errors import TalosError, UsageError
from talos._base.words import plain, shorten, suggestion
from talos._cli.arguments import Parser, dollars, positive, require_a_person
from talos._cli.hosted.account import add_gateway_option, load_gateways
from talos._cli.hosted.applying import apply
from talos._cli.printing import emit, say
from talos._cli.questions import ask_secret
from talos._gateways.gateways import Gateways
from talos._gateways.hosted import ServerError
from talos._gateways.once import NoAnswer
from talos._protocol.effects import as_mode
from talos._protocol.hosting import Wanted, Workload
from talos._protocol.model import as_effort
from talos._session.wishes import working_folder
from talos._tools.cloud.client import Client, line_of, told_of

_USAGE = """talos cloud "TASK" [--repo ADDRESS [--ref REF]] [--mode MODE] [--model NAME] [--wait]
       talos cloud service|app "COMMAND" [--name NAME] [--setup COMMAND] [--secret NAME]...
       talos cloud list | show ID | logs ID [--follow] | patch ID [--apply]
       talos cloud stop | start | delete ID
       talos cloud secret [set | remove NAME]
       talos cloud token [HOST] [--remove]"""
_CREATING = "name folder memory json "
# Each action's numbers of words, and its options.
_ACTIONS = {
    "task": ((1,), _CREATING + "repo ref mode model effort check budget max_steps wait"),
    "service": (range(1, 1000), _CREATING + "setup secret"), "app": (range(1, 1000), _CREATING + "setup secret"),
    "list": ((0,), "json"), "show": ((1,), "json"), "logs": ((1,), "follow"), "patch": ((1,), "apply folder"),
    "stop": ((1,), "json"), "start": ((1,), "json"), "delete": ((1,), "json"),
    "secret": ((0, 2), ""), "token": ((0, 1), "remove"),
}  # fmt: skip
_OVER = ("done", "failed", "stopped", "deleted")


def cloud(words: list[str]) -> int:
    action, options = _parse(words)
    if action not in ("list", "show", "logs"):
        require_a_person()
    gateways = load_gateways()
    client = Client(gateways, options.gateway)
    if action in ("secret", "token"):
        return _secret(client, action, options)
    if action in ("task", "service", "app"):
        return asyncio.run(_create(client, gateways, action, options))
    return asyncio.run(_manage(client, action, options))


def _parse(words: list[str]) -> tuple[str, argparse.Namespace]:
    parser = Parser("talos cloud", "Run tasks, services and apps on your talos-cloud server.", _USAGE)
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("--name", help="by default the folder's; a service or app of the same name is replaced")
    add("--folder", metavar="DIR", help="the one to upload, or to apply a patch in (default: this one)")
    add("--memory", type=_megabytes, metavar="SIZE", help="such as 512MB or 2GB")
    add("--repo", metavar="ADDRESS", help="clone this (https, or GitHub's OWNER/NAME) instead of uploading")
    add("--ref", help="its branch")
    add("--mode", type=as_mode, help="default: bypass, since the container is the sandbox")
    add("--model", metavar="NAME", help="one of the server's")
    add("--effort", type=as_effort, metavar="LEVEL")
    add("--check", metavar="COMMAND", help="the task is done only when this passes")
    add("--budget", type=dollars, metavar="USD", help="for its model calls")
    add("--max-steps", type=positive, metavar="N")
    add("--wait", action="store_true", help="follow the task to its end")
    add("--setup", metavar="COMMAND", help="runs once after each upload, such as: pip install -r requirements.txt")
    add("--secret", action="append", metavar="NAME", help="a stored secret, as a variable of that name")
    add("--follow", "-f", action="store_true", help="go on printing the log")
    add("--apply", action="store_true", help="apply the patch here instead of printing it")
    add("--remove", action="store_true", help="delete the token")
    add("--json", action="store_true")
    add_gateway_option(parser)
    cut = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:cut])
    given = options.words + words[cut + 1 :] or ["list"]
    action, options.words = (given[0], given[1:]) if given[0] in _ACTIONS else ("task", given)
    # A slip must not upload the folder. But some languages write a whole sentence without a space.
    if given[0] not in _ACTIONS and re.fullmatch(r"[!-~]*", given[0].strip()):
        hint = suggestion(given[0], list(_ACTIONS)) or ' Put a task in quotes: talos cloud "fix the test"'
        raise UsageError(f"`talos cloud` has no action {shorten(given[0])}.{hint}")
    counts, allowed = _ACTIONS[action]
    if len(options.words) not in counts:
        parser.error(f"{action} was given the wrong number of words")
    for name, value in vars(options).items():
        if value is not None and value is not False and name not in ("words", "gateway", *allowed.split()):
            parser.error(f"{action} takes no --{name.replace('_', '-')}")
    return action, options


def _megabytes(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,7}(?:\.[0-9]+)?) ?(?:([mg])i?b?)?", text.strip().lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512MB or 2GB")
    return round(float(found[1]) * (1024 if found[2] == "g" else 1))


async def _create(client: Client, gateways: Gateways, action: str, options: argparse.Namespace) -> int:
    text = options.words[0] if len(options.words) == 1 else shlex.join(options.words)
    if action == "task":
        wanted = Wanted("task", prompt=text, repository=options.repo or "", ref=options.ref or "", check=options.check)
        wanted.model, wanted.budget, wanted.max_steps = options.model or "", options.budget, options.max_steps
        wanted.mode, wanted.effort = options.mode or "bypass", options.effort or "default"
    else:
        wanted = Wanted("app" if action == "app" else "service", command=text, setup=options.setup or "")
        wanted.secrets = tuple(options.secret or ())
    wanted.name, wanted.memory_mb, folder = options.name or "", options.memory, _folder(options)
    offer = await client.offer(wanted, folder, working_folder(), gateways.settings.values.model or "")
    say(f"{offer.inputs(8)}\nIt costs {offer.price}.")
    made = await client.create(offer)
    if options.wait:
        await _follow(client, made.id, sys.stderr)
        _print(made := await client.one(made.id), options, told_of(made))
        return int(made.state != "done")
    say(f"Follow it with: talos {'attach' if action == 'task' else 'cloud logs -f'} {made.id}")
    _print(made, options, made.address or made.id)
    return 0


async def _manage(client: Client, action: str, options: argparse.Namespace) -> int:
    if action == "list":
        listed = await client.listed()
        _print(listed, options, "\n".join(map(line_of, listed)) or "You have nothing in the cloud.")
    elif action == "logs" and options.follow:
        await _follow(client, options.words[0], sys.stdout)
    elif action == "logs":
        say(plain((await client.log(options.words[0])).text).removesuffix("\n"), sys.stdout)
    elif action == "patch":
        if not (patch := await client.patch(options.words[0])):
            raise TalosError("It has no patch: it has not ended, or has changed nothing. See: talos cloud list")
        say(apply(patch, _folder(options)), sys.stdout) if options.apply else emit(patch)
    else:
        one = await client.one(options.words[0], "" if action == "show" else action)
        _print(one, options, told_of(one) if action == "show" else line_of(one))
    return 0


async def _follow(client: Client, name: str, stream: TextIO) -> None:
    """It outlasts a restart of the server."""
    after = 0
    while True:
        try:
            log = await client.log(name, after)
        except (NoAnswer, ServerError) as error:
            if isinstance(error, ServerError) and error.status < 500 and error.status != 429:
                raise
            await asyncio.sleep(2)
            continue
        if log.text:
            say(plain(log.text).removesuffix("\n"), stream)
        if log.state in _OVER:
            return
        after = log.after
        await asyncio.sleep(0.7)


def _secret(client: Client, action: str, options: argparse.Namespace) -> int:
    if action == "token":
        how, name = "remove" if options.remove else "set", f"git:{(options.words or ['github.com'])[0].lower()}"
    else:
        how, name = options.words or ("list", "")
        if options.words and not (how in ("set", "remove") and name):
            raise UsageError("Write: talos cloud secret set NAME, or talos cloud secret remove NAME")
    names = asyncio.run(client.secrets(name, _value(name) if how == "set" else None))
    told = {"set": f"Stored {name}. What runs gets it at its next start.", "remove": f"Removed {name}."}
    say(told.get(how) or "\n".join(names) or "You have no secrets.", sys.stdout)
    return 0


def _value(name: str) -> str:
    """Never from the command line, which others on this computer can see."""
    try:
        if os.isatty(0):
            return ask_secret(f"The value of {name}")
    except EOFError:
        raise UsageError("Nothing was stored.") from None
    text = sys.stdin.buffer.read(100_000).decode("utf-8-sig", errors="replace")
    return text.removesuffix("\n").removesuffix("\r")


def _folder(options: argparse.Namespace) -> str:
    return os.path.realpath(os.path.join(working_folder(), os.path.expanduser(options.folder or ".")))


def _print(value: Workload | list[Workload], options: argparse.Namespace, text: str) -> None:
    emit(jsonl.line(value)) if options.json else say(text, sys.stdout)
