"""The token's background work. Each round runs in a thread, and any number of replicas may run one at once."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from decimal import Decimal
from fractions import Fraction

from sqlalchemy import Connection

from talos._base.errors import TalosError
from talos._wallet.evm_node import Block
from talos_cloud._core.config import Config
from talos_cloud._core.database import Database, Row, lock
from talos_cloud._core.log import log
from talos_cloud._core.metrics import UPKEEP_FAULTS
from talos_cloud._core.money import exact
from talos_cloud._token import dues, figures, rewards
from talos_cloud._token.buying import Buyer, buyers
from talos_cloud._token.index import Index, last_mark
from talos_cloud._token.market import Market
from talos_cloud._token.price import Unsound, present_price, price_at


class _Overtaken(Exception):
    """Another replica has moved the index, so this round no longer knows that it is whole."""


class Upkeep:
    def __init__(self, config: Config, database: Database) -> None:
        self.market, self._database = Market(config), database
        self._index = Index(self.market, database)
        self._said: dict[str, str] = {}
        self.rounds: dict[str, Callable[[], None]] = {"token": self._credit}
        for buyer in buyers(config, self.market, database):
            self.rounds[f"buy-back {buyer.job}"] = functools.partial(self._buy, buyer)

    def run(self, name: str) -> None:
        try:
            self.rounds[name]()
        except _Overtaken:
            pass
        except TalosError as error:
            UPKEEP_FAULTS.labels(name).inc()
            self._say(name, "error", str(error))

    def _say(self, name: str, level: str, words: str, transaction: str = "") -> None:
        if self._said.get(name, "") != words + transaction:
            self._said[name] = words + transaction
            log(name, level, state=words, **({"transaction": transaction} if transaction else {}))

    def _buy(self, buyer: Buyer) -> None:
        state, words, transaction = buyer.run(buyer.dry_run)
        if state != "idle":
            self._say(f"buy-back {buyer.job}", "warning" if state == "waiting" else "info", words, transaction)

    def _credit(self) -> None:
        market = self.market
        market.check()
        confirmed = market.confirmed()
        while (step := self._index.advance(confirmed)) == "again":
            pass
        with self._database.transaction("read") as db:
            mark = last_mark(db)
        if step == "wait" or mark is None or mark.block < confirmed.number:
            return
        head, rate = market.node.block("latest"), Fraction(exact(market.settings.yearly_reward))
        more = head.number >= mark.block
        while more:
            with self._at(mark) as db:
                more = rewards.add_next_day(db, mark.time, market.deployment.asset, rate)
        try:
            price, waits = present_price(market, head, mark.time), ""
        except Unsound as unsound:
            price, waits = None, str(unsound)
        self._price(head, mark, price)
        self._post(mark)
        found = figures.read_figures(market, head, mark.block, price, waits)
        with self._database.transaction("fleeting") as db:
            figures.store(db, found)
        self._say("token", "warning" if waits else "info", f"Crediting waits: {waits}." if waits else "Up to date.")

    def _price(self, head: Block, mark: Row, present: Decimal | None) -> None:
        """Each gets the price of its own moment, so that it does not matter when the server was up."""

        @functools.cache
        def at(moment: int) -> Decimal | None:
            with contextlib.suppress(Unsound):
                return price_at(self.market, head, moment)
            return None

        for late in (False, True) if present else (False,):
            more = head.number >= mark.block
            while more:
                with self._database.transaction("read") as db:
                    rows = dues.unpriced(db, late)
                priced: list[bool] = []
                # Each price is stored at once, since the node or another replica may cut a long round short.
                for moment, alike in itertools.groupby(rows, lambda row: None if row.late else row.moment):
                    price = present if moment is None else at(moment)
                    with self._at(mark) as db:
                        priced += [dues.set_price(db, row, price) for row in alike]
                more = len(rows) == dues.BATCH and (not late or all(priced))

    def _post(self, mark: Row) -> None:
        while True:
            with self._database.transaction("read") as db:
                keys = dues.to_post(db)
            for key in keys:
                with self._at(mark) as db:
                    dues.post(db, key)
            if len(keys) < dues.BATCH:
                return

    @contextlib.contextmanager
    def _at(self, mark: Row) -> Iterator[Connection]:
        with self._database.transaction() as db:
            lock(db, "token")
            if last_mark(db) != mark:
                raise _Overtaken
            yield db
