"""The database as the newest migration leaves it. A test holds the two together."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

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
    Column("workload", Text, index=True),  # For a task's or a runner's.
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
    Column("workload", Text, index=True),
    Column("seconds", BigInteger),  # Awake.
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


def _count(name: str, first: int = 0) -> Column[int]:
    return Column(name, BigInteger, nullable=False, default=first)


workloads = Table(
    "workloads",
    metadata,
    Column("number", _SERIAL, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("account", Text, ForeignKey("accounts.id"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("host", Text, unique=True),  # The first label of an app's address.
    Column("wanted", Text, nullable=False),  # JSON.
    _count("created"),
    _count("version", 1),
    _count("memory_mb"),
    # What should be.
    Column("wish", Text, nullable=False, default="run", index=True),  # run, stop, delete or deleted.
    Column("ending", Text, nullable=False, default="stopped"),  # Or done, or failed.
    Column("note", Text, nullable=False, default=""),
    _count("visited"),
    _count("failures"),
    _count("not_before"),
    # What is. A run is one container.
    Column("phase", Text, nullable=False, default="down", index=True),  # Or up, or leaving.
    _count("run"),
    _count("running_version"),
    _count("running_mb"),
    _count("began"),
    _count("seen"),
    _count("reported"),
    Column("address", Text),
    Column("ready", Boolean, nullable=False, default=False),
    Column("waiting", Boolean, nullable=False, default=False),
    # What has been charged.
    Column("billed_until", BigInteger),
    _count("awake_seconds"),
    _count("awake_before"),  # When the user last started it.
    _count("mb_seconds"),
    _count("stored_mb"),
    _count("stored_at"),
    _count("over_mb_seconds"),  # Stored beyond the free GB.
    _count("over_billed"),
    _count("storage_billed_at"),
    # What a task has brought.
    Column("delivered", Boolean, nullable=False, default=False),
    Column("report", Text, nullable=False, default=""),
    Column("pull_request", Text),
)

workload_files = Table(
    "workload_files",
    metadata,
    Column("workload", Text, ForeignKey("workloads.id"), primary_key=True),
    Column("name", Text, primary_key=True),  # upload or patch.
    Column("data", LargeBinary, nullable=False),
)

workload_logs = Table(
    "workload_logs",
    metadata,
    Column("workload", Text, ForeignKey("workloads.id"), primary_key=True),
    Column("end", BigInteger, primary_key=True),  # How many characters there have been, with these.
    Column("text", Text, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("account", Text, ForeignKey("accounts.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)

# Amounts of a token are text, since they outgrow 64 bits. Addresses are in lower case, and times are the chain's.
token_links = Table(
    "token_links",
    metadata,
    Column("address", Text, primary_key=True),
    Column("account", Text, ForeignKey("accounts.id"), nullable=False, index=True),
    Column("nonce", Text, nullable=False),  # Of the challenge that made it.
)

token_marks = Table(
    "token_marks",  # The last blocks up to which events have been read.
    metadata,
    Column("block", BigInteger, primary_key=True, autoincrement=False),
    Column("hash", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
)

token_events = Table(
    "token_events",
    metadata,
    Column("block", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("transaction", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("contract", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("units", Text, nullable=False),
    Column("serial", BigInteger),
    Column("stake", BigInteger),
    Column("until", BigInteger),  # When a stake stops earning.
    Index("ix_token_events_kind", "kind", "block", "position"),
    Index("ix_token_events_serial", "contract", "serial"),
)

token_dues = Table(
    "token_dues",  # Payments and rewards, from the chain to the ledger.
    metadata,
    Column("key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("address", Text, nullable=False, index=True),
    Column("units", Text, nullable=False),
    Column("moment", BigInteger, nullable=False),  # Whose price counts.
    Column("block", BigInteger),  # A payment's.
    Column("late", Boolean, nullable=False, default=False),  # That moment had no sound price.
    Column("amount", BigInteger),  # None until it has a price.
    Column("account", Text, ForeignKey("accounts.id")),
    Column("stands", Boolean, nullable=False, default=True),  # False while a reorganisation has undone it.
    Column("credited", Boolean, nullable=False, default=False),
    _count("reversals"),
    Index("ix_token_dues_open", "stands", "credited"),
)

buy_backs = Table(
    "buy_backs",
    metadata,
    Column("transaction", Text, primary_key=True),
    Column("job", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),  # unknown, done or lapsed.
    Column("raw", Text, nullable=False),  # As signed.
    Column("proof", Text, nullable=False),  # JSON.
    Column("recipient", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
    Column("amount", BigInteger, nullable=False),  # Dollars.
    Column("units", Text, nullable=False, default="0"),
    Column("share", Text, nullable=False),  # Of the margin, when it was made.
    Column("block", BigInteger),  # The one that decided it.
)
