import asyncio

from talos._base import android
from talos._cli.arguments import Parser, require_a_person
from talos._home.folder import Home


def main(words: list[str]) -> int:
    parser = Parser("talos acp", "Serve an editor over the Agent Client Protocol, on stdin and stdout.")
    parser.add_argument("--setup", action="store_true", help="run `talos setup` instead, as an editor's sign-in does")
    options = parser.parse_args(words)
    require_a_person()
    if options.setup:
        from talos._cli import setup

        return setup.main([])
    android.require("Serving an editor", "acp")
    from talos._acp.serving import serve

    asyncio.run(serve(Home()))
    return 0
