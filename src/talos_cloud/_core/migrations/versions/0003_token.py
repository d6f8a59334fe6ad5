"""The token."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "buy_backs",
        sa.Column("transaction", sa.Text, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("raw", sa.Text, nullable=False),
        sa.Column("proof", sa.Text, nullable=False),
        sa.Column("recipient", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("amount", sa.BigInteger, nullable=False),
        sa.Column("units", sa.Text, nullable=False),
        sa.Column("share", sa.Text, nullable=False),
        sa.Column("block", sa.BigInteger, nullable=True),
        sa.PrimaryKeyConstraint("transaction"),
    )
    op.create_index("ix_buy_backs_state", "buy_backs", ["state"])
    op.create_table(
        "token_events",
        sa.Column("block", sa.BigInteger, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("transaction", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("units", sa.Text, nullable=False),
        sa.Column("serial", sa.BigInteger, nullable=True),
        sa.Column("stake", sa.BigInteger, nullable=True),
        sa.Column("until", sa.BigInteger, nullable=True),
        sa.PrimaryKeyConstraint("block", "position"),
    )
    op.create_index("ix_token_events_kind", "token_events", ["kind", "block", "position"])
    op.create_index("ix_token_events_serial", "token_events", ["contract", "serial"])
    op.create_table(
        "token_marks",
        sa.Column("block", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("block"),
    )
    op.create_table(
        "token_dues",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("units", sa.Text, nullable=False),
        sa.Column("moment", sa.BigInteger, nullable=False),
        sa.Column("block", sa.BigInteger, nullable=True),
        sa.Column("late", sa.Boolean, nullable=False),
        sa.Column("amount", sa.BigInteger, nullable=True),
        sa.Column("account", sa.Text, nullable=True),
        sa.Column("stands", sa.Boolean, nullable=False),
        sa.Column("credited", sa.Boolean, nullable=False),
        sa.Column("reversals", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["account"], ["accounts.id"]),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_token_dues_address", "token_dues", ["address"])
    op.create_index("ix_token_dues_open", "token_dues", ["stands", "credited"])
    op.create_table(
        "token_links",
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("nonce", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["account"], ["accounts.id"]),
        sa.PrimaryKeyConstraint("address"),
    )
    op.create_index("ix_token_links_account", "token_links", ["account"])
