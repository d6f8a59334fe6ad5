from talos._cli.arguments import Parser
from talos._gateways.gateways import Gateways
from talos._gateways.hosted import Server
from talos._home.folder import Home
from talos._home.settings import Settings


def add_gateway_option(parser: Parser) -> None:
    parser.add_argument("--gateway", metavar="NAME", help="the server's name in the settings, if you use several")


def load_gateways() -> Gateways:
    return Gateways(home := Home(), Settings.load(home))


def signed_in(name: str | None) -> Server:
    return Server.of(load_gateways(), name)
