"""`talos-cloud account`. Each action gives what it prints."""

import argparse
import sys
from typing import get_args

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base.errors import UsageError
from talos._base.words import count
from talos._cli.arguments import Parser, positive
from talos._cli.printing import say
from talos_cloud._accounts import keys, people, plans
from talos_cloud._books import ledger
from talos_cloud._cli.data import add_data_option, opened
from talos_cloud._core.config import Config, Plan
from talos_cloud._core.database import fact, new_id
from talos_cloud._core.money import parse_usd, shown, usd
from talos_cloud._core.tables import accounts

_USAGE = """talos-cloud account add EMAIL [--credit USD] [--plan PLAN] [--seats N]   prints its API key
       talos-cloud account credit EMAIL --credit USD [--once NAME]
       talos-cloud account plan EMAIL --plan PLAN [--seats N]
       talos-cloud account link EMAIL     prints a link that signs in once, within a day
       talos-cloud account key EMAIL      prints a further API key
       talos-cloud account revoke EMAIL   ends all of its keys, links and browser sessions
       talos-cloud account list"""
_OPTIONS = {"add": "credit plan seats", "credit": "credit once", "plan": "plan seats"}


def main(words: list[str]) -> int:
    options = _parse(words)
    with opened(options.data, options.action == "add") as (config, database), database.transaction() as db:
        text = _ACTIONS[options.action](db, config, options)
    say(text, sys.stdout)
    return 0


def _parse(words: list[str]) -> argparse.Namespace:
    parser = Parser("talos-cloud account", "Manage accounts, as the operator.", _USAGE)
    parser.add_argument("action", choices=_ACTIONS)
    parser.add_argument("email", nargs="?", metavar="EMAIL")
    add_data_option(parser)
    parser.add_argument("--credit", type=parse_usd, metavar="USD", help="to give")
    parser.add_argument("--once", metavar="NAME", help="credit with the same name is not given again")
    parser.add_argument("--plan", choices=get_args(Plan), help="given at no charge (default for add: pro)")
    parser.add_argument("--seats", type=positive, metavar="N", help="for the plan team (default: as many as it has)")
    options = parser.parse_intermixed_args(words)
    for name in ("credit", "once", "plan", "seats"):
        if getattr(options, name) is not None and name not in _OPTIONS.get(options.action, "").split():
            parser.error(f"{options.action} takes no --{name}")
    if (options.action == "list") == bool(options.email):
        parser.error(f"{options.action} takes {'no' if options.email else 'an'} EMAIL")
    if options.action in ("credit", "plan") and not getattr(options, options.action):
        parser.error(f"{options.action} needs --{options.action}")
    if options.once is not None and not (0 < len(options.once) <= 200 and options.once.isprintable()):
        parser.error("--once takes a name of 1 to 200 characters")
    return options


def _account(db: Connection, options: argparse.Namespace) -> str:
    if (row := people.find(db, options.email)) is None:
        raise UsageError(f"{people.as_email(options.email)} has no account. `talos-cloud account add` makes one.")
    return str(row.id)


def _add(db: Connection, config: Config, options: argparse.Namespace) -> str:
    people.add(db, options.email)
    _plan(db, config, options)
    if options.credit:
        _credit(db, config, options)
    return _key(db, config, options)


def _credit(db: Connection, config: Config, options: argparse.Namespace) -> str:
    account = _account(db, options)
    entry = ledger.Entry(f"grant:{account}:{options.once or new_id('grant')}", "grant", "From the operator", account)
    given = ledger.post(db, entry, {"grants": -options.credit})
    return f"{'' if given else 'That was given before. '}Its credit is {shown(people.get(db, account).balance)}."


def _plan(db: Connection, config: Config, options: argparse.Namespace) -> str:
    row = people.get(db, _account(db, options))
    choice = plans.Choice(options.plan or "pro", options.seats or (row.seats if options.plan == "team" else 1))
    plans.give(db, config.values.plans, row.id, choice)
    return f"Its plan is {choice}."


def _link(db: Connection, config: Config, options: argparse.Namespace) -> str:
    if not (address := config.values.public_url or fact(db, "address")):
        raise UsageError(f"The server's address is not known yet. Start it, or set public_url in {config.path}.")
    return f"{address.rstrip('/')}/link/{keys.issue(db, _account(db, options), 'link')}"


def _key(db: Connection, config: Config, options: argparse.Namespace) -> str:
    return keys.issue(db, _account(db, options), "api", "From the operator")


def _revoke(db: Connection, config: Config, options: argparse.Namespace) -> str:
    return f"Ended {count(keys.revoke_all(db, _account(db, options)), 'key or session', 'keys and sessions')}."


def _list(db: Connection, config: Config, options: argparse.Namespace) -> str:
    rows = db.execute(sa.select(accounts).order_by(accounts.c.email)).all()
    lines = (f"{row.id}  {usd(row.balance):>16}  {'member' if row.team else row.plan:6}  {row.email}" for row in rows)
    return "\n".join(lines) or "There are no accounts."


_ACTIONS = {"add": _add, "credit": _credit, "plan": _plan, "link": _link, "key": _key, "revoke": _revoke, "list": _list}
