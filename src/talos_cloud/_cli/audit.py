import sys

from talos._base import jsonl
from talos._base.words import count
from talos._cli.arguments import Parser
from talos._cli.printing import emit, say
from talos_cloud._books.audit import audit
from talos_cloud._cli.data import add_data_option, opened
from talos_cloud._core.money import usd


def main(words: list[str]) -> int:
    parser = Parser("talos-cloud audit", "Work the books out again from the ledger. Exits with 1 unless they balance.")
    add_data_option(parser)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(words)
    with opened(options.data, may_create=False) as (_, database), database.transaction("snapshot") as db:
        found = audit(db)
    books = {name: usd(amount) for name, amount in found.books.items()}
    if options.json:
        facts = {"entries": found.entries, "books": books, "held": usd(found.held), "problems": found.problems}
        emit(jsonl.line({"balanced": not found.problems, **facts}))
    else:
        verdict = f"The books balance: {count(found.entries, 'entry', 'entries')}, and ${usd(found.held)} is held."
        table = [f"{name:12}{amount:>20}" for name, amount in books.items()]
        say("\n".join([*table, "", *(found.problems or [verdict])]), sys.stdout)
    return int(bool(found.problems))
