"""Brings a database up to date. Each file in `versions/` is one Alembic revision, named after its number."""

import os

import sqlalchemy as sa
from sqlalchemy import Connection

from talos._base.errors import UsageError
from talos_cloud._core.database import Database, lock

_HERE = os.path.dirname(__file__)
REVISIONS = sorted(name[:4] for name in os.listdir(os.path.join(_HERE, "versions")) if name[:4].isdigit())


def migrate(database: Database) -> None:
    with database.transaction("read") as db:
        if _revision(db) == REVISIONS[-1]:
            return
    from alembic import command
    from alembic.config import Config

    with database.transaction() as db:
        lock(db, "migrations")
        _revision(db)
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", _HERE.replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(db: Connection) -> str | None:
    if not sa.inspect(db).has_table("alembic_version"):
        return None
    found: str | None = db.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found is not None and found not in REVISIONS:
        known = f"this talos-cloud reads up to {REVISIONS[-1]}"
        raise UsageError(f"The database has revision {found}, and {known}. It was left as it is. Update Talos.")
    return found
