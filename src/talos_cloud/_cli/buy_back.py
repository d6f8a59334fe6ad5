import sys

from talos._base import jsonl
from talos._cli.arguments import Parser
from talos._cli.printing import emit, say
from talos_cloud._cli.data import add_data_option, opened
from talos_cloud._token.buying import buyers
from talos_cloud._token.market import Market


def main(words: list[str]) -> int:
    about = "Make one job's next swap now. Exits with 1 if something is to be spent and it cannot be yet."
    parser = Parser("talos-cloud buy-back", about)
    parser.add_argument("job", choices=("margin", "fees"))
    parser.add_argument("--dry-run", action="store_true", help="say what it would do, and sign nothing")
    parser.add_argument("--json", action="store_true")
    add_data_option(parser)
    options = parser.parse_args(words)
    with opened(options.data, may_create=False) as (config, database):
        buyer = next((one for one in buyers(config, Market(config), database) if one.job == options.job), None)
        if buyer is None:
            raise config.error(("token",), f"this job is off. Add [token.buy_back.{options.job}].")
        outcome = buyer.run(options.dry_run or buyer.dry_run, at_once=True)
    if options.json:
        emit(jsonl.line(outcome._asdict()))
    else:
        say(f"{outcome.words} {outcome.transaction}".strip(), sys.stdout)
    return int(outcome.state == "waiting")
