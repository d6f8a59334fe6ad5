"""Tasks, services and apps."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "secrets",
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["account"], ["accounts.id"]),
        sa.PrimaryKeyConstraint("account", "name"),
    )
    op.create_table(
        "workloads",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("host", sa.Text),
        sa.Column("wanted", sa.Text, nullable=False),
        sa.Column("created", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("memory_mb", sa.BigInteger, nullable=False),
        sa.Column("wish", sa.Text, nullable=False),
        sa.Column("ending", sa.Text, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("visited", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.BigInteger, nullable=False),
        sa.Column("not_before", sa.BigInteger, nullable=False),
        sa.Column("phase", sa.Text, nullable=False),
        sa.Column("run", sa.BigInteger, nullable=False),
        sa.Column("running_version", sa.BigInteger, nullable=False),
        sa.Column("running_mb", sa.BigInteger, nullable=False),
        sa.Column("began", sa.BigInteger, nullable=False),
        sa.Column("seen", sa.BigInteger, nullable=False),
        sa.Column("reported", sa.BigInteger, nullable=False),
        sa.Column("address", sa.Text),
        sa.Column("ready", sa.Boolean, nullable=False),
        sa.Column("waiting", sa.Boolean, nullable=False),
        sa.Column("billed_until", sa.BigInteger),
        sa.Column("awake_seconds", sa.BigInteger, nullable=False),
        sa.Column("awake_before", sa.BigInteger, nullable=False),
        sa.Column("mb_seconds", sa.BigInteger, nullable=False),
        sa.Column("stored_mb", sa.BigInteger, nullable=False),
        sa.Column("stored_at", sa.BigInteger, nullable=False),
        sa.Column("over_mb_seconds", sa.BigInteger, nullable=False),
        sa.Column("over_billed", sa.BigInteger, nullable=False),
        sa.Column("storage_billed_at", sa.BigInteger, nullable=False),
        sa.Column("delivered", sa.Boolean, nullable=False),
        sa.Column("report", sa.Text, nullable=False),
        sa.Column("pull_request", sa.Text),
        sa.ForeignKeyConstraint(["account"], ["accounts.id"]),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("host"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_workloads_account", "workloads", ["account"])
    op.create_index("ix_workloads_phase", "workloads", ["phase"])
    op.create_index("ix_workloads_wish", "workloads", ["wish"])
    op.create_table(
        "workload_files",
        sa.Column("workload", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["workload"], ["workloads.id"]),
        sa.PrimaryKeyConstraint("workload", "name"),
    )
    op.create_table(
        "workload_logs",
        sa.Column("workload", sa.Text, nullable=False),
        sa.Column("end", sa.BigInteger, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["workload"], ["workloads.id"]),
        sa.PrimaryKeyConstraint("workload", "end"),
    )
    op.add_column("entries", sa.Column("workload", sa.Text))
    op.add_column("entries", sa.Column("seconds", sa.BigInteger))
    op.create_index("ix_entries_workload", "entries", ["workload"])
    op.add_column("keys", sa.Column("workload", sa.Text))
    op.create_index("ix_keys_workload", "keys", ["workload"])
