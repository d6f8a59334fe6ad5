import asyncio

from talos._cli.arguments import Parser
from talos_cloud._cli.data import add_data_option, opened
from talos_cloud._server.running import serve


def main(words: list[str]) -> int:
    parser = Parser("talos-cloud serve", "Run the server, until SIGTERM or Ctrl+C.")
    add_data_option(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8700, metavar="N", help="default: 8700; 0 takes a free one")
    options = parser.parse_args(words)
    if not 0 <= options.port < 65_536:
        parser.error("--port is from 0 to 65535")
    with opened(options.data, may_create=True) as (config, database):
        asyncio.run(serve(config, database, options.host, options.port))
    return 0
