import hashlib
import hmac
import secrets

from talos_cloud._accounts.checkout import Checkout
from talos_cloud._books.meter import Meter
from talos_cloud._core.config import Config
from talos_cloud._core.database import Database, set_fact
from talos_cloud._core.money import exact
from talos_cloud._core.refusal import Refused


class Cloud:
    """What the routes of one replica share."""

    def __init__(self, config: Config, database: Database, listening_at: str) -> None:
        self.config, self.values, self.database = config, config.values, database
        self.address = (self.values.public_url or listening_at).rstrip("/")
        self.meter = Meter(database, exact(self.values.margin), self.values.lease_seconds)
        self._checkout = Checkout(config, self.values.stripe, database) if self.values.stripe else None
        with database.transaction() as db:
            self._signing_key = set_fact(db, "signing key", secrets.token_hex(32), replace=False).encode()
            set_fact(db, "address", self.address)

    @property
    def checkout(self) -> Checkout:
        if self._checkout is None:
            raise Refused(404, "This server takes no payments. Ask its operator for credit.")
        return self._checkout

    def sign(self, *parts: str) -> str:
        """The first part says what the signature is for."""
        return hmac.new(self._signing_key, "\0".join(parts).encode(errors="replace"), hashlib.sha256).hexdigest()


def same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
