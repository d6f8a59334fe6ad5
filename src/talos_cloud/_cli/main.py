"""The entry point."""

import importlib
import sys

from talos import __version__
from talos._base.errors import TalosError, describe, not_on_windows
from talos._base.extras import require_extra
from talos._cli.arguments import Parser
from talos._cli.printing import say
from talos._cli.process import prepare_process

COMMANDS = {
    "serve": "Run the server",
    "account": "Add accounts, and give them credit, plans, keys and sign-in links",
    "audit": "Check that the books balance",
    "buy-back": "Swap dollars for the token now, or show what would be swapped",
}


def main() -> int:
    prepare_process()
    listed = "\n".join(f"  {name:10}{text}" for name, text in COMMANDS.items())
    parser = Parser("talos-cloud", f"The hosted side of Talos.\n\n{listed}", "talos-cloud COMMAND ...")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="each has its own --help")
    parser.add_argument("--version", action="version", version=f"talos-cloud {__version__} (alpha)")
    try:
        command = parser.parse_args(sys.argv[1:2] or ["--help"]).command
        if sys.platform == "win32":
            raise not_on_windows("talos-cloud")
        require_extra(
            "cloud", "talos-cloud", "sqlalchemy", "alembic", "jinja2", "prometheus_client", "stripe", "eth_account"
        )
        status: int = importlib.import_module(f"talos_cloud._cli.{command.replace('-', '_')}").main(sys.argv[2:])
        return status
    except TalosError as error:
        say(f"talos-cloud: {error}")
        return error.exit_status
    except OSError as error:
        say(f"talos-cloud: {describe(error)}. Mend that, and try again.")
        return 1
    except KeyboardInterrupt:
        return 130
