"""Kills the real session process at random points, and checks that nothing is lost or done twice.

See docs/survival.md.
"""

import argparse
import collections
import contextlib
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.kills import PLANTS, Ordeal
from support.user import User
from support.workload import KINDS

KILLS_A_SESSION = 10


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="exit status: 1 if it found a fault, else 0")
    parser.add_argument("--kills", type=int, default=1000, metavar="N", help="1,000 by default")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of the first session")
    parser.add_argument("--kind", choices=KINDS, help="only this kind of work")
    parser.add_argument("--plant", choices=PLANTS, help="put this fault into Talos first")
    options = parser.parse_args()
    if options.kills < 1:
        parser.error("--kills must be at least 1")
    return options


def main() -> int:
    options, faults = parse(), 0
    kills, work = collections.Counter[str](), collections.Counter[str]()
    kinds = itertools.cycle([options.kind] if options.kind else KINDS)
    for seed, done in enumerate(range(0, options.kills, KILLS_A_SESSION), options.seed):
        kind, user = next(kinds), User(Path(tempfile.mkdtemp(prefix="talos-kills-")))
        try:
            with contextlib.closing(user):
                ordeal = Ordeal(user, kind, seed, options.plant)
                ordeal.run(min(KILLS_A_SESSION, options.kills - done))
        except AssertionError as fault:
            faults += 1
            print(f"{kind}, seed {seed}: {str(fault) or fault.__context__}. Its files are in {user.folder}", flush=True)
        else:
            shutil.rmtree(user.folder)
            kills.update(ordeal.tally)
            work.update(ordeal.work)
            print(f"{kind}, seed {seed}: nothing wrong", flush=True)
    for name, number in (*kills.most_common(), *work.items()):
        print(f"{number:8,} {name}")
    print(f"{faults:8,} sessions with a fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
