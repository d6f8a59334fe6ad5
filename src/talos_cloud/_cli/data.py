"""The data folder and its database, which every command opens."""

import contextlib
import os
from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError

from talos._base.errors import UsageError
from talos._cli.arguments import Parser
from talos_cloud._core.config import Config
from talos_cloud._core.database import Database, unusable
from talos_cloud._core.migrations import migrate


def add_data_option(parser: Parser) -> None:
    default = os.environ.get("TALOS_CLOUD_DATA")
    explained = "the folder of cloud.toml and the embedded database (default: $TALOS_CLOUD_DATA)"
    parser.add_argument("--data", metavar="DIR", default=default, required=not default, help=explained)


@contextlib.contextmanager
def opened(folder: str, may_create: bool) -> Iterator[tuple[Config, Database]]:
    if not folder:
        raise UsageError("--data is empty. Give it a folder.")
    config, address = Config(folder), os.environ.get("DATABASE_URL", "")
    if not (may_create or address or os.path.exists(config.home.file("cloud.db"))):
        raise UsageError(f"There is no database in {config.home.path}. Check --data, or set DATABASE_URL.")
    with contextlib.closing(Database(config.home, address)) as database:
        try:
            migrate(database)
            yield config, database
        except DBAPIError as error:
            raise unusable(error) from None
