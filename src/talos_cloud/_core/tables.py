"""The database as the newest migration leaves it. A test holds the two together."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, MetaData, Table, Text

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")

facts = Table(
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("email", Text, nullable=False, unique=True),
    Column("subject", Text, unique=True),  # "ISSUER SUBJECT", from OpenID Connect.
    Column("created", BigInteger, nullable=False),
    Column("balance", BigInteger, nullable=False, default=0),  # The sum of its postings.
    Column("held", BigInteger, nullable=False, default=0),  # The sum of its holds.
    Column("team", Text, ForeignKey("accounts.id"), index=True),  # The owner of the team that it has joined.
    Column("plan", Text, nullable=False, default="free"),
    Column("seats", Integer, nullable=False, default=1),
    Column("next_plan", Text, nullable=False, default="free"),
    Column("next_seats", Integer, nullable=False, default=1),
    Column("plan_given", Boolean, nullable=False, default=False),  # By the operator, so it costs nothing.
    Column("plan_since", BigInteger),
    Column("plan_months", Integer, nullable=False, default=0),
    Column("plan_until", BigInteger, index=True),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("account", Text, ForeignKey("accounts.id"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("ending", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("expires", BigInteger),
)

devices = Table(
    "devices",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("code", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("expires", BigInteger, nullable=False),
    Column("asked", BigInteger, nullable=False, default=0),
    Column("account", Text, ForeignKey("accounts.id")),
    Column("denied", Boolean, nullable=False, default=False),
)

invitations = Table(
    "invitations",
    metadata,
    Column("team", Text, ForeignKey("accounts.id"), primary_key=True),
    Column("email", Text, primary_key=True, index=True),
)

shares = Table(
    "shares",
    metadata,
    Column("team", Text, ForeignKey("accounts.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("ref", Text),
)

entries = Table(
    "entries",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("at", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("payer", Text, ForeignKey("accounts.id"), nullable=False),
    Column("account", Text, ForeignKey("accounts.id"), nullable=False),  # Who used it.
    Column("amount", BigInteger, nullable=False),  # What it does to the payer's credit.
    Column("input", BigInteger, nullable=False),
    Column("cached", BigInteger, nullable=False),
    Column("output", BigInteger, nullable=False),
    Column("estimated", Boolean, nullable=False),
    Index("ix_entries_payer", "payer", "at"),
    Index("ix_entries_account", "account", "at"),
)

postings = Table(
    "postings",
    metadata,
    Column("entry", BigInteger, ForeignKey("entries.id"), primary_key=True),
    Column("book", Text, primary_key=True, index=True),
    Column("amount", BigInteger, nullable=False),
)

holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    Column("payer", Text, ForeignKey("accounts.id"), nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("replica", Text),  # None for one that outlasts its request.
)

replicas = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen", BigInteger, nullable=False),
)

videos = Table(
    "videos",
    metadata,
    Column("id", Text, primary_key=True),  # Also its hold's.
    Column("account", Text, ForeignKey("accounts.id"), nullable=False),
    Column("payer", Text, ForeignKey("accounts.id"), nullable=False),
    Column("model", Text, nullable=False),
    Column("job", Text, nullable=False),  # The provider's name for it.
    Column("seconds", Integer, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("state", Text, nullable=False, default="open", index=True),
    Column("charged", BigInteger, nullable=False, default=0),
)

top_ups = Table(
    "top_ups",
    metadata,
    Column("id", Text, primary_key=True),  # The Checkout session's.
    Column("account", Text, ForeignKey("accounts.id"), nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("plan", Text),  # To be bought with it.
    Column("seats", Integer, nullable=False, default=1),
    Column("payment", Text, index=True),
    Column("reversed", BigInteger, nullable=False, default=0),
    Column("reversals", Integer, nullable=False, default=0),
)

claims = Table(
    "claims",  # Refunds and disputes, which may be heard of before their payment.
    metadata,
    Column("id", Text, primary_key=True),
    Column("payment", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("void", Boolean, nullable=False),
)
